// Package expr compiles and evaluates jq expressions, and the templates that hold them.
package expr

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/itchyny/gojq"

	"github.com/dynamicctl/dynamicctl/internal/document"
)

// Library holds a rule's jq definitions, and compiles expressions that may call them.
type Library struct {
	definitions []*definition
}

// definition is one top-level def.
type definition struct {
	original  *gojq.FuncDef
	rewritten *gojq.FuncDef
	order     int
	place     document.Place
	uses
}

// uses is what a piece of jq refers to, through the definitions it calls too.
type uses struct {
	variables map[string]document.Place
	calls     map[*definition]bool
	// types are the constants given to a key "type" in an object.
	types []string
	// computesPatterns is set if a regular expression is not a constant.
	computesPatterns bool
}

// Expression is compiled jq.
type Expression struct {
	Place document.Place
	query *gojq.Query
	program
	uses
	// definitions are the ones that the expression needs, in order.
	definitions []*definition
	// These are worked out when first needed.
	canonical, brief func() string
}

// program is an expression's code.
type program struct {
	code      atomic.Pointer[gojq.Code]
	rewritten *gojq.Query
	steps     atomic.Int64
}

// age counts an evaluation's steps. gojq keeps every regular expression that a piece of code has
// met, so code whose patterns come from data is replaced now and then.
func (e *Expression) age(steps int) {
	const lifetime = 50_000
	if e.computesPatterns && e.steps.Add(int64(steps)) > lifetime {
		e.steps.Store(0)
		code, _ := compile(e.rewritten, e.definitions, e.Place) // It has compiled before.
		e.code.Store(code)
	}
}

// Define adds definitions. Later ones see earlier ones.
func (l *Library) Define(source string, place document.Place) *document.Error {
	original, problem := parse(source, place)
	if problem != nil {
		return problem
	}
	if original.Term != nil || original.Op != 0 {
		return place.Errorf("only definitions (def name: …;) may stand here")
	}
	copied, _ := gojq.Parse(source) // It parsed a moment ago.
	for i, def := range copied.FuncDefs {
		place = place.Find("def " + def.Name)
		added := &definition{original: original.FuncDefs[i], rewritten: def, order: len(l.definitions), place: place}
		w := newRewriter(l, place)
		w.definition(def, nil)
		added.uses = w.uses
		l.definitions = append(l.definitions, added)
		if w.problem != nil {
			return w.problem
		}
		// Compiling now finds a mistake in a definition that nothing calls yet.
		if _, problem := compile(identity(), append(added.needed(), added), place); problem != nil {
			return problem
		}
	}
	return nil
}

// Compile compiles one expression, which stands in a file at or after the place.
func (l *Library) Compile(source string, place document.Place) (*Expression, *document.Error) {
	if words := strings.Fields(source); len(words) > 0 {
		place = place.Find(words[0])
	}
	original, problem := parse(source, place)
	if problem != nil {
		return nil, problem
	}
	if original.Term == nil && original.Op == 0 {
		return nil, place.Errorf("the expression is empty")
	}
	query, _ := gojq.Parse(source) // It parsed a moment ago.
	w := newRewriter(l, place)
	w.query(query, nil)
	if w.problem != nil {
		return nil, w.problem
	}
	e := &Expression{Place: place, query: original, uses: w.uses, definitions: w.needed()}
	e.canonical = sync.OnceValue(func() string {
		var text strings.Builder
		for _, def := range e.definitions {
			text.WriteString(def.original.String())
		}
		return text.String() + original.String()
	})
	e.brief = sync.OnceValue(func() string { return document.Shorten(original.String(), 120) })
	code, problem := compile(query, e.definitions, place)
	e.code.Store(code)
	e.rewritten = query
	return e, problem
}

func (u uses) needed() []*definition {
	return slices.SortedFunc(maps.Keys(u.calls), func(a, b *definition) int { return a.order - b.order })
}

func (l *Library) find(name string, arity int) *definition {
	for _, def := range slices.Backward(l.definitions) {
		if def.original.Name == name && len(def.original.Args) == arity {
			return def
		}
	}
	return nil
}

func parse(source string, place document.Place) (*gojq.Query, *document.Error) {
	if len(source) > maxSource {
		return nil, place.Errorf("the jq is longer than the limit of %d KiB", maxSource>>10)
	}
	query, err := gojq.Parse(source)
	if syntax, ok := errors.AsType[*gojq.ParseError](err); ok {
		// Step through the words before the token, so that an earlier twin is not taken for it.
		for word := range strings.FieldsSeq(source[:max(0, min(len(source), syntax.Offset-len(syntax.Token)))]) {
			place = place.Find(word)
		}
		place = place.Find(syntax.Token)
	}
	switch {
	case err != nil:
		return nil, place.Errorf("invalid jq: %v", err)
	case len(query.Imports) > 0 || query.Meta != nil:
		return nil, place.Errorf("jq modules are not available; list the file under the rule's include")
	}
	return query, nil
}

var undefinedFunction = regexp.MustCompile(`^function not defined: (.+)/\d+$`)

func compile(query *gojq.Query, definitions []*definition, place document.Place) (*gojq.Code, *document.Error) {
	whole := &gojq.Query{FuncDefs: slices.Clip(builtins), Term: group(query)}
	for _, def := range definitions {
		whole.FuncDefs = append(whole.FuncDefs, def.rewritten)
	}
	code, err := gojq.Compile(bind(call(runArgument), runVariable, whole), compilerOptions...)
	if err == nil {
		return code, nil
	}
	if match := undefinedFunction.FindStringSubmatch(err.Error()); match != nil {
		return nil, place.Find(match[1]).Errorf("%v%s", err, document.Suggest(match[1], slices.DeleteFunc(functionNames(), func(name string) bool {
			return name == match[1]
		})))
	}
	return nil, place.Errorf("invalid jq: %v", err)
}

func functionNames() []string {
	query, _ := gojq.Parse(`builtins[] | split("/")[0]`)
	code, _ := gojq.Compile(query, compilerOptions...)
	var names []string
	for results := code.Run(nil, nil); ; {
		name, more := results.Next()
		if !more {
			return names
		}
		if name, ok := name.(string); ok {
			names = append(names, name)
		}
	}
}

// Variables maps each variable that the expression uses, without its $, to a place of use.
func (e *Expression) Variables() map[string]document.Place {
	if e == nil {
		return nil
	}
	return e.variables
}

// String is the expression on one line, cut short for a message.
func (e *Expression) String() string { return e.brief() }

// Canonical is the expression and its definitions, without layout or comments.
func (e *Expression) Canonical() string {
	if e == nil {
		return ""
	}
	return e.canonical()
}
