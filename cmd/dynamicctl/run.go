package main

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/dynamicctl/dynamicctl/dynamicctl"
	"github.com/dynamicctl/dynamicctl/internal/live"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
	"github.com/dynamicctl/dynamicctl/internal/report"
)

func runCommand(s streams) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the operator",
		Long: `Run the operator until it is interrupted. It follows edits of the rules without a restart.
Logs go to standard error: as JSON, or readable on a terminal.`,
		Example: `  dynamicctl run --rules rules
  dynamicctl run --dry-run -n shop
  dynamicctl run --leader-elect --metrics-addr :8080 --health-addr :8081`,
		Args: noArguments,
	}
	var options dynamicctl.Options
	rules, flags := newRulesFlag(cmd), cmd.Flags()
	connection := newConnectionFlags(cmd, "with --dry-run, only the parents in this namespace; otherwise the default of --state-namespace")
	dryRun := flags.Bool("dry-run", false, "print the children of the cluster's parents, write nothing and exit")
	output, showSecrets := outputFlag(cmd, "yaml", "json"), showSecretsFlag(cmd)
	level := choiceFlag(cmd, "log-level", "", "least level that is logged", "info", "debug", "warn", "error")
	flags.StringVar(&options.MetricsAddr, "metrics-addr", "", "serve /metrics on this address")
	flags.StringVar(&options.HealthAddr, "health-addr", "", "serve /healthz and /readyz on this address")
	flags.BoolVar(&options.LeaderElect, "leader-elect", false, "write only while holding a Lease, so that several processes can run")
	flags.StringVar(&options.Shard, "shard", "", "serve the parents labelled "+object.ShardLabel+"=NAME, not the unlabelled ones")
	flags.DurationVar(&options.WatchTimeout, "watch-timeout", dynamicctl.DefaultWatchTimeout, "replace each watch after this long, so that a stalled one is noticed")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *dryRun {
			return printChildren(cmd.Context(), s, rules, connection, options.Shard, report.Renderer{JSON: output.isJSON(), ShowSecrets: *showSecrets})
		}
		if options.WatchTimeout < time.Second {
			return errors.New("--watch-timeout must be at least 1s")
		}
		config, namespace, _, err := connection.resolve()
		if err != nil {
			return err
		}
		options.Rules, options.StateNamespace, options.Log = rules.path, cmp.Or(connection.stateNamespace, namespace), newLogger(s, level.value)
		klog.SetSlogLogger(slog.New(zerolog.NewSlogHandler(options.Log.Level(max(options.Log.GetLevel(), zerolog.InfoLevel)))))
		tuneGC(operatorGCPercent)
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
		context.AfterFunc(ctx, stop) // A second signal ends the process at once.
		if err := dynamicctl.Run(ctx, config, options); err != nil {
			options.Log.Error().Err(err).Msg("stopped")
			return errLogged
		}
		options.Log.Info().Msg("stopped")
		return nil
	}
	return cmd
}

func newLogger(s streams, level string) zerolog.Logger {
	parsed, _ := zerolog.ParseLevel(level) // The flag has checked it.
	out := s.err
	if isTerminal(out) {
		out = zerolog.ConsoleWriter{Out: out, NoColor: !bool(styleOf(out)), TimeFormat: time.TimeOnly}
	}
	return zerolog.New(zerolog.SyncWriter(out)).Level(parsed).With().Timestamp().Logger()
}

// printChildren is run --dry-run.
func printChildren(ctx context.Context, s streams, rules *rulesFlag, flags *connectionFlags, shard string, renderer report.Renderer) error {
	loaded, err := rules.load(s)
	if err != nil {
		return err
	}
	c, err := flags.connect(ctx, s)
	if err != nil {
		return err
	}
	var all []report.Rendering
	for _, r := range loaded.rules {
		survey, parents, err := c.survey(ctx, loaded, r, plan.Ahead)
		if err != nil {
			return err
		}
		if shard != "" {
			parents = ofShard(parents, shard)
		}
		renderings, err := eachPlan(ctx, s, survey, parents, func(p *plan.Plan, _ *live.View) report.Rendering { return renderer.Render(p) })
		if err != nil {
			return err
		}
		all = append(all, renderings...)
	}
	return cmp.Or(writeRenderings(s, renderer, all), loaded.verdict())
}
