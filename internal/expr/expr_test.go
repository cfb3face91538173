package expr

import (
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/itchyny/gojq"
	"pgregory.net/rapid"

	"github.com/dynamicctl/dynamicctl/internal/document"
	"github.com/dynamicctl/dynamicctl/internal/object"
	"github.com/dynamicctl/dynamicctl/internal/testgen"
)

// testScope has the variables $x, $secret, $nested, and $broken, which cannot be evaluated.
type testScope struct {
	input   any
	budget  Budget
	derived []any
	nested  func() (string, error)
}

var errBroken = errors.New("broken variable")

func (s *testScope) Input() Value       { return Value{Data: s.input} }
func (s *testScope) Budget() *Budget    { return &s.budget }
func (s *testScope) Derived(result any) { s.derived = append(s.derived, result) }

func (s *testScope) Variable(name string) (Value, error) {
	switch name {
	case "x":
		return Value{Data: "ex"}, nil
	case "nested":
		result, err := s.nested()
		return Value{Data: result}, err
	case "secret":
		return Value{Data: object.Decode(`{"metadata":{"name":"db"},"data":{"k":"hunter2-and-a-long-tail-beyond-the-preview"}}`), Secret: true, Objects: true}, nil
	}
	return Value{}, errBroken
}

const sample = `{"name":"web","n":3,"big":9007199254740993,"off":false,"list":[1,null,2],"map":{"a":1},"text":"${.name}"}`

// renderTemplate compiles and renders YAML, and gives JSON or the error.
func renderTemplate(source string, scope *testScope) string {
	documents, problems := document.New("t", source).Documents()
	var template *Template
	if len(problems) == 0 {
		template = new(Library).Template(documents[0], func(problem *document.Error) { problems = append(problems, problem) })
	}
	if len(problems) > 0 {
		return problems[0].Error()
	}
	value, err := template.Render(scope)
	if err != nil {
		return err.Error()
	}
	return string(object.Encode(value))
}

func TestTemplates(t *testing.T) {
	for source, want := range map[string]string{
		`" ${.n} "`:                                    `3`,
		`${.big} ${1000 * 1000} ${1e6} ${.off}`:        `"9007199254740993 1000000 1000000 false"`,
		`{a: "${.nope}", b: "${empty}", c: "${.off}"}`: `{"c":false}`,
		`[0, "${.list[]}", "${.list}", null]`:          `[0,1,2,[1,null,2],null]`,
		`{"${.name}-${.n}": 1, "${.n}": 2}`:            `{"3":2,"web-3":1}`,
		`$${a} $$ $${${.n}}`:                           `"${a} $$ ${3}"`,
		`${.text}`:                                     `"${.name}"`,
		`'${"}" + "\({a: "}"}.a)"}'`:                   `"}}"`,
		"|\n  ${ 1 # a }\n  }":                         `1`,
		`'${{$x, ($x): 1, $x: 2}}'`:                    `{"ex":2,"x":"ex"}`,
		`'${def add: 0; add(1, 2)}'`:                   `3`,
		`'${def tostring: "x"; [1] | INDEX(.)}'`:       `{"1":1}`,
		`'${def path(f): error; .list | .[1] = 0}'`:    `[1,0,2]`,
		`${1 as $x | $x}`:                              `1`,
		`${if .off then $broken else 1 end}`:           `1`,
		`${(try $broken.a[] catch 1) // 2}`:            `broken variable`,
		`${.off | default(1)}${.nope | default(2)}`:    `"false2"`,

		`a: x-${.nope}`:             `t:1:8: gives null inside a string`,
		`a: x-${.map}`:              `gives a map inside a string`,
		`a: ${.list[]}`:             `gives 3 results where one is needed`,
		`{"${.name}": 1, web: 2}`:   `two keys of this map are both "web"`,
		`a: ${[nan]}`:               `the result is NaN`,
		`a: ${infinite}`:            `which JSON does not have`,
		`a: ${.big * .big}`:         `more than 64 bits`,
		`a: ${"/w==" | @base64d}`:   `not UTF-8`,
		`a: ${.name`:                `t:1:4: ${ has no closing }`,
		`a: echo ${HOME}`:           `for a literal ${, write $${`,
		`a: echo ${X:-y}`:           `for a literal ${, write $${`,
		`a: ${ }`:                   `the expression is empty`,
		"a: >-\n  ${.n\n  | lengh}": `t:3:5: function not defined: lengh/0; did you mean "length"?`,
		`a: ${.n | now}`:            `t:1:11: now is not available`,
		`a: ${$ENV.HOME}`:           `$ENV is not available`,
		`a: ${import "a" as a; 1}`:  `modules are not available`,
	} {
		got := renderTemplate(source, &testScope{input: object.Decode(sample)})
		if isError := !strings.ContainsAny(want[:1], `"{[0123456789`); got != want && (!isError || !strings.Contains(got, want)) {
			t.Errorf("%s\n got %s\nwant %s", source, got, want)
		}
	}
}

