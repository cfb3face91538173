package dynamicctl

import (
	"errors"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/live"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
)

const (
	// maxRounds ends a pass that keeps finding work, so that others get their turn.
	maxRounds = 12
	// memoFrom is the number of children and inputs from which a parent's memo is worth its memory.
	memoFrom = 50
)

// pass is one visit to one parent.
type pass struct {
	*task
	revisions *live.Revisions
	why       string
	// changes describes the writes that succeeded.
	changes []string
	// wakes are the times at which another pass is due.
	wakes []time.Time
	// confirmed has the deletes that were planned before the view was last read from the server.
	confirmed map[object.Ref]bool
	// troubled is set if something went wrong that calls for a retry.
	troubled bool
}

func (o *operator) reconcile(t *task) {
	p := &pass{task: t, why: "the parent changed"}
	if t.dropped || t.runner.ctx.Err() != nil {
		t.close()
		return
	}
	cause := t.cause.Swap(nil)
	if cause != nil {
		p.why = *cause
	} else if parent, _ := t.runner.site.Parent(t.key); parent != nil && parent.ResourceVersion == t.seenVersion {
		return // It was woken by the echo of its own write.
	}
	if t.view == nil {
		t.view = t.runner.newView(t)
	}
	if !t.retryAt.IsZero() && !time.Now().Before(t.retryAt) {
		t.failures, t.retryAt, t.memo = nil, time.Time{}, nil
	}
	t.seenVersion = ""

	started := time.Now()
	err := p.run()
	p.log(err)
	if t.memo != nil && t.memo.Objects() < memoFrom {
		t.memo = nil
	}
	o.metrics.countPass(t.runner.name, err != nil || p.troubled, time.Since(started))
	switch {
	case err != nil || p.troubled:
		t.backOff()
	case len(t.failures) == 0:
		t.retries, t.retryAt = 0, time.Time{}
	}
	if t.view != nil {
		t.view.Sweep()
		t.wakeAt(append(p.wakes, t.retryAt)...)
	}
}

// run plans, executes and plans again until nothing is left to do, and then reports.
func (p *pass) run() (err error) {
	defer func() {
		if problem := recover(); problem != nil {
			p.memo, err = nil, fmt.Errorf("this is a bug in dynamicctl: %v\n%s", problem, debug.Stack())
		}
	}()
	for round := range maxRounds {
		// The view is read after this, so the plan covers whatever has woken the task so far.
		if p.cause.Swap(nil) != nil || round == 0 {
			maps.DeleteFunc(p.failures, func(_ object.Ref, failure plan.Failure) bool { return failure.Passing })
		}
		p.revisions = p.runner.revisions.Load()
		parent, found, problem := p.parent()
		if !found {
			return problem
		}
		next := plan.Make(p.request(parent))
		var acted bool
		if acted, err = p.execute(next); acted && err == nil || errors.Is(err, live.ErrStale) {
			continue
		}
		if err = errors.Join(err, p.report(next, err)); !errors.Is(err, live.ErrStale) {
			return err
		}
	}
	// A conflict that lasts is a failure, and must back off like any other.
	if err == nil {
		p.wake(p.why, false)
	}
	return err
}

func (p *pass) request(parent *object.Object) plan.Request {
	if p.memo == nil {
		p.memo = &plan.Memo{}
	}
	request := p.revisions.Request(parent)
	request.View, request.Now, request.Memo, request.Failures = p.view, time.Now(), p.memo, p.failures
	request.Shard, request.IsLoaded = p.runner.Shard, p.runner.isLoaded
	return request
}

// parent returns the parent to plan for, which is nil in a rule without one.
func (p *pass) parent() (parent *object.Object, found bool, err error) {
	spec := p.revisions.Latest.Parent
	if spec == nil && p.key == "" {
		return nil, true, nil
	}
	parent, err = p.runner.site.Parent(p.key)
	switch {
	case spec == nil || p.key == "" || errors.Is(err, plan.ErrNotInstalled):
		p.runner.forget(p.task)
		return nil, false, nil
	case err != nil || parent != nil && parent.Type() != spec.Type():
		return nil, false, nil // The runner reports it, and wakes all tasks once the parents are known.
	case parent == nil:
		parent, err = p.departed(spec.Type())
		return parent, parent != nil, err
	}
	p.unheld = !p.holds(parent)
	return parent, true, nil
}

// holds tells whether a parent has one of the rule's finalizers.
func (p *pass) holds(parent *object.Object) bool {
	return slices.ContainsFunc(parent.Finalizers(), func(name string) bool { return slices.Contains(p.revisions.Record.Finalizers, name) })
}
