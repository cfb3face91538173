package live

import (
	"context"
	"errors"
	"slices"

	"github.com/dynamicctl/dynamicctl/internal/cluster"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/state"
)

// Release lists the writes that take a rule's finalizers and marks off everything. It works from
// the record alone, since the rule's file may be gone.
func (s *Site) Release(ctx context.Context, record *state.Record) ([]*plan.Action, error) {
	var queries []cluster.Query
	for _, kind := range record.Kinds {
		queries = append(queries, s.childQuery(kind, nil, AllShards, ""))
	}
	for _, t := range record.Parents {
		queries = append(queries, cluster.Query{Type: t})
	}
	var actions []*plan.Action
	seen := map[object.Ref]bool{}
	for _, q := range queries {
		var listed []*object.Object
		var err error
		if q.Type, err = s.Cache.Served(ctx, q.Type); err == nil {
			q.MetadataOnly = true
			listed, _, err = s.Cache.List(ctx, q)
		}
		if err != nil && !errors.Is(err, plan.ErrNotInstalled) {
			return nil, err
		}
		// On any other kind, a finalizer of the same name is somebody else's.
		isParentKind := slices.ContainsFunc(record.Parents, func(t object.Type) bool { return t.GroupKind() == q.Type.GroupKind() })
		var finalizers []string
		if isParentKind {
			finalizers = record.Finalizers
		}
		for _, o := range listed {
			if action := plan.Forget(o, s.Rule, finalizers); action != nil && !seen[o.Ref] {
				actions, seen[o.Ref] = append(actions, action), true
			}
		}
	}
	return actions, nil
}

// ForgetUnusedKinds drops from the record the kinds that the rule no longer uses and has no object
// of, so that the operator needs no rights to them any more.
func (s *Survey) ForgetUnusedKinds(ctx context.Context) error {
	var unused []state.Kind
	for _, kind := range s.watches.Load().former {
		left, _, err := s.Cache.List(ctx, s.childQuery(kind, nil, AllShards, ""))
		if err == nil && !slices.ContainsFunc(left, func(o *object.Object) bool { return len(o.Claims) > 0 && !o.Deleting }) {
			unused = append(unused, kind)
		}
	}
	if unused == nil {
		return nil
	}
	_, err := s.Store.Update(ctx, s.Rule, func(record *state.Record) {
		record.Kinds = slices.DeleteFunc(record.Kinds, func(kind state.Kind) bool { return slices.ContainsFunc(unused, kind.Same) })
	})
	return err
}
