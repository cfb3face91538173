// Package testgen holds what the property tests share.
package testgen

import (
	"flag"
	"testing"

	"pgregory.net/rapid"
)

// Check runs a property with a fixed seed, unless -rapid.seed gives another, so that a run can be repeated.
func Check(t *testing.T, property func(*rapid.T)) {
	t.Helper()
	if seed := flag.Lookup("rapid.seed"); seed.Value.String() == "0" {
		if err := seed.Value.Set("1"); err != nil {
			t.Fatal(err)
		}
	}
	rapid.Check(t, property)
}

// awkward are texts that YAML, JSON or a template could take for something else.
var awkward = []string{
	"", " ", "yes", "No", "on", "n", "~", "null", "true", "004", "1e3", "0x1F", "1_000", "1:30", "2001-01-01", ".5", "-", "- a", "--x",
	"a: b", "a #b", "#", "<<", "=", "*a", "&a", "!a", "|", ">", "%", "@", "`", "'", `"`, `\`, "{a}", "[a]", "a\n", "a\nb", "a\n\n", "\na", " a\nb",
	"a\n  b\n", "a\tb", "a\r\nb", "---", "...", "${x}", "é", "😀", "\u00a0", "\u2028", "\ufeff", "\x00", "500m", "1Gi", ".inf", "_1",
}

// Text generates strings, many of them awkward.
func Text() *rapid.Generator[string] {
	pieces := rapid.OneOf(rapid.SampledFrom(awkward), rapid.StringN(0, 6, -1), rapid.StringMatching(`[a-z0-9_./:-]{1,8}`))
	return rapid.Custom(func(t *rapid.T) string {
		text := pieces.Draw(t, "text")
		if rapid.IntRange(0, 3).Draw(t, "joined") == 0 {
			text += pieces.Draw(t, "more")
		}
		return text
	})
}

// Value generates JSON values as gojq takes them, nested at most depth levels.
func Value(depth int) *rapid.Generator[any] {
	kinds := []*rapid.Generator[any]{
		Text().AsAny(), rapid.Int().AsAny(), rapid.Bool().AsAny(), rapid.SampledFrom([]any{nil, 0.5, -1.25e-7, 1.5e300}),
	}
	if depth > 0 {
		kinds = append(kinds, rapid.SliceOfN(Value(depth-1), 0, 3).AsAny(), rapid.MapOfN(Text(), Value(depth-1), 0, 3).AsAny())
	}
	return rapid.OneOf(kinds...)
}
