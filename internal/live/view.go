package live

import (
	"context"
	"errors"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/dynamicctl/dynamicctl/internal/cluster"
	"github.com/dynamicctl/dynamicctl/internal/fetch"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/schema"
	"github.com/dynamicctl/dynamicctl/internal/state"
)

// View is the cluster as one parent sees it. It serves one pass at a time.
type View struct {
	// CountFetch is told of each HTTP request. It may be nil.
	CountFetch func(input, class string)

	ctx    context.Context // The planner is pure, and has none to pass.
	site   *Site
	parent string
	wake   func()
	reader *cluster.Reader
	inputs map[string]*httpInput
	// strayed is set once one of our children was seen with another shard's label.
	strayed bool

	mu sync.Mutex
	// occupied has the names of children at which an attempt to create found an object.
	occupied map[object.Ref]bool
	values   map[valueID]*making
}

type httpInput struct {
	*fetch.Input
	// recent is set if it was read since the last Sweep.
	recent bool
}

// NewView makes the view of the parent with a key. It calls wake when something that it has read
// changes; for a command, which reads once, wake is nil.
func (s *Site) NewView(ctx context.Context, parent string, wake func()) *View {
	v := &View{ctx: ctx, site: s, parent: parent, wake: wake}
	if wake == nil {
		wake = func() {}
	}
	v.reader = s.Cache.NewReader(wake)
	return v
}

// Sweep stops watching what has not been read since the last Sweep.
func (v *View) Sweep() {
	v.reader.Sweep()
	for name, input := range v.inputs {
		if !input.recent {
			input.Close()
			delete(v.inputs, name)
		}
		input.recent = false
	}
}

// Close stops all watching and fetching.
func (v *View) Close() {
	v.Sweep()
	v.Sweep()
}

// Kind implements plan.View.
func (v *View) Kind(t object.Type) (schema.Kind, error) {
	kind, err := v.site.Kind(v.ctx, t)
	// The site's own watches announce the kinds of children.
	if _, watched := v.site.watches.Load().children[state.Kind{Type: t}]; err != nil && !watched {
		v.reader.AwaitKind(t)
	}
	return kind, err
}

// Get implements plan.View.
func (v *View) Get(t object.Type, ref object.Ref, metadataOnly bool) (*object.Object, error) {
	o, err := v.reader.Get(v.ctx, t, ref, metadataOnly)
	v.strayed = v.strayed || o != nil && v.isStray(o)
	return o, err
}

// List implements plan.View.
func (v *View) List(t object.Type, namespace string, selector labels.Selector, metadataOnly bool) ([]*object.Object, error) {
	return v.reader.List(cluster.Query{Type: t, Namespace: namespace, Labels: selector.String(), MetadataOnly: metadataOnly})
}

// Child implements plan.View.
func (v *View) Child(t object.Type, ref object.Ref) (*object.Object, error) {
	children := v.site.watches.Load().children
	for _, patch := range []bool{false, true} {
		if set := children[state.Kind{Type: t, Patch: patch}]; set != nil {
			if o, err := set.Get(ref.Key()); o != nil || err != nil {
				// Without its stamp, a change of the object would wake nobody.
				if err == nil && o.Claim(v.site.Rule, v.parent) == nil {
					return v.Get(t, ref, false)
				}
				delete(v.occupied, ref)
				return o, err
			}
		}
	}
	// A command writes nothing, so it can only find a conflict by looking.
	if !v.occupied[ref] && v.wake != nil {
		return nil, nil
	}
	o, err := v.Get(t, ref, false)
	if o == nil && err == nil {
		delete(v.occupied, ref)
	}
	return o, err
}

// Stamped implements plan.View.
func (v *View) Stamped() ([]*object.Object, error) {
	var stamped []*object.Object
	var unknown error
	w := v.site.watches.Load()
	for kind, set := range w.children {
		found, err := set.AppendStamped(stamped, v.site.Rule, v.parent)
		if err == nil {
			stamped = found
		} else if !w.meansNone(kind, err) && (unknown == nil || err.Error() < unknown.Error()) {
			unknown = err
		}
	}
	return stamped, unknown
}

