package plan_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/testgen"
)

// listRule makes a child of each name in the parent and in an input. The name "bad" fails to render.
const listRule = `  inputs: {more: {apiVersion: v1, kind: ConfigMap, name: more}}
  let: {names: '${.spec.names + (try ($more.data.names | split(",")) catch []) | unique}'}
  children:
  - id: items
    apiVersion: a.io/v1
    kind: Part
    from: $names[]
    template:
      metadata: {name: '${$item}'}
      spec: {text: '${if $item == "bad" then error("bad") else "one" end}'}
  status: {count: '${$items | length}'}
`

// ruleEdits each keep the rule valid. The first two select the same children as the original.
var ruleEdits = [][2]string{{"", ""}, {`"one"`, `"two"`}, {".spec.names", ".spec.nmaes"}, {"$names[]", "$names[1:][]"}, {"kind: Part", "kind: Other"}}

func TestOnlyAChangeOfDataDeletes(t *testing.T) {
	names := rapid.SliceOfDistinct(rapid.SampledFrom([]string{"a", "b", "c", "d", "bad"}), rapid.ID)
	input := object.ConfigMap.Ref("ns", "more")
	testgen.Check(t, func(t *rapid.T) {
		w := newWorld(compile(t, listRule))
		w.setSpec(map[string]any{"names": []any{}})
		var inParent, inInput []string
		edit := 0
		// madeBy has the selecting edit under which each child was last written.
		madeBy := map[object.Ref]int{}
		t.Repeat(map[string]func(*rapid.T){
			"edit the parent": func(t *rapid.T) {
				inParent = names.Draw(t, "names")
				w.setSpec(map[string]any{"names": object.Values(inParent)})
			},
			"edit the input": func(t *rapid.T) {
				inInput, w.unknown = names.Draw(t, "names"), nil
				w.put(object.With(object.ConfigMap.New("ns", "more"), strings.Join(inInput, ","), "data", "names"))
			},
			"lose the input": func(t *rapid.T) {
				if rapid.Bool().Draw(t, "deleted") {
					delete(w.objects, input)
				} else {
					w.unknown = errors.New("forbidden")
				}
			},
			"edit the rule": func(t *rapid.T) {
				edit = rapid.IntRange(0, len(ruleEdits)-1).Draw(t, "edit")
				w.rule = compile(t, strings.Replace(listRule, ruleEdits[edit][0], ruleEdits[edit][1], 1))
			},
			"": func(t *rapid.T) {
				p, selection := w.plan(t), max(edit, 1)
				wanted := slices.Concat(inParent, inInput)
				failing := w.unknown != nil || w.objects[input] == nil || strings.Contains(fmt.Sprint(p.Verdict().Errors), "bad")
				w.execute(p, func(action *plan.Action) bool {
					if action.Verb != plan.Delete {
						madeBy[action.Ref] = selection
					} else if failing || madeBy[action.Ref] != selection || selection == 1 && slices.Contains(wanted, action.Ref.Name) {
						t.Fatalf("%s is deleted; failing %v, made by edit %d, now %d, wanted %v", action.Ref, failing, madeBy[action.Ref], selection, wanted)
					}
					return true
				})
				if again := w.plan(t); len(again.Actions) > 0 {
					t.Fatalf("a second plan still wants to %s %s", again.Actions[0].Verb, again.Actions[0].Ref)
				}
				for ref := range w.objects {
					if !failing && selection == 1 && madeBy[ref] == 1 && !slices.Contains(wanted, ref.Name) {
						t.Fatalf("%s is left behind; wanted %v", ref, wanted)
					}
				}
			},
		})
	})
}
