package e2e

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

func TestChangesMissedByAWatchAreCaughtUp(t *testing.T) {
	for name, fault := range map[string]struct {
		watchTimeout string
		afterwards   func(*localcluster.Proxy)
	}{
		"stalled for good": {"2s", func(*localcluster.Proxy) {}},
		"then expired":     {"1h", (*localcluster.Proxy).ExpireWatches},
		"then cut":         {"1h", (*localcluster.Proxy).CutConnections},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			e.configMap("settings", `{text: first}`)
			e.rule(inputRule(`{apiVersion: v1, kind: ConfigMap, name: settings}`, `$source.data.text`) + `
				  - {id: account, apiVersion: v1, kind: ServiceAccount, template: {}}`)
			e.parent("a", `{}`)
			e.start("--watch-timeout", fault.watchTimeout)
			e.expectReady("App/a")

			// One change at a time, so that none is noticed thanks to another.
			for _, missed := range []struct{ change, caughtUp func() }{
				{func() { e.configMap("settings", `{text: second}`) }, func() { e.expectSeen(`"second"`) }},
				{func() { e.delete("ServiceAccount/a") }, func() { e.exists("ServiceAccount/a") }},
				{func() { e.parent("b", `{}`) }, func() { e.expectReady("App/b") }},
			} {
				e.settle()
				e.proxy.StallWatches()
				missed.change()
				fault.afterwards(e.proxy)
				missed.caughtUp()
			}
			e.quiet()
			e.none(e.writes().Verb("delete"))
		})
	}
}

func TestRefusedAndLostWritesAreRetried(t *testing.T) {
	for name, fault := range map[string]localcluster.Fault{
		"409": http.StatusConflict, "429": http.StatusTooManyRequests, "500": http.StatusInternalServerError,
		"dropped": localcluster.Drop, "answer lost": localcluster.LoseAnswer,
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			e.rule("finalizer: $GROUP/teardown" + itemsRule)
			var seen sync.Map
			e.failWhere(fault, func(r localcluster.Request) bool {
				_, again := seen.LoadOrStore(fmt.Sprint(r.Verb, r.URL.Path), true)
				return r.IsWrite() && !again
			})
			e.parent("a", `{items: [old]}`)
			e.start()
			e.expectReady("App/a")

			e.parent("a", `{items: [new]}`)
			e.gone("ConfigMap/a-old")
			e.expectReady("App/a")
			e.delete("App/a")
			e.gone("App/a")
			e.absent("ConfigMap/a-new")
		})
	}
}

func TestStaleInputDeletesNothing(t *testing.T) {
	e := newEnv(t)
	e.apply(`{apiVersion: v1, kind: Secret, metadata: {name: extra}}`)
	e.rule(itemsRule + `
		inputs:
		  extra: {apiVersion: v1, kind: Secret, name: extra}`)
	e.editRule(".spec.items[]?", "(.spec.items + ($extra.data // {} | keys)) | unique[]")
	e.parent("a", `{items: [one]}`)
	e.failWhere(localcluster.Stall, func(r localcluster.Request) bool { return r.Resource == "secrets" })
	e.start()
	kept := e.keep("ConfigMap/a-one")

	// The item moves from the parent to the input, and the operator is told only of the first half.
	e.patch("Secret/extra", `stringData: {one: x}`)
	e.parent("a", `{items: []}`)
	e.expectReady("App/a")
	e.settle()
	kept()
}
