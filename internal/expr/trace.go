package expr

import (
	"maps"
	"slices"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/dynamicctl/dynamicctl/internal/document"
)

// Path leads from the parent to a part of it. The nil Path stands for a value from elsewhere.
type Path []string

// Any is the step of a Path that stands for every element of a list, or every value of a map.
const Any = "[]"

// Origins are the places that one value may come from.
type Origins []Path

// Parent is the origin of the parent itself.
var Parent = Origins{{}}

var elsewhere = Origins{nil}

// Tracer follows the parent through jq without running it.
type Tracer struct {
	// Variables gives the origins of the rule's variables, by name without the $.
	Variables map[string]Origins
	// Step is told of each key that the jq takes from a value.
	Step func(from Origins, key string, place document.Place)
	// Whole is told of each value that is used in a way that the tracer does not follow.
	Whole func(Origins)
}

// Trace follows an expression, and returns the origins of its outputs.
func (t Tracer) Trace(e *Expression) Origins {
	if e == nil {
		return elsewhere
	}
	calls := 0
	return trace{Tracer: t, expression: e, place: e.Place, calls: &calls}.query(e.query, Parent)
}

// TraceTemplate follows a template, and returns the origins of its value.
func (t Tracer) TraceTemplate(template *Template) Origins {
	origins := elsewhere
	for _, expression := range template.Expressions() {
		outputs := t.Trace(expression)
		t.Whole(outputs)
		if template.shape == valueShape {
			origins = outputs
		}
	}
	return origins
}

type trace struct {
	Tracer
	expression *Expression
	place      document.Place
	local      map[string]Origins
	// localDefs is set once the jq defines functions of its own, which are not followed.
	localDefs bool
	calls     *int
}

func (t trace) bind(name string, origins Origins) trace {
	local := map[string]Origins{}
	maps.Copy(local, t.local)
	local[name] = origins
	t.local = local
	return t
}

// use follows queries whose outputs are used up.
func (t trace) use(input Origins, queries ...*gojq.Query) Origins {
	for _, q := range queries {
		if q != nil {
			t.Whole(t.query(q, input))
		}
	}
	return elsewhere
}

func (t trace) query(q *gojq.Query, input Origins) Origins {
	if q == nil {
		return input
	}
	for _, def := range q.FuncDefs {
		t.localDefs = true
		t.parameters(def, nil, nil).use(elsewhere, def.Body)
	}
	switch {
	case q.Term != nil:
		origins := t.term(q.Term, input)
		for _, suffix := range q.Term.SuffixList {
			if suffix.Iter {
				origins = t.step(origins, Any)
			} else if suffix.Index != nil {
				origins = t.index(suffix.Index, origins, input)
			}
		}
		return origins
	case len(q.Patterns) > 0:
		return t.patterns(q.Patterns, t.query(q.Left, input)).query(q.Right, input)
	case q.Op == gojq.OpPipe:
		return t.query(q.Right, t.query(q.Left, input))
	case q.Op == gojq.OpComma || q.Op == gojq.OpAlt:
		return union(t.query(q.Left, input), t.query(q.Right, input))
	case q.Op >= gojq.OpAssign:
		// An assignment may name a field that the parent lacks.
		t.Whole(input)
		return t.use(elsewhere, q.Left, q.Right)
	}
	return t.use(input, q.Left, q.Right)
}

func union(a, b Origins) Origins {
	joined := slices.Clone(a)
	for _, path := range b {
		if !slices.ContainsFunc(joined, func(p Path) bool { return (p == nil) == (path == nil) && slices.Equal(p, path) }) {
			joined = append(joined, path)
		}
	}
	return joined
}

func (t trace) patterns(patterns []*gojq.Pattern, origins Origins) trace {
	for _, pattern := range patterns {
		if pattern == nil {
			continue
		}
		if pattern.Name != "" {
			t = t.bind(pattern.Name, origins)
			continue
		}
		t.Whole(origins)
		t = t.patterns(pattern.Array, elsewhere)
		for _, field := range pattern.Object {
			t.use(elsewhere, field.KeyQuery)
			t = t.bind(field.Key, elsewhere).patterns([]*gojq.Pattern{field.Val}, elsewhere)
		}
	}
	return t
}

func (t trace) step(from Origins, key string) Origins {
	t.Step(from, key, t.place)
	to := make(Origins, len(from))
	for i, path := range from {
		if path != nil {
			to[i] = append(slices.Clip(path), key)
		}
	}
	return to
}

func (t trace) index(index *gojq.Index, from, input Origins) Origins {
	t.use(input, index.Start, index.End)
	t.text(index.Str, input)
	key, constant := constantText(index.Start)
	switch {
	case index.IsSlice:
		return from
	case index.Name != "":
		key = index.Name
	case index.Str != nil && index.Str.Queries == nil:
		key = index.Str.Str
	case !constant:
		key = Any
	}
	return t.step(from, key)
}

