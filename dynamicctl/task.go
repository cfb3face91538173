package dynamicctl

import (
	"sync/atomic"
	"time"

	"github.com/dynamicctl/dynamicctl/internal/live"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/plan"
)

// task is one parent of one rule, with what is remembered between its passes. Losing any of it
// costs only time.
type task struct {
	runner *runner
	// key is the parent's, and empty in a rule without one.
	key string

	// cause is why a pass is due. The parent's own changes set none, since its version tells.
	cause  atomic.Pointer[string]
	urgent atomic.Bool
	lane   lane
	// outcome is how the last pass ended. Metrics and the canary read it.
	outcome atomic.Pointer[outcome]

	// Only the worker that has the task uses these.
	view  *live.View
	memo  *plan.Memo
	timer *time.Timer
	// seenVersion is the parent's resourceVersion when it was last found to need nothing more.
	seenVersion string
	// dropped is set once the runner has forgotten the task. A new parent of the name gets a new one.
	dropped bool
	// unheld is set if the parent was last seen without a finalizer of ours.
	unheld bool
	// statusDue is when a status that only reports progress may wait no longer.
	statusDue time.Time
	// failures are not tried again before retryAt.
	failures map[object.Ref]plan.Failure
	retryAt  time.Time
	retries  int
	// complaint is the failure that the last Event reported.
	complaint string
}

type outcome struct {
	plan.Verdict
	revision string
	gauges   []plan.Gauge
}

// wake asks for a pass.
func (t *task) wake(cause string, urgent bool) {
	if cause != "" {
		t.cause.CompareAndSwap(nil, &cause)
	}
	if urgent {
		t.urgent.Store(true)
	}
	t.runner.queue.Add(t)
}

// wakeAt asks for a pass at the earliest of some times, zero ones aside. It replaces the last such request.
func (t *task) wakeAt(times ...time.Time) {
	if t.timer != nil {
		t.timer.Stop()
		t.timer = nil
	}
	var earliest time.Time
	for _, at := range times {
		if !at.IsZero() && (earliest.IsZero() || at.Before(earliest)) {
			earliest = at
		}
	}
	if !earliest.IsZero() {
		t.timer = time.AfterFunc(time.Until(earliest), func() { t.wake("it was time to look again", false) })
	}
}

// backOff schedules a retry, unless one is scheduled. Each comes later than the last, up to a minute.
func (t *task) backOff() {
	const first, longest = 200 * time.Millisecond, time.Minute
	if t.retryAt.IsZero() {
		t.retryAt = time.Now().Add(min(first<<min(t.retries, 10), longest))
		t.retries++
	}
}

// fail keeps an action from being tried again before the next retry.
func (t *task) fail(action *plan.Action, hold plan.Hold) {
	if t.failures == nil {
		t.failures = map[object.Ref]plan.Failure{}
	}
	t.failures[action.Ref] = plan.Failure{Hash: action.Hash, Hold: hold}
}

// close stops all that could wake the task.
func (t *task) close() {
	if t.wakeAt(); t.view != nil {
		t.view.Close()
	}
	t.view, t.memo, t.seenVersion = nil, nil, ""
	t.outcome.Store(nil)
}