func evaluate(t *testing.T, source string, scope *testScope) (string, error) {
	t.Helper()
	expression, problem := new(Library).Compile(source, document.New("t", source).Start())
	if problem != nil {
		t.Fatal(problem)
	}
	outputs, err := expression.Values(scope)
	return string(object.Encode(outputs)), err
}

func TestAddedFunctions(t *testing.T) {
	for source, want := range map[string]string{
		`{b: [1, {c: "on"}], a: null} | toyaml`:                                      `["a: null\nb:\n- 1\n- c: \"on\"\n"]`,
		`"a: [yes, 004]" | fromyaml`:                                                 `[{"a":[true,4]}]`,
		`"" | md5, sha224[:8], sha256[:8]`:                                           `["d41d8cd98f00b204e9800998ecf8427e","d14a028c","e3b0c442"]`,
		`"ok-1", "My_App" | dnslabel[:7]`:                                            `["ok-1","my-app-"]`,
		`"500m", "1Gi", "1e3", 2 | quantity`:                                         `[0.5,1073741824,1000,2]`,
		`"1h30m", "1500ms" | duration`:                                               `[5400,1.5]`,
		`{a: "b"} | selects("a in (b), !c", {a: "c"})`:                               `[true,false]`,
		`null | selects({matchExpressions: [{key: "a", operator: "DoesNotExist"}]})`: `[true]`,
	} {
		if got, err := evaluate(t, source, &testScope{}); got != want || err != nil {
			t.Errorf("%s gives %s, %v; want %s", source, got, err, want)
		}
	}
}

