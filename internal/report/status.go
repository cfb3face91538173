package report

import (
	"fmt"
	"io"
	"text/tabwriter"

	"github.com/dynamicctl/dynamicctl/internal/child"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
)

// RuleStatus sums up one rule's parents.
type RuleStatus struct {
	Rule     string `json:"rule"`
	Revision string `json:"revision"`
	// Parent is the kind, and empty in a rule without one.
	Parent      string `json:"parent,omitempty"`
	Parents     int    `json:"parents"`
	Ready       int    `json:"ready"`
	Copies      int    `json:"copies"`
	CopiesReady int    `json:"copiesReady"`
	// Canary has a line for each shard in which one is running or was stopped.
	Canary []string `json:"canary,omitempty"`
	Errors []string `json:"errors"`
}

// ParentStatus is one parent's share of a RuleStatus.
func ParentStatus(p *plan.Plan) RuleStatus {
	verdict := p.Status().Verdict
	// Only the operator knows of a write that the server refuses, and has said so on the parent.
	if verdict.Passing && p.Parent != nil && !child.Stale(p.Parent) {
		condition := child.Condition(p.Parent.Field("status.conditions"), "Ready")
		if reason := plan.Reason(object.Text(condition, "reason")); reason == plan.ApplyFailed {
			verdict = plan.Verdict{Reason: reason, Message: object.Text(condition, "message")}
		}
	}
	status := RuleStatus{Parents: 1}
	if verdict.Ready {
		status.Ready = 1
	}
	if verdict.Reason != plan.Reconciled && verdict.Reason != plan.Suspended && !verdict.Passing {
		status.Errors = []string{fmt.Sprintf("%s: %s: %s", p.Subject(), verdict.Reason, verdict.Message)}
	}
	for _, c := range p.Children() {
		if c.Entry.Copy == nil {
			continue
		}
		if status.Copies++; c.Health().Ready {
			status.CopiesReady++
		}
	}
	return status
}

// Add counts a parent in.
func (s *RuleStatus) Add(parent RuleStatus) {
	s.Parents += parent.Parents
	s.Ready += parent.Ready
	s.Copies += parent.Copies
	s.CopiesReady += parent.CopiesReady
	s.Errors = append(s.Errors, parent.Errors...)
}

// WriteStatus prints a table, and under it what is wrong.
func WriteStatus(out io.Writer, style Style, rules []RuleStatus) error {
	table := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "RULE\tREVISION\tPARENT\tREADY\tCOPIES\tERRORS")
	for _, r := range rules {
		parent, copies := "-", "-"
		if r.Parent != "" {
			parent = r.Parent
		}
		if r.Copies > 0 {
			copies = fmt.Sprintf("%d/%d", r.CopiesReady, r.Copies)
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%d/%d\t%s\t%d\n", r.Rule, r.Revision, parent, r.Ready, r.Parents, copies, len(r.Errors))
	}
	if err := table.Flush(); err != nil {
		return err
	}
	const mostErrors = 10
	for _, r := range rules {
		if len(r.Canary)+len(r.Errors) > 0 {
			fmt.Fprintf(out, "\n%s\n", style.Strong(r.Rule))
		}
		for _, line := range r.Canary {
			fmt.Fprintf(out, "  canary: %s\n", style.Pending(OneLine(line)))
		}
		for _, message := range r.Errors[:min(len(r.Errors), mostErrors)] {
			fmt.Fprintf(out, "  %s\n", style.Bad(OneLine(message)))
		}
		if more := len(r.Errors) - mostErrors; more > 0 {
			fmt.Fprintf(out, "  and %d more; -o json lists all\n", more)
		}
	}
	return nil
}
