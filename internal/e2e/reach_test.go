package e2e

import (
	"encoding/json"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

const reachingRule = `
	status: {}
	inputs:
	  secret: {apiVersion: v1, kind: Secret, name: credentials, namespace: "${.spec.source}", crossNamespace: false}
	children:
	  - id: config
	    apiVersion: v1
	    kind: ConfigMap
	    crossNamespace: false
	    template: {metadata: {namespace: "${.spec.target}"}, data: {from: "${$secret.metadata.namespace}"}}`

func (e *env) plantCredentials() {
	e.t.Helper()
	e.namespace("$NS-other")
	for _, namespace := range []string{"$NS", "$NS-other"} {
		e.apply(`{apiVersion: v1, kind: Secret, metadata: {name: credentials, namespace: ` + namespace + `}}`)
	}
}

func TestParentReachesOtherNamespacesOnlyIfTheRuleAllows(t *testing.T) {
	e := newEnv(t)
	e.plantCredentials()
	e.rule(reachingRule)
	e.parent("local", `{source: $NS, target: $NS}`)
	e.parent("reader", `{source: $NS-other, target: $NS}`)
	e.parent("writer", `{source: $NS, target: $NS-other}`)
	e.start()
	e.expectReady("App/local")
	for _, parent := range []string{"App/reader", "App/writer"} {
		e.expect(parent, `condition("Ready") | .status == "False" and (.message | contains("crossNamespace"))`)
	}
	e.none(e.proxy.Requests().Where(func(r localcluster.Request) bool { return r.Namespace == e.ns+"-other" }))

	e.editRule("crossNamespace: false", "crossNamespace: true")
	e.exists("ConfigMap/reader", "ConfigMap/$NS-other/writer")
}

func TestLiteralNamespaceIsWithinReach(t *testing.T) {
	e := newEnv(t)
	e.plantCredentials()
	e.rule(reachingRule)
	e.editRule("${.spec.source}", "$NS-other")
	e.editRule("${.spec.target}", "$NS-other")
	e.parent("a", `{}`)
	e.start()
	e.expect("ConfigMap/$NS-other/a", `.data.from == "$NS-other"`)
}

func TestParentCannotNameAClusterScopedChild(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		status: {}
		children:
		  - {id: role, apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, template: {}}`)
	e.parent("$NS", `{}`)
	e.start()
	e.expectReason("App/$NS", "RenderFailed", "crossNamespace")
	e.absent("ClusterRole/$NS")
}

func TestWhatAParentClaimsDeletesNothing(t *testing.T) {
	e := newEnv(t)
	e.namespace("$NS-other")
	e.rule("finalizer: $GROUP/teardown" + itemsRule)
	e.apply(`{apiVersion: $GROUP/v1, kind: App, metadata: {name: a, namespace: $NS-other}, spec: {items: [one]}}`)
	e.configMap("a-foreign", `{}`)
	e.start()
	kept := e.keep("ConfigMap/a-foreign", "ConfigMap/$NS-other/a-one")

	// A namesake of the other parent, which lists both objects and bears the child's annotations.
	e.parent("a", `{items: [foreign]}`)
	annotations, err := json.Marshal(e.get("ConfigMap/$NS-other/a-one").GetAnnotations())
	e.must(err)
	e.patch("App/a", `metadata: {annotations: `+string(annotations)+`}`)
	e.setStatus("App/a", `{inventory: [{kind: ConfigMap, name: a-foreign}, {kind: ConfigMap, namespace: $NS-other, name: a-one}]}`)
	e.expectReason("App/a", "Conflict")
	e.delete("App/a")
	e.gone("App/a")
	kept()
}
