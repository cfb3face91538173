package plan

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/child"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/rule"
)

// state is the little that cannot be read off the children: how far a rollout has come, and how
// Jobs that are gone ended. Anyone who can edit the parent can edit it, so it never justifies a delete.
type state struct {
	Version int `json:"v"`
	// Parent keeps a state that was copied to another parent from counting there.
	Parent string `json:"parent,omitempty"`

	// Installed is set once all stages have been ready.
	Installed bool `json:"installed,omitempty"`
	// Wave counts rollouts.
	Wave   int       `json:"wave,omitempty"`
	Active *progress `json:"rollout,omitempty"`

	// Jobs maps a Job's key to how it ended.
	Jobs map[string]jobOutcome `json:"jobs,omitempty"`
}

// progress is the state of a rollout that is under way.
type progress struct {
	Stage int       `json:"stage"`
	Since time.Time `json:"since"`
	// Front is the stage in which a child was changed last.
	Front int `json:"front"`
	// Target is a hash of all triggers. A new one gives the stage its whole timeout again.
	Target string `json:"target"`
}

type jobOutcome struct {
	Render string `json:"render"`
	Failed bool   `json:"failed,omitempty"`
}

const stateVersion = 1

func decodeState(text, parent string) state {
	var s state
	if text == "" || json.Unmarshal([]byte(text), &s) != nil || s.Parent != parent {
		return state{Version: stateVersion, Parent: parent}
	}
	return s
}

func (s state) encode() string {
	if !s.Installed && len(s.Jobs) == 0 {
		return ""
	}
	text, _ := json.Marshal(s) // Only a year past 9999 fails, and none was decoded.
	return string(text)
}

func isOwnJob(c *Child) bool {
	return c.GroupKind() == object.Job.GroupKind() && c.Entry.Ownership != rule.Patch
}

func cleansItselfUp(c *Child) bool {
	return isOwnJob(c) && object.Get(c.Body, "spec", "ttlSecondsAfterFinished") != nil
}

// outcome tells whether a Job has run with its present render, and how that ended.
func (s state) outcome(c *Child) (succeeded, ran bool) {
	if !isOwnJob(c) {
		return false, false
	}
	outcome, recorded := s.Jobs[c.Key()]
	return !outcome.Failed, recorded && outcome.Render == c.hash
}

// recordJobs notes the Jobs that have ended, and forgets those that are no longer wanted.
func (p *planner) recordJobs() {
	jobs, allKnown := map[string]jobOutcome{}, true
	for _, entry := range p.Entries {
		if entry.Type().GroupKind() != object.Job.GroupKind() {
			continue
		}
		allKnown = allKnown && entry.whole() && p.firstLagging(entry.SelectedBy) == nil
		for _, c := range entry.Children {
			if outcome, ok := p.jobOutcome(c); ok {
				jobs[c.Key()] = outcome
			}
		}
	}
	if allKnown || p.state.Jobs == nil {
		p.state.Jobs = jobs
	} else {
		maps.Copy(p.state.Jobs, jobs)
	}
}

func (p *planner) jobOutcome(c *Child) (jobOutcome, bool) {
	if c.standing != ours || !isOwnJob(c) {
		outcome, recorded := p.state.Jobs[c.Key()]
		return outcome, recorded
	}
	// Deleting a failed Job is how people ask for another try. Its TTL asks for none.
	health := child.DefaultHealth(c.Live)
	return jobOutcome{c.claim.Render, health.Failed}, health.Ready || health.Failed && expired(c.Live)
}

// expired tells whether a failed Job is being deleted after its time to live has run out.
func expired(job *object.Object) bool {
	value := job.Value()
	ttl, hasTTL := object.Get(value, "spec", "ttlSecondsAfterFinished").(int)
	failed, _ := time.Parse(time.RFC3339, object.Text(child.Condition(job.Field("status.conditions"), "Failed"), "lastTransitionTime"))
	deleted, err := time.Parse(time.RFC3339, object.Text(value, "metadata", "deletionTimestamp"))
	return hasTTL && err == nil && deleted.Sub(failed).Seconds() >= float64(ttl)
}

// releaseJob lets a Job that is being deleted go. Its outcome is stored before any action is taken.
func (p *planner) releaseJob(live *object.Object) {
	if action := dropFinalizers(live, []string{object.OutcomeFinalizer}); action != nil {
		p.take(action)
	}
}

// dropFinalizers gives nil if the object has none of them.
func dropFinalizers(live *object.Object, ours []string) *Action {
	all := live.Finalizers()
	kept := slices.DeleteFunc(slices.Clone(all), func(name string) bool { return slices.Contains(ours, name) })
	if len(kept) == len(all) {
		return nil
	}
	return patchAction(live, Release, map[string]any{"metadata": map[string]any{"finalizers": object.Values(kept)}})
}

// InstalledState is the State of a parent whose first install has become ready.
func InstalledState(parent string) string {
	return state{Version: stateVersion, Parent: parent, Installed: true}.encode()
}
