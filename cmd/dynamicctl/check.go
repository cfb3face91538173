package main

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/report"
	"github.com/dynamicctl/dynamicctl/internal/rule"
	"github.com/dynamicctl/dynamicctl/internal/schema"
)

func checkCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check",
		Short: "Find every mistake in the rules",
		Long: `Report every mistake in the rules, with its file, line and column. Paths into the parent are checked
against its schema, from parent.schema or from a CRD in the rules directory.`,
		Example: "  dynamicctl check\n  dynamicctl check --rules rules/webapp -o json",
		Args:    noArguments,
	}
	rules, output := newRulesFlag(cmd), outputFlag(cmd, "text", "json")

	cmd.RunE = func(*cobra.Command, []string) error {
		loaded, err := rules.read()
		if err != nil {
			return err
		}
		catalog := schema.NewCatalog(loaded.CRDs())
		for _, file := range loaded.Files {
			for _, r := range slices.Concat(file.Rules, file.Drafts) {
				if r.Parent != nil {
					loaded.problems = append(loaded.problems, r.CheckPaths(catalog.Kind(r.Parent.Type()).Schema)...)
				}
			}
		}
		problems := rule.SortProblems(loaded.problems)
		if len(problems)+len(loaded.rules) == 0 {
			return loaded.noRules()
		}
		if output.isJSON() {
			err = report.JSON(s.out, struct {
				Rules  []string          `json:"rules"`
				Errors []*document.Error `json:"errors"`
			}{loaded.names(), append([]*document.Error{}, problems...)})
		} else {
			for _, problem := range problems {
				fmt.Fprint(s.out, styleOf(s.out).Problem(problem))
			}
			_, err = fmt.Fprintf(s.out, "%s loaded, %s.\n", report.Count(len(loaded.rules), "rule"), report.Count(len(problems), "error"))
		}
		if err != nil {
			return err
		}
		return loaded.verdict()
	}
	return cmd
}
