package expr

import (
	"context"
	"fmt"
	"math/big"
	"runtime"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/itchyny/gojq"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/object"
)

// Limits on one evaluation. gojq has none of its own, and sizes may come from a parent's data.
const (
	maxSteps      = 100_000_000
	maxTime       = 10 * time.Second
	maxHeapGrowth = 192 << 20
	maxValueBytes = 32 << 20
	maxListLength = 1_000_000
	maxNumberBits = 4096

	// maxBudget bounds the steps of all evaluations that share a Budget.
	maxBudget = 3 * maxSteps
	// bytesPerStep makes one step that builds a large value count as many.
	bytesPerStep  = 16
	stepsPerCheck = 1 << 16
	// heavySteps is the work below which an evaluation is not blamed for a growing heap.
	heavySteps = 1 << 20
)

// Budget adds up the work done for one parent, so that many expressions cannot do what one may not.
type Budget struct{ steps int }

// heavyWork is shared by the heavy evaluations under way. They measure the heap's growth from one
// baseline, so that many parents cannot together take the memory that one may not.
var heavyWork struct {
	sync.Mutex
	running  int
	baseline uint64
}

// LimitError says that an evaluation went past a limit.
type LimitError struct{ limit string }

func (e *LimitError) Error() string { return "past a limit: " + e.limit }

func limitf(format string, args ...any) *LimitError { return &LimitError{fmt.Sprintf(format, args...)} }

// meter is the context of one evaluation. gojq calls Done before each instruction, which makes
// it a step counter that needs no timer and no goroutine.
type meter struct {
	context.Context // The meter is a context, and embeds the empty one.

	steps     int
	nextCheck int
	started   time.Time
	heap      uint64
	heavy     bool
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
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(heap)
	live := heap[0].Value.Uint64()
	if m.started.IsZero() {
		m.started, m.heap = time.Now(), live
	}
	m.heap = min(m.heap, live)
	switch {
	// One message for both, since one that alternates is a new status and Event at each retry.
	case m.steps > maxSteps || time.Since(m.started) > maxTime:
		m.failure = limitf("the expression takes more than %d million steps or %v", maxSteps/1_000_000, maxTime)
	case m.steps > heavySteps && m.growth(live) > maxHeapGrowth:
		m.failure = limitf("the expression needs more than %d MiB of memory, or recurses without end", maxHeapGrowth>>20)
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
	if !m.heavy {
		return
	}
	if m.failure != nil {
		runtime.GC() // What it built would count as live, and so raise the next baseline.
	}
	heavyWork.Lock()
	defer heavyWork.Unlock()
	heavyWork.running--
}

func (m *meter) charge(bytes int) {
	if bytes > maxValueBytes {
		m.failure = limitf("a value is larger than %d MiB", maxValueBytes>>20)
	}
	m.steps += min(bytes, maxValueBytes) / bytesPerStep
}

func (m *meter) sized(value any) {
	switch value := value.(type) {
	case string:
		m.charge(len(value))
	case []any:
		m.length(len(value))
		m.steps += len(value) / 8
	case *big.Int:
		if value.BitLen() > maxNumberBits {
			m.failure = limitf("a number has more than %d bits", maxNumberBits)
		}
	}
}

func (m *meter) length(length int) {
	if length > maxListLength {
		m.failure = limitf("a list is longer than %d", maxListLength)
	}
}

// whole measures a value as written out. It stops at the limit, because parts can be shared, so
// that a value which is small in memory may be vast as text.
func (m *meter) whole(value any) {
	bytes := 0
	var measure func(value any, depth int)
	measure = func(value any, depth int) {
		bytes += 2
		if depth > document.MaxDepth {
			m.failure = limitf("a value is nested deeper than %d levels", document.MaxDepth)
		}
		if bytes > maxValueBytes || m.failure != nil {
			return
		}
		switch value := value.(type) {
		case string:
			bytes += len(value)
		case []any:
			for _, item := range value {
				measure(item, depth+1)
			}
		case map[string]any:
			for key, field := range value {
				bytes += len(key)
				measure(field, depth+1)
			}
		}
	}
	measure(value, 0)
	m.charge(bytes)
}

func (m *meter) repeated(text, times any) {
	if text, ok := text.(string); ok {
		if times, ok := gojq.ToFloat64(times); ok && times > 0 {
			m.charge(int(min(times*float64(len(text)), maxValueBytes+1)))
		}
	}
}

// indexes checks the numbers in a path, or in a list of paths.
func (m *meter) indexes(path any) {
	for _, step := range object.List(path) {
		if index, ok := gojq.ToInt(step); ok {
			m.length(index)
			m.steps += max(0, min(index, maxListLength)) / 64
		}
		m.indexes(step)
	}
}
