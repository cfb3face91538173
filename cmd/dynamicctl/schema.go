package main

import (
	"github.com/spf13/cobra"

	"github.com/dynamicctl/dynamicctl/internal/report"
	"github.com/dynamicctl/dynamicctl/internal/rule"
)

func schemaCommand(s streams) *cobra.Command {
	return &cobra.Command{
		Use:   "schema",
		Short: "Print the JSON Schema of rule files, for editors",
		Example: `  dynamicctl schema > rule.schema.json
  # Then begin a rule file with: # yaml-language-server: $schema=../rule.schema.json`,
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return report.JSON(s.out, rule.JSONSchema()) },
	}
}
