package report

import (
	"fmt"
	"io"
	"strings"

	"github.com/dynamicctl/dynamicctl/internal/plan"
)

// Explanation is how one parent stands, and why.
type Explanation struct {
	Parent   string `json:"parent"`
	Rule     string `json:"rule"`
	Revision string `json:"revision"`
	Shard    string `json:"shard,omitempty"`
	Canary   string `json:"canary,omitempty"`
	plan.Verdict
	Entries   []ExplainedEntry `json:"entries"`
	Leftovers []Line           `json:"leftovers,omitempty"`
}

// ExplainedEntry is an entry with its children.
type ExplainedEntry struct {
	ID       string   `json:"id"`
	Position string   `json:"position"`
	After    []string `json:"after,omitempty"`
	Stage    *int     `json:"stage,omitempty"`
	Lines    []Line   `json:"children"`
}

// Line is the state of one object, or a remark on a whole entry.
type Line struct {
	Object string `json:"object,omitempty"`
	// State is ready, waiting, failed, unwanted, or the fate of a leftover.
	State   string `json:"state"`
	Message string `json:"message,omitempty"`
}

// Explain describes a plan. A write that is due is tried as a dry run, so that the server's refusal shows.
func Explain(p *plan.Plan, predict Predict, showSecrets bool) Explanation {
	line := func(subject, state, message string) Line {
		if !showSecrets {
			message = p.Mask.Text(message)
		}
		return Line{subject, state, message}
	}
	held := func(subject string, hold *plan.Hold) Line {
		if hold.Reason.Failed() {
			return line(subject, "failed", hold.Message)
		}
		return line(subject, "waiting", hold.Message)
	}
	// After a first install there may be thousands, which a few stand for.
	dryRuns := 20
	describe := func(c *plan.Child) Line {
		subject := c.SeenFrom(p.Namespace())
		switch health := c.Health(); {
		case c.Hold != nil:
			return held(subject, c.Hold)
		case c.Next != nil && c.Next.Verb != plan.Restamp:
			if dryRuns--; dryRuns >= 0 {
				if _, failure := predict(c.Next); failure != "" {
					p.Fail(plan.Hold{Reason: plan.ApplyFailed, Message: subject + ": " + failure})
					return line(subject, "failed", failure)
				}
			}
			return line(subject, "waiting", fmt.Sprintf("%s; nothing holds it back, so a running operator will %s it", health.Message, c.Next.Verb))
		case health.Failed:
			return line(subject, "failed", health.Message)
		case !health.Ready:
			return line(subject, "waiting", health.Message)
		}
		return Line{Object: subject, State: "ready"}
	}

	explanation := Explanation{Parent: p.Subject(), Rule: p.Rule.Name, Revision: p.Rule.Revision, Entries: []ExplainedEntry{}}
	for _, entry := range p.Entries {
		explained := ExplainedEntry{ID: entry.ID, Position: entry.Source.Position().String(), After: entry.After}
		if entry.Stage >= 0 {
			explained.Stage = &entry.Stage
		}
		for _, hold := range entry.Holds {
			line := held("", hold)
			line.Message = strings.TrimPrefix(line.Message, entry.ID+": ") // The line stands under that id.
			explained.Lines = append(explained.Lines, line)
		}
		for _, c := range entry.Children {
			explained.Lines = append(explained.Lines, describe(c))
		}
		if explained.Lines == nil {
			explained.Lines = []Line{{State: "unwanted", Message: entry.Absence()}}
		}
		explanation.Entries = append(explanation.Entries, explained)
	}
	for _, l := range p.Leftovers {
		message := leftoverMessages[l.Fate]
		if l.Hold != nil {
			message = l.Hold.Message
		}
		explanation.Leftovers = append(explanation.Leftovers, line(l.Live.SeenFrom(p.Namespace()), string(l.Fate), message))
	}
	explanation.Verdict = p.Status().Verdict
	return explanation
}

var leftoverMessages = map[plan.Fate]string{
	plan.Removed:   "is no longer wanted",
	plan.Marked:    "is no longer wanted, and is kept with its mark",
	plan.Retained:  "is not deleted by the operator",
	plan.Undecided: "is kept until its entry can be evaluated",
}

// Write prints the explanation as a tree.
func (e Explanation) Write(out io.Writer, style Style) {
	fmt.Fprintf(out, "%s  rule %s, revision %s\n", style.Strong(OneLine(e.Parent)), e.Rule, e.Revision)
	fmt.Fprintf(out, "%s: %s\n", style.reason(e.Verdict), OneLine(e.Message))
	if e.Shard != "" {
		fmt.Fprintf(out, "Shard: only an operator with --shard %s serves it\n", OneLine(e.Shard))
	}
	if e.Canary != "" {
		fmt.Fprintf(out, "Canary: %s\n", OneLine(e.Canary))
	}
	entries := e.Entries
	if e.Leftovers != nil {
		entries = append(entries, ExplainedEntry{ID: "no longer wanted", Lines: e.Leftovers})
	}
	for i, entry := range entries {
		branch, trunk := branches(i, len(entries))
		fmt.Fprintln(out, branch+style.Strong(entry.ID)+entry.details())
		for j, line := range entry.Lines {
			twig, _ := branches(j, len(entry.Lines))
			text := strings.TrimPrefix(OneLine(line.Object)+"  "+style.state(line.State), "  ")
			if line.Message != "" {
				text += ": " + OneLine(line.Message)
			}
			fmt.Fprintln(out, trunk+twig+text)
		}
	}
}

func (e ExplainedEntry) details() string {
	if e.Position == "" {
		return ""
	}
	details := []string{e.Position}
	if e.After != nil {
		details = append(details, "after "+strings.Join(e.After, ", "))
	}
	if e.Stage != nil {
		details = append(details, fmt.Sprintf("stage %d", *e.Stage))
	}
	return "  (" + strings.Join(details, "; ") + ")"
}

func branches(index, length int) (branch, trunk string) {
	if index == length-1 {
		return "└─ ", "   "
	}
	return "├─ ", "│  "
}

func (s Style) state(state string) string {
	switch state {
	case "ready":
		return s.Good(state)
	case "failed":
		return s.Bad(state)
	}
	return s.Pending(state)
}

func (s Style) reason(verdict plan.Verdict) string {
	switch reason := string(verdict.Reason); {
	case verdict.Ready:
		return s.Good(reason)
	case verdict.Reason.Failed():
		return s.Bad(reason)
	default:
		return s.Pending(reason)
	}
}
