package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestStatusDoesNotFeedBackIntoItself(t *testing.T) {
	open := crdText("Site", "Namespaced")
	for name, crd := range map[string]string{
		"subresource":    open,
		"no subresource": strings.Replace(open, "subresources: {status: {}}", "", 1),
		"narrow schema": strings.Replace(open, "x-kubernetes-preserve-unknown-fields: true", `properties: {`+
			`spec: {type: object, properties: {text: {type: string}}}, `+
			`status: {type: object, properties: {text: {type: string}, conditions: {type: array, items: {type: object, properties: `+
			`{type: {type: string}, status: {type: string}, lastTransitionTime: {type: string}}}}}}}`, 1),
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			e.apply(crd)
			e.rule("parent: {apiVersion: $GROUP/v1, kind: Site}" + configRule)
			e.editRule("status: {}", `status: {text: "${$config.data.text}", undeclared: 1}`)
			e.apply(`{apiVersion: $GROUP/v1, kind: Site, metadata: {name: a}, spec: {text: first}}`)
			e.start()
			e.expect("Site/a", `.status.text == "first" and condition("Ready").status == "True"`)
			since := e.jq(e.get("Site/a"), `condition("Ready").lastTransitionTime`).(string)
			e.quiet()
			e.none(e.during(e.restart).Writes())

			e.patch("Site/a", `spec: {text: second}`)
			e.expect("Site/a", fmt.Sprintf(`.status.text == "second" and condition("Ready").lastTransitionTime == %q`, since))
		})
	}
}

func TestRuleWithoutStatusLeavesItAlone(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule)
	e.editRule("status: {}", "")
	e.parent("a", `{text: hello}`)
	e.start()
	e.exists("ConfigMap/a")
	e.settle()
	e.none(e.writes().Resource("apps"))
}

func TestOtherWritersStatusSurvives(t *testing.T) {
	e := newEnv(t)
	e.rule(`status: {text: "${.spec.text}"}`)
	e.parent("a", `{text: first}`)
	e.setStatus("App/a", `{theirs: 1, conditions: [{type: Audited, status: "True"}]}`)
	e.start()
	e.expect("App/a", `.status.text == "first"`)

	e.parent("a", `{}`)
	e.expectReady("App/a")
	e.assert("App/a", `.status.text == null and .status.theirs == 1 and condition("Audited") == {type: "Audited", status: "True"}`)
}

func TestTemplateConditionsReplaceTheEnginesOwn(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule)
	e.editRule("status: {}", `status: {conditions: [{type: Available, status: "${$ready.status}", reason: "${$ready.reason}"}]}`)
	e.parent("a", `{text: hello}`)
	e.start()
	e.expect("App/a", `.status | keys == ["conditions"] and (.conditions | length == 1) and
		(.conditions[0] | .type == "Available" and .status == "True" and .reason == "Reconciled" and .lastTransitionTime != null)`)
	e.quiet()
}

func TestFailingStatusFieldKeepsItsOldValue(t *testing.T) {
	e := newEnv(t)
	e.rule(`status: {size: "${.spec.size}", double: "${.spec.size + .spec.size - 0}"}`)
	e.parent("a", `{size: 2}`)
	e.start()
	e.expect("App/a", `.status.double == 4`)

	e.parent("a", `{size: large}`)
	e.expect("App/a", `.status.size == "large" and .status.double == 4`)
}

func TestFailureAndRecoveryAreOneEventEach(t *testing.T) {
	e := newEnv(t)
	e.rule(itemsRule)
	e.parent("a", `{items: [{}]}`)
	e.start()
	e.expectEvent("App/a", "Warning RenderFailed", "items")
	e.expect("App/a", `condition("Stalled").status == "True"`)
	e.quiet()
	e.none(e.during(e.restart).Writes())

	e.parent("a", `{items: [one]}`)
	e.expectEvent("App/a", "Normal Reconciled")
	e.expect("App/a", `[.status.conditions[].type] == ["Ready"]`)

	e.parent("a", `{items: [two]}`)
	e.settle()
	if events := e.writes().Resource("events"); len(events) != 2 {
		t.Errorf("want two Events, got:\n%s", events.Bodies())
	}
}
