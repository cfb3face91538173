package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/dynamicctl/dynamicctl/internal/live"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/report"
	"github.com/dynamicctl/dynamicctl/internal/state"
)

func releaseCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "release RULE",
		Short: "Take a removed rule's finalizers and marks off",
		Long: `Take a rule's finalizers off its parents and its marks off its children, and delete its records.
No parent or child is deleted. Remove the rule from the operator first, or it puts them back.`,
		Example: "  dynamicctl release webapp\n  dynamicctl release webapp --state-namespace dynamicctl --yes",
		Args:    oneArgument,
	}
	rules, flags := newRulesFlag(cmd), newConnectionFlags(cmd, "not used: a rule is released in all namespaces")
	yes := yesFlag(cmd)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx, name := cmd.Context(), args[0]
		c, err := flags.connect(ctx, s)
		if err != nil {
			return err
		}
		record, err := c.store.Load(ctx, name)
		if err != nil {
			return err
		}
		// The rule's file, if it is still there, makes up for a record that is not.
		if loaded, err := rules.read(); err == nil && loaded.has(name) {
			picked, _ := loaded.pick(name)
			record.Include(picked[0])
		} else if record.Version == 0 {
			return errors.New(c.noRecord(ctx, name))
		}
		return c.release(ctx, name, record, *yes)
	}
	return cmd
}

func (c *connection) release(ctx context.Context, name string, record *state.Record, yes bool) error {
	site := &live.Site{Cache: c.cache, Store: c.store, Rule: name, Shard: live.AllShards}
	actions, err := site.Release(ctx, record)
	if err != nil {
		return err
	}
	for _, action := range actions {
		fmt.Fprintln(c.out, "release", report.OneLine(action.Ref.String()))
	}
	total := report.Count(len(actions), "object")
	if err := c.confirm(yes, "Release "+total+", and delete the rule's records?"); err != nil {
		return err
	}
	// An object that changed meanwhile is left for the next round.
	const rounds = 5
	view := site.NewView(ctx, "", nil)
	for round := 0; len(actions) > 0; round++ {
		if round == rounds {
			return fmt.Errorf("%s gets its marks back; remove the rule from the running operator first", actions[0].Ref)
		}
		if err := performAll(actions, func(action *plan.Action) (*live.View, *plan.Action) { return view, action }); err != nil {
			return err
		}
		if actions, err = site.Release(ctx, record); err != nil {
			return err
		}
	}
	if err := c.store.Delete(ctx, name, record); err != nil {
		return err
	}
	fmt.Fprintf(c.out, "Released %s.\n", total)
	return nil
}

// performAll takes actions side by side. One whose object has changed is left out, for the caller to plan again.
func performAll[T any](items []T, actionOf func(T) (*live.View, *plan.Action)) error {
	var group errgroup.Group
	group.SetLimit(live.ParallelWrites)
	for _, item := range items {
		group.Go(func() error {
			view, action := actionOf(item)
			if _, err := view.Perform(action); err != nil && !errors.Is(err, live.ErrStale) {
				return fmt.Errorf("%s: %s", action.Ref, live.Describe(action, err))
			}
			return nil
		})
	}
	return group.Wait()
}
