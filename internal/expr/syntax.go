package expr

import "github.com/itchyny/gojq"

// The functions here build pieces of jq's syntax tree.

// replace wraps a term in place, and keeps its suffixes outside.
func replace(t *gojq.Term, wrap func(*gojq.Query) *gojq.Query) {
	inner := *t
	inner.SuffixList = nil
	wrapped := group(wrap(&gojq.Query{Term: &inner}))
	wrapped.SuffixList = t.SuffixList
	*t = *wrapped
}

func group(q *gojq.Query) *gojq.Term { return &gojq.Term{Type: gojq.TermTypeQuery, Query: q} }

func call(name string, args ...*gojq.Query) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFunc, Func: &gojq.Func{Name: name, Args: args}}}
}

func literal(text string) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeString, Str: &gojq.String{Str: text}}}
}

func boolean(truth bool) *gojq.Query {
	if truth {
		return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeTrue}}
	}
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeFalse}}
}

func pipe(first *gojq.Query, rest ...*gojq.Query) *gojq.Query {
	if len(rest) == 0 {
		return first
	}
	return &gojq.Query{Left: first, Op: gojq.OpPipe, Right: pipe(rest[0], rest[1:]...)}
}

// comma is "a, b, …", and nil for no queries.
func comma(queries ...*gojq.Query) (joined *gojq.Query) {
	for _, q := range queries {
		if joined != nil {
			q = &gojq.Query{Left: joined, Op: gojq.OpComma, Right: q}
		}
		joined = q
	}
	return joined
}

// bind is "source as $variable | body".
func bind(source *gojq.Query, variable string, body *gojq.Query) *gojq.Query {
	return &gojq.Query{Left: source, Op: gojq.OpPipe, Patterns: []*gojq.Pattern{{Name: variable}}, Right: body}
}

func identity() *gojq.Query { return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeIdentity}} }

// collect is "[q]".
func collect(q *gojq.Query) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeArray, Array: &gojq.Array{Query: q}}}
}

func mapOf(fields *gojq.Object) *gojq.Query {
	return &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeObject, Object: fields}}
}
