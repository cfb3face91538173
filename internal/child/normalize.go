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
	body := object.Map(DropNulls(rendered))
	for key, own := range map[string]string{"apiVersion": t.APIVersion, "kind": t.Kind} {
		if given, set := body[key]; set && given != own {
			return nil, fmt.Errorf("the template's %s differs from the entry's", key)
		}
		body[key] = own
	}
	metadata := object.Map(body, "metadata")
	if metadata == nil {
		metadata = map[string]any{}
		body["metadata"] = metadata
	}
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
		maps.DeleteFunc(object.Map(metadata, key), func(name string, _ any) bool { return IsOurMark(name) })
	}
	dropEmptyMetadata(metadata)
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

// DropNulls copies a value without the null fields of its maps, which an apply refuses.
func DropNulls(value any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			if field != nil {
				fields[key] = DropNulls(field)
			}
		}
		dropEmptyMetadata(object.Map(fields, "metadata"))
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = DropNulls(item)
		}
		return items
	}
	return value
}

// dropEmptyMetadata removes what the server does not store, and would count as a change each time.
func dropEmptyMetadata(metadata map[string]any) {
	for _, key := range []string{"labels", "annotations", "finalizers", "ownerReferences"} {
		if isEmpty(metadata[key]) {
			delete(metadata, key)
		}
	}
}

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
