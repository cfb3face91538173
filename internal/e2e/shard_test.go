package e2e

import (
	"strings"
	"testing"
)

func TestShardsServeTheirOwnParentsAndHandThemOver(t *testing.T) {
	e := newEnv(t)
	e.rule("finalizer: $GROUP/teardown" + itemsRule)
	e.write("rules/global.yaml", e.ruleText("$RULE-global", `
		parent: null
		children: [{id: notice, apiVersion: v1, kind: ConfigMap, template: {metadata: {name: notice, namespace: $NS}}}]`))
	moveTo := func(shard string) { e.patch("App/mobile", `metadata: {labels: {dynamicctl.dev/shard: `+shard+`}}`) }
	e.parent("plain", `{items: [one]}`)
	e.parent("mobile", `{items: [one, two]}`)
	moveTo("blue")

	blue := e.newOperator()
	blue.start("--leader-elect", "--shard", "blue")
	e.expectReady("App/mobile")
	blue.settle()
	e.mentions(e.cli("explain", "app/mobile").stdout, "--shard blue")
	e.absent("ConfigMap/plain-one", "ConfigMap/notice")
	for _, request := range blue.proxy.Requests().Verb("list", "watch").Resource("apps", "configmaps") {
		if selector := request.URL.Query().Get("labelSelector"); request.Namespace == "" && !strings.Contains(selector, "blue") {
			t.Errorf("the shard reads beyond its own objects: %s", request.URL)
		}
	}

	e.start("--leader-elect")
	e.exists("ConfigMap/plain-one", "ConfigMap/notice")
	e.settle()
	e.none(e.writes().Named("mobile-one"))
	if leases := e.list("Lease", ""); len(leases) != 2 {
		t.Errorf("%d Leases, want one for each shard", len(leases))
	}

	kept := e.keep("ConfigMap/mobile-one")
	moveTo("null")
	e.settle()
	e.none(blue.during(func() {
		e.parent("mobile", `{items: [one]}`)
		e.gone("ConfigMap/mobile-two")
		e.expectReady("App/mobile")
	}).Writes())
	kept()

	moveTo("blue")
	e.parent("mobile", `{items: [one, three]}`)
	e.expectReady("App/mobile")
	kept()
	e.delete("App/mobile")
	e.gone("App/mobile")
	e.absent("ConfigMap/mobile-one", "ConfigMap/mobile-three")
}

// The new shard has never seen the children, and the render no longer names them.
func TestParentThatMovesAndShrinksAtOnceLeaksNothing(t *testing.T) {
	e := newEnv(t)
	e.rule(itemsRule)
	e.parent("a", `{items: [one, two]}`)
	e.start()
	e.expectReady("App/a")
	kept := e.keep("ConfigMap/a-one")
	e.stop()

	e.patch("App/a", `{metadata: {labels: {dynamicctl.dev/shard: blue}}, spec: {items: [one]}}`)
	e.start("--shard", "blue")
	e.gone("ConfigMap/a-two")
	e.expectReady("App/a")
	kept()
}
