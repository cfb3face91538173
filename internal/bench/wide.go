package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

const widePatience = 20 * time.Minute

// A workload is measured at its usual size and at ten times that.
type workload struct {
	name  string
	size  int
	unit  string
	steps func(l *lab, size int)
}

func workloads(helm string) []workload {
	render := func(l *lab, n int) { renderParents(l, n, helm) }
	return []workload{
		{"render-one", 1, "parents", render},
		{"render", 1000, "parents", render},
		{"check", 100, "rules", checkRules},
		{"test", 100, "rules", testRules},
		{"diff", 1000, "parents", converged(diffRules)},
		{"explain", 1000, "parents", converged(inspect("explain", "webapp/"+appName(0)))},
		{"status", 1000, "parents", converged(inspect("status"))},
		{"dry-run", 1000, "parents", converged(inspect("run", "--dry-run"))},
		{"rule-edit", 1000, "parents", converged(editRule)},
		{"rules", 100, "rules", manyRules},
		{"children", 500, "children", manyChildren},
		{"copy", 1000, "namespaces", copySecret},
		{"secrets", 500, "unrelated 100 kB Secrets", besideSecrets},
		{"catalog", 2000, "plans", syncCatalog},
		{"manager", 140, "pods", busyPods},
	}
}

func wideMode(flags *flag.FlagSet) func(context.Context) (*table, error) {
	var names []string
	for _, w := range workloads("") {
		names = append(names, w.name)
	}
	only := flags.String("only", strings.Join(names, ","), "the workloads to run")
	scale := flags.Float64("scale", 1, "multiply every size by this")
	helm := flags.String("helm", "", "a `command` to time beside render; it gets the path of the parents, a JSON List, as its last argument")

	return func(ctx context.Context) (*table, error) {
		results := newTable("tenfold")
		var failures []error
		for name := range strings.SplitSeq(*only, ",") {
			index := slices.Index(names, name)
			if index < 0 {
				return results, fmt.Errorf("unknown workload %q: there are %s", name, strings.Join(names, ", "))
			}
			w := workloads(*helm)[index]
			size := max(1, int(float64(w.size)**scale))
			for _, column := range []string{"usual", "tenfold"} {
				fmt.Fprintf(os.Stderr, "%s: %d %s\n", name, size, w.unit)
				err := experiment(ctx, widePatience, results, column, func(l *lab) {
					l.prefix = name + ": "
					l.record(w.unit, float64(size))
					w.steps(l, size)
				})
				if ctx.Err() != nil {
					return results, err
				}
				if err != nil {
					failures = append(failures, fmt.Errorf("%s, %s size: %w", name, column, err))
				}
				size *= 10
			}
		}
		return results, errors.Join(failures...)
	}
}
