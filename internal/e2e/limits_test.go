package e2e

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"syscall"
	"testing"
)

func TestSizesFromAParentStopOnlyThatParent(t *testing.T) {
	e := newEnv(t)
	// Without a limit, each would take several gigabytes.
	greedy := map[string]struct {
		expression string
		size       int
	}{
		"repeat":    {`"xxxx" * .spec.size`, 500_000_000},
		"range":     {`[range(.spec.size)]`, 200_000_000},
		"index":     {`.spec.size as $n | [] | .[$n] = 1`, 200_000_000},
		"doubling":  {`reduce range(.spec.size) as $i ("x"; . + .)`, 32},
		"matches":   {`"x" * .spec.size | [scan("x")]`, 30_000_000},
		"transpose": {`[[range(.spec.size)], (range(.spec.size) | [])] | transpose`, 20_000},
		"recursion": {`def deeper: if . == 0 then 0 else 1 + (. - 1 | deeper) end; .spec.size | deeper`, 50_000_000},
	}
	spec := "status: {}\nchildren:"
	for name, c := range greedy {
		spec += fmt.Sprintf(`
			  - {id: %s, apiVersion: v1, kind: ConfigMap, when: .metadata.name == %[1]q, template: {data: {size: '${%s | length | tostring}'}}}`,
			name, c.expression)
		e.parent(name, `{size: 3}`)
	}
	e.rule(spec)
	e.start()
	for name := range greedy {
		e.expectReady("App/" + name)
	}

	for name, c := range greedy {
		kept := e.keep("ConfigMap/" + name)
		e.parent(name, fmt.Sprintf(`{size: %d}`, c.size))
		e.expectReason("App/"+name, "RenderFailed", "limit")
		kept()
		e.parent(name, `{size: 4}`)
		e.expectReady("App/" + name)
	}
	e.stopWithinMemoryLimit()
}

func (e *env) stopWithinMemoryLimit() {
	e.t.Helper()
	process := e.process
	e.stop()
	peak := process.ProcessState.SysUsage().(*syscall.Rusage).Maxrss
	if runtime.GOOS != "darwin" {
		peak *= 1024
	}
	e.t.Logf("peak memory: %d MiB", peak>>20)
	if peak > 2<<30 {
		e.t.Error("the operator needed more than 2 GiB")
	}
}

func TestTooManyChildrenAreRefusedBeforeAnyIsMade(t *testing.T) {
	e := newEnv(t)
	e.rule(itemsRule)
	e.editRule(".spec.items[]?", "range(.spec.size)")
	e.parent("many", `{size: 50001}`)
	e.parent("few", `{size: 2}`)
	e.start()
	e.expectReady("App/few")
	e.expectReason("App/many", "RenderFailed", "children")
	e.absent("ConfigMap/many-0")
}

func TestOversizedRuleFilesStopOnlyThemselves(t *testing.T) {
	e := newEnv(t)
	aliases := "let:\n  a0: &a0 [x, x]"
	for i := 1; i < 40; i++ {
		aliases += fmt.Sprintf("\n  a%d: &a%[1]d [*a%d, *a%[2]d]", i, i-1)
	}
	files := map[string]string{
		"large":   "let: {text: " + strings.Repeat("x", 17<<20) + "}",
		"nested":  "let: {deep: " + strings.Repeat("[", 1000) + strings.Repeat("]", 1000) + "}",
		"aliased": aliases,
		"dense":   "let: {zeros: [" + strings.Repeat("0,", 7<<20) + "]}",
	}
	e.ensureApp()
	for name, spec := range files {
		// Written as it is, since expanding placeholders in so much text is slow.
		text := e.ruleText("$RULE-"+name, "") + strings.ReplaceAll("\n"+spec, "\n", "\n  ")
		e.must(os.WriteFile(e.path("rules/"+name+".yaml"), []byte(text), 0o600))
	}
	e.rule(configRule)
	e.parent("a", `{text: hello}`)
	e.start()
	e.expectReady("App/a")
	e.expectLog("large.yaml", "MiB")
	e.expectLog("nested.yaml", "deep")
	e.expectLog("aliased.yaml", "aliases")
	e.expectLog("dense.yaml", "values")
}

func TestManyGreedyParentsShareOneMemoryLimit(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule)
	e.editRule(".spec.text", `[range(100) | \"x\" * 30000000] | length`)
	const parents = 20
	for i := range parents {
		e.parent(fmt.Sprint("app", i), `{}`)
	}
	e.start()
	for i := range parents {
		e.expectReason(fmt.Sprint("App/app", i), "RenderFailed", "limit")
	}
	e.stopWithinMemoryLimit()
}