// The guards must not change what jq computes.
func TestRewritingKeepsTheMeaning(t *testing.T) {
	for _, source := range []string{
		`(1, 2) * (10, 20), (1, 2) + (10, 20)`, `"ab" * 2, {a: {b: 1}} * {a: {c: 2}}, "x" * -1`,
		`.n += (1, 2) | .n`, `.list[] *= 2`, `.map.a -= 1 | .map.z //= 5 | .list[5] = 1`, `(.list[] | select(. == null)) |= empty`,
		`setpath(["a", 1]; 2), pick(.list[1], .map.a), del(.list[0])`, `[.list[] | tostring] | join("-", "+")`,
		`"\(.n, .name) \("in \(.map)")"`, `@base64 "a\(.name)", (.map | @json), ([.n, .name] | @csv)[1:]`, `{"k\(.n)": 1, name}`,
		`.name | gsub("(?<c>[we])"; "\(.c)\(.c)"), sub("b"; "1", "2"), (split("e") | add), explode[0]`, `add(.list[]), ([[1], [[2]]] | flatten(1))`,
		`def tostring: "mine"; 1 | tostring`, `def f($a; g): $a + g; f(.n; .n * 2)`, `reduce .list[] as $i (0; . + $i)`,
		`foreach (1, 2) as [$a] ?// $a (0; . + $a; [., $a])`, `.map as {a: $v, $z} | [$v, $z]`, `label $out | 1, break $out, 2`,
		`.list | INDEX(., 1), INDEX(empty; .), INDEX(.[], 7; [.])`,
		`.list - [null], [3, 1, [1], 1.0, {a: 1}] - [1, {a: 1}], [] - [1], (.n, 4) - (.n, 1), .list - .n`, `.list -= [1] | .n /= (2, 3) | .name /= "e"`,
		`(.list, .map) == (.list, [1]), .list < [2], .n >= .big, "a,b" / (",", ""), path(.list[] | select(. != .))`,
		`.name | [match("w", "b"; "g", "i").string], test(["W", "i"]), [scan("e", "b")], split("e"; null), gsub("w", "e"; "1", "2"; "g", "i")`,
		`.list | indices(1, [null, 2]), contains([1], [3]), (sort, unique | min), sort_by(., 1), IN(.[], [1]), flatten(0, 1)`, `jn(1, 2; 3, 4)`,
		`.list[[2], -1, .n - 2], .map[.name, "a"], (.list[.n - 3] |= 5).list, path(.list[.n:], .list[.n])`,
		`[range(200000)] | .[] |= . + 1 | .[-1]`, `"x " * 20000 | gsub("^\\s*|\\s*$"; "") | length`,
		`1 as $__run | 2 as $__left | 3 as $__0 | def __add: 4; def __sized(f): 5; .n * $__left + $__run, (.name | indices("e", $__0)?), add(1, 2)`,
		// The worst case of each is far past a limit.
		`[range(10000) | {name: "pod-\(.)", ports: [range(20)]}] | contains(.[:200]), index(.[4000:])`, `[range(5000)] | .[.[2000:3000]]`,
		`"some line of a log\n" * 20000 | test("x{1000}y{1000}z{1000}[0-9]{1000}[A-Z]{1000}")`,
		`reduce range(250) as $i ("some line of a file\n" * 50000; gsub("@VAR\($i)@"; "v")) | length`,
		`[range(30000)] as $sorted | [$sorted[] as $x | $sorted | bsearch($x)] | add`,
		`[range(50000)] as $all | [range(2000) | $all[:40] - $all] | add`,
		`.name | tonumber? // "no"`, `-(.n + 1)`, `[paths] | length`, `.map | to_entries | map(.value += 1) | from_entries`,
	} {
		query, err := gojq.Parse("[try (" + source + `) catch "error"]`)
		if err != nil {
			t.Fatal(err)
		}
		want, _ := query.Run(object.Decode(sample)).Next()
		got, err := evaluate(t, "try ("+source+`) catch "error"`, &testScope{input: object.Decode(sample)})
		if err != nil || got != string(object.Encode(want)) {
			t.Errorf("%s\n got %s, %v\nwant %s", source, got, err, object.Encode(want))
		}
	}
}

func TestSizesFromDataStopAtALimit(t *testing.T) {
	for _, source := range []string{
		`"x" * .n`, `.n * "x"`, `.n as $n | {a: "x"} | .a *= $n`, `[range(.n)]`, `range(.n)`, `.n as $n | [] | .[$n / 4] = 1`,
		`.n as $n | null | setpath([$n / 4]; 1)`, `reduce range(.n) as $i ("x"; . + .)`, `reduce range(.n) as $i ("x"; "\(.)\(.)")`,
		`reduce range(.n) as $i ([1]; . + .)`, `reduce range(.n) as $i ("x"; [., .] | add)`, `reduce range(.n) as $i ("x"; @base64)`,
		`reduce range(.n) as $i (3; . * .)`, `reduce range(64) as $i (1; [., .])`, `reduce range(64) as $i (1; [., .]) | tojson`,
		`[range(100000)] | join("x" * 1000000)`, `[range(.n) | "x" * 10000000]`, `def f: 1 + f; f`, `try ("x" * .n) catch 1`,
		`reduce range(64) as $i (1; [., .]) | error`, `"x" * 100000 | gsub("x"; "y" * 1000000)`,
		// One call of a built-in takes far more than its input.
		`[[range(20000)], (range(20000) | [])] | transpose`, `[range(4000)] as $row | [$row[] | $row] | add`, `null | setpath([range(100) | 999999]; 1)`,
		`"x" * 30000000 | . / ""`, `"x" * 30000000 | indices("x")`, `"x" * 30000000 | explode`, `"x" * 1000000 | indices("x" * 500000)`,
		`"x" * 1000000 | [match("x"; "g")]`, `"x" * 300000 | [scan("(x)")]`, `"x" * 1000000 | gsub(""; "")`,
		`"x" * 1000000 | [match("\\Qx"; "g")]`, `"x" * 1000000 | [match("[xy]\\Q"; "g")]`,
		`"[" + "{}," * 9000000 + "0]" | fromjson`, `"[" + "0," * 9000000 + "0]" | fromyaml`, `"9" * 30000000 | tonumber`, `"9" * 30000000 | fromjson + 1`,
		`reduce range(190) as $i ("a\n" * 1000000; [.]) | toyaml`, `reduce range(24) as $i ({}; {a: ., b: .}) | . * .`,
		`0 | strftime("%1000Y" * 1000000)`, `jn(.n; 1e10)`, `[range(100000) | 0] | .[.[50000:] + [1]]`,
		`[range(900000)] as $list | [range(1000) | $list | reverse]`, `reduce range(1000) as $i (1; [.]) | . == .`,
	} {
		expectLimit(t, source)
	}
}

