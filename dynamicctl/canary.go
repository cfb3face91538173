package dynamicctl

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/live"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/state"
)

// offerToCanary notes in the record what a new revision means for this shard's canary.
func (r *runner) offerToCanary(record *state.Record, running *live.Revisions, latest *rule.Rule) {
	canary := record.Canaries[r.Shard]
	// Reverting the edit that brought canary in is going back, like any other revert.
	if latest.Canary == nil && (canary == nil || canary.StableRevision != latest.Revision) {
		delete(record.Canaries, r.Shard)
		return
	}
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
			// Neither the timeout nor a parent that has gone pokes it.
			return time.After(time.Second), nil
		}
		if err := r.updateRecord(func(record *state.Record) { r.setCanary(record, next) }); err != nil {
			return nil, err
		}
		r.announceCanary(before, &next)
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
				standings[i] = state.Standing{Key: t.key, Revision: last.revision, Condition: conditionOf(parent, last.Verdict), Message: last.Message}
			}
		}
	}
	r.tasksMu.Unlock()
	slices.SortFunc(standings, func(a, b state.Standing) int { return cmp.Compare(a.Key, b.Key) })
	return standings, err
}

func conditionOf(parent *object.Object, verdict plan.Verdict) state.Condition {
	switch {
	case parent.Deleting || verdict.Reason == plan.Suspended:
		return state.Idle
	case verdict.Ready:
		return state.Ready
	case verdict.Broken:
		return state.Broken
	case verdict.Retry:
		return state.Unreachable
	}
	return state.Unready
}

// announceCanary wakes the parents whose revision has changed, and tells of the step.
func (r *runner) announceCanary(before, after *state.Canary) {
	// They are listed anew, since one may have come while the step was stored. If they are
	// unknown, all are woken once they are known again.
	parents, _ := r.site.Parents()
	keys := make([]string, len(parents))
	for i, parent := range parents {
		// At the end all are woken, since what the trial has left behind may be deleted only now.
		if keys[i] = parent.Key(); !after.Running() || before.OnTrial(keys[i]) != after.OnTrial(keys[i]) {
			r.wake(keys[i], "the canary took a step", false)
		}
	}
	switch message := after.Describe(keys); {
	case after.Failure != "":
		r.Log.Warn().Str("rule", r.name).Str("reason", "CanaryFailed").Msg(message)
		r.tell([]string{after.FailedOn}, warning, "CanaryFailed", message)
		// One parent's trouble is not for the owners of the others to read.
		others := slices.DeleteFunc(slices.Clone(after.Batch), func(key string) bool { return key == after.FailedOn })
		r.tell(others, warning, "CanaryFailed",
			fmt.Sprintf("revision %s was stopped at another parent, and all parents are on %s", after.Candidate, after.StableRevision))
	case after.Candidate == "":
		message = "revision " + after.StableRevision + " has reached all parents"
		r.Log.Info().Str("rule", r.name).Str("reason", "CanarySucceeded").Msg(message)
		r.tell(before.Batch, normal, "CanarySucceeded", message)
	default:
		r.Log.Info().Str("rule", r.name).Str("reason", "CanaryProgressing").Msg(message)
		r.tell(after.Batch, normal, "CanaryProgressing", message)
	}
}

// tell records an Event on the first few of some parents.
func (r *runner) tell(keys []string, eventType, reason, message string) {
	const mostEvents = 10
	for _, key := range keys[:min(len(keys), mostEvents)] {
		parent, _ := r.site.Parent(key)
		r.event(parent, eventType, reason, message)
	}
}
