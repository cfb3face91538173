package live

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"

	"github.com/dynamicctl/dynamicctl/internal/cluster"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/state"
)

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

// childQuery selects the objects of a kind that the rule and its cohort have made, for the parents
// of one name unless that is empty.
func (s *Site) childQuery(kind state.Kind, cohort []string, shard, parentName string) cluster.Query {
	if kind.Patch {
		return cluster.Query{Type: kind.Type, Labels: object.PatchPrefix + s.Rule}
	}
	if cohort == nil {
		cohort = []string{s.Rule}
	}
	selector := joinSelectors(object.RuleLabel+" in ("+strings.Join(cohort, ",")+")", shardSelector(shard))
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
