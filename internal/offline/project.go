package offline

import (
	"slices"

	"github.com/dynamicctl/dynamicctl/internal/child"
	"github.com/dynamicctl/dynamicctl/internal/object"
)

// project cuts an actual value down to the fields that an expectation names. The two are then
// equal if the expectation holds, and otherwise differ in just what is wrong.
func project(actual, expected any) any {
	switch expected := expected.(type) {
	case map[string]any:
		if object.Map(actual) == nil || len(expected) == 0 {
			return actual
		}
		projected := map[string]any{}
		for key, want := range expected {
			switch got := object.Get(actual, key); {
			case got == nil && want != nil:
			case key == "conditions" && len(object.List(want)) > 0:
				projected[key] = projectConditions(got, object.List(want))
			default:
				projected[key] = project(got, want)
			}
		}
		return projected
	case []any:
		items, isList := actual.([]any)
		if !isList {
			return actual
		}
		items = slices.Clone(items)
		for i := range min(len(items), len(expected)) {
			items[i] = project(items[i], expected[i])
		}
		return items
	}
	return actual
}

// projectConditions matches by type, and passes over the types that are not named.
func projectConditions(actual any, expected []any) []any {
	projected := []any{}
	for _, want := range expected {
		if got := child.Condition(actual, object.Text(want, "type")); got != nil {
			projected = append(projected, project(got, want))
		}
	}
	return projected
}

// projectChildren pairs each expected child with the actual one of its kind and name. Children
// that nothing expects follow, whole.
func projectChildren(actual []map[string]any, expected []any) []any {
	projected := []any{}
	for _, want := range expected {
		at := slices.IndexFunc(actual, func(got map[string]any) bool {
			return !slices.ContainsFunc([][]string{{"kind"}, {"metadata", "name"}, {"metadata", "namespace"}}, func(path []string) bool {
				return object.Get(want, path...) != nil && !object.Equal(object.Get(want, path...), object.Get(got, path...))
			})
		})
		if at >= 0 {
			projected = append(projected, project(actual[at], want))
			actual = slices.Delete(actual, at, at+1)
		}
	}
	for _, got := range actual {
		projected = append(projected, got)
	}
	return projected
}

// projectSet puts the actual names in the expected order, with the others after them.
func projectSet(actual []string, expected []any) []any {
	names := object.Values(actual)
	rank := func(name any) int {
		if at := slices.IndexFunc(expected, func(want any) bool { return object.Equal(want, name) }); at >= 0 {
			return at
		}
		return len(expected)
	}
	slices.SortStableFunc(names, func(a, b any) int { return rank(a) - rank(b) })
	return names
}
