package rule

import (
	"reflect"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/expr"
	"github.com/dynamicctl/dynamicctl/internal/object"
)

// JSONSchema describes Rule and RuleTest documents for editors. It is made from the types that the
// loader fills, so the two cannot disagree.
func JSONSchema() map[string]any {
	ofKind := func(kind string, t reflect.Type) map[string]any {
		return map[string]any{
			"if":   map[string]any{"required": []any{"kind"}, "properties": map[string]any{"kind": map[string]any{"const": kind}}},
			"then": object.With(describe(t, ""), APIVersion, "properties", "apiVersion", "const"),
		}
	}
	return map[string]any{
		"$schema": "http://json-schema.org/draft-07/schema#",
		"title":   "dynamicctl rules and tests",
		"allOf":   []any{ofKind("Rule", reflect.TypeFor[ruleDocument]()), ofKind("RuleTest", reflect.TypeFor[testDocument]())},
	}
}

// leafTypes gives the JSON types of what the decoder reads by itself. None means any.
var leafTypes = map[reflect.Type][]any{
	reflect.TypeFor[document.Node]():    nil,
	reflect.TypeFor[*expr.Template]():   nil,
	reflect.TypeFor[*Let]():             nil,
	reflect.TypeFor[any]():              nil,
	reflect.TypeFor[*expr.Expression](): {"string", "boolean"},
	reflect.TypeFor[string]():           {"string"},
	reflect.TypeFor[bool]():             {"boolean"},
	reflect.TypeFor[time.Duration]():    {"string"},
	reflect.TypeFor[Share]():            {"integer", "string"},
	reflect.TypeFor[labels.Selector]():  {"string", "object"},
}

func describe(t reflect.Type, tag reflect.StructTag) map[string]any {
	described := map[string]any{}
	if doc := tag.Get("doc"); doc != "" {
		described["description"] = doc
	}
	if enum := tag.Get("enum"); enum != "" {
		described["enum"] = object.Values(strings.Split(enum, ","))
	}
	types, isLeaf := leafTypes[t]
	switch {
	case isLeaf && types == nil:
	case isLeaf:
		described["type"] = types
	case t.Kind() == reflect.Pointer:
		return describe(t.Elem(), tag)
	case t.Kind() == reflect.Map:
		described["type"], described["additionalProperties"] = "object", describe(t.Elem(), "")
	case t.Kind() == reflect.Slice:
		described["type"], described["items"] = "array", describe(t.Elem(), "")
		if _, ofLeaves := leafTypes[t.Elem()]; ofLeaves {
			described["type"] = []any{"array", "string"}
		}
	default:
		properties, required := map[string]any{}, []any{}
		for _, field := range taggedFields(t) {
			if properties[field.key] = describe(field.Type, field.Tag); field.required {
				required = append(required, field.key)
			}
		}
		described["type"], described["properties"], described["required"] = "object", properties, required
		described["additionalProperties"] = false
	}
	return described
}
