package expr

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/dynamicctl/dynamicctl/internal/document"
)

// rewriter walks parsed jq once, and changes it in two ways that gojq has no option for. A free
// variable becomes a call, so that it is evaluated only if it is used. An operation that can
// take much time or memory in one step gets a guard (see guards.go). On the way it notes what the jq uses.
type rewriter struct {
	library *Library
	place   document.Place
	problem *document.Error
	uses
}

// bound lists the variables ("$name") and functions ("name/arity") that the jq itself has in scope.
type bound []string

func (b bound) with(names ...string) bound { return append(slices.Clip(b), names...) }

func newRewriter(library *Library, place document.Place) *rewriter {
	return &rewriter{library: library, place: place, uses: uses{
		variables: map[string]document.Place{}, calls: map[*definition]bool{},
	}}
}

var impure = []string{
	"now", "localtime", "strflocaltime", "env", "$ENV", "input", "inputs", "input_filename", "input_line_number",
	"debug", "stderr", "halt", "halt_error", "modulemeta",
}

var takePatterns = []string{"test", "match", "capture", "scan", "split", "splits", "sub", "gsub"}

func signature(name string, arity int) string { return name + "/" + strconv.Itoa(arity) }

func (w *rewriter) definition(def *gojq.FuncDef, scope bound) {
	scope = scope.with(signature(def.Name, len(def.Args)))
	for _, arg := range def.Args {
		scope = scope.with(arg, signature(strings.TrimPrefix(arg, "$"), 0))
	}
	w.query(def.Body, scope)
}

func (w *rewriter) query(q *gojq.Query, scope bound) {
	if q == nil {
		return
	}
	for _, def := range q.FuncDefs {
		w.definition(def, scope)
		scope = scope.with(signature(def.Name, len(def.Args)))
	}
	if q.Term != nil {
		w.term(q.Term, scope)
		return
	}
	fixedTarget := isFieldPath(q.Left)
	w.query(q.Left, scope)
	w.query(q.Right, w.patterns(q.Patterns, scope))
	if guarded := guardOperator(q.Left, q.Op, q.Right, fixedTarget); guarded != nil {
		*q = gojq.Query{FuncDefs: q.FuncDefs, Term: group(guarded)}
	}
}

// patterns returns the scope with the variables that the patterns bind.
func (w *rewriter) patterns(patterns []*gojq.Pattern, scope bound) bound {
	for _, pattern := range patterns {
		if pattern == nil {
			continue
		}
		scope = w.patterns(pattern.Array, scope.with(pattern.Name))
		for _, field := range pattern.Object {
			w.text(field.KeyString, scope)
			w.query(field.KeyQuery, scope)
			if strings.HasPrefix(field.Key, "$") {
				scope = scope.with(field.Key)
			}
			scope = w.patterns([]*gojq.Pattern{field.Val}, scope)
		}
	}
	return scope
}

func (w *rewriter) term(t *gojq.Term, scope bound) {
	w.index(t.Index, scope)
	w.text(t.Str, scope)
	w.query(t.Query, scope)
	for _, suffix := range t.SuffixList {
		w.index(suffix.Index, scope)
	}
	switch t.Type {
	case gojq.TermTypeFunc:
		w.call(t, scope)
	case gojq.TermTypeFormat:
		replace(t, func(format *gojq.Query) *gojq.Query {
			if t.Str != nil {
				return pipe(format, guard(sizedGuard))
			}
			if strings.HasPrefix(format.Term.Format, "@base64") {
				format = pipe(call(nullGuard, literal(format.Term.Format)), format)
			}
			return pipe(guard(wholeGuard), format, guard(sizedGuard))
		})
	case gojq.TermTypeObject:
		for _, field := range t.Object.KeyVals {
			w.field(field, scope)
		}
	case gojq.TermTypeArray:
		w.query(t.Array.Query, scope)
	case gojq.TermTypeUnary:
		w.term(t.Unary.Term, scope)
	case gojq.TermTypeIf:
		w.queries(scope, t.If.Cond, t.If.Then, t.If.Else)
		for _, branch := range t.If.Elif {
			w.queries(scope, branch.Cond, branch.Then)
		}
	case gojq.TermTypeTry:
		w.queries(scope, t.Try.Body, t.Try.Catch)
	case gojq.TermTypeReduce:
		w.queries(scope, t.Reduce.Query, t.Reduce.Start)
		w.query(t.Reduce.Update, w.patterns(t.Reduce.Patterns, scope))
	case gojq.TermTypeForeach:
		w.queries(scope, t.Foreach.Query, t.Foreach.Start)
		w.queries(w.patterns(t.Foreach.Patterns, scope), t.Foreach.Update, t.Foreach.Extract)
	case gojq.TermTypeLabel:
		w.query(t.Label.Body, scope)
	default:
	}
}

