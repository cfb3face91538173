package main

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/dynamicctl/dynamicctl/internal/live"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/report"
	"github.com/dynamicctl/dynamicctl/internal/rule"
)

func pruneCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "prune RULE",
		Short: "Remove the children that an edit of a rule left behind",
		Long: `An edit of a rule deletes nothing by itself: what it made unwanted is kept, and reported as PruneHeld.
This command lists those children, asks, and removes them. Retained children are never removed.`,
		Example: "  dynamicctl prune webapp\n  dynamicctl prune webapp -n shop --yes",
		Args:    oneArgument,
	}
	rules, flags := newRulesFlag(cmd), newConnectionFlags(cmd, "only the parents in this namespace (default: all)")
	yes := yesFlag(cmd)
	cmd.ValidArgsFunction = rules.completeNames

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		loaded, err := rules.load(s, args...)
		if err != nil {
			return err
		}
		c, err := flags.connect(cmd.Context(), s)
		if err != nil {
			return err
		}
		return (&pruner{connection: c, loaded: loaded, rule: loaded.picked[0]}).run(cmd.Context(), *yes)
	}
	return cmd
}

type pruner struct {
	*connection
	loaded *loadedRules
	rule   *rule.Rule
	// gaps says what the last look could not judge.
	gaps []string
}

// removal is a leftover that the plan would remove or mark.
type removal struct {
	*plan.Leftover
	parent string
	view   *live.View
}

func (p *pruner) run(ctx context.Context, yes bool) error {
	survey, listed, err := p.removals(ctx)
	if err != nil {
		return err
	}
	agreed := map[string]bool{}
	for _, r := range listed {
		agreed[r.Live.UID] = true
		fmt.Fprintln(p.out, report.OneLine(fmt.Sprintf("%s %s of %s", r.Next.Verb, r.Live.Ref, r.parent)))
	}
	if len(listed) == 0 {
		fmt.Fprintln(p.out, "Nothing to prune.")
	} else if err := p.confirm(yes, "Prune "+report.Count(len(listed), "object")+"?"); err != nil {
		return err
	}
	// Each round plans anew: the cluster may have changed during the question, and a child waits
	// for its dependents to go.
	const patience = 30 * time.Second
	for lastProgress := time.Now(); len(listed) > 0; {
		if survey, listed, err = p.removals(ctx); err != nil {
			return err
		}
		listed = slices.DeleteFunc(listed, func(r removal) bool { return !agreed[r.Live.UID] })
		due := slices.DeleteFunc(slices.Clone(listed), func(r removal) bool { return r.Hold != nil })
		if err := performAll(due, func(r removal) (*live.View, *plan.Action) { return r.view, r.Next }); err != nil {
			return err
		}
		switch {
		case len(due) > 0:
			lastProgress = time.Now()
		case len(listed) > 0 && time.Since(lastProgress) > patience:
			return fmt.Errorf("%s %s; run the command again then", listed[0].Live.Ref, listed[0].Hold.Message)
		case len(listed) > 0:
			time.Sleep(500 * time.Millisecond)
		default:
			fmt.Fprintf(p.out, "Pruned %s.\n", report.Count(len(agreed), "object"))
		}
	}
	return cmp.Or(survey.ForgetUnusedKinds(ctx), p.remark(nil, p.gaps))
}

func (p *pruner) removals(ctx context.Context) (*live.Survey, []removal, error) {
	p.cache = p.cache.Fresh()
	survey, parents, err := p.survey(ctx, p.loaded, p.rule, plan.Exact)
	if err != nil {
		return nil, nil, err
	}
	for _, canary := range survey.Record.Canaries {
		if canary.Running() {
			return nil, nil, errors.New("a canary of this rule is under way, and may yet need what it left behind; wait until it has ended")
		}
	}
	survey.Request.ReleaseHeld, survey.AsRunning = true, true
	parents = slices.DeleteFunc(parents, func(parent *object.Object) bool { return parent != nil && parent.Deleting })
	var undecided sync.Map
	perParent, err := eachPlan(ctx, p.streams, survey, parents, func(planned *plan.Plan, view *live.View) (removals []removal) {
		if planned.Suspended || slices.ContainsFunc(planned.Leftovers, func(l *plan.Leftover) bool { return l.Fate == plan.Undecided }) {
			undecided.Store(planned.Subject()+" is left out: "+planned.Verdict().Message, true)
		}
		for _, l := range planned.Leftovers {
			// -n cannot narrow parents that have no namespace, so it narrows their children.
			if in := p.scope.Namespace; l.Next != nil && (in == "" || in == planned.Namespace() || in == l.Live.Namespace) {
				removals = append(removals, removal{l, planned.Subject(), view})
			}
		}
		return removals
	})
	p.gaps = nil
	for gap := range undecided.Range {
		p.gaps = append(p.gaps, report.OneLine(fmt.Sprint(gap)))
	}
	for _, problem := range survey.Problems() {
		if !errors.Is(problem, plan.ErrNotInstalled) {
			p.gaps = append(p.gaps, problem.Error())
		}
	}
	slices.Sort(p.gaps)
	return survey, slices.Concat(perParent...), err
}

func yesFlag(cmd *cobra.Command) *bool { return cmd.Flags().BoolP("yes", "y", false, "do not ask") }

// confirm asks a question, and returns an error unless the answer is yes.
func (s streams) confirm(yes bool, question string) error {
	if yes {
		return nil
	}
	fmt.Fprint(s.err, question+" [y/N] ")
	answer, _ := bufio.NewReader(s.in).ReadString('\n') // No answer is a no.
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer == "y" || answer == "yes" {
		return nil
	}
	if !isTerminal(s.in) {
		fmt.Fprintln(s.err)
	}
	return errors.New("nothing was changed; answer y, or give --yes")
}