func expectLimit(t *testing.T, source string) {
	t.Helper()
	_, err := evaluate(t, source, &testScope{input: map[string]any{"n": 2_000_000_000}})
	if _, isLimit := errors.AsType[*LimitError](err); !isLimit {
		t.Errorf("%s gives %v", source, err)
	}
}

func TestSlowBuiltinsStopAtTheTimeLimit(t *testing.T) {
	var together sync.WaitGroup // Each runs until the time is over.
	for _, source := range []string{
		`"x" * 5000000 | test("(x|y){1000}z")`, `"x" * 300000 | gsub("x*y|x"; "")`,
		`[range(500000)] | contains(reverse)`, `[range(500000) | 0] | index(.[250000:] + [1])`,
		`reduce range(64) as $i (1; [., .]) | . == .`, `reduce range(64) as $i (1; [., .]) | . - .`, `reduce range(64) as $i (1; [., .]) | sort`,
	} {
		together.Go(func() { expectLimit(t, source) })
	}
	together.Wait()
}

// Each evaluation asks for over half of the room, and asks again for a variable.
func TestLargeCallsTakeTurns(t *testing.T) {
	const large = `(0 | strftime("%%" * 60000) | [range(length)] | length)`
	scope := func() *testScope {
		return &testScope{nested: func() (string, error) { return evaluate(t, large, &testScope{}) }}
	}
	var together sync.WaitGroup
	for range 3 {
		together.Go(func() {
			if got, err := evaluate(t, large+`, $nested`, scope()); got != `[60000,"[60000]"]` || err != nil {
				t.Errorf("got %s, %v", got, err)
			}
		})
	}
	together.Wait()
}

func TestWaitingForRoomTakesNoneOfAParentsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		holder, budget := &meter{Context: t.Context(), budget: new(Budget)}, new(Budget)
		holder.reserve(maxHeapGrowth)
		time.AfterFunc(2*maxTime, holder.release)

		expression, variable := &meter{budget: budget}, &meter{Context: t.Context(), budget: budget}
		expression.check()
		variable.reserve(leastReserved)
		variable.release()
		if expression.check(); expression.failure != nil || budget.waited != 2*maxTime {
			t.Errorf("after a wait of %v: %v", budget.waited, expression.failure)
		}
	})
}

func TestMatchesAreCountedWithoutFallingShort(t *testing.T) {
	testgen.Check(t, func(t *rapid.T) {
		text := rapid.StringOfN(rapid.RuneFrom([]rune("aé \n")), 0, 30, -1).Draw(t, "text")
		pattern := rapid.SampledFrom([]string{``, `a`, `aé?`, `a*`, `\b`, `\Ba`, `^\s*|\s*$`, `(?m)^.`, `[aé]+`, `.\Qa`}).Draw(t, "pattern")
		compiled := regexp.MustCompile(pattern)
		s := &search{meter: &meter{budget: new(Budget)}, pattern: pattern, size: rapid.SampledFrom([]int{1, maxSteps}).Draw(t, "size")}
		s.prefix, _ = compiled.LiteralPrefix()
		if got, want := s.count(text, 1000), len(compiled.FindAllString(text, -1)); got < want || got > 2*want {
			t.Fatalf("counted %d of %d", got, want)
		}
	})
}

