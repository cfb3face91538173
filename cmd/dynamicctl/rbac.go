package main

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/rbac"
	"github.com/dynamicctl/dynamicctl/internal/report"
	"github.com/dynamicctl/dynamicctl/internal/schema"
)

func rbacCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rbac",
		Short: "Print the least roles that the rules need",
		Long: `Print a ClusterRole for the rules, a Role for the operator's own records, and their bindings.
The plural and the scope of a custom kind come from its CRD in the rules directory, or are guessed.`,
		Example: "  dynamicctl rbac | kubectl apply -f -\n  dynamicctl rbac --state-namespace platform --service-account operator",
		Args:    noArguments,
	}
	var subject rbac.Subject
	rules, output := newRulesFlag(cmd), outputFlag(cmd, "yaml", "json")
	cmd.Flags().StringVar(&subject.Name, "name", "dynamicctl", "name of the roles and bindings")
	cmd.Flags().StringVar(&subject.StateNamespace, "state-namespace", "dynamicctl", "namespace of the operator and its records")
	cmd.Flags().StringVar(&subject.ServiceAccount, "service-account", "dynamicctl", "the operator's ServiceAccount")

	cmd.RunE = func(*cobra.Command, []string) error {
		loaded, err := rules.load(s)
		// Roles that lack a broken rule's rights must not be piped into a cluster.
		if err != nil || loaded.verdict() != nil {
			return cmp.Or(err, errFinding)
		}
		manifests := rbac.Manifests(loaded.rules, schema.NewCatalog(loaded.CRDs()), subject)
		if output.isJSON() {
			return report.JSON(s.out, map[string]any{"apiVersion": "v1", "kind": "List", "items": manifests})
		}
		var text []byte
		for _, manifest := range manifests {
			text = document.AppendYAML(append(text, "---\n"...), manifest)
		}
		_, err = s.out.Write(text)
		return err
	}
	return cmd
}
