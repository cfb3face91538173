package child

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

// The functions here read managedFields' FieldsV1: a tree whose keys are "f:name" for a field,
// `k:{"name":"x"}` for an element of a keyed list, and "v:value" for an element of a set. A value
// that is owned as a whole is an empty map.

// Covers tells whether our field manager still owns all that a manifest sets. Whoever changes or
// removes a field takes it from us, so this finds drift without a schema, and is blind to defaults
// and to how the server spells a value.
func Covers(owned, want, live map[string]any) bool {
	for _, identity := range [][]string{{"apiVersion"}, {"kind"}, {"metadata", "name"}, {"metadata", "namespace"}} {
		want = object.With(want, nil, identity...)
	}
	return coversMap(owned, want, live)
}

func coversMap(owned, want, live map[string]any) bool {
	for key, value := range want {
		inner := object.Map(owned, "f:"+key)
		// An empty value has nothing to drift, and is taken from us when somebody adds to it.
		if isEmpty(value) && (live[key] != nil || inner != nil) {
			continue
		}
		if inner == nil || !covers(inner, value, live[key]) {
			return false
		}
	}
	return true
}

func covers(owned map[string]any, want, live any) bool {
	switch want := want.(type) {
	case map[string]any:
		if len(owned) == 0 {
			// Either we own the map as a whole, or this is what is left after all its fields were taken.
			return resembles(want, live)
		}
		return coversMap(owned, want, object.Map(live))
	case []any:
		last := -1
		for _, item := range want {
			if len(owned) == 0 || owned["v:"+string(object.Encode(item))] != nil {
				continue
			}
			fields, at := element(owned, item, object.List(live))
			// Reordering takes no field from us, but matters, as for init containers.
			if at <= last || !covers(fields, item, object.List(live)[at]) {
				return false
			}
			last = at
		}
	}
	return true
}

// element finds an element of a keyed list: the fields we own of it, and its index in the live
// list, or -1. The key may hold a default that the element leaves out, such as a port's protocol.
func element(owned map[string]any, item any, live []any) (fields map[string]any, at int) {
	var best map[string]any
	bestScore := 0
	for name, inner := range owned {
		text, isKey := strings.CutPrefix(name, "k:")
		if !isKey {
			continue
		}
		key := object.Map(object.Decode(text))
		score := keyScore(key, object.Map(inner), item)
		if score > bestScore {
			best, bestScore, fields = key, score, object.Map(inner)
		}
	}
	if best == nil {
		return nil, -1
	}
	return fields, slices.IndexFunc(live, func(candidate any) bool {
		for field, value := range best {
			if !object.Equal(object.Get(candidate, field), value) {
				return false
			}
		}
		return true
	})
}

// keyScore is 0 if an element cannot have a key. It is highest if the element sets just those fields
// of the key that we own, which tells port 53 without a protocol from port 53 with UDP.
func keyScore(key, owned map[string]any, item any) (score int) {
	for field, value := range key {
		switch given := object.Get(item, field); {
		case given != nil && !object.Equal(given, value):
			return 0
		case (given != nil) == (owned["f:"+field] != nil):
			score += 2
		case given != nil:
			score++
		}
	}
	return score
}

func isKeyed(owned map[string]any) bool {
	for name := range owned {
		if strings.HasPrefix(name, "k:") {
			return true
		}
	}
	return false
}

// resembles tells whether live could be what the server made of want.
func resembles(want, live any) bool {
	switch want := want.(type) {
	case map[string]any:
		for key, value := range want {
			if !resembles(value, object.Get(live, key)) {
				return false
			}
		}
		return true
	case []any:
		return slices.EqualFunc(want, object.List(live), resembles)
	}
	return object.Equal(want, live) || live == nil && isZero(want) || sameQuantity(want, live)
}

// isZero tells whether a built-in kind leaves the value out when it stores it.
func isZero(value any) bool { return value == false || value == 0 || value == "" || isEmpty(value) }

func sameQuantity(want, live any) bool {
	const longest = 24 // A long number takes long to parse, and is no quantity anyway.
	text, isText := want.(string)
	if !isText {
		text = string(object.Encode(want))
	}
	if len(text) > longest || len(object.Text(live)) > longest || strings.ContainsAny(text+object.Text(live), "eE") {
		return false
	}
	a, errA := resource.ParseQuantity(text)
	b, errB := resource.ParseQuantity(object.Text(live))
	return errA == nil && errB == nil && a.Cmp(b) == 0
}

