// Package schema knows what a CustomResourceDefinition says about its kind: which fields the API
// server keeps, and which it fills in.
package schema

import (
	"slices"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

// Kind is what the planner needs to know about a type.
type Kind struct {
	object.Type
	Plural     string
	Namespaced bool
	// HasStatus tells whether status is a subresource.
	HasStatus bool
	// Schema is nil for a built-in kind, and where the CRD is not at hand.
	Schema *Schema
}

// Kinds reads the versions that a CRD defines.
func Kinds(crd map[string]any) []Kind {
	var kinds []Kind
	for _, version := range object.List(crd, "spec", "versions") {
		kinds = append(kinds, Kind{
			Type: object.Type{
				APIVersion: object.Text(crd, "spec", "group") + "/" + object.Text(version, "name"),
				Kind:       object.Text(crd, "spec", "names", "kind"),
			},
			Plural:     object.Text(crd, "spec", "names", "plural"),
			Namespaced: object.Text(crd, "spec", "scope") != "Cluster",
			HasStatus:  object.Get(version, "subresources", "status") != nil,
			Schema:     newRoot(object.Map(version, "schema", "openAPIV3Schema")),
		})
	}
	return kinds
}

// Schema is one level of a structural OpenAPI schema. The nil Schema allows anything.
type Schema struct {
	Type string
	// Keyed is set for a list whose elements different writers own one by one.
	Keyed      bool
	properties map[string]*Schema
	// elements describes the elements of a list, or the values of a map with free keys.
	elements *Schema
	open     bool
	nullable bool
	resource bool
	fallback any
	enum     []any
}

// New reads a schema from its value.
func New(value any) *Schema {
	fields := object.Map(value)
	if fields == nil {
		return nil
	}
	s := &Schema{
		Type:     object.Text(fields, "type"),
		Keyed:    fields["x-kubernetes-list-type"] == "map",
		open:     fields["x-kubernetes-preserve-unknown-fields"] == true || fields["additionalProperties"] == true,
		nullable: fields["nullable"] == true,
		resource: fields["x-kubernetes-embedded-resource"] == true,
		fallback: fields["default"],
		enum:     object.List(fields, "enum"),
		elements: New(fields["items"]),
	}
	if s.elements == nil {
		s.elements = New(fields["additionalProperties"])
	}
	if properties := object.Map(fields, "properties"); len(properties) > 0 {
		s.properties = make(map[string]*Schema, len(properties))
		for name, property := range properties {
			s.properties[name] = New(property)
		}
	}
	return s
}

// newRoot reads the schema of a whole object, which has its type and metadata whatever it declares.
func newRoot(fields map[string]any) *Schema {
	if fields == nil {
		return nil
	}
	return New(object.With(fields, true, "x-kubernetes-embedded-resource"))
}

// Field returns the schema of a field, and whether the API server keeps that field.
func (s *Schema) Field(name string) (field *Schema, kept bool) {
	switch {
	case s == nil, s.resource && (name == "apiVersion" || name == "kind" || name == "metadata"):
		return nil, true
	case s.properties[name] != nil:
		return s.properties[name], true
	case s.elements != nil && s.Type != "array":
		return s.elements, true
	}
	return nil, s.open
}

// Elements returns the schema of a list's elements, or of a free map's values.
func (s *Schema) Elements() *Schema {
	if s == nil {
		return nil
	}
	return s.elements
}

// FieldNames lists the declared fields.
func (s *Schema) FieldNames() []string {
	var names []string
	for name := range s.properties {
		names = append(names, name)
	}
	slices.Sort(names)
	return names
}

// Allows tells whether a value has the schema's type, and is in its enum.
func (s *Schema) Allows(value any) bool {
	if s == nil || value == nil {
		return true
	}
	if s.enum != nil && !slices.ContainsFunc(s.enum, func(allowed any) bool { return object.Equal(allowed, value) }) {
		return false
	}
	switch value.(type) {
	case string:
		return s.Type == "" || s.Type == "string"
	case bool:
		return s.Type == "" || s.Type == "boolean"
	case int:
		return s.Type == "" || s.Type == "integer" || s.Type == "number"
	case float64:
		return s.Type == "" || s.Type == "number"
	case []any:
		return s.Type == "" || s.Type == "array"
	}
	return s.Type == "" || s.Type == "object"
}

// Prune returns the value without the fields that the API server would drop. It reports the path of
// each to dropped, which may be nil.
func (s *Schema) Prune(value any, path string, dropped func(path string)) any {
	if s == nil {
		return value
	}
	switch value := value.(type) {
	case map[string]any:
		kept := make(map[string]any, len(value))
		for name, inner := range value {
			if field, ok := s.Field(name); ok {
				kept[name] = field.Prune(inner, path+"."+name, dropped)
			} else if dropped != nil {
				dropped(path + "." + name)
			}
		}
		return kept
	case []any:
		kept := make([]any, len(value))
		for i, item := range value {
			kept[i] = s.elements.Prune(item, path+"[]", dropped)
		}
		return kept
	}
	return value
}

// Admit does to a whole object what the API server would: it drops the fields that the schema lacks,
// reporting each as Prune does, and fills in defaults.
func (s *Schema) Admit(manifest map[string]any, dropped func(path string)) map[string]any {
	return object.Map(s.Default(s.Prune(manifest, "", dropped)))
}

// Default returns the value with the schema's defaults filled in.
func (s *Schema) Default(value any) any {
	if s == nil {
		return value
	}
	switch value := value.(type) {
	case map[string]any:
		filled := make(map[string]any, len(value))
		for name, inner := range value {
			if field, _ := s.Field(name); inner != nil || field == nil || field.nullable {
				filled[name] = field.Default(inner)
			}
		}
		for name, field := range s.properties {
			if _, set := filled[name]; !set && field != nil && field.fallback != nil {
				filled[name] = field.Default(field.fallback)
			}
		}
		return filled
	case []any:
		filled := make([]any, len(value))
		for i, item := range value {
			filled[i] = s.elements.Default(item)
		}
		return filled
	}
	return value
}

// Defaults lists every default below a path, each with its own path, in order.
func (s *Schema) Defaults(path string) []string {
	if s == nil {
		return nil
	}
	defaults := s.elements.Defaults(path + "[]")
	if s.fallback != nil {
		defaults = append(defaults, path+"="+string(object.Encode(s.fallback)))
	}
	for _, name := range s.FieldNames() {
		defaults = append(defaults, s.properties[name].Defaults(path+"."+name)...)
	}
	return defaults
}

// Misfit returns the path of a part of the value that the schema does not allow, or "".
func (s *Schema) Misfit(value any, path string) string {
	if s == nil {
		return ""
	}
	if !s.Allows(value) {
		return path
	}
	var misfits []string
	for name, inner := range object.Map(value) {
		field, _ := s.Field(name)
		misfits = append(misfits, field.Misfit(inner, path+"."+name))
	}
	for _, item := range object.List(value) {
		misfits = append(misfits, s.Elements().Misfit(item, path+"[]"))
	}
	return slices.Max(append(misfits, ""))
}

// Open is the schema of a custom resource whose CRD cannot be read.
var Open = &Schema{open: true}