func (w *rewriter) queries(scope bound, queries ...*gojq.Query) {
	for _, q := range queries {
		w.query(q, scope)
	}
}

func (w *rewriter) index(index *gojq.Index, scope bound) {
	if index == nil {
		return
	}
	w.text(index.Str, scope)
	w.queries(scope, index.Start, index.End)
	if index.Start != nil && !index.IsSlice && !isScalar(index.Start) {
		index.Start = pipe(index.Start, guard(keyGuard))
	}
}

// text guards each part of an interpolated string, since "\(.)\(.)" doubles its input.
func (w *rewriter) text(text *gojq.String, scope bound) {
	if text == nil {
		return
	}
	for _, part := range text.Queries {
		if part.Term.Str == nil {
			w.query(part, scope)
			part.Term = group(pipe(&gojq.Query{Term: part.Term}, guard(wholeGuard)))
		}
	}
}

func (w *rewriter) field(field *gojq.ObjectKeyVal, scope bound) {
	// {$name} and {$name: value} hold a variable where no call may stand.
	if variable := field.Key; strings.HasPrefix(variable, "$") {
		if field.Val == nil {
			field.Key, field.Val = variable[1:], call(variable)
		} else {
			field.Key, field.KeyQuery = "", call(variable)
		}
	}
	if constant, ok := constantText(field.Val); ok && field.Key == "type" {
		w.types = append(w.types, constant)
	}
	w.text(field.KeyString, scope)
	w.queries(scope, field.KeyQuery, field.Val)
}

func (w *rewriter) call(t *gojq.Term, scope bound) {
	name, args := t.Func.Name, t.Func.Args
	w.queries(scope, args...)
	isVariable := strings.HasPrefix(name, "$")
	if isVariable && slices.Contains(scope, name) || slices.Contains(scope, signature(name, len(args))) {
		return
	}
	if def := w.library.find(name, len(args)); def != nil {
		w.calls[def], w.computesPatterns = true, w.computesPatterns || def.computesPatterns
		maps.Copy(w.calls, def.calls)
		maps.Copy(w.variables, def.variables)
		w.types = slices.Compact(slices.Sorted(slices.Values(append(w.types, def.types...))))
		return
	}
	switch {
	case slices.Contains(impure, name):
		w.problem = w.place.Find(name).Errorf("%s is not available: expressions are pure, with no clock, environment or files", name)
	case isVariable:
		w.variables[name[1:]] = w.place.Find(name)
		t.Func = guard(variableLookup, literal(name[1:]), boolean(readsOnlyIdentity(t.SuffixList))).Term.Func
	default:
		if len(args) > 0 && slices.Contains(takePatterns, name) {
			_, constant := constantText(args[0])
			w.computesPatterns = w.computesPatterns || !constant
		}
		guardFunction(t)
	}
}

// readsOnlyIdentity tells whether the suffixes pick a part of an object that holds no secret, so
// that $secret.metadata.name is not masked.
func readsOnlyIdentity(suffixes []*gojq.Suffix) bool {
	var path []string
	for _, suffix := range suffixes {
		if index := suffix.Index; index != nil && (index.Start == nil || index.Start.Term == nil || index.Start.Term.Type != gojq.TermTypeNumber) {
			path = append(path, index.Name)
		}
	}
	return len(path) > 0 && path[0] == "status" || len(path) > 1 && path[0] == "metadata" &&
		slices.Contains([]string{"name", "namespace", "uid", "generation", "resourceVersion"}, path[1])
}

// isFieldPath tells whether q is as simple as .a.b.
func isFieldPath(q *gojq.Query) bool {
	return q != nil && q.Term != nil && q.Term.Type == gojq.TermTypeIndex && q.Term.Index.Name != "" &&
		!slices.ContainsFunc(q.Term.SuffixList, func(s *gojq.Suffix) bool { return s.Index != nil && s.Index.Name == "" })
}

func constantText(q *gojq.Query) (string, bool) {
	if q == nil || q.Term == nil || q.Term.Type != gojq.TermTypeString || len(q.Term.SuffixList) > 0 {
		return "", false
	}
	return q.Term.Str.Str, q.Term.Str.Queries == nil
}
