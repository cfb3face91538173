package plan_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/schema"
)

// world is a view that the property tests change by hand. It checks what the planner decides; what
// a write does on a real server is for the end-to-end tests.
type world struct {
	rule    *rule.Rule
	parent  *object.Object
	objects map[object.Ref]*object.Object
	// unknown makes every input unreadable.
	unknown error
	memo    *plan.Memo
	version int
	now     time.Time
}

var appType = object.Type{APIVersion: "a.io/v1", Kind: "App"}

func compile(t *rapid.T, spec string) *rule.Rule {
	r, err := rule.Snapshot{Document: "apiVersion: dynamicctl.dev/v1alpha1\nkind: Rule\nmetadata: {name: r}\nspec:\n" +
		"  parent: {apiVersion: a.io/v1, kind: App}\n" + spec}.Restore()
	if err != nil {
		t.Fatal(err)
	}
	return r
}

func newWorld(r *rule.Rule) *world {
	w := &world{rule: r, objects: map[object.Ref]*object.Object{}, memo: &plan.Memo{}, now: time.Unix(1e9, 0)}
	w.parent = w.stored(appType.New("ns", "app"))
	return w
}

// stored gives a manifest what the server would.
func (w *world) stored(manifest map[string]any) *object.Object {
	w.version++
	o := object.FromValue(object.Merge(manifest, map[string]any{
		"metadata": map[string]any{"uid": object.Text(manifest, "metadata", "name"), "resourceVersion": strconv.Itoa(w.version)},
	}))
	for _, claim := range o.Claims {
		claim.Intact.Store(true)
	}
	return o
}

func (w *world) put(manifest map[string]any) {
	o := w.stored(manifest)
	w.objects[o.Ref] = o
}

func (w *world) setSpec(spec map[string]any) {
	w.parent = w.stored(object.With(object.With(w.parent.Value(), spec, "spec"), w.parent.Generation+1, "metadata", "generation"))
}

func (w *world) sorted() []*object.Object {
	return slices.SortedFunc(maps.Values(w.objects), func(a, b *object.Object) int { return a.Compare(b.Ref) })
}

// plan makes the next plan, and checks that the memo made no difference to it.
func (w *world) plan(t *rapid.T) *plan.Plan {
	w.now = w.now.Add(time.Second)
	request := plan.Request{Rule: w.rule, Parent: w.parent, State: w.parent.Annotation(object.StatePrefix + "r"), View: w, Now: w.now}
	fresh := plan.Make(request)
	request.Memo = w.memo
	remembered := plan.Make(request)
	if a, b := summary(fresh), summary(remembered); a != b {
		t.Fatalf("without the memo:\n%s\nwith it:\n%s", a, b)
	}
	return remembered
}

func summary(p *plan.Plan) string {
	text := fmt.Sprintln(p.Verdict(), p.State, string(object.Encode(p.Status().Value)))
	for _, action := range p.Actions {
		text += fmt.Sprintln(action.Verb, action.Ref, string(object.Encode(action.Body)))
	}
	return text
}

// execute stores a plan's state, and takes the actions that happen accepts.
func (w *world) execute(p *plan.Plan, happens func(*plan.Action) bool) {
	if update := p.ParentUpdate(); update != nil {
		w.parent = w.stored(object.Merge(w.parent.Value(), update.Body))
	}
	for _, action := range p.Actions {
		switch {
		case !happens(action):
		case action.Verb == plan.Delete:
			delete(w.objects, action.Ref)
		case action.Live == nil:
			w.put(action.Body)
		default:
			w.put(object.With(action.Body, action.Live.Field("status"), "status"))
		}
	}
}

func (w *world) Kind(t object.Type) (schema.Kind, error) { return schema.Guess(t), nil }

func (w *world) Child(_ object.Type, ref object.Ref) (*object.Object, error) {
	return w.objects[ref], nil
}

func (w *world) Get(_ object.Type, ref object.Ref, _ bool) (*object.Object, error) {
	if w.unknown != nil {
		return nil, w.unknown
	}
	return w.objects[ref], nil
}

func (w *world) Stamped() ([]*object.Object, error) {
	return slices.DeleteFunc(w.sorted(), func(o *object.Object) bool { return len(o.Claims) == 0 }), nil
}

func (w *world) List(object.Type, string, labels.Selector, bool) ([]*object.Object, error) {
	return nil, w.unknown
}

func (w *world) Fetch(string, *plan.FetchRequest) plan.Answer { return plan.Answer{Pending: true} }
