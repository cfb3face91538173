package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/rule"
)

// Canary is how far an edit of a rule has spread among one shard's parents. Its methods are pure:
// the operator stores each new value before it acts on it.
type Canary struct {
	// Stable is the revision that all parents are on, unless they are on trial.
	Stable         rule.Snapshot `json:"stable"`
	StableRevision string        `json:"stableRevision"`
	// Candidate is the revision on trial or that failed, and empty if there is none.
	Candidate string `json:"candidate,omitempty"`
	// Failure says why the candidate was stopped, and FailedOn at which parent.
	Failure  string `json:"failure,omitempty"`
	FailedOn string `json:"failedOn,omitempty"`
	// Trial is the name with which the candidate's new children are stamped. A candidate that
	// supersedes another keeps it, so that going back undoes what either has created.
	Trial string `json:"trial,omitempty"`
	// Trials counts them, so that a second trial of one revision has a name of its own.
	Trials int `json:"trials,omitempty"`

	// The parents up to Reached in key order are on trial, but for those Skipped as unready.
	Reached string   `json:"reached,omitempty"`
	Skipped []string `json:"skipped,omitempty"`
	// Batch is the parents that must be ready again by the timeout, counted from Since.
	Batch []string  `json:"batch,omitempty"`
	Since time.Time `json:"since,omitzero"`
	// Withdrawn names the latest trials that were undone.
	Withdrawn []string `json:"withdrawn,omitempty"`
}

// Standing is what a canary needs to know about a parent.
type Standing struct {
	Key string
	// Revision is the one that the parent was last judged with, and empty before its first pass.
	Revision  string
	Condition Condition
	Message   string
}

// Condition is what a parent's last pass says about its revision.
type Condition int

// The conditions.
const (
	Unready Condition = iota
	Ready
	// Broken is a parent that fails to render or to apply.
	Broken
	// Unreachable is a parent that is unready for a fault of the API server or the network.
	Unreachable
	// Idle is a parent that is suspended or being deleted, and so proves nothing.
	Idle
)

// Running tells whether a candidate is on trial.
func (c *Canary) Running() bool { return c != nil && c.Candidate != "" && c.Failure == "" }

// OnTrial tells whether a parent is on the candidate.
func (c *Canary) OnTrial(parent string) bool {
	_, inBatch := slices.BinarySearch(c.Batch, parent)
	_, skipped := slices.BinarySearch(c.Skipped, parent)
	return c.Running() && (inBatch || parent <= c.Reached && !skipped)
}

// Settled is the state in which all parents are on one revision.
func (c Canary) Settled(on *rule.Rule) Canary {
	return Canary{Stable: on.Snapshot(), StableRevision: on.Revision, Trials: c.Trials, Withdrawn: c.Withdrawn}
}

// Offer takes in the revision that the rule's file has now.
func (c Canary) Offer(latest *rule.Rule, now time.Time) Canary {
	switch latest.Revision {
	case c.StableRevision:
		if c.Running() {
			c = c.withdraw()
		}
		return c.Settled(latest)
	case c.Candidate:
		return c
	}
	if c.Running() {
		// The present batch goes first again: it was ready before, and may need this very edit.
		c.Batch = c.Batch[:min(len(c.Batch), latest.Canary.Batch.Of(1))]
	} else {
		c.Trials++
		c.Trial, c.Batch = fmt.Sprintf("%s.%d", latest.Revision, c.Trials), nil
	}
	c.Candidate, c.Failure, c.FailedOn = latest.Revision, "", ""
	c.Reached, c.Skipped, c.Since = "", nil, now
	return c
}

func (c Canary) withdraw() Canary {
	const remembered = 20
	c.Withdrawn = append(slices.Clone(c.Withdrawn[max(0, len(c.Withdrawn)-remembered):]), c.Trial)
	return c
}

func (c Canary) stop(parent, why string) Canary {
	c.FailedOn, c.Failure = parent, parent+why
	return c.withdraw()
}

// Advance takes the next step of a running trial, if one is due. The parents are in key order.
func (c Canary) Advance(candidate *rule.Rule, parents []Standing, now time.Time) (next Canary, changed bool) {
	overdue := now.Sub(c.Since) > candidate.Canary.Timeout
	var late *Standing
	for i, parent := range parents {
		if _, inBatch := slices.BinarySearch(c.Batch, parent.Key); !inBatch {
			continue
		}
		switch judged := parent.Revision == c.Candidate; {
		case judged && parent.Condition == Broken:
			return c.stop(parent.Key, ": "+parent.Message), true
		case judged && (parent.Condition == Ready || parent.Condition == Idle):
		case late == nil:
			late = &parents[i]
		}
	}
	switch {
	case late == nil:
		return c.nextBatch(candidate, parents, now, overdue)
	case !overdue:
		return c, false
	}
	why := " is not ready after " + candidate.Canary.Timeout.String()
	if late.Revision == c.Candidate {
		why += ": " + late.Message
	}
	return c.stop(late.Key, why), true
}

// nextBatch picks parents that are ready. The others can prove nothing, and get the edit at the end.
func (c Canary) nextBatch(candidate *rule.Rule, parents []Standing, now time.Time, overdue bool) (Canary, bool) {
	next := c
	next.Batch, next.Skipped, next.Since = nil, slices.Clone(c.Skipped), now
	size, added := candidate.Canary.Batch.Of(len(parents)), 0
	for _, parent := range parents {
		switch {
		case parent.Key <= c.Reached:
		case c.OnTrial(parent.Key):
			// The first batch of a trial that superseded another may lie ahead. It stays on trial.
			next.Batch = append(next.Batch, parent.Key)
		case added == size:
		case parent.Revision != c.StableRevision:
			return c, false // How it stands on the stable revision is not known yet.
		case parent.Condition == Unreachable && !overdue:
			return c, false // In an outage all would be skipped, and the edit would pass untried.
		case parent.Condition == Ready:
			next.Batch, next.Reached = append(next.Batch, parent.Key), parent.Key
			added++
		default:
			next.Skipped, next.Reached = append(next.Skipped, parent.Key), parent.Key
		}
	}
	if added == 0 {
		return c.Settled(candidate), true
	}
	return next, true
}

// Describe says in one line where the canary stands.
func (c *Canary) Describe(parents []string) string {
	switch {
	case c == nil || c.Candidate == "":
		return ""
	case c.Failure != "":
		return fmt.Sprintf("revision %s was stopped, and all parents are on %s: %s", c.Candidate, c.StableRevision, c.Failure)
	}
	reached := len(slices.DeleteFunc(slices.Clone(parents), func(key string) bool { return !c.OnTrial(key) }))
	return fmt.Sprintf("revision %s has reached %d of %d parents; the others are on %s", c.Candidate, reached, len(parents), c.StableRevision)
}
