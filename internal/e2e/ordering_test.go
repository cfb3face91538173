package e2e

import "testing"

func TestWaitForHoldsChangesButNotRepairOrRemoval(t *testing.T) {
	e := newEnv(t)
	e.rule(itemsRule + `
		      data: {text: "${.spec.text}"}
		    waitFor: .spec.open`)
	e.parent("a", `{items: [one, two], text: first}`)
	e.start()
	e.expectReason("App/a", "Progressing", "a-one")
	e.absent("ConfigMap/a-one")

	e.parent("a", `{items: [one, two], text: first, open: true}`)
	e.expectReady("App/a")

	e.parent("a", `{items: [one], text: first}`)
	e.gone("ConfigMap/a-two")
	e.patch("ConfigMap/a-one", `data: {text: drifted}`)
	e.expect("ConfigMap/a-one", `.data.text == "first"`)

	e.parent("a", `{items: [one], text: second}`)
	e.expectReason("App/a", "Progressing", "a-one")
	e.assert("ConfigMap/a-one", `.data.text == "first"`)
}

func TestWaitForSeesTheRenderedAndTheLiveChild(t *testing.T) {
	e := newEnv(t)
	e.installPart()
	e.rule("status: {}\nchildren:" + partEntry("database") + `
		    waitFor: $live == null or $child.spec.version > $live.spec.version`)
	e.parent("a", `{version: 2}`)
	e.start()
	e.reportPart("database", 2)

	e.parent("a", `{version: 1}`)
	e.expectReason("App/a", "Progressing")
	e.assert("Part/database", `.spec.version == 2`)

	e.parent("a", `{version: 3}`)
	e.expect("Part/database", `.spec.version == 3`)
}

func TestAfterHoldsCreationAndUpdates(t *testing.T) {
	e := newEnv(t)
	e.installPart()
	e.rule("status: {}\nchildren:" + partEntry("database") + partEntry("web") + `
		    after: [database]`)
	e.parent("a", `{version: 1}`)
	e.start()
	e.expectReason("App/a", "Progressing", "database")
	e.absent("Part/web")
	e.reportPart("database", 1)
	e.reportPart("web", 1)
	e.expectReady("App/a")

	e.parent("a", `{version: 2}`)
	e.expectReason("App/a", "Progressing", "database")
	e.assert("Part/web", `.spec.version == 1`)
	e.reportPart("database", 2)
	e.expect("Part/web", `.spec.version == 2`)
}

func TestEntryWithoutChildrenBlocksNothing(t *testing.T) {
	e := newEnv(t)
	e.rule(itemsRule + `
		    ready: false
		  - {id: next, apiVersion: v1, kind: ConfigMap, after: [items], template: {}}`)
	e.parent("a", `{items: []}`)
	e.start()
	e.exists("ConfigMap/a")
	e.expectReady("App/a")
}

func TestUsingAnotherChildWaitsOnlyForWhatItReads(t *testing.T) {
	e := newEnv(t)
	e.installPart()
	e.rule("status: {}\nchildren:" + partEntry("database") + `
		  - {id: early, apiVersion: v1, kind: ConfigMap, template: {metadata: {name: early}, data: {uid: "${$database.metadata.uid}"}}}
		  - {id: late, apiVersion: v1, kind: ConfigMap, template: {metadata: {name: late}, data: {url: "db://${$database.status.host}"}}}`)
	e.parent("a", `{version: 1}`)
	e.start()
	e.expect("ConfigMap/early", `.data.uid == "`+string(e.uid("Part/database"))+`"`)
	e.expectReason("App/a", "Progressing")
	e.absent("ConfigMap/late")

	e.setStatus("Part/database", `{host: primary, version: 1}`)
	e.expect("ConfigMap/late", `.data.url == "db://primary"`)
	e.setStatus("Part/database", `{host: standby}`)
	e.expect("ConfigMap/late", `.data.url == "db://standby"`)
}
