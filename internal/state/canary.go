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
	// Failure says why the candidate was stopped.
	Failure string `json:"failure,omitempty"`
	// Trials counts candidates, so that a second trial of one revision has a name of its own.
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
	Revision      string
	Ready, Broken bool
	Message       string
}

// Running tells whether a candidate is on trial.
func (c *Canary) Running() bool { return c != nil && c.Candidate != "" && c.Failure == "" }

// Trial names the present trial.
func (c *Canary) Trial() string { return fmt.Sprintf("%s.%d", c.Candidate, c.Trials) }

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
	// The last batch goes first again: it was ready before, and may need this very edit.
	next := c
	next.Candidate, next.Failure, next.Trials = latest.Revision, "", c.Trials+1
	next.Reached, next.Skipped, next.Since = "", nil, now
	next.Batch = c.Batch[:min(len(c.Batch), max(1, latest.Canary.Batch.Count))]
	return next
}

func (c Canary) withdraw() Canary {
	const remembered = 20
	c.Withdrawn = append(slices.Clone(c.Withdrawn[max(0, len(c.Withdrawn)-remembered):]), c.Trial())
	return c
}

// Advance takes the next step of a running trial, if one is due. The parents are in key order.
func (c Canary) Advance(candidate *rule.Rule, parents []Standing, now time.Time) (next Canary, changed bool) {
	waiting := ""
	for _, parent := range parents {
		if _, inBatch := slices.BinarySearch(c.Batch, parent.Key); !inBatch {
			continue
		}
		switch judged := parent.Revision == c.Candidate; {
		case judged && parent.Broken:
			c.Failure = parent.Key + ": " + parent.Message
			return c.withdraw(), true
		case waiting == "" && (!judged || !parent.Ready):
			waiting = parent.Key + " is not ready after " + candidate.Canary.Timeout.String()
			if judged {
				waiting += ": " + parent.Message
			}
		}
	}
	switch {
	case waiting == "":
		return c.nextBatch(candidate, parents, now)
	case now.Sub(c.Since) > candidate.Canary.Timeout:
		c.Failure = waiting
		return c.withdraw(), true
	}
	return c, false
}

// nextBatch picks parents that are ready. The others can prove nothing, and get the edit at the end.
func (c Canary) nextBatch(candidate *rule.Rule, parents []Standing, now time.Time) (Canary, bool) {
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
		case parent.Ready:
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
