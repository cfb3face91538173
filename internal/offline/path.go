package offline

import (
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/schema"
)

// The paths here are those that package schema reports, such as .spec.ports[].name.

// locate finds a field in the text of its manifest.
func locate(manifest document.Manifest, path string) document.Place {
	place := manifest.Place
	for name := range strings.SplitSeq(strings.ReplaceAll(path, "[]", ""), ".") {
		place = place.Find(name)
	}
	return place
}

// schemaAt gives nil where the path leads nowhere.
func schemaAt(s *schema.Schema, path string) *schema.Schema {
	for _, step := range strings.Split(strings.ReplaceAll(path, "[]", ".[]"), ".")[1:] {
		if step == "[]" {
			s = s.Elements()
		} else {
			s, _ = s.Field(step)
		}
	}
	return s
}

// wantedType ends a message about a value that does not fit.
func wantedType(s *schema.Schema, path string) string {
	if s = schemaAt(s, path); s == nil || s.Type == "" {
		return ""
	}
	return ", a field of type " + s.Type
}

// nearField ends a message about a field that the schema lacks.
func nearField(s *schema.Schema, path string) string {
	dot := strings.LastIndex(path, ".")
	if s = schemaAt(s, path[:dot]); s == nil {
		return ""
	}
	return document.Suggest(path[dot+1:], s.FieldNames())
}
