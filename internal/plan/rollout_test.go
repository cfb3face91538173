package plan_test

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/testgen"
)

// rolloutModel has one entry for each stage. A child is ready when its status names its version.
type rolloutModel struct {
	*world
	sizes, versions []int
	note            int
	maxUnavailable  int
	installed       bool
	// changed has the children that the rollout under way has changed.
	changed map[object.Ref]bool
}

func newRolloutModel(t *rapid.T) *rolloutModel {
	m := &rolloutModel{
		sizes:          rapid.SliceOfN(rapid.IntRange(0, 3), 1, 4).Draw(t, "sizes"),
		maxUnavailable: rapid.IntRange(1, 3).Draw(t, "maxUnavailable"), changed: map[object.Ref]bool{},
	}
	spec, stages := "  status: {stage: '${$rollout.stage}'}\n  children:\n", ""
	for stage := range m.sizes {
		stages += fmt.Sprintf("s%d, ", stage)
		spec += fmt.Sprintf(`  - {id: s%d, apiVersion: a.io/v1, kind: Part, from: 'range(.spec.sizes[%[1]d])', ready: $live.status.version == $child.spec.version,
    template: {metadata: {name: 's%[1]d-${$item}'}, spec: {stage: %[1]d, version: '${.spec.versions[%[1]d]}', note: '${.spec.note}'}}}
`, stage)
	}
	spec += fmt.Sprintf("  rollout: {stages: [%s], trigger: $child.spec.version, maxUnavailable: %d}\n", stages, m.maxUnavailable)
	m.world, m.versions = newWorld(compile(t, spec)), make([]int, len(m.sizes))
	m.writeSpec()
	return m
}

func (m *rolloutModel) writeSpec() {
	m.setSpec(object.Map(object.Decode(string(object.Encode(map[string]any{"note": m.note, "sizes": ints(m.sizes), "versions": ints(m.versions)})))))
}

func ints(numbers []int) []any {
	values := make([]any, len(numbers))
	for i, number := range numbers {
		values[i] = number
	}
	return values
}

func isReady(o *object.Object) bool { return o.Field("status.version") == o.Field("spec.version") }

func (m *rolloutModel) report(o *object.Object, ready bool) {
	version := o.Field("spec.version")
	if !ready {
		version = -1
	}
	m.put(object.With(o.Value(), version, "status", "version"))
}

// count counts the wanted children of a stage that exist and match.
func (m *rolloutModel) count(stage int, matches func(*object.Object) bool) (n int) {
	for i := range m.sizes[stage] {
		if o := m.objects[object.Ref{Group: "a.io", Kind: "Part", Namespace: "ns", Name: fmt.Sprintf("s%d-%d", stage, i)}]; o != nil && matches(o) {
			n++
		}
	}
	return n
}

// firstUnfinished is the first stage that is not up to date and ready, or the number of stages.
func (m *rolloutModel) firstUnfinished() int {
	for stage, size := range m.sizes {
		if m.count(stage, func(o *object.Object) bool {
			return isReady(o) && o.Field("spec.version") == m.versions[stage] && o.Field("spec.note") == m.note
		}) < size {
			return stage
		}
	}
	return len(m.sizes)
}

// step plans, checks the plan against the rules of a rollout, and executes what happens accepts.
func (m *rolloutModel) step(t *rapid.T, happens func(*plan.Action) bool) *plan.Plan {
	p, current := m.plan(t), m.firstUnfinished()
	if current == len(m.sizes) {
		m.installed = m.installed || slices.Max(m.sizes) > 0
		clear(m.changed)
	}
	if p.Rollout.Active && (p.Rollout.Stage != current || !m.installed) {
		t.Fatalf("the rollout is at stage %d, but the first unfinished is %d, and installed is %v", p.Rollout.Stage, current, m.installed)
	}
	admitted := 0
	isUpgrade := func(a *plan.Action) bool {
		return a.Verb == plan.Update && object.Get(a.Body, "spec", "version") != a.Live.Field("spec.version")
	}
	for _, action := range p.Actions {
		// Only a first install, and a child that this very rollout broke, may go out of turn.
		if !isUpgrade(action) || !m.installed || m.changed[action.Ref] && !isReady(action.Live) {
			continue
		}
		if stage := action.Live.Field("spec.stage"); stage != current {
			t.Fatalf("%s of stage %v changes while stage %d is unfinished", action.Ref, stage, current)
		}
		admitted++
		updating := m.count(current, func(o *object.Object) bool { return !isReady(o) && o.Field("spec.version") == m.versions[current] })
		if admitted+updating > m.maxUnavailable {
			t.Fatalf("%d children are updating and %d more begin, with maxUnavailable %d", updating, admitted, m.maxUnavailable)
		}
	}
	m.execute(p, func(action *plan.Action) bool {
		if !happens(action) {
			return false
		}
		m.changed[action.Ref] = action.Verb != plan.Delete && (m.changed[action.Ref] || isUpgrade(action) && m.installed)
		return true
	})
	return p
}

