package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"

	"github.com/dynamicctl/dynamicctl/internal/report"
)

// version is set by make dist.
var version string

func currentVersion() string {
	module := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok {
		module = cmp.Or(info.Main.Version, module)
	}
	return cmp.Or(version, module)
}

func versionCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{Use: "version", Short: "Print the version", Example: "  dynamicctl version -o json", Args: cobra.NoArgs}
	output := outputFlag(cmd, "text", "json")
	cmd.RunE = func(*cobra.Command, []string) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		if output.isJSON() {
			return report.JSON(s.out, map[string]string{"version": currentVersion(), "go": runtime.Version(), "platform": platform})
		}
		_, err := fmt.Fprintln(s.out, "dynamicctl", currentVersion(), runtime.Version(), platform)
		return err
	}
	return cmd
}