func (t trace) text(text *gojq.String, input Origins) {
	if text != nil {
		t.use(input, text.Queries...)
	}
}

func (t trace) term(term *gojq.Term, input Origins) Origins {
	t.text(term.Str, input)
	switch term.Type {
	case gojq.TermTypeIdentity:
		return input
	case gojq.TermTypeIndex:
		return t.index(term.Index, input, input)
	case gojq.TermTypeQuery:
		return t.query(term.Query, input)
	case gojq.TermTypeLabel:
		return t.query(term.Label.Body, input)
	case gojq.TermTypeFunc:
		return t.call(term.Func, input)
	case gojq.TermTypeIf:
		t.use(input, term.If.Cond)
		origins := union(t.query(term.If.Then, input), t.query(term.If.Else, input))
		for _, branch := range term.If.Elif {
			t.use(input, branch.Cond)
			origins = union(origins, t.query(branch.Then, input))
		}
		return origins
	case gojq.TermTypeTry:
		return union(t.query(term.Try.Body, input), t.use(elsewhere, term.Try.Catch))
	case gojq.TermTypeArray:
		t.use(input, term.Array.Query)
	case gojq.TermTypeUnary:
		t.use(input, &gojq.Query{Term: term.Unary.Term})
	case gojq.TermTypeObject:
		for _, field := range term.Object.KeyVals {
			t.field(field, input)
		}
	case gojq.TermTypeReduce:
		t.use(input, term.Reduce.Start)
		t.patterns(term.Reduce.Patterns, t.query(term.Reduce.Query, input)).use(elsewhere, term.Reduce.Update)
	case gojq.TermTypeForeach:
		t.use(input, term.Foreach.Start)
		t.patterns(term.Foreach.Patterns, t.query(term.Foreach.Query, input)).use(elsewhere, term.Foreach.Update, term.Foreach.Extract)
	case gojq.TermTypeRecurse, gojq.TermTypeFormat:
		t.Whole(input)
	default:
	}
	return elsewhere
}

func (t trace) field(field *gojq.ObjectKeyVal, input Origins) {
	t.text(field.KeyString, input)
	t.use(input, field.KeyQuery, field.Val)
	switch {
	case strings.HasPrefix(field.Key, "$"):
		t.use(input, call(field.Key))
	case field.Val == nil:
		t.Whole(t.index(&gojq.Index{Name: field.Key, Str: field.KeyString}, input, input))
	}
}

// parameters binds a definition's $parameters. Its other parameters are closures, not followed.
func (t trace) parameters(def *gojq.FuncDef, args []*gojq.Query, input Origins) trace {
	inner := t
	for i, name := range def.Args {
		origins := elsewhere
		if args != nil {
			origins = t.query(args[i], input)
		}
		inner = inner.bind(name, origins)
	}
	return inner
}

func (t trace) call(f *gojq.Func, input Origins) Origins {
	if strings.HasPrefix(f.Name, "$") {
		if origins, ok := t.local[f.Name]; ok {
			return origins
		}
		if origins, ok := t.Variables[f.Name[1:]]; ok {
			return origins
		}
		return elsewhere
	}
	for _, def := range slices.Backward(t.expression.definitions) {
		if def.original.Name == f.Name && len(def.original.Args) == len(f.Args) {
			return t.callDefinition(def, f.Args, input)
		}
	}
	if !t.localDefs {
		switch signature(f.Name, len(f.Args)) {
		case "empty/0":
			return nil
		case "select/1", "values/0", "objects/0", "arrays/0", "strings/0":
			t.use(input, f.Args...)
			return input
		case "default/1":
			return union(input, t.query(f.Args[0], input))
		case "first/1", "last/1":
			return t.query(f.Args[0], input)
		case "map/1", "map_values/1", "any/1", "all/1", "sort_by/1", "group_by/1", "unique_by/1", "min_by/1", "max_by/1":
			t.Whole(input)
			return t.use(t.step(input, Any), f.Args[0])
		case "any/2", "all/2":
			return t.use(t.query(f.Args[0], input), f.Args[1])
		case "error/1", "range/1", "range/2", "isempty/1", "add/1", "limit/2":
			return t.use(input, f.Args...)
		}
	}
	t.Whole(input)
	return t.use(elsewhere, f.Args...)
}

func (t trace) callDefinition(def *definition, args []*gojq.Query, input Origins) Origins {
	const mostCalls = 200 // ends recursion
	closure := slices.ContainsFunc(def.original.Args, func(name string) bool { return !strings.HasPrefix(name, "$") })
	if *t.calls++; *t.calls > mostCalls {
		t.Whole(Parent)
		return elsewhere
	}
	if closure || t.localDefs {
		t.Whole(input)
		t.use(elsewhere, args...)
		input, args = elsewhere, nil
	}
	inner := t.parameters(def.original, args, input)
	inner.place, inner.localDefs = def.place, closure
	return inner.query(def.original.Body, input)
}
