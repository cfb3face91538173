package main

import (
	"github.com/spf13/cobra"

	"github.com/dynamicctl/dynamicctl/internal/report"
)

func graphCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "graph [RULE...]",
		Short:   "Draw the dependencies within rules",
		Example: "  dynamicctl graph webapp\n  dynamicctl graph -o dot | dot -Tsvg > rules.svg",
	}
	rules, output := newRulesFlag(cmd), outputFlag(cmd, "mermaid", "dot")
	cmd.ValidArgsFunction = rules.completeNames

	cmd.RunE = func(_ *cobra.Command, names []string) error {
		loaded, err := rules.load(s, names...)
		if err != nil {
			return err
		}
		report.GraphSyntaxes[output.value].Write(s.out, loaded.picked)
		return loaded.verdict()
	}
	return cmd
}
