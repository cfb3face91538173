// Bench measures dynamicctl on a real local control plane. It runs from the root of the
// repository, and on Linux only, since it reads CPU time and memory from /proc.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/dynamicctl/dynamicctl/internal/localcluster/rig"
)

const usage = `Usage: make bench ARGS='[MODE] [FLAGS]'

  job    the floor, dynamicctl and any peers on one job, side by side (the default)
  wide   commands and unusual workloads, at their usual size and at ten times that
  churn  memory and goroutines while parents come and go

Flags of %s:
`

// A mode declares its flags, and returns the function that measures.
type mode func(*flag.FlagSet) func(context.Context) (*table, error)

var (
	modes = map[string]mode{"job": jobMode, "wide": wideMode, "churn": churnMode}

	profileDir string
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	name := "job"
	if len(args) > 0 && !strings.HasPrefix(args[0], "-") {
		name, args = args[0], args[1:]
	}
	if modes[name] == nil {
		return fmt.Errorf("unknown mode %q: use job, wide or churn", name)
	}
	flags := flag.NewFlagSet(name, flag.ExitOnError)
	flags.Usage = func() {
		fmt.Fprintf(flags.Output(), usage, name)
		flags.PrintDefaults()
	}
	flags.StringVar(&profileDir, "profile", "", "write a CPU profile of each dynamicctl run and render to this existing `directory`")
	measure := modes[name](flags)
	_ = flags.Parse(args) // it exits on an error
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q", flags.Arg(0))
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := rig.Build(ctx); err != nil {
		return err
	}
	results, err := measure(ctx)
	results.print(os.Stdout) // what was measured before a failure still counts
	return err
}
