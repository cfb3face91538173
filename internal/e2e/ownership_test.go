package e2e

import (
	"fmt"
	"testing"
)

func TestCopiedMetadataDoesNotMakeAChild(t *testing.T) {
	e := newEnv(t)
	e.rule("finalizer: $GROUP/teardown" + itemsRule)
	e.parent("a", `{items: [one, two]}`)
	e.start()
	e.exists("ConfigMap/a-two")
	e.lookalike(e.get("ConfigMap/a-two"), "foreign")
	kept := e.keep("ConfigMap/foreign")

	e.parent("a", `{items: [one]}`)
	e.gone("ConfigMap/a-two")
	e.cli("prune", "$RULE", "--yes")
	e.delete("App/a")
	e.gone("App/a", "ConfigMap/a-one")
	kept()
	e.none(e.writes().Named("foreign"))
}

func TestExistingObjectIsAConflictUntilItGoes(t *testing.T) {
	e := newEnv(t)
	e.configMap("a", `{text: theirs}`)
	version := e.get("ConfigMap/a").GetResourceVersion()
	e.rule(configRule)
	e.parent("a", `{text: ours}`)
	e.start()
	e.expectReason("App/a", "Conflict", "ConfigMap")
	e.quiet()
	e.assert("ConfigMap/a", fmt.Sprintf(`.metadata.resourceVersion == %q`, version))

	e.delete("ConfigMap/a")
	e.expect("ConfigMap/a", `.data.text == "ours"`)
	e.expectReady("App/a")
}

func TestTwoParentsWantingOneNameDoNotFlap(t *testing.T) {
	for _, ownership := range []string{"Own", "Adopt"} {
		t.Run(ownership, func(t *testing.T) {
			e := newEnv(t)
			e.rule(`
				status: {}
				children:
				  - id: shared
				    apiVersion: v1
				    kind: ConfigMap
				    ownership: ` + ownership + `
				    when: .spec.wanted
				    template: {metadata: {name: shared}, data: {owner: "${.metadata.name}"}}`)
			e.parent("a", `{wanted: true}`)
			e.parent("b", `{wanted: true}`)
			e.start()
			winner, loser := "a", "b"
			if e.exists("ConfigMap/shared"); e.jq(e.get("ConfigMap/shared"), ".data.owner") == "b" {
				winner, loser = loser, winner
			}
			e.expectReady("App/" + winner)
			e.expectReason("App/"+loser, "Conflict", "shared")
			e.quiet()

			e.parent(winner, `{wanted: false}`)
			e.expect("ConfigMap/shared", fmt.Sprintf(`.data.owner == %q`, loser))
		})
	}
}

func TestObjectControlledByTheParentIsTakenOver(t *testing.T) {
	e := newEnv(t)
	e.parent("a", `{text: new}`)
	e.configMap("a", `{text: old}`)
	e.patch("ConfigMap/a", `metadata: {ownerReferences: [{apiVersion: $GROUP/v1, kind: App, name: a, controller: true, uid: "`+
		string(e.uid("App/a"))+`"}]}`)
	kept := e.keep("ConfigMap/a")
	e.rule(configRule)
	e.start()
	e.expect("ConfigMap/a", `.data.text == "new"`)
	kept()
}

func TestAdoptTakesOnlyObjectsWithoutAController(t *testing.T) {
	e := newEnv(t)
	e.configMap("boss", `{}`)
	e.configMap("a-free", `{text: theirs}`)
	e.configMap("a-taken", `{text: theirs}`)
	e.patch("ConfigMap/a-taken", `metadata: {ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: boss, controller: true, uid: "`+
		string(e.uid("ConfigMap/boss"))+`"}]}`)
	kept := e.keep("ConfigMap/a-free")
	e.rule(itemsRule + `
		      data: {text: ours}
		    ownership: Adopt`)
	e.parent("a", `{items: [free, taken]}`)
	e.start()
	e.expect("ConfigMap/a-free", `.data.text == "ours" and .metadata.ownerReferences[0].name == "a"`)
	e.expectReason("App/a", "Conflict", "a-taken")
	kept()

	e.parent("a", `{items: []}`)
	e.gone("ConfigMap/a-free")
	e.expectReady("App/a")
	e.assert("ConfigMap/a-taken", `.data.text == "theirs"`)
}
