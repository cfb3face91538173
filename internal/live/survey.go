package live

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dynamicctl/dynamicctl/internal/cluster"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/schema"
	"github.com/dynamicctl/dynamicctl/internal/state"
)

// parallelPlans is how many plans a command makes at once. They mostly wait for reads.
const parallelPlans = 16

// Survey is one reading of a rule's parents and children, for a command.
type Survey struct {
	*Site
	Latest *rule.Rule
	Record *state.Record
	// Request holds what all plans have in common.
	Request plan.Request
	// AsRunning plans each parent with the revision that a canary has it on, not with Latest.
	AsRunning bool

	revisions map[string]*Revisions
}

// NewSurvey reads what a rule needs. The cache must be one without watches.
func NewSurvey(ctx context.Context, cache *cluster.Cache, store *state.Store, latest *rule.Rule, scope Scope) (*Survey, error) {
	record, err := store.Load(ctx, latest.Name)
	if err != nil {
		return nil, err
	}
	s := &Survey{
		Site:   &Site{Cache: cache, Store: store, Rule: latest.Name, Shard: AllShards, Scope: scope},
		Latest: latest, Record: record, revisions: map[string]*Revisions{},
	}
	inUse := []*rule.Rule{latest}
	for shard := range record.Canaries {
		if s.revisions[shard], err = Resume(latest, record, shard, inUse...); err != nil {
			return nil, err
		}
		inUse = append(inUse, s.revisions[shard].Stable)
	}
	s.Follow(ctx, record, inUse...)
	return s, nil
}

// Subjects lists what there is to plan for: the parents, or one nil for a rule without a parent.
// A kind that is not installed has none.
func (s *Survey) Subjects() ([]*object.Object, error) {
	if s.Latest.Parent == nil {
		return []*object.Object{nil}, nil
	}
	parents, err := s.Parents()
	if errors.Is(err, plan.ErrNotInstalled) {
		return nil, nil
	}
	return slices.Clone(parents), err
}

// Plan plans for one parent. The view is the one to perform its actions with.
func (s *Survey) Plan(ctx context.Context, parent *object.Object) (*plan.Plan, *View) {
	key, shard := "", ""
	if parent != nil {
		key, shard = parent.Key(), parent.Label(object.ShardLabel)
	}
	revisions := s.revisions[shard]
	if revisions == nil || !s.AsRunning {
		revisions = &Revisions{Latest: s.Latest, Stable: s.Latest, Record: s.Record}
	}
	view, request := s.NewView(ctx, key, nil), revisions.Request(parent)
	request.View, request.Now, request.Shard = view, time.Now(), shard
	request.Preview, request.IsLoaded, request.ReleaseHeld = s.Request.Preview, s.Request.IsLoaded, s.Request.ReleaseHeld
	return plan.Make(request), view
}

// Each plans for the parents side by side, and returns what visit makes of each plan, in order.
func Each[T any](ctx context.Context, s *Survey, parents []*object.Object, visit func(*plan.Plan, *View) T) ([]T, error) {
	results := make([]T, len(parents))
	var group errgroup.Group
	group.SetLimit(parallelPlans)
	for i, parent := range parents {
		group.Go(func() error {
			if ctx.Err() == nil {
				results[i] = visit(s.Plan(ctx, parent))
			}
			return ctx.Err()
		})
	}
	return results, group.Wait()
}

// Edited returns a parent as it would be after kubectl apply of a manifest.
func (s *Survey) Edited(ctx context.Context, manifest map[string]any, namespace string) (*object.Object, error) {
	kind, _ := s.Kind(ctx, s.Latest.Parent.Type()) // If it is missing, the parent is new and has no defaults.
	if own := s.Latest.Parent.CRD; own != nil {
		kind = schema.Kinds(own)[0]
	}
	if kind.Plural != "" && !kind.Namespaced {
		manifest = object.With(manifest, nil, "metadata", "namespace")
	} else if object.Text(manifest, "metadata", "namespace") == "" {
		manifest = object.With(manifest, namespace, "metadata", "namespace")
	}
	edited := object.FromValue(manifest)
	stored, err := s.Cache.Get(ctx, edited.Type(), edited.Ref, false)
	if err != nil && !errors.Is(err, plan.ErrNotInstalled) {
		return nil, err
	}
	value := object.With(manifest, 1, "metadata", "generation")
	if stored != nil {
		old := stored.Value()
		value = object.With(manifest, object.Merge(object.Map(old, "metadata"), object.Map(manifest, "metadata")), "metadata")
		// With its own record of the last apply, kubectl removes just what that had, and keeps the rest.
		if last := object.Map(object.Decode(stored.Annotation(object.LastApplied))); last != nil {
			value = object.Merge(object.Merge(old, removals(last, manifest)), manifest)
		}
		value = object.With(value, old["status"], "status")
	}
	value = kind.Schema.Admit(value, nil)
	if stored != nil && !object.Equal(value["spec"], stored.Field("spec")) {
		value = object.With(value, stored.Generation+1, "metadata", "generation")
	}
	return object.FromValue(value), nil
}

// removals is the merge patch that removes the fields which one manifest has and the next lacks.
func removals(last, next map[string]any) map[string]any {
	patch := map[string]any{}
	for key, value := range last {
		inner, isMap := value.(map[string]any)
		// Others add to labels and annotations, so there kubectl removes key by key.
		if isMap && (next[key] != nil || key == "labels" || key == "annotations") {
			patch[key] = removals(inner, object.Map(next, key))
		} else if next[key] == nil {
			patch[key] = nil
		}
	}
	return patch
}

// Predict returns a child as it would be once all its writes are done, by asking the server for a
// dry run. Defaults and spellings are thus the server's own. It gives nil for a child that would be
// deleted and created again.
func (v *View) Predict(action *plan.Action) (map[string]any, error) {
	body := action.Body
	for _, spec := range action.Generate {
		body = object.Merge(body, map[string]any{"data": spec.Placeholders()})
	}
	result, err := v.send(action, body, true)
	switch {
	case isImmutable(err) && action.Replace:
		return nil, v.checkReplacement(action, body)
	case err != nil && canUpdateInstead(action, err):
		update := *action
		update.Method = plan.MergePatch
		if result, problem := v.send(&update, body, true); problem == nil {
			return result.Value(), nil
		}
	}
	if err != nil {
		return nil, err
	}
	return result.Value(), nil
}
