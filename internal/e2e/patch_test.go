package e2e

import (
	"testing"
)

func patchRule(prune string) string {
	return `
		children:
		  - id: entry
		    apiVersion: v1
		    kind: ConfigMap
		    when: .spec.value != null
		    ownership: Patch
		    prune: ` + prune + `
		    template:
		      metadata: {name: shared}
		      data: {"${.metadata.name}": "${.spec.value}"}
		status: {}`
}

const patchTarget = `{apiVersion: v1, kind: ConfigMap, metadata: {name: shared}, data: {theirs: kept}}`

func TestPatchSetsFieldsAndTakesThemOffAgain(t *testing.T) {
	e := newEnv(t)
	e.rule(patchRule("Delete"))
	e.parent("a", `{value: one}`)
	e.parent("b", `{value: two}`)
	e.start()
	e.expect("App/a", `condition("Ready") | .status == "False" and (.message | contains("ConfigMap/shared"))`)
	e.absent("ConfigMap/shared")

	e.apply(patchTarget)
	kept := e.keep("ConfigMap/shared")
	const patched = `.data == {theirs: "kept", a: "one", b: "two"} and .metadata.ownerReferences == null`
	e.expect("ConfigMap/shared", patched)
	e.expectReady("App/a")
	e.quiet()
	e.none(e.during(e.restart).Writes())
	e.patch("ConfigMap/shared", `data: {a: edited}`)
	e.expect("ConfigMap/shared", patched)

	e.kill()
	e.parent("a", `{}`)
	e.start()
	e.expect("ConfigMap/shared", `.data == {theirs: "kept", b: "two"}`)
	e.delete("App/b")
	e.gone("App/b")
	e.assert("ConfigMap/shared", `.data == {theirs: "kept"} and .metadata.labels == null and .metadata.annotations == null`)
	kept()
}

func TestPatchNeverCreatesItsTarget(t *testing.T) {
	e := newEnv(t)
	e.rule(patchRule("Delete"))
	e.apply(patchTarget)
	e.parent("a", `{value: one}`)
	e.start()
	e.expectReady("App/a")

	e.delete("ConfigMap/shared")
	e.expect("App/a", `condition("Ready").status == "False"`)
	e.delete("App/a")
	e.gone("App/a")
	e.absent("ConfigMap/shared")
}

func TestPatchWithRetainLeavesItsFields(t *testing.T) {
	e := newEnv(t)
	e.rule(patchRule("Retain"))
	e.apply(patchTarget)
	e.parent("a", `{value: one}`)
	e.start()
	e.expectReady("App/a")
	e.assert("App/a", `.metadata.finalizers == null`)

	e.parent("a", `{}`)
	e.expectReady("App/a")
	e.delete("App/a")
	e.settle()
	e.assert("ConfigMap/shared", `.data == {theirs: "kept", a: "one"}`)
}

func TestChildStatusGoesThroughTheSubresource(t *testing.T) {
	for _, ownership := range []string{"Adopt", "Patch"} {
		t.Run(ownership, func(t *testing.T) {
			e := newEnv(t)
			e.apply(crdText("Report", "Namespaced"))
			e.apply(`{apiVersion: $GROUP/v1, kind: Report, metadata: {name: a}}`)
			e.setStatus("Report/a", `{theirs: kept}`)
			e.rule(`
				children:
				  - id: report
				    apiVersion: $GROUP/v1
				    kind: Report
				    ownership: ` + ownership + `
				    template: {spec: {size: 1}, status: {phase: "${.spec.phase}", detail: "${.spec.detail}"}}`)
			e.parent("a", `{phase: early, detail: some}`)
			e.start()
			e.expect("Report/a", `.spec.size == 1 and .status == {theirs: "kept", phase: "early", detail: "some"}`)

			e.parent("a", `{phase: late}`)
			e.expect("Report/a", `.status == {theirs: "kept", phase: "late"}`)
			e.setStatus("Report/a", `{phase: edited}`)
			e.expect("Report/a", `.status.phase == "late"`)
			e.quiet()
			e.none(e.during(e.restart).Writes())
		})
	}
}

func TestMetadataOnlyInputsReadNoContent(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		inputs:
		  one: {apiVersion: v1, kind: Secret, name: first, metadataOnly: true}
		  all: {apiVersion: v1, kind: Secret, selector: listed, metadataOnly: true}
		status:
		  owner: ${$one.metadata.annotations.owner}
		  names: ${$all | map(.metadata.name)}
		  content: ${any($one, $all[]; .data != null)}`)
	e.parent("a", `{}`)
	e.start()
	e.expect("App/a", `.status.names == []`)
	e.apply(`{apiVersion: v1, kind: Secret, metadata: {name: first, labels: {listed: "yes"}, annotations: {owner: ann}}, stringData: {a: b}}`)
	e.expect("App/a", `.status | .owner == "ann" and .names == ["first"] and .content == false`)

	e.patch("Secret/first", `metadata: {annotations: {owner: bob}}`)
	e.apply(`{apiVersion: v1, kind: Secret, metadata: {name: second, labels: {listed: "yes"}}, stringData: {a: b}}`)
	e.expect("App/a", `.status | .owner == "bob" and .names == ["first", "second"] and .content == false`)
	e.delete("Secret/second")
	e.expect("App/a", `.status.names == ["first"]`)
}

// Whoever restores an object comes to own all its fields, so nothing tells ours from the original's.
func TestRestoredPatchTargetLosesItsMarksAndNoData(t *testing.T) {
	e := newEnv(t)
	e.rule(patchRule("Delete"))
	e.apply(patchTarget)
	e.parent("a", `{value: one}`)
	e.start()
	e.expectReady("App/a")
	e.stop()
	backup := e.get("ConfigMap/shared")
	e.delete("ConfigMap/shared")
	e.lookalike(backup, "shared")
	e.patch("ConfigMap/shared", `data: {theirs: kept, a: one}`)

	e.start()
	e.settle()
	e.delete("App/a")
	e.gone("App/a")
	e.assert("ConfigMap/shared", `.data == {theirs: "kept", a: "one"} and .metadata.labels == null and .metadata.annotations == null`)
}
