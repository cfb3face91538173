package e2e

import (
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

func TestAnInputThatArrivesJustBeforeADeleteStopsIt(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		inputs: {extra: {apiVersion: v1, kind: ConfigMap, name: extra}}` + strings.Replace(itemsRule, ".spec.items[]?", `.spec.items[]?, ($extra.data // {} | keys[])`, 1))
	e.configMap("extra", `{}`)
	e.parent("a", `{items: [one]}`)
	e.start()
	kept := e.keep("ConfigMap/a-one")
	e.settle()
	arrived, release := make(chan struct{}), make(chan struct{})
	arrive := sync.OnceFunc(func() { close(arrived) })
	e.proxy.Inject(func(r localcluster.Request) localcluster.Fault {
		if r.Verb == "get" && r.Resource == "apps" {
			arrive()
			<-release
		}
		return localcluster.Pass
	})
	e.parent("a", `{items: []}`)
	<-arrived
	e.configMap("extra", `{one: x}`)
	time.Sleep(time.Second)
	close(release)
	e.settle()
	kept()
}

func TestAFormerKindWithoutRightsBlocksNoTeardown(t *testing.T) {
	e := newEnv(t)
	spec := "finalizer: $GROUP/x" + configRule
	e.rule(spec + "\n  - {id: sa, apiVersion: v1, kind: ServiceAccount, when: false}")
	e.parent("a", `{text: x}`)
	e.start()
	e.expectReady("App/a")
	e.stop()
	e.rule(spec)
	e.failWhere(http.StatusForbidden, func(r localcluster.Request) bool { return r.Resource == "serviceaccounts" })
	e.start()
	e.delete("App/a")
	e.gone("App/a")
}

func TestAChildMayBeAParentOfTheSameRule(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		children:
		  - {id: next, apiVersion: $GROUP/v1, kind: App, when: .spec.n > 0, template: {metadata: {name: "n${.spec.n - 1}"}, spec: {"n": "${.spec.n - 1}"}}}`)
	e.parent("top", `{"n": 12}`)
	e.start()
	e.exists("App/n0")
}

func TestADeletedParentCostsNoRequest(t *testing.T) {
	e := newEnv(t)
	e.rule(itemsRule)
	e.parent("a", `{items: [a,b,c,d,e,f,g,h,i,j]}`)
	e.start()
	e.expectReady("App/a")
	e.settle()
	e.none(e.during(func() {
		e.delete("App/a", "Background")
		e.settle()
		for _, n := range "abcdefghij" {
			// The garbage collector may have been quicker.
			if err := e.clientFor(e.kind("ConfigMap"), "").Delete(t.Context(), "a-"+string(n), metav1.DeleteOptions{}); !apierrors.IsNotFound(err) {
				e.must(err)
			}
		}
	}))
}

func TestALastingConflictBacksOff(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule)
	e.parent("a", `{text: x}`)
	e.failWhere(http.StatusConflict, func(r localcluster.Request) bool { return r.Subresource == "status" })
	e.start()
	e.exists("ConfigMap/a")
	e.expectLog("the pass failed, and will be tried again")
	e.settle()
}

func TestANewDefaultInTheSchemaDeletesNothing(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		parent: {apiVersion: $GROUP/v1, kind: Site, schema: {type: object, properties: {x: {type: string}}}}
		children: [{id: c, apiVersion: v1, kind: ConfigMap, when: .spec.off != true}]`)
	e.start()
	e.apply(`{apiVersion: $GROUP/v1, kind: Site, metadata: {name: a}, spec: {x: a}}`)
	kept := e.keep("ConfigMap/a")
	e.editRule("{x:", `{"off": {type: boolean, default: true}, x:`)
	e.settle()
	e.expectReason("Site/a", "PruneHeld", "ConfigMap/a")
	e.restart()
	e.settle()
	kept()
}

func TestAStaleStatusDeletesNothing(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		inputs: {extra: {apiVersion: v1, kind: ConfigMap, name: extra}}
		children: [{id: c, apiVersion: v1, kind: ConfigMap, when: .status.on == true or $extra.data.on == "y"}]`)
	e.configMap("extra", `{"on": "y"}`)
	e.parent("a", `{}`)
	e.failWhere(localcluster.Stall, func(r localcluster.Request) bool { return r.Resource == "apps" })
	e.start()
	kept := e.keep("ConfigMap/a")
	e.setStatus("App/a", `{"on": true}`)
	e.configMap("extra", `{"on": "n"}`)
	e.settle()
	kept()
}

func TestAWatchThatKeepsFailingIsLogged(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule)
	e.parent("a", `{text: x}`)
	e.failWhere(http.StatusInternalServerError, func(r localcluster.Request) bool { return r.Verb == "watch" })
	e.start()
	e.exists("ConfigMap/a")
	e.expectLog("the watch keeps failing", "App")
}
