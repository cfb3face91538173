package e2e

import "testing"

func TestShrinkingListRemovesEveryChild(t *testing.T) {
	e := newEnv(t)
	e.rule(itemsRule)
	e.parent("a", `{items: [one, two]}`)
	e.start()
	kept := e.keep("ConfigMap/a-one")
	uid := e.uid("ConfigMap/a-two")

	e.parent("a", `{items: [one]}`)
	e.gone("ConfigMap/a-two")
	kept()
	e.mentions(e.writes().Verb("delete")[0].Body, "preconditions", string(uid))

	e.parent("a", `{items: []}`)
	e.gone("ConfigMap/a-one")
	e.expectReady("App/a")
}

func TestWhenSwitchesAChildOnAndOff(t *testing.T) {
	e := newEnv(t)
	e.rule(itemsRule + `
		    when: .spec.enabled[$item]`)
	e.parent("a", `{items: [one, two], enabled: {one: true}}`)
	e.start()
	e.expectReady("App/a")
	e.exists("ConfigMap/a-one")
	e.absent("ConfigMap/a-two")

	e.parent("a", `{items: [one, two], enabled: {one: false, two: true}}`)
	e.exists("ConfigMap/a-two")
	e.gone("ConfigMap/a-one")
}

func TestFailedRenderKeepsChildren(t *testing.T) {
	e := newEnv(t)
	e.rule(itemsRule)
	e.editRule(".spec.items[]?", ".spec.items[]")
	e.parent("a", `{items: [one]}`)
	e.start()
	kept := e.keep("ConfigMap/a-one")

	for _, spec := range []string{`{items: 7}`, `{items: [{}]}`, `{items: [twice, twice]}`} {
		e.parent("a", spec)
		e.expectReason("App/a", "RenderFailed", "items")
		kept()
	}
}

func TestFailingItemHoldsOnlyItself(t *testing.T) {
	e := newEnv(t)
	e.rule(itemsRule)
	e.parent("a", `{items: [old]}`)
	e.start()
	kept := e.keep("ConfigMap/a-old")

	e.parent("a", `{items: [{}, new]}`)
	e.exists("ConfigMap/a-new")
	e.expectReason("App/a", "RenderFailed")
	kept()

	e.parent("a", `{items: [new]}`)
	e.gone("ConfigMap/a-old")
}

func TestRuleEditDeletesNothingUntilPrune(t *testing.T) {
	e := newEnv(t)
	e.rule(itemsRule)
	e.parent("a", `{items: [one, two]}`)
	e.start()
	kept := e.keep("ConfigMap/a-one", "ConfigMap/a-two")

	e.editRule(".spec.items", ".spec.itmes")
	e.expectReason("App/a", "PruneHeld", "a-one")
	e.restart()
	e.settle()
	kept()

	declined := e.tryCLI("n\n", "prune", "$RULE")
	e.mentions(declined.stdout, "a-one", "a-two")
	e.none(declined.requests.Writes())

	e.cli("prune", "$RULE", "--yes")
	e.gone("ConfigMap/a-one", "ConfigMap/a-two")
	e.expectReason("App/a", "Reconciled")
}

func TestChildOfARemovedKindIsFoundAfterARestart(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule + `
		  - {id: account, apiVersion: v1, kind: ServiceAccount, template: {}}`)
	e.parent("a", `{text: hello}`)
	e.start()
	e.exists("ServiceAccount/a")
	kept := e.keep("ConfigMap/a")
	e.stop()

	e.rule(configRule)
	e.start()
	e.expectReason("App/a", "PruneHeld", "ServiceAccount")
	e.cli("prune", "$RULE", "--yes")
	e.gone("ServiceAccount/a")
	kept()
}

func TestPruneOnRuleChangeLetsAnEditDelete(t *testing.T) {
	e := newEnv(t)
	e.rule("pruneOnRuleChange: true" + itemsRule)
	e.parent("a", `{items: [one, two]}`)
	e.start()
	e.exists("ConfigMap/a-two")
	kept := e.keep("ConfigMap/a-one")

	e.editRule(".spec.items[]?", ".spec.items[0]")
	e.gone("ConfigMap/a-two")
	kept()
}

func TestParentStillDeletesAfterASelectionEdit(t *testing.T) {
	e := newEnv(t)
	e.rule(itemsRule)
	e.parent("a", `{items: [one]}`)
	e.start()
	e.exists("ConfigMap/a-one")
	e.editRule(".spec.items[]?", `.spec.items[]?, "extra"`)
	e.exists("ConfigMap/a-extra")
	e.settle()

	e.parent("a", `{items: []}`)
	e.gone("ConfigMap/a-one")
}

func TestDeleteWhenReadyWaitsForTheSuccessor(t *testing.T) {
	e := newEnv(t)
	e.rule(itemsRule + `
		    prune: DeleteWhenReady
		  - {id: web, apiVersion: apps/v1, kind: Deployment, template: {spec: {` + workloadFields + `}}}`)
	e.parent("a", `{items: [old], image: "web:1"}`)
	e.start()
	e.expectReady("App/a")
	kept := e.keep("ConfigMap/a-old")

	release := e.cluster.Kubelet.Hold(e.ns, "web:2")
	e.parent("a", `{items: [new], image: "web:2"}`)
	e.exists("ConfigMap/a-new")
	e.settle()
	kept()

	release()
	e.gone("ConfigMap/a-old")
}