func always(*plan.Action) bool { return true }

// finish lets every child come up healthy, and requires the rollout to end.
func (m *rolloutModel) finish(t *rapid.T) {
	for range 40 {
		p := m.step(t, always)
		if len(p.Actions) == 0 && m.firstUnfinished() == len(m.sizes) {
			if p.Rollout.Active || !p.Verdict().Ready || m.plan(t).ParentUpdate() != nil {
				t.Fatalf("all is ready, but the plan says %+v and %+v", p.Rollout, p.Verdict())
			}
			return
		}
		for _, o := range m.sorted() {
			m.report(o, true)
		}
	}
	t.Fatalf("a healthy rollout does not end: %s", m.plan(t).Verdict().Message)
}

func TestRolloutsKeepTheirOrderAndEnd(t *testing.T) {
	testgen.Check(t, func(t *rapid.T) {
		m := newRolloutModel(t)
		if rapid.IntRange(0, 4).Draw(t, "install first") > 0 {
			m.finish(t)
		}
		reportSome := func(t *rapid.T, ready bool) {
			if len(m.objects) > 0 {
				m.report(m.sorted()[rapid.IntRange(0, len(m.objects)-1).Draw(t, "child")], ready)
			}
		}
		t.Repeat(map[string]func(*rapid.T){
			"upgrade or revert": func(t *rapid.T) {
				m.versions = rapid.SliceOfN(rapid.IntRange(0, 2), len(m.sizes), len(m.sizes)).Draw(t, "versions")
				m.writeSpec()
			},
			"edit something else": func(t *rapid.T) {
				m.note++
				m.sizes[rapid.IntRange(0, len(m.sizes)-1).Draw(t, "stage")] = rapid.IntRange(0, 3).Draw(t, "size")
				m.writeSpec()
			},
			"reconcile":     func(t *rapid.T) { m.step(t, always) },
			"child is well": func(t *rapid.T) { reportSome(t, true); m.step(t, always) },
			"child breaks":  func(t *rapid.T) { reportSome(t, false) },
			"killed in a pass": func(t *rapid.T) {
				m.step(t, func(*plan.Action) bool { return rapid.Bool().Draw(t, "written") })
				m.memo = &plan.Memo{}
			},
		})
		m.finish(t)
	})
}

func TestTheStoredStateFormatIsReadWhole(t *testing.T) {
	testgen.Check(t, func(t *rapid.T) {
		m := newRolloutModel(t)
		m.sizes[0] = 1
		m.writeSpec()
		m.finish(t)
		m.versions[0] = 1
		m.writeSpec()
		m.step(t, always)
		// This is format 1 as clusters hold it, but for the hash of the target.
		stored := m.parent.Annotation(object.StatePrefix + "r")
		want := fmt.Sprintf(`{"v":1,"parent":"ns/app","installed":true,"wave":1,"rollout":{"stage":0,"since":%q,"front":0,"target":%q}}`,
			m.now.UTC().Format("2006-01-02T15:04:05Z"), object.Text(object.Decode(stored), "rollout", "target"))
		if stored != want || m.plan(t).State != want {
			t.Fatalf("stored %s\n  read %s\n  want %s", stored, m.plan(t).State, want)
		}
	})
}
