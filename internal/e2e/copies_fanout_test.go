package e2e

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

// fanOutRule has no parent, and copies the Secret "source" to the namespaces labelled team=$NS.
const fanOutRule = `
	parent: null
	copies:
	  - {kind: Secret, source: $NS/source, toNamespaces: team in ($NS)}`

func (e *env) teamNamespace(name string) {
	e.t.Helper()
	e.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: ` + name + `, labels: {team: $NS}}}`)
}

func TestCopiesFollowNamespaceLabels(t *testing.T) {
	e := newEnv(t)
	e.rule(fanOutRule)
	e.write("rules/other.yaml", e.ruleText("$RULE-other", `
		parent: null
		copies:
		  - {kind: Secret, source: $NS/source, to: [$NS/other]}`))
	e.copySource("Secret", `stringData: {a: first}`)
	e.teamNamespace("$NS") // selects the source itself
	e.teamNamespace("$NS-a")
	e.namespace("$NS-b")
	e.start()
	e.exists("Secret/$NS-a/source", "Secret/other")
	e.absent("Secret/$NS-b/source")

	// The watches that both rules use must outlive one of them.
	e.must(os.Remove(e.path("rules/other.yaml")))
	e.settle()

	e.teamNamespace("$NS-b")
	e.exists("Secret/$NS-b/source")
	e.namespace("$NS-a")
	e.gone("Secret/$NS-a/source")
	e.copySource("Secret", `stringData: {a: second}`)
	e.expect("Secret/$NS-b/source", `.data.a | @base64d == "second"`)
	e.assert("Secret/other", `.data.a | @base64d == "first"`)

	e.delete("Secret/source")
	e.gone("Secret/$NS-b/source")
	e.none(e.writes().Named("source").Where(func(r localcluster.Request) bool { return r.Namespace == e.ns }))
}

func TestNothingIsCopiedIntoATerminatingNamespace(t *testing.T) {
	e := newEnv(t)
	e.rule(fanOutRule)
	e.copySource("Secret", `stringData: {a: b}`)
	e.teamNamespace("$NS-a")
	e.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: slow, namespace: $NS-a, finalizers: [example.com/keep]}}`)
	e.start()
	e.exists("Secret/$NS-a/source")

	e.delete("Namespace/$NS-a")
	e.gone("Secret/$NS-a/source")
	e.quiet()
	e.patch("ConfigMap/$NS-a/slow", `metadata: {finalizers: null}`)
}

func TestRuleWithoutAParentRunsOnce(t *testing.T) {
	e := newEnv(t)
	rule := func(name, more string) {
		e.rule(`
			parent: null
			children:
			  - id: config
			    apiVersion: v1
			    kind: ConfigMap
			    template: {metadata: {name: ` + name + `, namespace: $NS}, data: {parent: "${tojson}"}}
			` + more)
	}
	rule("first", "")
	e.mentions(e.cli("run", "--dry-run").stdout, "name: first")
	e.start()
	e.expect("ConfigMap/first", `.data.parent == "null" and .metadata.ownerReferences == null`)
	kept := e.keep("ConfigMap/first")

	rule("second", "")
	e.exists("ConfigMap/second")
	e.settle()
	kept()

	rule("second", "pruneOnRuleChange: true")
	e.gone("ConfigMap/first")
}

func TestEachCopyCostsOneWrite(t *testing.T) {
	const namespaces = 40
	e := newEnv(t)
	e.rule(fanOutRule)
	for i := range namespaces {
		e.teamNamespace(fmt.Sprint("$NS-", i))
	}
	e.start()
	e.settle()

	for _, value := range []string{"created", "changed"} {
		requests := e.during(func() {
			e.copySource("Secret", `stringData: {a: `+value+`}`)
			for i := range namespaces {
				e.expect(fmt.Sprintf("Secret/$NS-%d/source", i), `.data.a | @base64d == "`+value+`"`)
			}
		})
		copies := requests.Where(func(r localcluster.Request) bool { return r.Namespace != e.ns && r.Name == "source" })
		if len(copies) != namespaces || len(copies.Writes()) != namespaces || len(requests) > namespaces+5 {
			t.Fatalf("want one write for each of %d copies, and at most 5 requests besides:\n%s", namespaces, requests)
		}
	}
	restart := e.during(e.restart)
	e.none(restart.Writes())
	e.none(restart.Verb("get").Where(func(r localcluster.Request) bool { return r.Name == "source" && r.Namespace != e.ns }))
}

// Memory follows what the operator asks for, and that can be checked exactly.
func TestUnrelatedSecretsAreNeverRead(t *testing.T) {
	e := newEnv(t)
	e.rule(fanOutRule)
	e.teamNamespace("$NS-a")
	e.copySource("Secret", `stringData: {a: b}`)
	e.start()
	e.exists("Secret/$NS-a/source")
	e.apply(`{apiVersion: v1, kind: Secret, metadata: {name: unrelated}}`)
	e.settle()

	secrets := e.proxy.Requests().Resource("secrets")
	e.none(secrets.Named("unrelated"))
	e.none(secrets.Verb("list", "watch").Where(func(r localcluster.Request) bool {
		query := r.URL.Query()
		filtered := query.Get("labelSelector") != "" || query.Get("fieldSelector") != ""
		// A watch from no version, or from 0, starts with every object.
		fromNow := r.Verb == "watch" && !slices.Contains([]string{"", "0"}, query.Get("resourceVersion")) && !query.Has("sendInitialEvents")
		return !filtered && !fromNow && query.Get("limit") != "1"
	}))
}
