package expr

import (
	"slices"
	"strconv"
	"strings"

	"github.com/itchyny/gojq"

	"github.com/dynamicctl/dynamicctl/internal/object"
)

// The guards are jq functions that pass their input through. The rewriter puts them around each
// operation that can take much time or memory in one step. Each name that it adds has a space, so
// that no rule can use or hide it.
const (
	// runVariable holds the current run. It is passed in as runArgument, since gojq checks such a name.
	runVariable    = "$ run"
	runArgument    = "$__run"
	variableLookup = "_ variable"
	sizedGuard     = "_ sized"   // the size of a new value, at its top level
	wholeGuard     = "_ whole"   // the size of a value that is about to be written out
	costGuard      = "_ cost"    // what a built-in is about to take: see costs.go
	walkGuard      = "_ walk"    // a value that is about to be compared
	nullGuard      = "_ present" // base64 of null, which jq would take for the text "null"
	pathsGuard     = "_ paths"   // paths that are about to be assigned
	keyGuard       = "_ key"     // a computed index
	besselGuard    = "_ bessel"  // the order of jn or yn
	// These two stand in for operators, whose operands they get. difference gives null unless both are lists.
	order      = "_ order"
	difference = "_ difference"
)

// builtins has further names for the built-in functions that guards call, since a rule may define
// functions of its own under the usual ones.
var builtins = []*gojq.FuncDef{
	{Name: "_ add", Body: call("add")},
	{Name: "_ tostring", Body: call("tostring")},
	{Name: "_ path", Args: []string{"f"}, Body: call("path", call("f"))},
}

func guard(name string, args ...*gojq.Query) *gojq.Query {
	return call(name, append([]*gojq.Query{call(runVariable)}, args...)...)
}

func guardOptions() []gojq.CompilerOption {
	define := func(name string, arity int, check cost) gojq.CompilerOption {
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
		define(walkGuard, 0, walking), define(keyGuard, 0, indexing), define(besselGuard, 0, besselOrder),
		define(costGuard, 2, func(m *meter, input any, args []any) { costs[object.Text(args[0])](m, input, object.List(args[1])) }),
		define(pathsGuard, 1, func(m *meter, _ any, args []any) {
			for _, path := range object.List(args[0]) {
				m.path(path)
			}
		}),
		gojq.WithFunction(order, 3, 3, func(_ any, args []any) any { return args[0].(*run).compare(args[1], args[2], 0) }),
		gojq.WithFunction(difference, 3, 3, func(_ any, args []any) any {
			kept, isList := args[1].([]any)
			if unwanted, isListToo := args[2].([]any); isList && isListToo {
				return args[0].(*run).subtract(kept, unwanted)
			}
			return nil
		}),
	}
}

// guardCost is the guard that charges one of the costs.
func guardCost(name string, args ...*gojq.Query) *gojq.Query {
	return guard(costGuard, literal(name), collect(comma(args...)))
}

// guardOperator returns the guarded form of "left op right", or nil if it needs none.
func guardOperator(left *gojq.Query, op gojq.Operator, right *gojq.Query, fixedTarget bool) *gojq.Query {
	plain := &gojq.Query{Left: left, Op: op, Right: right}
	switch op {
	case gojq.OpAdd:
		return pipe(plain, guard(sizedGuard))
	case gojq.OpSub, gojq.OpMul, gojq.OpDiv, gojq.OpEq, gojq.OpNe, gojq.OpLt, gojq.OpLe, gojq.OpGt, gojq.OpGe:
		return guardOperands(left, op, right)
	case gojq.OpUpdateAdd, gojq.OpUpdateSub, gojq.OpUpdateMul, gojq.OpUpdateDiv:
		update := guardOperator(identity(), updates[op], call("$ operand"), false)
		plain = bind(right, "$ operand", &gojq.Query{Left: left, Op: gojq.OpModify, Right: update})
	case gojq.OpAssign, gojq.OpModify, gojq.OpUpdateMod, gojq.OpUpdateAlt:
	default:
		return nil
	}
	if fixedTarget {
		return plain
	}
	return pipe(guardPaths(left), plain)
}

var updates = map[gojq.Operator]gojq.Operator{
	gojq.OpUpdateAdd: gojq.OpAdd, gojq.OpUpdateSub: gojq.OpSub, gojq.OpUpdateMul: gojq.OpMul, gojq.OpUpdateDiv: gojq.OpDiv,
}

