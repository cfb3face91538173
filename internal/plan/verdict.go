package plan

import (
	"fmt"
	"slices"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/object"
)

// Verdict is how a parent stands. Its texts are masked.
type Verdict struct {
	Ready   bool   `json:"ready"`
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	// Errors lists the failures and the missing inputs, sorted.
	Errors []string `json:"errors,omitempty"`
	// Passing is set if the parent only waits for what is under way.
	Passing bool `json:"-"`
	// Retry is set if a failure may pass although nothing changes.
	Retry bool `json:"-"`
	// Broken is set if something fails to render or to apply, through no fault of the API server.
	Broken bool `json:"-"`
}

// Limits that keep a status small, however much is wrong.
const (
	maxErrors        = 50
	maxMessageLength = 1000
)

// Holds lists why children are not written or removed, each message naming its subject.
func (p *Plan) Holds() []*Hold {
	holds := slices.Clone(p.planner.holds)
	for _, entry := range p.Entries {
		holds = append(holds, entry.Holds...)
		for _, c := range entry.Children {
			if c.Hold != nil {
				holds = append(holds, p.holdOn(c.Ref, c.Hold))
			}
		}
	}
	for _, l := range p.Leftovers {
		if l.Hold != nil {
			holds = append(holds, p.holdOn(l.Live.Ref, l.Hold))
		}
	}
	return holds
}

func (p *Plan) holdOn(ref object.Ref, hold *Hold) *Hold {
	return hold.about(ref.SeenFrom(p.Namespace()))
}

// Verdict sums the plan up.
func (p *Plan) Verdict() Verdict {
	if p.planner.verdict == nil {
		p.planner.verdict = new(p.planner.judge())
	}
	return *p.planner.verdict
}

func (p *planner) judge() Verdict {
	if p.Suspended {
		return Verdict{Reason: Suspended, Message: "nothing of this parent is written"}
	}
	holds := append(p.unreadyChildren(), p.Holds()...)
	if p.deleting() && !slices.ContainsFunc(holds, func(h *Hold) bool { return h.Reason.Failed() }) {
		message := "the parent is being deleted"
		if waiting := first(holds, func(h *Hold) bool { return !h.secondary }); waiting != nil {
			message = waiting.Message
		}
		return Verdict{Reason: Deleting, Message: message, Passing: true}
	}
	if len(holds) == 0 {
		return Verdict{Ready: true, Reason: Reconciled, Message: "all children are up to date and ready"}
	}

	verdict, worst := Verdict{Passing: true}, holds[0]
	for _, hold := range holds {
		if more := hold.Reason.severity() - worst.Reason.severity(); more > 0 || more == 0 && worst.secondary && !hold.secondary {
			worst = hold
		}
		if hold.Reason != PruneHeld && !hold.Passing {
			verdict.Errors, verdict.Passing = append(verdict.Errors, hold.Message), false
		}
		verdict.Retry = verdict.Retry || hold.Retry
		verdict.Broken = verdict.Broken || !hold.Transient && slices.Contains([]Reason{RenderFailed, ApplyFailed, Conflict}, hold.Reason)
	}
	slices.Sort(verdict.Errors)
	verdict.Errors = slices.Compact(verdict.Errors)
	// Children that a rule edit left behind do no harm to the parent, which stays ready.
	verdict.Ready, verdict.Reason, verdict.Message = worst.Reason == PruneHeld, worst.Reason, p.printable(worst.Message)
	verdict.Passing = verdict.Passing && !verdict.Ready
	if more := len(verdict.Errors) - 1; more > 0 {
		verdict.Message += fmt.Sprintf(" (and %d more)", more)
	}
	if p.Rollout.Active {
		verdict.Message = "rollout " + p.describeStage(p.Rollout.Stage) + ": " + verdict.Message
	}
	verdict.Errors = verdict.Errors[:min(len(verdict.Errors), maxErrors)]
	for i, message := range verdict.Errors {
		verdict.Errors[i] = p.printable(message)
	}
	return verdict
}

// unreadyChildren gives a hold for each child that nothing holds back but that is not ready. Those
// of a rollout's current stage come first, so that the message names what the stage waits for.
func (p *planner) unreadyChildren() []*Hold {
	var current, others []*Hold
	for _, c := range p.Children() {
		if c.Hold != nil || c.Health().Ready {
			continue
		}
		reason := Progressing
		if c.Health().Failed {
			reason = ChildFailed
		}
		hold := p.holdOn(c.Ref, holdf(reason, "%s", c.Health().Message))
		if p.Rollout.Active && c.Entry.Stage == p.Rollout.Stage {
			current = append(current, hold)
		} else {
			others = append(others, hold)
		}
	}
	for _, l := range p.Leftovers {
		if l.Next != nil && l.Hold == nil {
			others = append(others, p.holdOn(l.Live.Ref, holdf(Progressing, "is about to be %s", l.Fate)))
		}
	}
	return append(current, others...)
}

func (p *planner) printable(message string) string {
	return document.Shorten(p.Mask.Text(message), maxMessageLength)
}

func (v Verdict) status() string {
	if v.Ready {
		return "True"
	}
	return "False"
}

func (v Verdict) value() map[string]any {
	return map[string]any{"status": v.status(), "reason": string(v.Reason), "message": v.Message, "errors": object.Values(v.Errors)}
}

// Fail adds a failure that came up outside the plan to its verdict.
func (p *Plan) Fail(hold Hold) {
	p.planner.holds, p.planner.verdict = append(p.planner.holds, &hold), nil
}
