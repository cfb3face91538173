// Package live joins the planner to a cluster: it gives plans their view, and carries out their actions.
package live

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/dynamicctl/dynamicctl/internal/cluster"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/schema"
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
	Shard string
	Scope Scope
	// ParentChanged, ChildChanged and Reset are told of what the watches see. All are nil in a command.
	ParentChanged func(before, after *object.Object)
	ChildChanged  func(parent string, child *object.Object)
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
	parents  []*cluster.Set
	children map[state.Kind]*cluster.Set
	// former has the kinds of children that only earlier revisions used.
	former []state.Kind
	// crd is the parent's definition, if the rule needs its schema.
	crd atomic.Pointer[cluster.Set]
}

// parentKind is a parent's kind, as read from one version of its CRD.
type parentKind struct {
	schema.Kind
	from *object.Object
}

// Follow starts the watches that some revisions of the rule need, and returns once each has listed
// or failed to. The first revision says who the parents are.
func (s *Site) Follow(ctx context.Context, record *state.Record, revisions ...*rule.Rule) {
	s.mu.Lock()
	defer s.mu.Unlock()
	unused := map[cluster.Query]*cluster.Set{}
	for _, set := range s.watches.Load().all() {
		unused[set.Query] = set
	}
	watch := func(q cluster.Query, changed func(before, after *object.Object)) *cluster.Set {
		if set := unused[q]; set != nil {
			delete(unused, q)
			return set
		}
		return s.Cache.Watch(q, cluster.Handler{Changed: changed, Reset: s.reset})
	}

	next := &watches{rule: revisions[0], children: map[state.Kind]*cluster.Set{}}
	for _, q := range s.parentQueries(revisions[0].Parent) {
		next.parents = append(next.parents, watch(q, s.parentChanged))
	}
	inUse := kindsOf(revisions)
	next.former = s.formerKinds(ctx, record, inUse)
	for _, kind := range slices.Concat(inUse, next.former) {
		next.children[kind] = watch(s.childQuery(kind, s.Shard, s.Scope.Name), s.childChanged)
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

func (w *watches) all() []*cluster.Set {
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

func shardSelector(shard string) string {
	switch shard {
	case AllShards:
		return ""
	case "":
		return "!" + object.ShardLabel
	}
	return object.ShardLabel + "=" + shard
}

func joinSelectors(a, b string) string { return strings.Trim(a+","+b, ",") }

func (s *Site) parentQueries(parent *rule.Parent) []cluster.Query {
	if parent == nil {
		return nil
	}
	q := cluster.Query{Type: parent.Type(), Labels: shardSelector(s.Shard)}
	if parent.Selector != nil {
		q.Labels = joinSelectors(parent.Selector.String(), q.Labels)
	}
	if name := cmp.Or(parent.Name, s.Scope.Name); name != "" {
		q.Fields = fields.OneTermEqualSelector("metadata.name", name).String()
	}
	if parent.Namespaces == nil {
		q.Namespace = s.Scope.Namespace
		return []cluster.Query{q}
	}
	var queries []cluster.Query
	for _, q.Namespace = range slices.Compact(slices.Sorted(slices.Values(parent.Namespaces))) {
		if s.Scope.Namespace == "" || s.Scope.Namespace == q.Namespace {
			queries = append(queries, q)
		}
	}
	return queries
}

func kindsOf(revisions []*rule.Rule) []state.Kind {
	var kinds []state.Kind
	for _, revision := range revisions {
		for _, e := range revision.Entries {
			if !slices.Contains(kinds, state.KindOf(e)) {
				kinds = append(kinds, state.KindOf(e))
			}
		}
	}
	return kinds
}

// formerKinds lists the kinds that earlier revisions used, and that still exist.
func (s *Site) formerKinds(ctx context.Context, record *state.Record, inUse []state.Kind) []state.Kind {
	var kinds []state.Kind
	for _, kind := range record.Kinds {
		if slices.ContainsFunc(inUse, kind.Same) {
			continue
		}
		var err error
		if kind.Type, err = s.Cache.Served(ctx, kind.Type); !errors.Is(err, plan.ErrNotInstalled) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// childQuery selects the rule's objects of a kind, and of the parents with one name unless that is empty.
func (s *Site) childQuery(kind state.Kind, shard, parentName string) cluster.Query {
	if kind.Patch {
		return cluster.Query{Type: kind.Type, Labels: object.PatchPrefix + s.Rule}
	}
	selector := joinSelectors(object.RuleLabel+"="+s.Rule, shardSelector(shard))
	if parentName != "" {
		selector = joinSelectors(selector, object.ParentLabel+"="+object.DNSLabel(parentName))
	}
	return cluster.Query{Type: kind.Type, Labels: selector}
}

func (s *Site) crdQuery(ctx context.Context, r *rule.Rule) (q cluster.Query, known bool) {
	// A command also needs the schema, for the defaults of an edited parent.
	if r.Parent == nil || !r.WritesStatus() && s.Reset != nil || !strings.Contains(r.Parent.Type().GroupKind().Group, ".") {
		return q, false
	}
	kind, err := s.Cache.Kind(ctx, r.Parent.Type())
	return cluster.Query{Type: object.CRD, Fields: "metadata.name=" + kind.Plural + "." + kind.GroupKind().Group}, err == nil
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
				s.ChildChanged(claim.Parent, o)
			}
		}
	}
}

// Kind looks a type up. The parent's type comes with its schema.
func (s *Site) Kind(ctx context.Context, t object.Type) (schema.Kind, error) {
	w := s.watches.Load()
	kind, err := s.Cache.Kind(ctx, t)
	if err != nil || w.rule.Parent == nil || t != w.rule.Parent.Type() {
		return kind, err
	}
	// The kind may have been installed after Follow, which then could not name its CRD.
	if w.crd.Load() == nil {
		q, needed := s.crdQuery(ctx, w.rule)
		if !needed {
			return kind, nil
		}
		if set := s.Cache.Watch(q, cluster.Handler{Changed: s.crdChanged, Reset: s.reset}); !w.crd.CompareAndSwap(nil, set) {
			set.Stop()
		}
	}
	w.crd.Load().Wait()
	definitions, err := w.crd.Load().List()
	if err != nil {
		// Not knowing the schema, assume the worst: that conditions must be written as a whole.
		kind.Schema = schema.Open
	}
	if err != nil || len(definitions) == 0 {
		return kind, nil //nolint:nilerr // A rule may lack the right to read CRDs.
	}
	if known := s.kind.Load(); known != nil && known.from == definitions[0] && known.Type == t {
		return known.Kind, nil
	}
	for _, defined := range schema.Kinds(definitions[0].Value()) {
		if defined.Type == t {
			kind = defined
		}
	}
	s.kind.Store(&parentKind{kind, definitions[0]})
	return kind, nil
}

// Parent returns the parent with a key, or nil. An error means that the parents are unknown.
func (s *Site) Parent(key string) (*object.Object, error) {
	namespace, _ := object.SplitKey(key)
	for _, set := range s.watches.Load().parents {
		if set.Namespace == "" || namespace == "" || set.Namespace == namespace {
			return set.Get(key)
		}
	}
	return nil, nil
}

// Parents lists the parents.
func (s *Site) Parents() ([]*object.Object, error) {
	var parents []*object.Object
	for _, set := range s.watches.Load().parents {
		listed, err := set.List()
		if err != nil {
			return nil, err
		}
		parents = append(parents, listed...)
	}
	return parents, nil
}

// StampedParents lists the keys of the parents that the rule's objects name, whether they exist or not.
func (s *Site) StampedParents() []string {
	var keys []string
	for _, set := range s.watches.Load().children {
		keys = append(keys, set.StampedParents()...)
	}
	return keys
}

// Problems lists why some of the watched kinds cannot be read.
func (s *Site) Problems() []error {
	var problems []error
	w := s.watches.Load()
	for _, set := range w.all() {
		if _, err := set.Get(""); err != nil && set != w.crd.Load() {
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

func (s *Site) setsOf(o *object.Object) []*cluster.Set {
	w := s.watches.Load()
	if w == nil {
		return nil
	}
	var sets []*cluster.Set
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
