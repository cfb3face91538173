package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/rule"
)

// choice is a flag that takes one of some words.
type choice struct {
	value   string
	allowed []string
}

func (c *choice) String() string { return c.value }
func (c *choice) Type() string   { return strings.Join(c.allowed, "|") }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return fmt.Errorf("it must be one of %s", strings.Join(c.allowed, ", "))
	}
	c.value = value
	return nil
}

func (c *choice) isJSON() bool { return c.value == "json" }

// choiceFlag adds a flag whose default is the first word.
func choiceFlag(cmd *cobra.Command, name, shorthand, usage string, allowed ...string) *choice {
	c := &choice{allowed[0], allowed}
	cmd.Flags().VarP(c, name, shorthand, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp)) // The flag exists.
	return c
}

func outputFlag(cmd *cobra.Command, formats ...string) *choice {
	return choiceFlag(cmd, "output", "o", "output format", formats...)
}

func showSecretsFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("show-secrets", false, "print values that come from Secrets")
}

// rulesFlag is --rules.
type rulesFlag struct{ path string }

func newRulesFlag(cmd *cobra.Command) *rulesFlag {
	f := &rulesFlag{}
	cmd.Flags().StringVar(&f.path, "rules", "rules", "directory of rule files, or one file")
	return f
}

// loadedRules is a rules directory, read.
type loadedRules struct {
	*rule.Set
	path     string
	rules    []*rule.Rule
	picked   []*rule.Rule
	problems []*document.Error
}

func (f *rulesFlag) read() (*loadedRules, error) {
	set, err := rule.Load(f.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("%w; name the directory with --rules, or make one with dynamicctl init %s", err, f.path)
	} else if err != nil {
		return nil, err
	}
	loaded := &loadedRules{Set: set, path: f.path}
	loaded.rules, loaded.problems = set.Rules(nil)
	return loaded, nil
}

// load reads the rules and prints what is wrong with them. The command goes on with those that
// loaded, and ends with their verdict. The names are those of the rules to pick; none picks all.
func (f *rulesFlag) load(s streams, names ...string) (*loadedRules, error) {
	loaded, err := f.read()
	if err != nil {
		return nil, err
	}
	for _, problem := range loaded.problems {
		fmt.Fprint(s.err, styleOf(s.err).Problem(problem))
	}
	if len(loaded.rules) == 0 {
		return nil, cmp.Or(loaded.verdict(), loaded.noRules())
	}
	loaded.picked, err = loaded.pick(names...)
	return loaded, err
}

func (l *loadedRules) noRules() error { return fmt.Errorf("there is no rule in %s", l.path) }

// verdict is errFinding if a file did not load.
func (l *loadedRules) verdict() error {
	if len(l.problems) > 0 {
		return errFinding
	}
	return nil
}

func (l *loadedRules) names() []string {
	names := make([]string, len(l.rules))
	for i, r := range l.rules {
		names[i] = r.Name
	}
	return names
}

func (l *loadedRules) has(name string) bool { return slices.Contains(l.names(), name) }

// pick returns the named rules, or all if none is named.
func (l *loadedRules) pick(names ...string) ([]*rule.Rule, error) {
	if len(names) == 0 {
		return l.rules, nil
	}
	picked := make([]*rule.Rule, len(names))
	for i, name := range names {
		at := slices.Index(l.names(), name)
		if at < 0 {
			return nil, cmp.Or(l.verdict(), fmt.Errorf("there is no rule %q in %s%s", name, l.path, document.Suggest(name, l.names())))
		}
		picked[i] = l.rules[at]
	}
	return picked, nil
}

func (f *rulesFlag) completeNames(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	loaded, err := f.read()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return loaded.names(), cobra.ShellCompDirectiveNoFileComp
}

// noArguments catches the likely mistake of naming the rules without their flag.
func noArguments(cmd *cobra.Command, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("%s takes no argument; did you mean --rules %s?", cmd.CommandPath(), args[0])
	}
	return nil
}

// oneArgument requires the one argument that the command's usage line names.
func oneArgument(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("usage: %s", cmd.UseLine())
	}
	return nil
}
