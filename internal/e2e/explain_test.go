package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

func TestExplainSaysWhyEachChildIsMissing(t *testing.T) {
	e := newEnv(t)
	e.installPart()
	e.configMap("taken", `{}`)
	e.rule(`
		status: {}
		inputs:
		  settings: {apiVersion: v1, kind: ConfigMap, name: settings}
		children:` + partEntry("first") + `
		  - {id: fine, apiVersion: v1, kind: ConfigMap, template: {metadata: {name: fine}}}
		  - {id: later, apiVersion: v1, kind: ConfigMap, after: [first], template: {metadata: {name: later}}}
		  - {id: gated, apiVersion: v1, kind: ConfigMap, waitFor: .spec.open, template: {metadata: {name: gated}}}
		  - {id: unused, apiVersion: v1, kind: ConfigMap, when: .spec.wanted, template: {metadata: {name: unused}}}
		  - {id: reader, apiVersion: v1, kind: ConfigMap, template: {data: "${$settings.data}"}}
		  - {id: taken, apiVersion: v1, kind: ConfigMap, template: {metadata: {name: taken}}}
		  - {id: broken, apiVersion: v1, kind: ConfigMap, template: {metadata: {name: "x-${.spec.absent}"}}}
		  - {id: refused, apiVersion: v1, kind: Service, template: {spec: {ports: [{port: 99999}]}}}
		  - {id: unknown, apiVersion: $GROUP/v1, kind: Absent, template: {}}`)
	e.parent("a", `{version: 1}`)
	e.start()
	e.exists("ConfigMap/fine", "Part/first")
	e.expect("App/a", `condition("Ready").status == "False"`)

	result := e.cli("explain", "apps.$GROUP/a")
	e.none(result.requests.Writes())
	for _, parts := range [][]string{
		{"ConfigMap/fine", "ready"},
		{"Part/first", "waiting", "$live.status.version"},
		{"ConfigMap/later", "waiting", "first"},
		{"ConfigMap/gated", "waiting", ".spec.open"},
		{"unwanted", ".spec.wanted"},
		{"─ ", "waiting", "settings"},
		{"ConfigMap/taken", "failed", "exists"},
		{"─ ", "failed", "rule.yaml:", "null"},
		{"Service/a", "failed", "99999"},
		{"─ ", "Absent", "not installed"},
	} {
		e.must(e.findLine(strings.Split(result.stdout, "\n"), parts))
	}
	printed := json.RawMessage(e.cli("explain", "app/a", "-o", "json").stdout)
	if e.jq(printed, `.entries[] | select(.id == "later") | .after == ["first"] and .children[0].state == "waiting"`) != true {
		t.Fatalf("unexpected JSON:\n%s", printed)
	}
}

// refuses fails unless a command exits with 2 and says why.
func (e *env) refuses(message string, args ...string) {
	e.t.Helper()
	result := e.tryCLI("", args...)
	if e.mentions(result.stderr, message); result.code != 2 {
		e.t.Fatalf("%s exited with %d, want 2", args, result.code)
	}
}

func TestExplainTakesKindsAsKubectlDoes(t *testing.T) {
	e := newEnv(t)
	e.apply(strings.Replace(crdText("Gadget", "Namespaced"), "names: {", "names: {shortNames: [gdg], ", 1))
	e.rule("parent: {apiVersion: $GROUP/v1, kind: Gadget, selector: '!ignored'}" + configRule)
	e.apply(`
		{apiVersion: $GROUP/v1, kind: Gadget, metadata: {name: a}, spec: {text: hi}}
		---
		{apiVersion: $GROUP/v1, kind: Gadget, metadata: {name: b, labels: {ignored: "true"}}}`)

	for _, parent := range []string{"Gadget/a", "gadgets/a", "gdg/a", "gadget a", "gadgets.$GROUP/a", "Gadget.v1.$GROUP/a"} {
		e.mentions(e.cli(strings.Fields("explain "+parent)...).stdout, "Gadget/$NS/a", "a running operator will")
	}
	e.refuses(`did you mean "gadget"?`, "explain", "gaget/a")
	e.refuses("Gadget/$NS/c does not exist", "explain", "gadget/c")
	e.refuses("Gadget/default/a does not exist", "explain", "gadget/a", "-n", "default")
	e.refuses("does not serve Gadget/$NS/b", "explain", "gadget/b")
}

func TestStatusSumsUpEachRule(t *testing.T) {
	e := newEnv(t)
	e.namespace("$NS-other")
	e.configMap("source", `{a: b}`)
	e.rule(configRule)
	e.write("rules/copy.yaml", e.ruleText("$RULE-copy", "parent: null\ncopies: [{kind: ConfigMap, source: $NS/source, to: [$NS-other]}]"))
	e.parent("good", `{text: hi}`)
	e.parent("bad", `{text: 1}`)
	e.apply(`{apiVersion: $GROUP/v1, kind: App, metadata: {name: far, namespace: $NS-other}, spec: {text: hi}}`)
	e.start()
	e.expectReady("App/good")
	e.expectReady("App/$NS-other/far")
	e.exists("ConfigMap/$NS-other/source")
	e.stop()

	result := e.cli("status")
	e.none(result.requests.Writes())
	for _, parts := range [][]string{{"$RULE ", "App", "2/3"}, {"$RULE-copy", "1/1"}, {"App/$NS/bad", "RenderFailed"}} {
		e.must(e.findLine(strings.Split(result.stdout, "\n"), parts))
	}
	printed := json.RawMessage(e.cli("status", "$RULE", "-n", "$NS-other", "-o", "json").stdout)
	if e.jq(printed, `.rules | map([.rule, .parents, .ready, .errors]) == [["$RULE", 1, 1, []]]`) != true {
		t.Fatalf("unexpected JSON:\n%s", printed)
	}
	e.mentions(e.cli("explain", "rule/$RULE-copy").stdout, "ConfigMap/$NS-other/source", "ready")
	e.mentions(e.cli("status", "--rules", "rules/rule.yaml").stderr, "the rule $RULE-copy has run here but is not in")
}

func TestConnectionFlagsWorkAsInKubectl(t *testing.T) {
	e := newEnv(t)
	e.namespace("$NS-other")
	e.rule(configRule)
	e.parent("near", `{text: hi}`)
	e.apply(`{apiVersion: $GROUP/v1, kind: App, metadata: {name: far, namespace: $NS-other}, spec: {text: hi}}`)
	e.expectChanges(e.diff(), "create ConfigMap/far", "create ConfigMap/near")
	e.expectChanges(e.diff("-n", "$NS-other"), "create ConfigMap/far")

	other := e.path("other-kubeconfig")
	e.must(localcluster.WriteKubeconfig(other, e.cluster.Config, e.ns+"-other"))
	e.mentions(e.cli("explain", "app/far", "--kubeconfig", other).stdout, "App/$NS-other/far")
	e.refuses(`context "absent" does not exist`, "status", "--context", "absent")

	// What cannot be read is trouble, and never "no changes".
	for _, command := range []string{"diff", "status", "explain app/near", "run --dry-run"} {
		e.refuses(`User "nobody" cannot`, append(strings.Fields(command), "--kubeconfig", other, "--as", "nobody")...)
	}
}
