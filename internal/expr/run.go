package expr

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"math/big"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/itchyny/gojq"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/object"
)

// Scope is what an expression is evaluated in.
type Scope interface {
	// Input is the value of ".".
	Input() Value
	// Variable evaluates a variable. Its error ends the expression, whatever try or ? say.
	Variable(name string) (Value, error)
	// Derived is told each result that was computed from a secret.
	Derived(result any)
	// Budget is shared by all that is evaluated for one parent.
	Budget() *Budget
}

// Value is data, and whether it comes from a Secret.
type Value struct {
	Data   any
	Secret bool
	// Objects is set if Data is Kubernetes objects, whose names and status are never secret.
	Objects bool
}

// Error is a failed evaluation.
type Error struct {
	Position document.Position
	Cause    error
	// Raised is set if the expression itself called error.
	Raised bool
}

// Error names the file without its directory, so that a parent's status does not depend on where
// the rules are mounted.
func (e *Error) Error() string {
	position := e.Position
	position.File = filepath.Base(position.File)
	return position.String() + ": " + e.Cause.Error()
}

func (e *Error) Unwrap() error { return e.Cause }

// plainError is an error that quotes no value, and so needs no hiding.
type plainError string

func (e plainError) Error() string { return string(e) }

// run is one evaluation.
type run struct {
	meter
	scope  Scope
	secret bool
}

var compilerOptions = slices.Concat(functionOptions(), guardOptions(), []gojq.CompilerOption{
	gojq.WithVariables([]string{runArgument}),
	gojq.WithFunction(variableLookup, 3, 3, func(_ any, args []any) any {
		// The arguments are the rewriter's own.
		r, name, identityOnly := args[0].(*run), args[1].(string), args[2].(bool)
		r.release() // The variable's own evaluation may wait for memory.
		value, err := r.scope.Variable(name)
		if err != nil {
			r.failure = err
		}
		r.secret = r.secret || value.Secret && (!identityOnly || !value.Objects)
		return value.Data
	}),
})

// Outputs evaluates the expression.
func (e *Expression) Outputs(scope Scope) ([]any, error) { return e.outputs(scope, false) }

// Values is Outputs for results that go into an object, or are printed.
func (e *Expression) Values(scope Scope) ([]any, error) { return e.outputs(scope, true) }

func (e *Expression) outputs(scope Scope, portable bool) ([]any, error) {
	outputs, secret, err := e.run(scope, portable)
	if secret {
		scope.Derived(outputs)
	}
	return outputs, err
}

// Bool evaluates an expression that gives one boolean. Null and no output count as false.
func (e *Expression) Bool(scope Scope) (bool, error) {
	outputs, _, err := e.run(scope, false)
	switch {
	case err != nil || len(outputs) == 0:
		return false, err
	case len(outputs) > 1:
		return false, e.errorf("gives %d results where one boolean is needed; use any(…) or all(…)", len(outputs))
	}
	truth, ok := outputs[0].(bool)
	if !ok && outputs[0] != nil {
		return false, e.errorf("gives %s where a boolean is needed; compare it, as in … != null", Describe(outputs[0]))
	}
	return truth, nil
}

// run gives the outputs and whether a secret went into them. Portable outputs are fit for an object.
func (e *Expression) run(scope Scope, portable bool) (outputs []any, secret bool, err error) {
	input, budget := scope.Input(), scope.Budget()
	if budget.steps > maxBudget {
		return nil, false, &Error{Position: e.Place.Position, Cause: limitf("this parent's expressions take more than %d million steps", maxBudget/1_000_000)}
	}
	r := &run{meter: meter{Context: context.Background(), budget: budget, nextCheck: stepsPerCheck}, scope: scope, secret: input.Secret}
	defer func() {
		budget.steps += r.steps
		e.age(r.steps)
		r.finish()
		if problem := recover(); problem != nil {
			outputs, err = nil, e.failure(r, fmt.Errorf("jq failed: %v", problem))
		}
	}()
	for results := e.code.Load().RunWithContext(&r.meter, input.Data, r); ; {
		output, more := results.Next()
		err, _ := output.(error)
		if more && err == nil && portable {
			if r.whole(output); r.failure == nil {
				output, _, err = normalize(output)
			}
		}
		r.length(len(outputs))
		if err != nil || r.failure != nil {
			return nil, false, e.failure(r, err)
		}
		if !more {
			return outputs, r.secret, nil
		}
		outputs = append(outputs, output)
	}
}

func (e *Expression) errorf(format string, args ...any) error {
	return &Error{Position: e.Place.Position, Cause: fmt.Errorf(format, args...)}
}

func (e *Expression) failure(r *run, err error) error {
	if r.failure != nil {
		if limit, ok := r.failure.(*LimitError); ok { //nolint:errorlint // A wrapped one is a variable's, and has its position.
			return &Error{Position: e.Place.Position, Cause: limit}
		}
		return r.failure
	}
	raised, isRaised := errors.AsType[gojq.ValueError](err)
	if isRaised {
		if r.whole(raised.Value()); r.failure != nil {
			return e.failure(r, nil)
		}
	}
	message := strings.TrimPrefix(err.Error(), "error: ")
	// jq quotes the start of the offending value, and a part of a secret cannot be scrubbed later.
	if _, plain := errors.AsType[plainError](err); r.secret && !plain && (!isRaised || !strings.Contains(e.Canonical(), string(object.Encode(message)))) {
		if cut := strings.IndexAny(message, `"'([{0123456789`); cut >= 0 || isRaised {
			if isRaised {
				message, cut = "error", len("error")
			}
			message = strings.TrimRight(message[:cut], ": ") + " (details are hidden, since a Secret is involved)"
		}
	}
	return &Error{Position: e.Place.Position, Cause: errors.New(document.Shorten(message, 500)), Raised: isRaised}
}

// normalize turns jq's kinds of number into int and float64, and refuses what JSON or the API
// server would change. It copies only what it changes.
func normalize(value any) (result any, changed bool, err error) {
	switch v := value.(type) {
	case string:
		if !utf8.ValidString(v) {
			return nil, false, plainError("the result is not UTF-8 text; keep binary data in base64")
		}
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil, false, fmt.Errorf("the result is %v, which JSON does not have", v)
		}
		return object.Number(v), true, nil
	case *big.Int:
		if !v.IsInt64() {
			return nil, false, plainError("the result is an integer of more than 64 bits; use tostring")
		}
		return int(v.Int64()), true, nil
	case json.Number:
		if whole, ok := new(big.Int).SetString(string(v), 10); ok {
			return normalize(whole)
		}
		number, _ := gojq.ToFloat64(v)
		return normalize(number)
	case []any:
		for i, item := range v {
			if item, differs, err := normalize(item); err != nil {
				return nil, false, err
			} else if differs {
				if !changed {
					v, changed = slices.Clone(v), true
				}
				v[i] = item
			}
		}
		return v, changed, nil
	case map[string]any:
		for key, field := range v {
			if field, differs, err := normalize(field); err != nil {
				return nil, false, err
			} else if differs {
				if !changed {
					v, changed = maps.Clone(v), true
				}
				v[key] = field
			}
		}
		return v, changed, nil
	}
	return value, false, nil
}

// Describe names a value's type without showing the value.
func Describe(value any) string {
	switch name := gojq.TypeOf(value); name {
	case "null":
		return name
	case "array":
		return "a list"
	case "object":
		return "a map"
	default:
		return "a " + name
	}
}
