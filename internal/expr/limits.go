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
	context.Context //nolint:containedctx // The meter is a context, and embeds the empty one.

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

// The guards are jq functions that pass their input through. The rewriter puts them around each
// operation that can allocate much in one step.
const (
	// runVariable holds the current run. Rules cannot name it, since their variables are rewritten.
	runVariable    = "$__run"
	variableLookup = "__variable"
	sizedGuard     = "__sized"   // the size of a new value, at its top level
	wholeGuard     = "__whole"   // the size of a value that is about to be written out
	productGuard   = "__product" // "text" * n
	joinGuard      = "__join"    // a separator times the length of a list
	indexGuard     = "__index"   // a path that is about to be assigned
)

func guard(name string, args ...*gojq.Query) *gojq.Query {
	return call(name, append([]*gojq.Query{call(runVariable)}, args...)...)
}

func guardOptions() []gojq.CompilerOption {
	define := func(name string, arity int, check func(m *meter, input any, args []any)) gojq.CompilerOption {
		return gojq.WithFunction(name, arity+1, arity+1, func(input any, args []any) any {
			check(&args[0].(*run).meter, input, args[1:])
			return input
		})
	}
	return []gojq.CompilerOption{
		define(sizedGuard, 0, func(m *meter, input any, _ []any) { m.sized(input) }),
		define(wholeGuard, 0, func(m *meter, input any, _ []any) { m.whole(input) }),
		define(productGuard, 2, func(m *meter, _ any, args []any) {
			m.repeated(args[0], args[1])
			m.repeated(args[1], args[0])
		}),
		define(joinGuard, 1, func(m *meter, input any, args []any) { m.repeated(args[0], len(object.List(input))) }),
		define(indexGuard, 1, func(m *meter, _ any, args []any) { m.indexes(args[0]) }),
	}
}

// guardOperator returns the guarded form of "left op right", or nil if it needs none.
func guardOperator(left *gojq.Query, op gojq.Operator, right *gojq.Query, fixedTarget bool) *gojq.Query {
	plain := &gojq.Query{Left: left, Op: op, Right: right}
	switch op {
	case gojq.OpAdd:
		return pipe(plain, guard(sizedGuard))
	case gojq.OpMul:
		l, r := call("$__left"), call("$__right")
		return bind(right, "$__right", bind(left, "$__left",
			pipe(guard(productGuard, l, r), &gojq.Query{Left: l, Op: op, Right: r}, guard(sizedGuard))))
	case gojq.OpUpdateAdd, gojq.OpUpdateMul:
		arithmetic := map[gojq.Operator]gojq.Operator{gojq.OpUpdateAdd: gojq.OpAdd, gojq.OpUpdateMul: gojq.OpMul}[op]
		update := guardOperator(&gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeIdentity}}, arithmetic, call("$__operand"), false)
		plain = bind(right, "$__operand", &gojq.Query{Left: left, Op: gojq.OpModify, Right: update})
	case gojq.OpAssign, gojq.OpModify, gojq.OpUpdateSub, gojq.OpUpdateDiv, gojq.OpUpdateMod, gojq.OpUpdateAlt:
	default:
		return nil
	}
	if fixedTarget {
		return plain
	}
	return pipe(guardPaths(left), plain)
}

func guardPaths(target *gojq.Query) *gojq.Query {
	return guard(indexGuard, &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeArray, Array: &gojq.Array{Query: call("path", target)}}})
}

// guardFunction guards a call of a built-in function, if it needs that.
func guardFunction(t *gojq.Term) {
	name, args := t.Func.Name, t.Func.Args
	around := func(before *gojq.Query) {
		replace(t, func(q *gojq.Query) *gojq.Query { return pipe(before, q, guard(sizedGuard)) })
	}
	switch signature(name, len(args)) {
	case "tostring/0", "tojson/0", "toyaml/0", "add/0", "flatten/0", "flatten/1", "implode/0", "explode/0",
		"format/1", "transpose/0", "fromjson/0", "fromyaml/0", "split/1":
		around(guard(wholeGuard))
	case "add/1":
		replace(t, func(*gojq.Query) *gojq.Query {
			return pipe(&gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeArray, Array: &gojq.Array{Query: args[0]}}}, guard(wholeGuard), call("add"))
		})
	case "join/1":
		separator := call("$__separator")
		replace(t, func(*gojq.Query) *gojq.Query {
			return bind(args[0], "$__separator", pipe(guard(wholeGuard), guard(joinGuard, separator), call("join", separator), guard(sizedGuard)))
		})
	case "gsub/2", "gsub/3", "sub/2", "sub/3":
		args[1] = pipe(args[1], guard(sizedGuard))
		around(guard(sizedGuard))
	case "setpath/2":
		args[0] = pipe(args[0], guard(indexGuard, &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeIdentity}}))
	case "pick/1":
		around(guardPaths(args[0]))
	}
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
