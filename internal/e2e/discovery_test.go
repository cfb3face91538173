package e2e

import (
	"strings"
	"testing"
)

func TestKindsInstalledLaterOrAgainArePickedUp(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		parent: {apiVersion: $GROUP/v1, kind: Late}
		status: {}
		children:
		  - {id: part, apiVersion: $GROUP/v1, kind: Part, template: {}}`)
	e.start()
	e.expectLog("Late")

	installParent := func(name string) {
		e.apply(crdText("Late", "Namespaced"))
		e.apply(`{apiVersion: $GROUP/v1, kind: Late, metadata: {name: ` + name + `}}`)
	}
	uninstall := func(plural string) {
		e.delete("CustomResourceDefinition/" + plural + ".$GROUP")
		e.gone("CustomResourceDefinition/" + plural + ".$GROUP")
	}
	const waitsForPart = `condition("Ready") | .status == "False" and (.message | contains("Part"))`

	installParent("first")
	e.expect("Late/first", waitsForPart)
	e.installPart()
	e.expectReady("Late/first")

	uninstall("parts")
	e.expect("Late/first", waitsForPart)
	e.installPart()
	e.exists("Part/first")

	uninstall("lates")
	installParent("second")
	e.exists("Part/second")
}

func TestOneEntryUsesTheKindThatAnotherInstalls(t *testing.T) {
	e := newEnv(t)
	_, crd, _ := strings.Cut(e.expand(crdText("Part", "Namespaced")), "CustomResourceDefinition")
	e.rule(`
		status: {}
		children:
		  - {id: part, apiVersion: $GROUP/v1, kind: Part, after: [kind], template: {}}
		  - id: kind
		    apiVersion: apiextensions.k8s.io/v1
		    kind: CustomResourceDefinition
		    template:` + strings.ReplaceAll(crd, "\n", "\n      "))
	e.parent("a", `{}`)
	e.start()
	e.expectReady("App/a")
	e.exists("Part/a")
}
