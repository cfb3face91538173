// Command dynamicctl is a Kubernetes operator that is programmed with rule files.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"runtime/pprof"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/dynamicctl/dynamicctl/internal/report"
)

// The exit codes.
const (
	exitSuccess = 0
	exitFinding = 1
	exitTrouble = 2
)

// errFinding ends a command that has found, and printed, differences, failed tests, invalid rules
// or a failed render.
var errFinding = errors.New("a finding")

// errLogged ends a command whose error is in its log already.
var errLogged = errors.New("logged")

// The garbage collector's GOGC. An operator lives long, so its memory counts. A command is waited for.
const (
	operatorGCPercent = 65
	commandGCPercent  = 200
)

func tuneGC(percent int) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(percent)
	}
}

func main() {
	tuneGC(commandGCPercent)
	os.Exit(execute(context.Background(), os.Args[1:], streams{os.Stdin, os.Stdout, os.Stderr}))
}

// streams are a command's input, its results and its messages.
type streams struct {
	in       io.Reader
	out, err io.Writer
}

func execute(ctx context.Context, args []string, s streams) int {
	var profile string
	root := &cobra.Command{
		Use:   "dynamicctl",
		Short: "A Kubernetes operator that is programmed with rule files",
		Long: `dynamicctl is a generic Kubernetes operator. YAML rule files map a parent resource to children
of any kind with jq, and dynamicctl applies them, repairs drift and rolls changes out.

Exit codes: 0 success; 1 a finding (differences, failed tests, invalid rules, a failed render);
2 anything else.`,
		Example: `  dynamicctl init rules
  dynamicctl render -f rules/example.yaml
  dynamicctl run`,
		Version:           currentVersion(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return startProfile(profile) },
	}
	defer pprof.StopCPUProfile()
	root.PersistentFlags().StringVar(&profile, "cpu-profile", "", "write a CPU profile to this file")
	_ = root.PersistentFlags().MarkHidden("cpu-profile") // The flag exists.
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see %s --help", err, cmd.CommandPath())
	})

	add := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	add("With a cluster:", runCommand(s), diffCommand(s), explainCommand(s), statusCommand(s), pruneCommand(s), releaseCommand(s))
	add("Without a cluster:", initCommand(s), checkCommand(s), renderCommand(s), testCommand(s), evalCommand(s),
		graphCommand(s), rbacCommand(s), schemaCommand(s))
	root.AddCommand(versionCommand(s))
	root.SetArgs(args)
	root.SetOut(s.out)
	root.SetErr(s.err)
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(dynamicctl completion bash)"
	}

	switch err := root.ExecuteContext(ctx); {
	case err == nil:
		return exitSuccess
	case errors.Is(err, errFinding):
		return exitFinding
	case errors.Is(err, errLogged):
		return exitTrouble
	default:
		fmt.Fprintln(s.err, styleOf(s.err).Bad("error:"), err)
		return exitTrouble
	}
}

func startProfile(path string) error {
	if path == "" {
		return nil
	}
	file, err := os.Create(path)
	if err != nil {
		return err
	}
	return pprof.StartCPUProfile(file)
}

func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

func styleOf(stream io.Writer) report.Style {
	return report.Style(isTerminal(stream) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb")
}

// remark prints notes and failures, and returns errFinding if there is a failure.
func (s streams) remark(notes, failures []string) error {
	style := styleOf(s.err)
	var text []byte
	for _, note := range notes {
		text = fmt.Appendln(text, style.Pending("note:"), note)
	}
	for _, failure := range failures {
		text = fmt.Appendln(text, style.Bad("error:"), failure)
	}
	if _, err := s.err.Write(text); err != nil || len(failures) == 0 {
		return err
	}
	return errFinding
}