func TestWalksAgreeWithJQ(t *testing.T) {
	const source = `.[0] as $a | .[1] as $b | [$a < $b, $a == $b, ($a | try contains($b) catch false), ([$a, $b] | inside([$b, $a]))], .[2] - .[3]`
	plain, err := gojq.Parse("[" + source + "]")
	if err != nil {
		t.Fatal(err)
	}
	testgen.Check(t, func(check *rapid.T) {
		// Values are drawn from a few, so that many are alike.
		value := rapid.SampledFrom(rapid.SliceOfN(testgen.Value(2), 3, 3).Draw(check, "values"))
		list := rapid.OneOf(rapid.SliceOfN(value, 0, 3), rapid.SliceOfN(value, 33, 40))
		a, b := value.Draw(check, "a"), value.Draw(check, "b")
		input := []any{a, b, list.Draw(check, "kept"), list.Draw(check, "unwanted")}
		want, _ := plain.Run(input).Next()
		if got, err := evaluate(t, source, &testScope{input: input}); err != nil || got != string(object.Encode(want)) {
			check.Fatalf("got %s, %v; want %s", got, err, object.Encode(want))
		}
		if got, want := (&meter{budget: new(Budget)}).contains(a, b, 0), object.List(object.List(want)[0])[2]; got != want {
			check.Fatalf("contains gives %v", got)
		}
	})
}

func TestErrorsShowNoPartOfASecret(t *testing.T) {
	for source, want := range map[string]string{
		`$secret.data.k + 1`:                      "cannot add: string (details are hidden",
		`$secret.data.k | tonumber`:               "tonumber cannot be applied to (details are hidden",
		`$secret.data.k | fromyaml | .a`:          "details are hidden",
		`$secret.data.k | duration`:               "details are hidden",
		`error("bad \($secret.data.k[1:])")`:      "error (details are hidden",
		`$secret.data.k | error("it is too old")`: "it is too old",
		`$secret.data.nope | @base64d`:            "@base64d is given null",
		`$secret.metadata.name + 1`:               `cannot add: string ("db") and number (1)`,
	} {
		_, err := evaluate(t, source, &testScope{})
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "unter2") {
			t.Errorf("%s gives %v, want %q", source, err, want)
		}
	}
}

func TestWhatIsMadeFromASecretIsReported(t *testing.T) {
	scope := &testScope{}
	renderTemplate(`{url: "db://${$secret.data.k[:7] | ascii_upcase}@${$x}", name: "${$secret.metadata.name}"}`, scope)
	if got := string(object.Encode(scope.derived)); got != `[["HUNTER2","db://HUNTER2@ex"]]` {
		t.Errorf("derived: %s", got)
	}
}

func TestEscapedTextStaysText(t *testing.T) {
	testgen.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOf(rapid.SampledFrom([]string{"${", "}", "{", "a", `"`, " "})).Draw(t, "pieces"), "")
		segments, err := scan(strings.ReplaceAll(text, "${", "$${"))
		if err != nil || text != "" && !slices.Equal(segments, []segment{{text: text}}) {
			t.Fatalf("%q scans as %v, %v", text, segments, err)
		}
	})
}

// FuzzScan checks that the scanner loses nothing, and that it finds the end of any valid jq.
func FuzzScan(f *testing.F) {
	for _, seed := range []string{`a${.b}c`, `$${a}`, `${"\("}")"}`, "${1 # }\n}", `{a: "\({b: (1)})"}`, `${"`, `$$${.}`, `"\\"`, "1#\\\n}\n", "1#\r}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if segments, err := scan(text); err == nil {
			var joined strings.Builder
			for _, s := range segments {
				if s.jq {
					joined.WriteString("${" + s.text + "}")
				} else {
					joined.WriteString(strings.ReplaceAll(s.text, "${", "$${"))
				}
			}
			if joined.String() != text {
				t.Fatalf("%q scans as %v", text, segments)
			}
		}
		jq := text + "\n\n"
		if _, err := gojq.Parse(jq); err == nil && !strings.Contains(jq, "\x00") && closingBrace(jq+"} x}") != len(jq) {
			t.Fatalf("the end of %q is found at %d", jq, closingBrace(jq+"} x}"))
		}
	})
}
