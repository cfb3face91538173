package e2e

import "testing"

func TestSuspendedParentIsLeftAloneButCanBeDeleted(t *testing.T) {
	for name, toggle := range map[string]struct{ on, off string }{
		"expression": {`spec: {suspend: true}`, `spec: {suspend: false}`},
		"annotation": {`metadata: {annotations: {dynamicctl.dev/paused: "true"}}`, `metadata: {annotations: null}`},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			e.rule("suspend: .spec.suspend\nfinalizer: $GROUP/teardown" + itemsRule)
			e.parent("a", `{items: [old, lost]}`)
			e.start()
			e.expectReady("App/a")

			e.none(e.during(func() {
				e.patch("App/a", toggle.on)
				e.patch("App/a", `spec: {items: [new, lost]}`)
				e.settle()
				e.delete("ConfigMap/a-lost")
			}).Writes())

			e.patch("App/a", toggle.off)
			e.exists("ConfigMap/a-new", "ConfigMap/a-lost")
			e.gone("ConfigMap/a-old")

			e.patch("App/a", toggle.on)
			e.delete("App/a")
			e.gone("App/a", "ConfigMap/a-new")
		})
	}
}