// Holds tells whether applying want would leave live as it is: live has its values, and we own
// nothing else there. It suits a status, whose values the server does not default.
func Holds(owned map[string]any, want, live any) bool { return holds(owned, false, want, live) }

// holds is told whether the value lies within one that is owned as a whole.
func holds(owned map[string]any, within bool, want, live any) bool {
	whole := within || owned != nil && len(owned) == 0
	if live == nil {
		return want == nil || isZero(want) && (whole || isEmpty(want))
	}
	switch want := want.(type) {
	case map[string]any:
		for key := range object.Map(live) {
			if want[key] == nil && (within || whole && len(want) > 0 || owned["f:"+key] != nil) {
				return false
			}
		}
		for key, value := range want {
			if !holds(object.Map(owned, "f:"+key), whole, value, object.Get(live, key)) {
				return false
			}
		}
		return true
	case []any:
		if !isKeyed(owned) {
			return slices.EqualFunc(want, object.List(live), func(want, live any) bool { return holds(nil, true, want, live) })
		}
		_, hasDot := owned["."]
		if hasDot && len(owned) != len(want)+1 || !hasDot && len(owned) != len(want) {
			return false
		}
		return !slices.ContainsFunc(want, func(item any) bool {
			fields, at := element(owned, item, object.List(live))
			return at < 0 || !holds(fields, false, item, object.List(live)[at])
		})
	}
	return object.Equal(want, live)
}

// Without returns a value without what stands at a jq path. An element of a list becomes null, so
// that other paths stay true.
func Without(value any, path []any) any {
	return Resend(value, path, nil, nil)
}

// Resend prepares an ignored path of a manifest for an update. While we own the field it gets the
// live value, since leaving it out would reset it. Once others own it, it is left out.
func Resend(want any, path []any, owned map[string]any, live any) any {
	return resend(want, path, owned, false, live)
}

func resend(want any, path []any, owned map[string]any, whole bool, live any) any {
	whole = whole || owned != nil && len(owned) == 0
	if len(path) == 0 {
		if whole || owned != nil {
			return live
		}
		return nil
	}
	if key, isKey := path[0].(string); isKey {
		value := resend(object.Get(want, key), path[1:], object.Map(owned, "f:"+key), whole, object.Get(live, key))
		if want == nil && value == nil {
			return nil
		}
		return object.With(object.Map(want), value, key)
	}
	items, liveItems := slices.Clone(object.List(want)), object.List(live)
	index, isIndex := path[0].(int)
	if index < 0 {
		index += len(items)
	}
	if !isIndex || index < 0 || index >= len(items) {
		return want
	}
	// A list without keys is applied as a whole, so there the live value is always sent.
	at, keyed := index, isKeyed(owned)
	var fields map[string]any
	if keyed {
		fields, at = element(owned, items[index], liveItems)
	} else if named := object.Text(items[index], "name"); named != "" {
		at = slices.IndexFunc(liveItems, func(item any) bool { return object.Text(item, "name") == named })
	}
	switch {
	case live == nil:
		items[index] = resend(items[index], path[1:], nil, false, nil)
	case at >= 0 && at < len(liveItems):
		if value := resend(items[index], path[1:], fields, !keyed, liveItems[at]); value != nil {
			items[index] = value
		}
	}
	return items
}

// Extras returns a merge patch that removes the keys which live has in a section and want lacks,
// or nil. An apply leaves those, as they are another writer's.
func Extras(want, live map[string]any, sections []string, ignored [][]any) map[string]any {
	var patch map[string]any
	for _, section := range sections {
		extra := map[string]any{}
		for key := range object.Map(live, section) {
			isIgnored := func(path []any) bool {
				return len(path) > 0 && path[0] == section && (len(path) == 1 || path[1] == key)
			}
			if object.Get(want, section, key) == nil && !slices.ContainsFunc(ignored, isIgnored) {
				extra[key] = nil
			}
		}
		if len(extra) > 0 {
			patch = object.With(patch, extra, section)
		}
	}
	return patch
}
