package e2e

import "testing"

// An apply travels as YAML, in which some characters are line breaks and others are not allowed.
func TestAnyTextReachesAChildUnchanged(t *testing.T) {
	const awkward = `([97, 32, 133, 32, 8232, 32, 127, 128, 159, 65279, 65535, 9, 13, 10, 0, 92, 117, 92, 47, 128512] | implode)`
	e := newEnv(t)
	e.rule(`
		let: {text: '${` + awkward + `}'}
		children: [{id: c, apiVersion: v1, kind: ConfigMap, template: {data: {text: '${$text}'}}}]
		status: {text: '${$text}'}`)
	e.parent("a", `{}`)
	e.start()
	e.expectReady("App/a")
	e.assert("ConfigMap/a", `.data.text == `+awkward)
	e.assert("App/a", `.status.text == `+awkward)
	e.quiet()
}
