package expr

import (
	"github.com/itchyny/gojq"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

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
	nullGuard      = "__present" // base64 of null, which jq would take for the text "null"
	indexGuard     = "__index"   // a path that is about to be assigned
)

// builtins has further names for the built-in functions that guards call, since a rule may define
// functions of its own under the usual ones.
var builtins, _ = gojq.Parse(`def __add: add; def __tostring: tostring; def __path(f): path(f);`)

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
		gojq.WithFunction(nullGuard, 1, 1, func(input any, args []any) any {
			if input == nil {
				return plainError(object.Text(args[0]) + " is given null; is a key missing?")
			}
			return input
		}),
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
		update := guardOperator(identity(), arithmetic, call("$__operand"), false)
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
	return guard(indexGuard, collect(call("__path", target)))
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
			return pipe(collect(args[0]), guard(wholeGuard), call("__add"))
		})
	case "INDEX/1", "INDEX/2":
		// gojq's own copies the whole map for each row.
		rows := &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeIdentity, SuffixList: []*gojq.Suffix{{Iter: true}}}}
		if len(args) == 2 {
			rows = args[0]
		}
		row := &gojq.Object{KeyVals: []*gojq.ObjectKeyVal{{KeyQuery: pipe(args[len(args)-1], call("__tostring")), Val: identity()}}}
		replace(t, func(*gojq.Query) *gojq.Query {
			return pipe(collect(&gojq.Query{Left: mapOf(&gojq.Object{}), Op: gojq.OpComma, Right: pipe(rows, mapOf(row))}), call("__add"))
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
		args[0] = pipe(args[0], guard(indexGuard, identity()))
	case "pick/1":
		around(guardPaths(args[0]))
	}
}
