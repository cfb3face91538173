package object

import (
	"crypto/sha256"
	"encoding/base64"
	"maps"
	"math"
	"strconv"

	"github.com/itchyny/gojq"
	"github.com/tidwall/gjson"
)

// Values are JSON as gojq takes it: nil, bool, int, float64, string, []any and map[string]any.
// They are shared between passes and goroutines, so nothing changes one in place.

// Decode reads valid JSON. Strings in the result share memory with the text.
func Decode(text string) any { return decode(gjson.Parse(text)) }

func decode(json gjson.Result) any {
	switch {
	case json.Type == gjson.Number:
		if whole, err := strconv.Atoi(json.Raw); err == nil {
			return whole
		}
		return Number(json.Num)
	case json.IsObject():
		fields := map[string]any{}
		json.ForEach(func(key, value gjson.Result) bool {
			fields[key.Str] = decode(value)
			return true
		})
		return fields
	case json.IsArray():
		items := []any{}
		json.ForEach(func(_, value gjson.Result) bool {
			items = append(items, decode(value))
			return true
		})
		return items
	}
	return json.Value()
}

// Number turns a whole float into an int, so that it never prints as 1e+06.
func Number(f float64) any {
	if f == math.Trunc(f) && math.Abs(f) < math.MaxInt64 {
		return int(f)
	}
	return f
}

// Encode writes JSON with sorted keys.
func Encode(value any) []byte {
	text, _ := gojq.Marshal(value) // It has no failing case.
	return text
}

// Equal compares two values.
func Equal(a, b any) bool { return gojq.Compare(a, b) == 0 }

// Hash is a short digest of its parts. Stamps in clusters hold these, so it must never change.
func Hash(parts ...string) string {
	text := make([]byte, 0, 256)
	for _, part := range parts {
		text = append(append(text, part...), 0)
	}
	sum := sha256.Sum256(text)
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

// Get follows map keys, and gives nil where they lead nowhere.
func Get(value any, path ...string) any {
	for _, key := range path {
		fields, _ := value.(map[string]any)
		value = fields[key]
	}
	return value
}

// Map is Get for a map.
func Map(value any, path ...string) map[string]any {
	fields, _ := Get(value, path...).(map[string]any)
	return fields
}

// List is Get for a list.
func List(value any, path ...string) []any {
	items, _ := Get(value, path...).([]any)
	return items
}

// Text is Get for a string.
func Text(value any, path ...string) string {
	text, _ := Get(value, path...).(string)
	return text
}

// Merge lays one value over another as a JSON merge patch does: maps merge, nil removes a field,
// and anything else replaces.
func Merge(base, over map[string]any) map[string]any {
	merged := make(map[string]any, len(base)+len(over))
	maps.Copy(merged, base)
	for key, value := range over {
		switch value := value.(type) {
		case nil:
			delete(merged, key)
		case map[string]any:
			merged[key] = Merge(Map(base, key), value)
		default:
			merged[key] = value
		}
	}
	return merged
}

// With returns a copy of fields that has value at path. A nil value removes the field.
func With(fields map[string]any, value any, path ...string) map[string]any {
	key := path[0]
	if value == nil && fields[key] == nil {
		return fields
	}
	changed := make(map[string]any, len(fields)+1)
	maps.Copy(changed, fields)
	switch {
	case len(path) > 1:
		changed[key] = With(Map(fields, key), value, path[1:]...)
	case value == nil:
		delete(changed, key)
	default:
		changed[key] = value
	}
	return changed
}

// Values converts a list of strings to a value.
func Values(texts []string) []any {
	values := make([]any, len(texts))
	for i, text := range texts {
		values[i] = text
	}
	return values
}

// Unstructured copies a value into the form that apimachinery takes, whose integers are int64.
func Unstructured(value any) any {
	return MapScalars(value, func(scalar any) any {
		if whole, ok := scalar.(int); ok {
			return int64(whole)
		}
		return scalar
	})
}

// MapScalars copies a value, passing all that is neither a map nor a list through change.
func MapScalars(value any, change func(any) any) any {
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			fields[key] = MapScalars(field, change)
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = MapScalars(item, change)
		}
		return items
	}
	return change(value)
}
