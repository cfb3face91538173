package e2e

import (
	"testing"
)

// diskRule brings its own CRD.
const diskRule = `
	parent:
	  apiVersion: $GROUP/v1
	  kind: Disk
	  schema:
	    properties:
	      size: {type: integer, default: 1}
	      owner: {type: string}
	      unused: {type: string}
	children:
	  - {id: config, apiVersion: v1, kind: ConfigMap, template: {data: {spec: "${.spec | tojson}"}}}`

const diskCRD = "CustomResourceDefinition/disks.$GROUP"

func TestSchemaInstallsAndUpdatesItsCRD(t *testing.T) {
	e := newEnv(t)
	e.rule(diskRule)
	e.expectChanges(e.diff(), "create CustomResourceDefinition/disks.$GROUP")
	e.start()
	e.apply(`{apiVersion: $GROUP/v1, kind: Disk, metadata: {name: a}}`)
	e.expectReady("Disk/a")
	e.assert("ConfigMap/a", `.data.spec | fromjson == {size: 1}`)
	e.expectChanges(e.diff())
	e.none(e.during(e.restart).Writes())

	// A field that no stored parent uses may go.
	e.stop()
	e.editRule("unused: {type: string}", "zone: {type: string, default: east}")
	e.mentions(e.diff().stdout, "+                default: east")
	e.start()
	e.expect(diskCRD, `.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties | keys == ["owner", "size", "zone"]`)
	e.expect("ConfigMap/a", `.data.spec | fromjson == {size: 1, zone: "east"}`)
}

func TestSchemaEditThatLosesStoredDataIsRefused(t *testing.T) {
	e := newEnv(t)
	e.rule(diskRule)
	e.start()
	e.apply(`{apiVersion: $GROUP/v1, kind: Disk, metadata: {name: a}, spec: {owner: ada}}`)
	e.expectReady("Disk/a")

	for _, edit := range [][3]string{
		{"kind: Disk", "kind: Disk\n    scope: Cluster", "scope"},
		{"$GROUP/v1", e.group + "/v2", "which the rule's lacks"},
		{"size: {type: integer, default: 1}", "size: {type: string}", ".spec.size"},
		{"owner: {type: string}", "", ".spec.owner"},
	} {
		e.rule(diskRule)
		e.editRule(edit[0], edit[1])
		e.expectLog("parent.schema is refused", edit[2])
		e.mentions(e.diff().stderr, "parent.schema is refused", edit[2])
		e.assert(diskCRD, `.metadata.generation == 1`)
	}

	// The last good rule goes on meanwhile, and the edit passes once the data is gone.
	e.patch("Disk/a", `spec: {size: 2}`)
	e.expect("ConfigMap/a", `.data.spec | fromjson == {size: 2, owner: "ada"}`)
	e.patch("Disk/a", `spec: {owner: null}`)
	e.expect(diskCRD, `.metadata.generation == 2`)
}

func TestCRDIsNeverDeleted(t *testing.T) {
	e := newEnv(t)
	e.rule(diskRule)
	e.start()
	e.apply(`{apiVersion: $GROUP/v1, kind: Disk, metadata: {name: a}}`)
	kept := e.keep(diskCRD, "Disk/a", "ConfigMap/a")

	e.editRule("kind: Disk", "kind: Drive")
	e.exists("CustomResourceDefinition/drives.$GROUP")
	e.settle()
	e.stop()
	e.cli("release", "$RULE", "--yes")
	kept()
}

func TestSchemaMayRelateItsFields(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		parent:
		  apiVersion: $GROUP/v1
		  kind: Range
		  schema:
		    properties: {min: {type: integer, default: 1}, max: {type: integer, default: 2}}
		    x-kubernetes-validations: [{rule: self.min <= self.max}]`)
	e.start()
	e.apply(`{apiVersion: $GROUP/v1, kind: Range, metadata: {name: a}, spec: {}}`)
	e.expectReady("Range/a")
}

func TestSomebodyElsesCRDIsNotOverwrittenUnasked(t *testing.T) {
	e := newEnv(t)
	e.ensureApp()
	e.rule(`parent: {apiVersion: $GROUP/v1, kind: App, schema: {properties: {text: {type: string}}}}`)
	e.start()
	e.expectLog("somebody else installed the CRD")
	e.none(e.writes().Resource("customresourcedefinitions"))

	e.patch("CustomResourceDefinition/apps.$GROUP", `metadata: {annotations: {dynamicctl.dev/schema: adopt}}`)
	e.expectLog("installed the CRD", `"level":"info"`)
}
