package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

const (
	churnSamples = 10
	// residents are parents that stay for the whole run.
	residents = 10
)

// gauges are what must stay flat. The garbage collector's goal is a steady multiple of the live heap.
var gauges = []struct {
	column, metric string
	divisor        float64
}{
	{"goroutines", "go_goroutines", 1},
	{"heap goal, MB", "go_memstats_next_gc_bytes", 1 << 20},
	{"resident, MB", "process_resident_memory_bytes", 1 << 20},
	{"open files", "process_open_fds", 1},
}

func churnMode(flags *flag.FlagSet) func(context.Context) (*table, error) {
	duration := flags.Duration("duration", 10*time.Minute, "how long to go on")
	parents := flags.Int("parents", 100, "number of short-lived parents at any time")
	pause := flags.Duration("pause", 100*time.Millisecond, "pause after each step, which creates a parent, edits two and deletes one")

	return func(ctx context.Context) (*table, error) {
		results := newTable("")
		if *parents < 1 {
			return results, errors.New("-parents must be at least 1")
		}
		return results, experiment(ctx, *duration+jobPatience, results, "churn", func(l *lab) { churn(l, *parents, *duration, *pause) })
	}
}

// churn never uses a name twice, and keeps editing the residents, so that
// anything kept for a deleted parent or for an old version adds up.
func churn(l *lab, n int, duration, pause time.Duration) {
	if !l.startCluster(localcluster.Options{}) {
		return
	}
	l.install(jobCRD, webApps)
	l.createWebApps(residents + n)
	metrics := localcluster.FreeAddress()
	l.start(l.dynamicctl("run", jobRule, "--metrics-addr", metrics))
	l.expect(webApps, "", residents+n, is("status.availableReplicas", "1"))()

	start, step := time.Now(), 0
	for sample := 0; sample <= churnSamples && l.ok(nil); sample++ {
		due := duration * time.Duration(sample) / churnSamples
		for ; time.Since(start) < due && l.ok(nil); step++ {
			oldest := residents + step
			l.setImage(step%residents, fmt.Sprint("example.com/app:step-", step))
			l.apply(webApps, "%s", webApp(oldest+n))
			l.setImage(oldest+n/2, secondImage)
			l.send(http.MethodDelete, webApps+"/"+appName(oldest), "", "")
			l.sleep(pause)
		}
		fmt.Fprintf(os.Stderr, "%s of %s\n", due, duration)
		l.results.add(due.String(), "parents deleted", float64(step))
		l.ok(scrape(l.results, due.String(), metrics))
	}
}

func scrape(results *table, row, address string) error {
	resp, err := http.Get("http://" + address + "/metrics")
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(resp.Body)
	for _, gauge := range gauges {
		for _, series := range families[gauge.metric].GetMetric() {
			results.add(row, gauge.column, series.GetGauge().GetValue()/gauge.divisor)
		}
	}
	return err
}
