package expr

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

// The methods here go through values as jq's built-ins do, but give up when the time is over. Parts
// can be shared, so a value that is small in memory may take for ever. After a failure their results mean nothing.

// visit counts one part of a value, and tells whether to go on.
func (m *meter) visit(part any, depth int) bool {
	const visitsPerStep = 16
	if m.visits += 1 + len(object.Text(part))>>10; m.visits >= visitsPerStep {
		m.steps, m.visits = m.steps+m.visits/visitsPerStep-1, 0
		m.Done()
	}
	m.depth(depth)
	return m.failure == nil
}

// walk counts the parts of a value, however often each is shared.
func (m *meter) walk(value any, depth int) (parts int) {
	if !m.visit(value, depth) {
		return 0
	}
	for _, item := range object.List(value) {
		parts += m.walk(item, depth+1)
	}
	for _, field := range object.Map(value) {
		parts += m.walk(field, depth+1)
	}
	return parts + 1
}

// compare is jq's order.
func (m *meter) compare(left, right any, depth int) int {
	if !m.visit(left, depth) {
		return 0
	}
	switch left := left.(type) {
	case []any:
		if right, ok := right.([]any); ok {
			return m.compareLists(left, right, depth)
		}
	case map[string]any:
		if right, ok := right.(map[string]any); ok {
			keys := slices.Sorted(maps.Keys(left))
			order := slices.Compare(keys, slices.Sorted(maps.Keys(right)))
			m.visits += len(left) + len(right)
			for i := 0; order == 0 && i < len(keys); i++ {
				order = m.compare(left[keys[i]], right[keys[i]], depth+1)
			}
			return order
		}
	}
	return gojq.Compare(left, right)
}

func (m *meter) compareLists(left, right []any, depth int) int {
	for i := 0; i < min(len(left), len(right)) && m.failure == nil; i++ {
		if order := m.compare(left[i], right[i], depth+1); order != 0 {
			return order
		}
	}
	return cmp.Compare(len(left), len(right))
}

// subtract is "kept - unwanted". It sorts the latter once plain searching has cost as much as that will.
func (m *meter) subtract(kept, unwanted []any) []any {
	untilSorting := len(unwanted) * bits.Len(uint(len(unwanted)))
	order := func(a, b any) int {
		untilSorting--
		return m.compare(a, b, 1)
	}
	var sorted []any
	m.visits += len(kept)
	return slices.DeleteFunc(append([]any{}, kept...), func(item any) bool {
		if untilSorting >= 0 {
			return slices.ContainsFunc(unwanted, func(other any) bool { return order(item, other) == 0 })
		}
		if sorted == nil {
			sorted = slices.SortedFunc(slices.Values(unwanted), order)
		}
		_, found := slices.BinarySearchFunc(sorted, item, order)
		return found
	})
}

// contains is jq's function of that name.
func (m *meter) contains(whole, part any, depth int) bool {
	if !m.visit(whole, depth) {
		return true // That ends a search.
	}
	switch part := part.(type) {
	case string:
		text, ok := whole.(string)
		return ok && strings.Contains(text, part)
	case []any:
		items, ok := whole.([]any)
		for i := 0; ok && i < len(part); i++ {
			ok = slices.ContainsFunc(items, func(item any) bool { return m.contains(item, part[i], depth+1) })
		}
		return ok
	case map[string]any:
		fields, ok := whole.(map[string]any)
		for key, wanted := range part {
			if field, found := fields[key]; !found || !m.contains(field, wanted, depth+1) {
				return false
			}
		}
		return ok
	}
	return gojq.Compare(whole, part) == 0
}

// merged gives the bytes of the maps that "left * right" makes.
func (m *meter) merged(left, right any, depth int) (bytes int) {
	const perMap, perField = 336, 64
	leftFields, rightFields := object.Map(left), object.Map(right)
	if leftFields == nil || rightFields == nil || !m.visit(right, depth) {
		return 0
	}
	bytes = perMap + perField*(len(leftFields)+len(rightFields))
	for key, field := range rightFields {
		if bytes <= maxHeapGrowth {
			bytes += m.merged(leftFields[key], field, depth+1)
		}
	}
	return bytes
}
