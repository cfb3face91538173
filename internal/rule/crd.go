package rule

import (
	"cmp"
	"slices"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/schema"
)

// statusSchema is open, but lets several writers each own their conditions.
const statusSchema = `{
	"type": "object", "x-kubernetes-preserve-unknown-fields": true,
	"properties": {"conditions": {
		"type": "array", "x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["type"],
		"items": {
			"type": "object", "x-kubernetes-preserve-unknown-fields": true,
			"required": ["type"], "properties": {"type": {"type": "string"}}}}}}`

const defaultColumns = `[
	{"name": "Ready", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].status"},
	{"name": "Reason", "type": "string", "jsonPath": ".status.conditions[?(@.type==\"Ready\")].reason"},
	{"name": "Age", "type": "date", "jsonPath": ".metadata.creationTimestamp"}]`

// buildCRD makes the definition of a parent whose rule has a schema.
func (c *compiler) buildCRD() {
	p := c.Parent
	if p.Schema == nil {
		c.refuse(p.Source, "needs parent.schema", "scope", "plural", "columns")
		return
	}
	kind := p.Type().GroupKind()
	if !strings.Contains(kind.Group, ".") {
		c.errorf(p.Source, "a parent with a schema needs a group with a dot in it, as in example.com/v1")
	}
	spec := object.Merge(map[string]any{"type": "object"}, p.Schema)
	c.checkSchema(p.Source.Get("schema"), true)
	root := map[string]any{"type": "object"}
	// The server would check a default against these, and refuse the CRD.
	constraints := []string{"required", "x-kubernetes-validations", "oneOf", "anyOf", "allOf", "not", "minProperties"}
	if slices.ContainsFunc(constraints, func(keyword string) bool { return spec[keyword] != nil }) {
		root["required"] = []any{"spec"}
	} else if spec["default"] == nil {
		// Without this, a parent that has no spec would get none of the defaults inside it.
		spec["default"] = map[string]any{}
	}
	root["properties"] = map[string]any{"spec": spec, "status": object.Decode(statusSchema)}

	p.schema = schema.New(root)

	columns := p.Columns
	if columns == nil {
		columns = object.List(object.Decode(defaultColumns))
	}
	p.Plural = cmp.Or(p.Plural, schema.Guess(p.Type()).Plural)
	p.CRD = object.CRD.New("", p.Plural+"."+kind.Group)
	p.CRD["spec"] = map[string]any{
		"group": kind.Group,
		"scope": cmp.Or(p.Scope, "Namespaced"),
		"names": map[string]any{"kind": p.Kind, "plural": p.Plural},
		"versions": []any{map[string]any{
			"name": p.Type().Version(), "served": true, "storage": true,
			"subresources":             map[string]any{"status": map[string]any{}},
			"additionalPrinterColumns": columns,
			"schema":                   map[string]any{"openAPIV3Schema": root},
		}},
	}
}

// WithDefaults fills in the defaults of parent.schema. The server shows a new default on a stored
// parent only when that is next read, and an edit of the rule must take effect with the edit.
func (p *Parent) WithDefaults(parent map[string]any) map[string]any {
	spec, _ := p.schema.Field("spec")
	if spec == nil || parent["spec"] == nil {
		return parent
	}
	return object.With(parent, spec.Default(parent["spec"]), "spec")
}

var (
	schemaTypes    = []string{"array", "boolean", "integer", "number", "object", "string"}
	schemaKeywords = strings.Fields(`type description title format default example enum nullable pattern
		minimum maximum exclusiveMinimum exclusiveMaximum multipleOf minLength maxLength minItems maxItems uniqueItems
		minProperties maxProperties required properties additionalProperties items allOf anyOf oneOf not externalDocs
		x-kubernetes-preserve-unknown-fields x-kubernetes-embedded-resource x-kubernetes-int-or-string
		x-kubernetes-list-type x-kubernetes-list-map-keys x-kubernetes-map-type x-kubernetes-validations`)
)

// checkSchema finds the common mistakes in a schema, with their positions. The API server finds the rest.
func (c *compiler) checkSchema(node document.Node, isRoot bool) {
	for _, field := range node.Fields() {
		if !slices.Contains(schemaKeywords, field.Name) {
			c.errorf(field.Key, "%q is not a keyword of a CRD schema%s", field.Name,
				cmp.Or(document.Suggest(field.Name, schemaKeywords), "; fields go under properties"))
		}
	}
	typeless := isRoot || !node.Get("x-kubernetes-int-or-string").IsNull() || !node.Get("x-kubernetes-preserve-unknown-fields").IsNull()
	switch name, _ := node.Get("type").Text(); {
	case name == "" && typeless:
	case !slices.Contains(schemaTypes, name):
		c.errorf(node, "a schema needs a type, one of %s%s", strings.Join(schemaTypes, ", "), document.Suggest(name, schemaTypes))
	case name == "array" && node.Get("items").IsNull():
		c.errorf(node, "the schema of an array needs items")
	}
	for _, property := range node.Get("properties").Fields() {
		c.checkSchema(property.Value, false)
	}
	for _, key := range []string{"items", "additionalProperties"} {
		if node.Get(key).IsMap() {
			c.checkSchema(node.Get(key), false)
		}
	}
}