// guardOperands guards an operator whose cost depends on both of its operands.
func guardOperands(left *gojq.Query, op gojq.Operator, right *gojq.Query) *gojq.Query {
	l, r := call("$ left"), call("$ right")
	guarded := &gojq.Query{Left: l, Op: op, Right: r}
	switch {
	case op == gojq.OpMul || op == gojq.OpDiv:
		guarded = pipe(guardCost(op.String(), l, r), guarded, guard(sizedGuard))
	case isScalar(left) || isScalar(right):
		return nil
	case op == gojq.OpSub:
		guarded = &gojq.Query{Left: guard(difference, l, r), Op: gojq.OpAlt, Right: guarded}
	default:
		zero := &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeNumber, Number: "0"}}
		return &gojq.Query{Left: guard(order, left, right), Op: op, Right: zero}
	}
	return bind(right, "$ right", bind(left, "$ left", guarded))
}

func isScalar(q *gojq.Query) bool {
	scalars := []gojq.TermType{gojq.TermTypeNull, gojq.TermTypeTrue, gojq.TermTypeFalse, gojq.TermTypeNumber, gojq.TermTypeString}
	return q.Term != nil && len(q.Term.SuffixList) == 0 && slices.Contains(scalars, q.Term.Type)
}

func guardPaths(target *gojq.Query) *gojq.Query {
	return guard(pathsGuard, collect(call("_ path", target)))
}

// guardFunction guards a call of a built-in function, if it needs that.
func guardFunction(t *gojq.Term) {
	args, name := t.Func.Args, signature(t.Func.Name, len(t.Func.Args))
	around := func(before, after *gojq.Query) {
		replace(t, func(q *gojq.Query) *gojq.Query { return pipe(before, q, after) })
	}
	switch name {
	case "tostring/0", "tojson/0", "implode/0", "format/1", "join/1":
		around(guard(wholeGuard), guard(sizedGuard))
	case "toyaml/0", "add/0", "flatten/0", "flatten/1", "explode/0", "transpose/0", "fromyaml/0", "split/1":
		around(identity(), guard(sizedGuard))
	case "fromjson/0":
		around(identity(), pipe(guard(wholeGuard), guard(sizedGuard)))
	case "add/1":
		replace(t, func(*gojq.Query) *gojq.Query { return pipe(collect(args[0]), guardCost("add/0"), call("_ add")) })
	case "INDEX/1", "INDEX/2":
		// gojq's own copies the whole map for each row.
		rows := &gojq.Query{Term: &gojq.Term{Type: gojq.TermTypeIdentity, SuffixList: []*gojq.Suffix{{Iter: true}}}}
		if len(args) == 2 {
			rows = args[0]
		}
		key := pipe(args[len(args)-1], guard(wholeGuard), call("_ tostring"))
		row := &gojq.Object{KeyVals: []*gojq.ObjectKeyVal{{KeyQuery: key, Val: identity()}}}
		replace(t, func(*gojq.Query) *gojq.Query {
			return pipe(collect(comma(mapOf(&gojq.Object{}), pipe(rows, mapOf(row)))), call("_ add"))
		})
	case "sort_by/1", "group_by/1", "unique_by/1", "min_by/1", "max_by/1", "IN/1", "IN/2":
		args[0] = pipe(args[0], guard(walkGuard))
	case "gsub/2", "gsub/3", "sub/2", "sub/3":
		args[1] = pipe(args[1], guard(sizedGuard))
		around(identity(), guard(sizedGuard))
	case "jn/2", "yn/2":
		args[0] = pipe(args[0], guard(besselGuard))
	case "setpath/2":
		args[0] = pipe(args[0], guard(pathsGuard, collect(identity())))
	case "pick/1":
		around(guardPaths(args[0]), guard(sizedGuard))
	}
	if costs[name] != nil {
		guardArguments(t, name, args)
	}
}

// guardArguments evaluates a call's arguments beforehand, so that its cost can see them. It changes args.
func guardArguments(t *gojq.Term, name string, args []*gojq.Query) {
	var sources, variables []*gojq.Query
	for i, arg := range args {
		// The replacement in sub and gsub is evaluated for each match.
		if i != 1 || !strings.Contains(name, "sub/") {
			args[i] = call("$ " + strconv.Itoa(i))
			sources, variables = append(sources, arg), append(variables, args[i])
		}
	}
	replace(t, func(q *gojq.Query) *gojq.Query {
		q = pipe(guardCost(name, variables...), q)
		for i, source := range slices.Backward(sources) {
			q = bind(source, variables[i].Term.Func.Name, q)
		}
		return q
	})
}
