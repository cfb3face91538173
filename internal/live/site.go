// Package live joins the planner to a cluster: it gives plans their view, and carries out their actions.
package live

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/dynamicctl/dynamicctl/internal/cluster"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/state"
)

// AllShards, in place of a shard's name, lets a command see the parents of every shard.
const AllShards = "*"

// Scope narrows a command to some of a rule's parents. The zero Scope is all of them.
type Scope struct{ Namespace, Name string }

// Site is the cluster as one rule sees it: its parents, and all objects that bear its label.
type Site struct {
	Cache *cluster.Cache
	Store *state.Store
	Rule  string
	// Cohort names rules that share their watches of children, this one among them. The server matches
	// each event against each watch, so a watch for each rule would cost the square of their number.
	Cohort []string
	Shard  string
	Scope  Scope
	// ParentChanged, ChildChanged and Reset are told of what the watches see. All are nil in a command.
	ParentChanged func(before, after *object.Object)
	// A claim is new if the child did not have it before.
	ChildChanged func(child *object.Object, claim *object.Claim, isNew bool)
	// Reset means that anything may have changed.
	Reset func()

	// mu guards Follow, while readers use whatever watches are current.
	mu      sync.Mutex
	watches atomic.Pointer[watches]
	kind    atomic.Pointer[parentKind]
}

// watches never changes once it is published.
type watches struct {
	rule     *rule.Rule
	parents  []*cluster.Subscription
	children map[state.Kind]*cluster.Subscription
	// former has the kinds of children that only earlier revisions used.
	former []state.Kind
	// crd is the parent's definition, if the rule needs its schema.
	crd atomic.Pointer[cluster.Subscription]
}

// Follow starts the watches that some revisions of the rule need, and returns once each has listed
// or failed to. The first revision says who the parents are.
func (s *Site) Follow(ctx context.Context, record *state.Record, revisions ...*rule.Rule) {
	s.mu.Lock()
	defer s.mu.Unlock()
	unused := map[cluster.Query]*cluster.Subscription{}
	for _, set := range s.watches.Load().all() {
		unused[set.Query] = set
	}
	watch := func(q cluster.Query, changed func(before, after *object.Object)) *cluster.Subscription {
		if set := unused[q]; set != nil {
			delete(unused, q)
			return set
		}
		return s.Cache.Watch(q, cluster.Handler{Changed: changed, Reset: s.reset})
	}

	next := &watches{rule: revisions[0], children: map[state.Kind]*cluster.Subscription{}}
	for _, q := range s.parentQueries(revisions[0].Parent) {
		next.parents = append(next.parents, watch(q, s.parentChanged))
	}
	inUse := kindsOf(revisions)
	next.former = s.formerKinds(ctx, record, inUse)
	for _, kind := range slices.Concat(inUse, next.former) {
		next.children[kind] = watch(s.childQuery(kind, s.Cohort, s.Shard, s.Scope.Name), s.childChanged)
	}
	if q, known := s.crdQuery(ctx, next.rule); known {
		next.crd.Store(watch(q, s.crdChanged))
	}
	for _, set := range next.all() {
		set.Wait()
	}
	s.watches.Store(next)
	for _, set := range unused {
		set.Stop()
	}
}

// Stop ends the watches.
func (s *Site) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, set := range s.watches.Load().all() {
		set.Stop()
	}
}

func (w *watches) all() []*cluster.Subscription {
	if w == nil {
		return nil
	}
	sets := slices.AppendSeq(slices.Clone(w.parents), maps.Values(w.children))
	if crd := w.crd.Load(); crd != nil {
		sets = append(sets, crd)
	}
	return sets
}

// meansNone tells whether a kind that cannot be listed holds nothing for a teardown to wait for.
// The rights to a former kind go with its entry, and what may not be listed cannot be deleted either.
func (w *watches) meansNone(kind state.Kind, err error) bool {
	return errors.Is(err, plan.ErrNotInstalled) || apierrors.IsForbidden(err) && slices.Contains(w.former, kind)
}

func (s *Site) reset() {
	if s.Reset != nil {
		s.Reset()
	}
}

func (s *Site) crdChanged(_, _ *object.Object) { s.reset() }

func (s *Site) parentChanged(before, after *object.Object) {
	if s.ParentChanged != nil {
		s.ParentChanged(before, after)
	}
}

func (s *Site) childChanged(before, after *object.Object) {
	for _, o := range []*object.Object{before, after} {
		if o == nil || s.ChildChanged == nil {
			continue
		}
		for _, claim := range o.Claims {
			if claim.Rule == s.Rule {
				s.ChildChanged(o, claim, before == nil || !before.Bears(claim.Stamp))
			}
		}
	}
}

// Parent returns the parent with a key, or nil. An error means that the parents are unknown.
func (s *Site) Parent(key string) (*object.Object, error) {
	namespace, _ := object.SplitKey(key)
	for _, set := range s.watches.Load().parents {
		if set.Namespace == "" || set.Namespace == namespace {
			return set.Get(key)
		}
	}
	return nil, nil
}

// Parents lists the parents.
func (s *Site) Parents() ([]*object.Object, error) {
	var parents []*object.Object
	w := s.watches.Load()
	for _, set := range w.parents {
		listed, err := set.List()
		if err != nil {
			return nil, err
		}
		if len(listed) > 0 && listed[0].Namespace == "" && w.rule.Parent.Namespaces != nil {
			return nil, fmt.Errorf("%s is cluster-scoped, so parent.namespaces selects none of it", set.Type)
		}
		parents = append(parents, listed...)
	}
	return parents, nil
}

// StampedParents lists the keys of the parents that the rule's objects name, whether they exist or not.
func (s *Site) StampedParents() []string {
	var keys []string
	for _, set := range s.watches.Load().children {
		keys = append(keys, set.StampedParents(s.Rule)...)
	}
	return keys
}

// Problems lists why some of the watched kinds cannot be read.
func (s *Site) Problems() []error {
	var problems []error
	if _, err := s.Parents(); err != nil {
		problems = append(problems, err)
	}
	for _, set := range s.watches.Load().children {
		if _, err := set.Get(""); err != nil {
			problems = append(problems, err)
		}
	}
	return problems
}

// observe takes in an object that was just written or read, ahead of the watches.
func (s *Site) observe(o *object.Object) {
	for _, set := range s.setsOf(o) {
		if set.Matches(o) {
			set.Put(o)
		} else {
			set.Drop(o)
		}
	}
}

func (s *Site) setsOf(o *object.Object) []*cluster.Subscription {
	w := s.watches.Load()
	if w == nil {
		return nil
	}
	var sets []*cluster.Subscription
	for _, set := range w.parents {
		if set.Type == o.Type() {
			sets = append(sets, set)
		}
	}
	for _, patch := range []bool{false, true} {
		if set := w.children[state.Kind{Type: o.Type(), Patch: patch}]; set != nil {
			sets = append(sets, set)
		}
	}
	return sets
}
