// Package child judges one object: whose it is, whether it is in sync, and whether it is ready.
package child

import (
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/expr"
	"github.com/dynamicctl/dynamicctl/internal/object"
)

// serverMetadata is set by the API server. It gets into a render that was built from another object.
var serverMetadata = []string{
	"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds",
	"managedFields", "selfLink", "generateName",
}

// Normalize turns a rendered template into a manifest that applies the same way every time.
func Normalize(rendered map[string]any, t object.Type, ref object.Ref) (map[string]any, error) {
	body := DropNulls(rendered)
	for key, own := range map[string]string{"apiVersion": t.APIVersion, "kind": t.Kind} {
		if given, set := body[key]; set && given != own {
			return nil, fmt.Errorf("the template's %s differs from the entry's", key)
		}
		body[key] = own
	}
	metadata := DropNulls(object.Map(body, "metadata"))
	body["metadata"] = metadata
	for _, key := range serverMetadata {
		delete(metadata, key)
	}
	metadata["name"], metadata["namespace"] = ref.Name, ref.Namespace
	if ref.Namespace == "" {
		delete(metadata, "namespace")
	}

	textMaps := [][]string{{"metadata", "labels"}, {"metadata", "annotations"}}
	if t == object.ConfigMap || t == object.Secret {
		textMaps = append(textMaps, []string{"data"}, []string{"binaryData"}, []string{"stringData"})
	}
	for _, path := range textMaps {
		if err := checkTextMap(body, path); err != nil {
			return nil, err
		}
	}
	for _, key := range []string{"labels", "annotations"} {
		marks := maps.Clone(object.Map(metadata, key))
		maps.DeleteFunc(marks, func(name string, _ any) bool { return IsOurMark(name) })
		if metadata[key] = marks; len(marks) == 0 {
			delete(metadata, key)
		}
	}
	if t == object.Secret {
		return FoldStringData(body), nil
	}
	return body, nil
}

// IsOurMark tells whether a label or an annotation is one that the operator sets.
func IsOurMark(key string) bool {
	return key == object.RuleLabel || key == object.ParentLabel || key == object.ShardLabel || key == object.StampAnnotation ||
		strings.HasPrefix(key, object.PatchPrefix) || strings.HasPrefix(key, object.StatePrefix)
}

// DropNulls returns a map without null fields at any depth, which an apply refuses, and without
// empty parts of metadata, which the server does not store and would count as a change each time.
// Only its top level is the caller's to change, since what needs no cleaning is shared.
func DropNulls(fields map[string]any) map[string]any {
	cleaned, _ := clean(fields, false)
	top := make(map[string]any, len(fields)+2)
	maps.Copy(top, object.Map(cleaned))
	return top
}

func clean(value any, isMetadata bool) (cleaned any, changed bool) {
	switch v := value.(type) {
	case map[string]any:
		for key, field := range v {
			field, differs := clean(field, key == "metadata")
			drop := field == nil || isMetadata && isEmpty(field) && slices.Contains(optionalMetadata, key)
			if !changed && (drop || differs) {
				v, changed = maps.Clone(v), true
			}
			if drop {
				delete(v, key)
			} else if differs {
				v[key] = field
			}
		}
		return v, changed
	case []any:
		for i, item := range v {
			if item, differs := clean(item, false); differs {
				if !changed {
					v, changed = slices.Clone(v), true
				}
				v[i] = item
			}
		}
		if changed {
			return v, true
		}
	}
	return value, false
}

var optionalMetadata = []string{"labels", "annotations", "finalizers", "ownerReferences"}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return len(value) == 0
	case []any:
		return len(value) == 0
	}
	return false
}

func checkTextMap(body map[string]any, path []string) error {
	value := object.Get(body, path...)
	fields, isMap := value.(map[string]any)
	if value != nil && !isMap {
		return fmt.Errorf("%s must be a map, not %s", strings.Join(path, "."), expr.Describe(value))
	}
	var wrong []string
	for key, field := range fields {
		if _, isText := field.(string); !isText {
			wrong = append(wrong, key)
		}
	}
	if wrong == nil {
		return nil
	}
	key := slices.Min(wrong)
	return fmt.Errorf("%s.%s must be a string, not %s; use quotes, tostring or toyaml", strings.Join(path, "."), key, expr.Describe(fields[key]))
}

// FoldStringData moves stringData into data. The server would do that too, but would then not
// remove a key that a later apply leaves out.
func FoldStringData(body map[string]any) map[string]any {
	for key, text := range object.Map(body, "stringData") {
		body = object.With(body, base64.StdEncoding.EncodeToString([]byte(object.Text(text))), "data", key)
	}
	delete(body, "stringData")
	if isEmpty(body["data"]) {
		delete(body, "data")
	}
	return body
}
