package main

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
	"github.com/dynamicctl/dynamicctl/internal/localcluster/rig"
)

// concurrency is how many requests the floor, the stand-in and the set-up each have under way.
const concurrency = 16

// A lab is one experiment. Its first failure cancels its context, after which
// every step returns at once, so an experiment reads as a plain list of steps.
type lab struct {
	*rig.Rig // nil until startCluster

	ctx        context.Context
	fail       context.CancelCauseFunc
	background sync.WaitGroup
	http       *http.Client
	files      string
	operator   *operator // nil while none runs

	results *table
	column  string
	prefix  string // of the rows
}

// experiment runs the steps in a new lab, which records into one column of the results.
func experiment(ctx context.Context, patience time.Duration, results *table, column string, steps func(*lab)) error {
	files, err := os.MkdirTemp("", "dynamicctl-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(files)
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	l := &lab{files: files, results: results, column: column}
	l.ctx, l.fail = context.WithCancelCause(ctx)

	steps(l)

	err = context.Cause(l.ctx)
	l.stop()
	cancel()
	l.background.Wait()
	if l.Rig != nil {
		err = l.WithLog(err)
		l.Stop()
	}
	return err
}

// ok takes note of an error, and reports whether the experiment goes on.
func (l *lab) ok(err error) bool {
	if err != nil {
		l.fail(err)
	}
	return l.ctx.Err() == nil
}

func (l *lab) startCluster(opts localcluster.Options) (started bool) {
	var err error
	if l.Rig, err = rig.Start(l.ctx, opts); err == nil {
		l.http, err = rest.HTTPClientFor(l.Config)
	}
	return l.ok(err)
}

func (l *lab) record(row string, sample float64) {
	if l.ok(nil) {
		l.results.add(l.prefix+row, l.column, sample)
	}
}

// each calls do for 0 to n-1, several at a time.
func (l *lab) each(n int, do func(i int)) {
	var group errgroup.Group
	group.SetLimit(concurrency)
	for i := 0; i < n && l.ok(nil); i++ {
		group.Go(func() error { do(i); return nil })
	}
	l.ok(group.Wait())
}

func (l *lab) sleep(d time.Duration) {
	select {
	case <-time.After(d):
	case <-l.ctx.Done():
	}
}

// write puts a file in the lab's own directory, and returns its path.
func (l *lab) write(name, text string) string {
	path := filepath.Join(l.files, name)
	l.ok(os.MkdirAll(filepath.Dir(path), 0o700))
	l.ok(os.WriteFile(path, []byte(text), 0o600))
	return path
}

func (l *lab) read(path string) string {
	text, err := os.ReadFile(path)
	l.ok(err)
	return string(text)
}

func millisecondsSince(start time.Time) float64 { return time.Since(start).Seconds() * 1000 }
