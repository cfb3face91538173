package live

import (
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/state"
)

// Revisions says which revision of a rule each parent is on.
type Revisions struct {
	// Latest is what the rule's file has. Stable differs from it only during or after a canary.
	Latest, Stable *rule.Rule
	// Canary is nil for a rule without one.
	Canary *state.Canary
	Record *state.Record
}

// Resume reads the revisions from a record. One of the known revisions may be the stable one,
// which then need not be compiled from its snapshot.
func Resume(latest *rule.Rule, record *state.Record, shard string, known ...*rule.Rule) (*Revisions, error) {
	r := &Revisions{Latest: latest, Stable: latest, Canary: record.Canaries[shard], Record: record}
	if r.Canary == nil || r.Canary.Candidate != latest.Revision {
		return r, nil
	}
	for _, revision := range known {
		if revision != nil && revision.Revision == r.Canary.StableRevision {
			r.Stable = revision
			return r, nil
		}
	}
	stable, err := r.Canary.Stable.Restore()
	if err != nil {
		return nil, err
	}
	// Another version of dynamicctl may hash it differently, and the canary would wait for ever.
	r.Stable, stable.Revision = stable, r.Canary.StableRevision
	return r, nil
}

// Request begins the request for a parent's plan.
func (r *Revisions) Request(parent *object.Object) plan.Request {
	request := plan.Request{Rule: r.Stable, Parent: parent, State: r.Record.State}
	if parent != nil {
		request.State = parent.Annotation(object.StatePrefix + r.Latest.Name)
	}
	if r.Canary != nil && parent != nil {
		if request.Withdrawn = r.Canary.Withdrawn; r.Canary.Candidate == r.Latest.Revision && r.Canary.OnTrial(parent.Key()) {
			request.Rule, request.Trial = r.Latest, r.Canary.Trial
		}
	}
	return request
}
