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

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

const (
	driftSamples = 21
	jobPatience  = 30 * time.Minute
)

// A contender does the job.
type contender struct {
	name    string
	command string // of a peer
	setup   string // a peer's manifests
}

func jobMode(flags *flag.FlagSet) func(context.Context) (*table, error) {
	contenders := []contender{{name: "dynamicctl"}, {name: "floor"}}
	parents := flags.Int("parents", 1000, "number of parents")
	rounds := flags.Int("rounds", 3, "number of rounds; each contender gets a new control plane in each")
	unrelated := flags.Int("unrelated", 0, "number of unrelated 10 kB ConfigMaps")
	flags.Func("peer", "another operator, as `NAME=COMMAND`; sh runs it with KUBECONFIG set (repeatable)", func(value string) error {
		name, command, _ := strings.Cut(value, "=")
		if command == "" || slices.ContainsFunc(contenders, func(c contender) bool { return c.name == name }) {
			return errors.New("want NAME=COMMAND, with a new name")
		}
		contenders = append(contenders, contender{name: name, command: command})
		return nil
	})
	flags.Func("setup", "`manifests`, a file or directory, for the -peer before it; applied after "+jobCRD+", which they may amend", func(path string) error {
		peer := &contenders[len(contenders)-1]
		if peer.command == "" {
			return errors.New("it must follow a -peer")
		}
		peer.setup = path
		_, err := os.Stat(path)
		return err
	})

	return func(ctx context.Context) (*table, error) {
		results := newTable("dynamicctl")
		if *parents < 1 {
			return results, errors.New("-parents must be at least 1")
		}
		for round := range *rounds {
			// The order rotates, so that nobody always has the machine at its best.
			for turn := range contenders {
				c := contenders[(round+turn)%len(contenders)]
				fmt.Fprintf(os.Stderr, "round %d of %d: %s\n", round+1, *rounds, c.name)
				if err := experiment(ctx, jobPatience, results, c.name, func(l *lab) { c.doJob(l, *parents, *unrelated) }); err != nil {
					return results, fmt.Errorf("%s: %w", c.name, err)
				}
			}
		}
		return results, nil
	}
}

func (c contender) doJob(l *lab, n, unrelated int) {
	if !l.startCluster(localcluster.Options{APIOnly: true}) {
		return
	}
	l.install(jobCRD, webApps)
	if c.setup != "" {
		l.install(c.setup, webApps)
	}
	l.each(unrelated, func(i int) {
		l.apply(configMaps, `{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"unrelated-%d"},"data":{"x":%q}}`,
			i, strings.Repeat("x", 10_000))
	})
	uids := l.createWebApps(n)
	l.settle()

	switch c.name {
	case "floor":
		floor(l, uids)
	case "dynamicctl":
		operate(l, n, func() { l.start(l.dynamicctl("run", jobRule)) })
		editDuringFirstPass(l, n)
	default:
		operate(l, n, func() { l.start([]string{"sh", "-c", c.command}) })
	}
}

func operate(l *lab, n int, start func()) {
	l.converge(n, start)
	l.update(n, func(int) {})
	l.drift(n, appName, "hello")
	l.recordPeak()

	l.stop()
	startUp := l.latency(deployments, appName(n-1), is(imagePath, firstImage), func() {
		start()
		l.setImage(n-1, firstImage)
	})
	l.record("restart until an edit is served, ms", startUp)
	l.settle()

	l.stop()
	l.measure(phase{name: "restart", units: n, unit: "parent", cause: func() {
		start()
		l.sleep(time.Duration(startUp) * time.Millisecond) // or a slow start would pass for idleness
	}})
}

func (l *lab) converge(n int, start func()) {
	l.measure(phase{name: "converge", units: n, unit: "parent", cause: start, wait: l.expectServed(n, firstImage)})
}

func (l *lab) update(n int, edited func(i int)) {
	edit := func() {
		l.each(n, func(i int) {
			l.setImage(i, secondImage)
			edited(i)
		})
	}
	l.measure(phase{name: "update", units: n, unit: "parent", ownWrites: n, cause: edit, wait: l.expectServed(n, secondImage)})
}

// drift edits some of n ConfigMaps, one at a time, and times each repair from the start of the edit.
func (l *lab) drift(n int, name func(i int) string, greeting string) {
	samples := min(n, driftSamples)
	for sample := range samples {
		name := name(sample * n / samples)
		l.record("drift repair, ms", l.latency(configMaps, name, is("data.greeting", greeting), func() {
			l.patch(configMaps+"/"+name, `{"data":{"greeting":"drifted"}}`)
		}))
		l.sleep(50 * time.Millisecond)
	}
}

// editDuringFirstPass edits the last parent as soon as the caches are ready. Peers do not tell when theirs are.
func editDuringFirstPass(l *lab, n int) {
	l.stop()
	health := localcluster.FreeAddress()
	var ready time.Time
	l.latency(deployments, appName(n-1), is(imagePath, secondImage), func() {
		l.start(l.dynamicctl("run", jobRule, "--health-addr", health))
		l.awaitReady(health)
		ready = time.Now()
		l.setImage(n-1, secondImage)
	})
	l.record("caches ready until an edit is served, ms", millisecondsSince(ready))
}
