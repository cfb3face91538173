package plan

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/expr"
)

// Reason is the reason of a parent's Ready condition.
type Reason string

// The reasons.
const (
	Reconciled      Reason = "Reconciled"
	PruneHeld       Reason = "PruneHeld"
	Progressing     Reason = "Progressing"
	WaitingForInput Reason = "WaitingForInput"
	Deleting        Reason = "Deleting"
	ChildFailed     Reason = "ChildFailed"
	FetchFailed     Reason = "FetchFailed"
	ApplyFailed     Reason = "ApplyFailed"
	Conflict        Reason = "Conflict"
	RolloutTimeout  Reason = "RolloutTimeout"
	RenderFailed    Reason = "RenderFailed"
	// Suspended is shown by commands only, since nothing of a suspended parent is written.
	Suspended Reason = "Suspended"
)

// bySeverity decides which of several reasons a parent shows: the last.
var bySeverity = []Reason{
	Reconciled, PruneHeld, Progressing, WaitingForInput, Deleting,
	ChildFailed, FetchFailed, ApplyFailed, Conflict, RolloutTimeout, RenderFailed,
}

func (r Reason) severity() int { return slices.Index(bySeverity, r) }

// Failed tells whether the reason is a failure, as against success or a wait.
func (r Reason) Failed() bool { return r.severity() >= ChildFailed.severity() }

// Hold is why something is not done. Every wait and every failure is one.
type Hold struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
	// Passing is set for a wait that ends by itself within moments.
	Passing bool `json:"-"`
	// Retry is set for a failure that may pass although nothing changes.
	Retry bool `json:"-"`
	// Transient is set for a failure that lies with the API server or the network, not with the rule.
	Transient bool `json:"-"`
	// secondary is set for a wait whose cause has a hold of its own, which says more.
	secondary bool
	// named is set once the message says what it concerns.
	named bool
}

func holdf(reason Reason, format string, args ...any) *Hold {
	return &Hold{Reason: reason, Message: fmt.Sprintf(format, args...), Passing: reason == Progressing}
}

// waitf is a wait for something that has a hold of its own.
func waitf(format string, args ...any) *Hold {
	hold := holdf(Progressing, format, args...)
	hold.secondary = true
	return hold
}

func renderFailed(err error) *Hold {
	hold := holdf(RenderFailed, "%v", err)
	// The limits on time and memory also depend on what else the process is doing.
	_, hold.Retry = errors.AsType[*expr.LimitError](err)
	return hold
}

// unreadable is the hold for an error of the view. A kind that is missing may come, which is a wait.
func unreadable(reason Reason, err error) *Hold {
	if errors.Is(err, ErrNotInstalled) {
		reason = WaitingForInput
	}
	hold := holdf(reason, "%v", err)
	hold.Retry, hold.Transient = reason != WaitingForInput, true
	return hold
}

// about names what a hold concerns, unless it has a subject already: an input that holds a thousand
// children is one problem.
func (h *Hold) about(subject string) *Hold {
	if h.named {
		return h
	}
	separator := ": "
	// A message that is a predicate reads as a sentence with its subject.
	if verb, _, _ := strings.Cut(h.Message, " "); slices.Contains([]string{"is", "has", "does", "waits", "exists"}, verb) {
		separator = " "
	}
	named := *h
	named.Message, named.named = subject+separator+h.Message, true
	return &named
}
