package main

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dynamicctl/dynamicctl/internal/live"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/report"
	"github.com/dynamicctl/dynamicctl/internal/rule"
)

func statusCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status [RULE...]",
		Short:   "Show each rule's revision, parents, copies and errors",
		Example: "  dynamicctl status\n  dynamicctl status webapp -n shop -o json",
	}
	rules, flags := newRulesFlag(cmd), newConnectionFlags(cmd, "only the parents in this namespace (default: all)")
	output := outputFlag(cmd, "text", "json")
	cmd.ValidArgsFunction = rules.completeNames

	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		loaded, err := rules.load(s, names...)
		if err != nil {
			return err
		}
		c, err := flags.connect(cmd.Context(), s)
		if err != nil {
			return err
		}
		statuses := make([]report.RuleStatus, len(loaded.picked))
		for i, r := range loaded.picked {
			if statuses[i], err = c.status(cmd.Context(), loaded, r); err != nil {
				return err
			}
		}
		if len(names) == 0 {
			c.noteRemovedRules(cmd.Context(), loaded)
		}
		if output.isJSON() {
			return cmp.Or(report.JSON(s.out, map[string][]report.RuleStatus{"rules": statuses}), loaded.verdict())
		}
		return cmp.Or(report.WriteStatus(s.out, styleOf(s.out), statuses), loaded.verdict())
	}
	return cmd
}

func (c *connection) status(ctx context.Context, loaded *loadedRules, r *rule.Rule) (report.RuleStatus, error) {
	status := report.RuleStatus{Rule: r.Name, Revision: r.Revision, Errors: []string{}}
	survey, parents, err := c.survey(ctx, loaded, r, plan.Exact)
	if survey == nil {
		return status, err
	}
	if r.Parent != nil {
		status.Parent = r.Parent.Kind
		if _, err = survey.Parents(); err != nil {
			status.Errors = append(status.Errors, err.Error())
		}
	}
	for _, shard := range slices.Sorted(maps.Keys(survey.Record.Canaries)) {
		if line := survey.Record.Canaries[shard].Describe(keysOfShard(parents, shard)); line != "" && shard != "" {
			status.Canary = append(status.Canary, "shard "+shard+": "+line)
		} else if line != "" {
			status.Canary = append(status.Canary, line)
		}
	}
	survey.AsRunning = true
	perParent, err := eachPlan(ctx, c.streams, survey, parents, func(p *plan.Plan, _ *live.View) report.RuleStatus { return report.ParentStatus(p) })
	for _, parent := range perParent {
		status.Add(parent)
	}
	return status, err
}

// noteRemovedRules points at rules that have run here but are not in the directory.
func (c *connection) noteRemovedRules(ctx context.Context, loaded *loadedRules) {
	recorded, _ := c.store.Rules(ctx) // It is only a hint, and needs a right that nothing else does.
	var notes []string
	for _, name := range slices.DeleteFunc(recorded, loaded.has) {
		notes = append(notes, "the rule "+name+" has run here but is not in "+loaded.path+"; if it is gone for good, see dynamicctl release")
	}
	_ = c.remark(notes, nil) // A note is no finding.
}
