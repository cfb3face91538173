package dynamicctl

import (
	"cmp"
	"slices"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/live"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/state"
)

// offerToCanary notes in the record what a new revision means for this shard's canary.
func (r *runner) offerToCanary(record *state.Record, running *live.Revisions, latest *rule.Rule) {
	if latest.Canary == nil {
		delete(record.Canaries, r.Shard)
		return
	}
	canary := record.Canaries[r.Shard]
	if canary == nil {
		// The edit that brings canary in is a canary already, if the revision before it is at hand.
		before := latest
		if running != nil {
			before = running.Stable
		}
		canary = new(state.Canary{}.Settled(before))
	}
	next := canary.Offer(latest, time.Now())
	// A revision for another kind of parent cannot share the parents with the stable one.
	if stable, err := next.Stable.Restore(); err != nil || stable.Parent == nil || stable.Parent.Type() != latest.Parent.Type() {
		next = next.Settled(latest)
	}
	// The time in which no process was leading does not count against a batch.
	if running == nil && next.Running() {
		next.Since = time.Now()
	}
	r.setCanary(record, next)
}

func (r *runner) setCanary(record *state.Record, canary state.Canary) {
	if record.Canaries == nil {
		record.Canaries = map[string]*state.Canary{}
	}
	record.Canaries[r.Shard] = &canary
}

// advanceCanary takes the steps that are due, and returns when to look again at the latest.
func (r *runner) advanceCanary() (<-chan time.Time, error) {
	for {
		revisions := r.revisions.Load()
		if revisions == nil || !revisions.Canary.Running() {
			return nil, nil
		}
		standings, err := r.standings()
		if err != nil {
			return nil, err
		}
		before := revisions.Canary
		next, changed := before.Advance(revisions.Latest, standings, time.Now())
		if !changed {
			// Each pass pokes the runner, and looking at all parents for each would cost their square.
			time.Sleep(time.Duration(len(standings)) * 20 * time.Microsecond)
			return time.After(max(time.Second, time.Until(before.Since.Add(revisions.Latest.Canary.Timeout)))), nil
		}
		if err := r.updateRecord(func(record *state.Record) { r.setCanary(record, next) }); err != nil {
			return nil, err
		}
		r.announceCanary(before, &next, standings)
	}
}

func (r *runner) standings() ([]state.Standing, error) {
	parents, err := r.site.Parents()
	standings := make([]state.Standing, len(parents))
	r.tasksMu.Lock()
	for i, parent := range parents {
		standings[i].Key = parent.Key()
		if t := r.tasks[standings[i].Key]; t != nil {
			if last := t.outcome.Load(); last != nil {
				standings[i] = state.Standing{Key: t.key, Revision: last.revision, Ready: last.Ready, Broken: last.Broken, Message: last.Message}
			}
		}
	}
	r.tasksMu.Unlock()
	slices.SortFunc(standings, func(a, b state.Standing) int { return cmp.Compare(a.Key, b.Key) })
	return standings, err
}

// announceCanary wakes the parents whose revision has changed, and tells of the step.
func (r *runner) announceCanary(before, after *state.Canary, standings []state.Standing) {
	keys := make([]string, len(standings))
	for i, standing := range standings {
		// Once the candidate is stable, all are woken: what it left behind may be pruned only now.
		if keys[i] = standing.Key; after.Candidate == "" || before.OnTrial(standing.Key) != after.OnTrial(standing.Key) {
			r.wake(standing.Key, "the canary took a step", false)
		}
	}
	eventType, reason, message, concerned := normal, "CanaryProgressing", after.Describe(keys), after.Batch
	log := r.Log.Info()
	switch {
	case after.Failure != "":
		eventType, reason, log = warning, "CanaryFailed", r.Log.Warn()
	case after.Candidate == "":
		reason, message, concerned = "CanarySucceeded", "revision "+after.StableRevision+" has reached all parents", before.Batch
	}
	log.Str("rule", r.name).Str("reason", reason).Msg(message)
	const mostEvents = 10
	for _, key := range concerned[:min(len(concerned), mostEvents)] {
		parent, _ := r.site.Parent(key)
		r.event(parent, eventType, reason, message)
	}
}
