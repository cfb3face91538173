package e2e

import "testing"

func TestUnwantedChildIsMarkedUntilWantedAgain(t *testing.T) {
	e := newEnv(t)
	e.apply(crdText("Offer", "Namespaced"))
	e.rule(`
		finalizer: example.com/offers
		children:
		  - id: offers
		    apiVersion: $GROUP/v1
		    kind: Offer
		    from: .spec.offers[]
		    prune: Mark
		    mark:
		      metadata: {labels: {withdrawn-by: "${.metadata.name}"}}
		      status: {withdrawn: true}
		    template: {metadata: {name: "${$item}"}, spec: {title: "${$item}"}}
		status: {}`)
	e.parent("app", `{offers: [a, b]}`)
	e.start()
	kept := e.keep("Offer/a", "Offer/b")
	const marked = `.spec.title == "b" and .metadata.labels["withdrawn-by"] == "app" and .status.withdrawn`

	e.parent("app", `{offers: [a]}`)
	e.expect("Offer/b", marked)
	e.expectReady("App/app")
	e.assert("Offer/a", `.status.withdrawn == null`)
	e.settle()
	e.none(e.during(e.restart).Writes())

	e.parent("app", `{offers: [a, b]}`)
	e.expect("Offer/b", `.metadata.labels["withdrawn-by"] == null and .status.withdrawn == null`)
	kept()

	e.parent("app", `{offers: [a]}`)
	e.expect("Offer/b", marked)
	e.delete("App/app")
	e.gone("Offer/a", "Offer/b", "App/app")
}

func TestNeitherAFailureNorARuleEditMarks(t *testing.T) {
	e := newEnv(t)
	rule := func(from string) {
		e.rule(`
			children:
			  - id: offers
			    apiVersion: v1
			    kind: ConfigMap
			    from: ` + from + `
			    prune: Mark
			    mark: {data: {withdrawn: "true"}}
			    template: {metadata: {name: "${$item | ascii_downcase}"}}
			status: {}`)
	}
	rule(".spec.offers[]?")
	e.parent("app", `{offers: [a, b]}`)
	e.start()
	e.expectReady("App/app")

	e.parent("app", `{offers: [a, 7, c]}`)
	e.expectReason("App/app", "RenderFailed")
	e.exists("ConfigMap/c")
	e.assert("ConfigMap/b", `.data == null`)

	e.parent("app", `{offers: [a, b, c]}`)
	e.expectReady("App/app")
	rule(".spec.ofers[]?")
	e.expectReason("App/app", "PruneHeld")
	e.assert("ConfigMap/b", `.data == null`)
}
