package e2e

import (
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestDryRunPrintsWhatRenderDoesAndWritesNothing(t *testing.T) {
	e := newEnv(t)
	e.rule("finalizer: $GROUP/teardown" + inputRule(`{apiVersion: v1, kind: ConfigMap, name: settings}`, `$source.data.text`) + `
		  - {id: account, apiVersion: v1, kind: ServiceAccount, waitFor: false, template: {}}`)
	const objects = `
		{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: $NS}, data: {text: hello}}
		---
		{apiVersion: $GROUP/v1, kind: App, metadata: {name: a, namespace: $NS}}
		---
		{apiVersion: $GROUP/v1, kind: App, metadata: {name: b, namespace: $NS}}`
	e.apply(objects)

	live := e.cli("run", "--dry-run")
	e.none(live.requests.Writes())
	const want = `map(.kind + "/" + .metadata.name) == ["ConfigMap/a", "ServiceAccount/a", "ConfigMap/b", "ServiceAccount/b"] and
		.[0].data.seen == "\"hello\""`
	if e.jq(e.parse(live.stdout), want) != true {
		t.Errorf("the dry run printed:\n%s", live.stdout)
	}
	e.mentions(live.stderr, "ServiceAccount")

	offline := e.cli("render", "-f", e.write("objects.yaml", objects))
	e.none(offline.requests)
	if diff := cmp.Diff(offline.stdout, live.stdout); diff != "" {
		t.Errorf("-render +dry run:\n%s", diff)
	}
}

func TestDryRunReportsAFailedParentAndPrintsTheRest(t *testing.T) {
	e := newEnv(t)
	e.rule(itemsRule)
	e.parent("broken", `{items: [{}]}`)
	e.parent("fine", `{items: [one]}`)
	result := e.tryCLI("", "run", "--dry-run")
	if result.code != 1 {
		t.Errorf("exit code %d, want 1", result.code)
	}
	e.mentions(result.stdout, "fine-one")
	e.mentions(result.stderr, "broken")
}
