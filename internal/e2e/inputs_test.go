package e2e

import (
	"os"
	"testing"
)

// inputRule writes a jq expression over the input $source, as JSON, into the App's ConfigMap.
func inputRule(input, expression string) string {
	return `
		status: {}
		inputs:
		  source: ` + input + `
		children:
		  - id: config
		    apiVersion: v1
		    kind: ConfigMap
		    template:
		      data:
		        seen: >-
		          ${` + expression + ` | tojson}`
}

func (e *env) expectSeen(value string) {
	e.t.Helper()
	e.expect("ConfigMap/a", `.data.seen | fromjson == `+value)
}

func TestNamedInputIsFollowed(t *testing.T) {
	e := newEnv(t)
	e.rule(inputRule(`{apiVersion: v1, kind: ConfigMap, name: "${.spec.source}"}`, `$source.data.text`) + `
		  - {id: unrelated, apiVersion: v1, kind: ServiceAccount, template: {}}`)
	e.parent("a", `{source: one}`)
	e.start()
	e.expectReason("App/a", "WaitingForInput", "one")
	e.exists("ServiceAccount/a")
	e.absent("ConfigMap/a")

	e.configMap("one", `{text: created}`)
	e.expectSeen(`"created"`)
	e.configMap("one", `{text: edited}`)
	e.expectSeen(`"edited"`)

	e.delete("ConfigMap/one")
	e.expectReason("App/a", "WaitingForInput", "one")
	e.expectSeen(`"edited"`)

	e.configMap("two", `{text: other}`)
	e.parent("a", `{source: two}`)
	e.expectSeen(`"other"`)
	e.expectReady("App/a")
}

func TestOptionalAndSwitchedOffInputsAreNull(t *testing.T) {
	e := newEnv(t)
	e.rule(inputRule(`{apiVersion: v1, kind: ConfigMap, name: settings, optional: true}
		  unused: {apiVersion: v1, kind: ConfigMap, name: "${.spec.name}", when: .spec.name != null}
		  future: {apiVersion: $GROUP/v1, kind: Part, name: one, optional: true}`, `[$source.data, $unused, $future.spec]`))
	e.parent("a", `{}`)
	e.start()
	e.expectSeen(`[null, null, null]`)

	e.configMap("settings", `{key: value}`)
	e.installPart()
	e.apply(`{apiVersion: $GROUP/v1, kind: Part, metadata: {name: one}, spec: {size: 1}}`)
	e.expectSeen(`[{key: "value"}, null, {size: 1}]`)

	e.delete("ConfigMap/settings")
	e.expectSeen(`[null, null, {size: 1}]`)
}

func TestListOfNamesGivesAList(t *testing.T) {
	e := newEnv(t)
	e.configMap("one", `{text: first}`)
	e.configMap("two", `{text: second}`)
	e.rule(inputRule(`{apiVersion: v1, kind: ConfigMap, name: "${.spec.names}"}`, `[$source[].data.text]`))
	e.parent("a", `{names: [one, two]}`)
	e.start()
	e.expectSeen(`["first", "second"]`)
}

func TestSelectedInputsAreSortedAndFollowed(t *testing.T) {
	e := newEnv(t)
	e.namespace("$NS-other")
	e.rule(inputRule(`{apiVersion: v1, kind: ConfigMap, selector: "for=${.metadata.name}"}`, `[$source[].data.text]`))
	e.parent("a", `{}`)
	e.start()
	e.expectSeen(`[]`)

	for _, source := range [][2]string{{"$NS-other/m", "foreign"}, {"z", "last"}, {"b", "first"}} {
		e.configMap(source[0], `{text: `+source[1]+`}`)
		e.patch("ConfigMap/"+source[0], `metadata: {labels: {for: a}}`)
	}
	e.expectSeen(`["first", "last"]`)
	e.patch("ConfigMap/z", `data: {text: edited}`)
	e.expectSeen(`["first", "edited"]`)
	e.patch("ConfigMap/b", `metadata: {labels: {for: somebody-else}}`)
	e.expectSeen(`["edited"]`)
}

func TestTriggersSurviveTheRemovalOfAnotherRule(t *testing.T) {
	e := newEnv(t)
	const input = `{apiVersion: v1, kind: ConfigMap, name: settings}`
	e.configMap("settings", `{text: first}`)
	e.rule(inputRule(input, `$source.data.text`))
	other := e.write("rules/other.yaml", e.ruleText("$RULE-other", `
		inputs: {source: `+input+`}
		children:
		  - {id: config, apiVersion: v1, kind: ConfigMap, template: {metadata: {name: other}, data: "${$source.data}"}}`))
	e.parent("a", `{}`)
	e.start()
	e.exists("ConfigMap/a", "ConfigMap/other")

	e.must(os.Remove(other))
	e.editRule("status: {}", "status: {edited: true}")
	e.expect("App/a", `.status.edited`)
	e.configMap("settings", `{text: second}`)
	e.expectSeen(`"second"`)
	e.delete("ConfigMap/a")
	e.expectSeen(`"second"`)
	e.assert("ConfigMap/other", `.data.text == "first"`)
}
