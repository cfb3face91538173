package main

import (
	"embed"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
)

//go:embed starter
var starter embed.FS

func initCommand(s streams) *cobra.Command {
	return &cobra.Command{
		Use:     "init DIR",
		Short:   "Write a starter rule, with an example and a test",
		Example: "  dynamicctl init rules",
		Args:    oneArgument,
		RunE: func(_ *cobra.Command, args []string) error {
			directory := args[0]
			files, _ := fs.Sub(starter, "starter") // It is embedded.
			entries, _ := fs.ReadDir(files, ".")
			for _, entry := range entries {
				if _, err := os.Lstat(filepath.Join(directory, entry.Name())); err == nil {
					return fmt.Errorf("%s exists already; nothing was written", filepath.Join(directory, entry.Name()))
				}
			}
			if err := os.CopyFS(directory, files); err != nil {
				return err
			}
			if directory = filepath.Clean(directory); strings.ContainsAny(directory, " '&;()") {
				directory = strconv.Quote(directory)
			}
			_, err := fmt.Fprintf(s.out, `Wrote rule.yaml, example.yaml and rule_test.yaml. Next:
  dynamicctl render --rules %[1]s -f %[1]s/example.yaml
  dynamicctl test --rules %[1]s
  dynamicctl run --rules %[1]s
  kubectl apply -f %[1]s/example.yaml
`, directory)
			return err
		},
	}
}