// Fetch implements plan.View.
func (v *View) Fetch(name string, request *plan.FetchRequest) plan.Answer {
	if v.inputs[name] == nil {
		input := &fetch.Input{ID: state.AnswerID{Rule: v.site.Rule, Parent: v.parent, Input: name}, Store: v.site.Store, Wake: v.wake}
		if v.CountFetch != nil {
			input.Count = func(class string) { v.CountFetch(name, class) }
		}
		if v.inputs == nil {
			v.inputs = map[string]*httpInput{}
		}
		v.inputs[name] = &httpInput{Input: input}
	}
	v.inputs[name].recent = true
	return v.inputs[name].Answer(v.ctx, request)
}

// Confirm reads a plan's parent and inputs from the server, and tells whether the view was up to
// date. If it was not, it is now.
func (v *View) Confirm(p *plan.Plan) (bool, error) {
	current := true
	if p.Parent != nil {
		now, err := v.refresh(p.Parent)
		if err != nil {
			return false, err
		}
		current = now != nil && now.SameContent(p.Parent) && (!p.Rule.ReadsStatus || now.ResourceVersion == p.Parent.ResourceVersion)
	}
	changed, err := v.reader.Refresh(v.ctx)
	return current && !changed && err == nil, err
}

// refresh reads an object again, and corrects the caches.
func (v *View) refresh(known *object.Object) (*object.Object, error) {
	now, err := v.site.Cache.Get(v.ctx, known.Type(), known.Ref, false)
	if err != nil {
		return nil, err
	}
	if now == nil || now.UID != known.UID {
		for _, set := range v.site.setsOf(known) {
			set.Bury(known)
		}
	}
	if now != nil {
		v.site.observe(now)
	}
	return now, nil
}

// unseen lists, from the server, the parent's objects that the caches do not hold with that
// stamp: because a watch is behind, or because they have another shard's label.
func (v *View) unseen() ([]*object.Object, error) {
	var unseen []*object.Object
	w := v.site.watches.Load()
	for kind, set := range w.children {
		_, name := object.SplitKey(v.parent)
		listed, _, err := v.site.Cache.List(v.ctx, v.site.childQuery(kind, nil, AllShards, name))
		if err != nil && !w.meansNone(kind, err) {
			return nil, err
		}
		unseen = append(unseen, slices.DeleteFunc(listed, func(o *object.Object) bool {
			claim := o.Claim(v.site.Rule, v.parent)
			known, _ := set.Get(o.Key())
			return claim == nil || known != nil && known.UID == o.UID && known.Bears(claim.Stamp)
		})...)
	}
	return unseen, nil
}

func (v *View) isStray(o *object.Object) bool {
	claim := o.Claim(v.site.Rule, v.parent)
	return claim != nil && !claim.Patch && v.site.Shard != AllShards && o.Label(object.ShardLabel) != v.site.Shard
}

// Strayed tells whether the parent has come from another shard, so that Gather is due.
func (v *View) Strayed() bool { return v.strayed }

// Gather brings all of the parent's objects into the caches, giving them this shard's label where
// they lack it. It tells whether there were any to bring.
func (v *View) Gather() (bool, error) {
	unseen, err := v.unseen()
	for _, o := range unseen {
		if !v.isStray(o) {
			v.site.observe(o)
			continue
		}
		var shard any
		if v.site.Shard != "" {
			shard = v.site.Shard
		}
		relabel := map[string]any{"metadata": map[string]any{"uid": o.UID, "labels": map[string]any{object.ShardLabel: shard}}}
		_, problem := v.mergePatch(o, relabel)
		err = errors.Join(err, problem)
	}
	v.strayed = v.strayed && err != nil
	return len(unseen) > 0, err
}
