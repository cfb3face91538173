package expr

import (
	"context"
	"fmt"
	"math"
	"runtime"
	"runtime/metrics"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
)

// Limits on one evaluation. gojq has none of its own, and sizes may come from a parent's data.
const (
	maxSteps      = 200_000_000
	maxTime       = 10 * time.Second
	maxHeapGrowth = 192 << 20
	maxValueBytes = 32 << 20
	maxListLength = 1_000_000
	maxNumberBits = 4096
	maxIndexParts = 1000
	// maxSource is low because the parser and the compiler recurse once for each operator of a chain.
	maxSource = 256 << 10

	// maxBudget bounds the steps of all evaluations that share a Budget.
	maxBudget = 3 * maxSteps
	// bytesPerStep makes one step that builds a large value count as many.
	bytesPerStep = 16
	// One step can take long, so the clock is read often, and the heap after checkPeriod.
	stepsPerCheck = 128
	checkPeriod   = 2 * time.Millisecond
	// An evaluation is blamed for a growing heap only after heavySteps or heavyTime.
	heavySteps = 1 << 20
	heavyTime  = 100 * time.Millisecond
	// leastReserved is the memory below which a step need not ask for it.
	leastReserved = 8 << 20
)

// Budget adds up the work done for one parent, so that many expressions cannot do what one may not.
type Budget struct {
	steps int
	// waited is the time spent waiting for room.
	waited time.Duration
}

// now is the parent's own clock. It stands still during a wait, also for an expression whose variable is waiting.
func (b *Budget) now() time.Time { return time.Now().Add(-b.waited) }

// heavyWork is shared by the heavy evaluations under way. They measure the heap's growth from one
// baseline, so that many parents cannot together take the memory that one may not.
var heavyWork struct {
	sync.Mutex
	running  int
	baseline uint64
}

// room is the memory for built-ins that are under way, which the heap does not show yet. An
// evaluation never waits for it while it holds some, so none can wait for ever.
var room = semaphore.NewWeighted(maxHeapGrowth)

// LimitError says that an evaluation went past a limit.
type LimitError struct{ limit string }

func (e *LimitError) Error() string { return "past a limit: " + e.limit }

func limitf(format string, args ...any) *LimitError { return &LimitError{fmt.Sprintf(format, args...)} }

// One message serves two causes, since one that alternates is a new status and Event at each retry.
var (
	errTime   = limitf("the expression takes more than %d million steps or %v", maxSteps/1_000_000, maxTime)
	errMemory = limitf("the expression needs more than %d MiB of memory, or recurses without end", maxHeapGrowth>>20)
)

// meter is the context of one evaluation. gojq calls Done before each instruction, which makes
// it a step counter that needs no timer and no goroutine.
type meter struct {
	context.Context // The meter is a context, and embeds the empty one.

	budget    *Budget
	steps     int
	visits    int
	nextCheck int
	started   time.Time
	// trial is when the trial under way began, if there is one.
	trial time.Time
	// heap is the least that was live, and heapDue is when to look again.
	heap     uint64
	heapDue  time.Duration
	heavy    bool
	reserved int
	// failure ends the evaluation in a way that jq's try cannot catch.
	failure error
}

var closed = func() chan struct{} {
	done := make(chan struct{})
	close(done)
	return done
}()

func (m *meter) Done() <-chan struct{} {
	if m.steps++; m.steps >= m.nextCheck {
		m.check()
	}
	if m.failure != nil {
		return closed
	}
	return nil
}

func (m *meter) Err() error { return m.failure }

func (m *meter) check() {
	m.nextCheck = m.steps + stepsPerCheck
	if m.started.IsZero() {
		m.started, m.heap, m.heapDue = m.budget.now(), math.MaxUint64, checkPeriod
	}
	elapsed := m.budget.now().Sub(m.started)
	if m.steps > maxSteps || elapsed > maxTime || !m.trial.IsZero() && elapsed+time.Since(m.trial) > maxTime {
		m.failure = errTime
	} else if elapsed > m.heapDue || m.steps > heavySteps && !m.heavy {
		m.heapDue = elapsed + checkPeriod
		heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		metrics.Read(heap)
		live := heap[0].Value.Uint64()
		m.heap = min(m.heap, live)
		if m.steps > heavySteps && m.growth(live) > maxHeapGrowth || elapsed > heavyTime && live-m.heap > maxHeapGrowth {
			m.failure = errMemory
		}
	}
}

// foresee is told the most steps that a built-in can take. They are not counted, as it mostly takes far fewer.
func (m *meter) foresee(steps int) {
	if steps > maxSteps {
		m.failure = errTime
	} else if steps > heavySteps {
		m.nextCheck = m.steps
	}
}

// try does a built-in's work in a way that can be interrupted. The time counts twice, as the built-in is still to come.
func (m *meter) try(work func()) {
	m.trial = time.Now()
	work()
	m.trial = time.Time{}
}

// reserve is told the memory that a built-in is about to take, and waits until other evaluations
// leave that much. What the built-in before it took is then in the heap.
func (m *meter) reserve(bytes int) {
	if m.steps += min(bytes, maxHeapGrowth) / bytesPerStep; bytes > maxHeapGrowth {
		m.failure = errMemory
	}
	if bytes < leastReserved || m.failure != nil {
		return
	}
	m.release()
	began := time.Now()
	_ = room.Acquire(m.Context, int64(bytes)) // That context never ends.
	m.reserved = bytes
	m.budget.waited += time.Since(began)
}

func (m *meter) release() {
	if m.reserved > 0 {
		room.Release(int64(m.reserved))
		m.reserved = 0
	}
}

func (m *meter) growth(live uint64) uint64 {
	heavyWork.Lock()
	defer heavyWork.Unlock()
	if !m.heavy {
		m.heavy = true
		if heavyWork.running++; heavyWork.running == 1 {
			heavyWork.baseline = m.heap
		}
	}
	heavyWork.baseline = min(heavyWork.baseline, m.heap)
	return live - heavyWork.baseline
}

func (m *meter) finish() {
	if m.failure != nil && (m.heavy || m.heapDue > heavyTime) {
		runtime.GC() // What it built would count as live, and so raise the next baseline.
	}
	if m.release(); m.heavy {
		heavyWork.Lock()
		defer heavyWork.Unlock()
		heavyWork.running--
	}
}
