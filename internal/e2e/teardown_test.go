package e2e

import (
	"os"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

const (
	holdDeletion    = `metadata: {finalizers: [example.com/hold]}`
	releaseDeletion = `metadata: {finalizers: null}`
	isTerminating   = `.metadata.deletionTimestamp != null`

	// The garbage collector knows a built-in kind of parent from the start.
	accountParent     = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: parent}}`
	accountParentRule = `
		parent: {apiVersion: v1, kind: ServiceAccount, name: parent, namespaces: [$NS]}
		children:
		  - {id: config, apiVersion: v1, kind: ConfigMap, template: {}}`
)

func TestChildrenGoWithTheirParent(t *testing.T) {
	e := newEnv(t)
	e.rule(accountParentRule)
	e.apply(accountParent)
	e.start()
	e.exists("ConfigMap/parent")
	e.stop()
	e.absent("ConfigMap/default")

	e.delete("ServiceAccount/parent")
	e.gone("ConfigMap/parent")
}

func TestFinalizerDeletesDependentsFirstThenFromTheEnd(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		finalizer: $GROUP/teardown
		status: {}
		inputs:
		  settings: {apiVersion: v1, kind: ConfigMap, name: settings}
		children:
		  - {id: user, apiVersion: v1, kind: ConfigMap, after: [base], template: {metadata: {name: user}, data: "${$settings.data}"}}
		  - {id: base, apiVersion: v1, kind: ConfigMap, template: {metadata: {name: base}}}
		  - {id: last, apiVersion: v1, kind: ConfigMap, template: {metadata: {name: last}}}`)
	e.configMap("settings", `{key: value}`)
	e.parent("a", `{}`)
	e.start()
	e.expectReady("App/a")
	e.assert("App/a", `.metadata.finalizers == ["$GROUP/teardown"]`)
	e.patch("ConfigMap/last", holdDeletion)
	e.patch("ConfigMap/user", holdDeletion)
	userKept, baseKept := e.keep("ConfigMap/user"), e.keep("ConfigMap/base")

	e.delete("ConfigMap/settings") // teardown must not need it
	e.delete("App/a")
	e.expect("ConfigMap/last", isTerminating)
	e.expect("App/a", `condition("Ready").reason == "Deleting"`)
	userKept()

	e.patch("ConfigMap/last", releaseDeletion)
	e.expect("ConfigMap/user", isTerminating)
	e.settle()
	baseKept()

	e.patch("ConfigMap/user", releaseDeletion)
	e.gone("App/a")
	e.absent("ConfigMap/base")
}

func TestDependencyOutlastsItsDependent(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		children:
		  - {id: base, apiVersion: v1, kind: ConfigMap, when: .spec.enabled, template: {metadata: {name: base}}}
		  - {id: user, apiVersion: v1, kind: ConfigMap, when: .spec.enabled, after: [base], template: {metadata: {name: user}}}`)
	e.parent("a", `{enabled: true}`)
	e.start()
	e.exists("ConfigMap/user")
	e.patch("ConfigMap/user", holdDeletion)
	kept := e.keep("ConfigMap/base")

	e.parent("a", `{enabled: false}`)
	e.expect("ConfigMap/user", isTerminating)
	e.quiet()
	kept()

	e.patch("ConfigMap/user", releaseDeletion)
	e.gone("ConfigMap/base")
}

func TestNestedParentsLeaveNothingBehind(t *testing.T) {
	e := newEnv(t)
	for name, level := range map[string][2]string{"top": {"Top", "Middle"}, "middle": {"Middle", "Bottom"}, "bottom": {"Bottom", "Part"}} {
		e.apply(crdText(level[0], "Namespaced"))
		e.write("rules/"+name+".yaml", e.ruleText("$RULE-"+name, `
			parent: {apiVersion: $GROUP/v1, kind: `+level[0]+`}
			finalizer: $GROUP/teardown
			children:
			  - {id: next, apiVersion: $GROUP/v1, kind: `+level[1]+`, template: {}}`))
	}
	e.installPart()
	e.apply(`{apiVersion: $GROUP/v1, kind: Top, metadata: {name: a}}`)
	e.start()
	e.exists("Part/a")

	e.delete("Top/a")
	e.gone("Top/a")
	e.absent("Middle/a", "Bottom/a", "Part/a")
}

func TestNothingLeaksWhereOwnerReferencesCannotReach(t *testing.T) {
	e := newEnv(t)
	e.namespace("$NS-one")
	e.namespace("$NS-two")
	e.rule(`
		children:
		  - {id: role, apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, template: {metadata: {name: $NS}}}
		  - id: remote
		    apiVersion: v1
		    kind: ConfigMap
		    crossNamespace: true
		    from: .spec.targets[]
		    template: {metadata: {namespace: "${$item}"}}`)
	e.parent("a", `{targets: [$NS-one, $NS-two]}`)
	e.start()
	e.exists("ClusterRole/$NS")
	e.assert("App/a", `.metadata.finalizers == ["dynamicctl.dev/$RULE"]`)
	e.exists("ConfigMap/$NS-one/a", "ConfigMap/$NS-two/a")

	e.stop()
	e.parent("a", `{targets: [$NS-one]}`)
	e.start()
	e.gone("ConfigMap/$NS-two/a")

	e.stop()
	e.delete("App/a")
	e.start()
	e.gone("App/a")
	e.absent("ClusterRole/$NS", "ConfigMap/$NS-one/a")
}

func TestReleaseFreesParentsOfARemovedRule(t *testing.T) {
	e := newEnv(t)
	e.rule("finalizer: $GROUP/teardown" + configRule)
	e.parent("deleted", `{text: hello}`)
	e.parent("living", `{text: hello}`)
	e.start()
	e.expectReady("App/deleted")
	kept := e.keep("ConfigMap/living")

	e.must(os.Remove(e.path("rules/rule.yaml")))
	e.restart()
	e.delete("App/deleted")
	e.assert("App/deleted", isTerminating)

	declined := e.tryCLI("n\n", "release", "$RULE")
	e.mentions(declined.stdout, "deleted", "living")
	e.none(declined.requests.Writes())

	e.cli("release", "$RULE", "--yes")
	e.gone("App/deleted")
	e.assert("App/living", `.metadata.finalizers == null`)
	e.assert("ConfigMap/living", `.data.text == "hello" and .metadata.labels == null and .metadata.annotations == null`)
	kept()
}

func TestParentMadeAgainGetsWorkingChildren(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule)
	e.parent("a", `{text: hello}`)
	e.start()
	e.expectReady("App/a")

	e.delete("App/a")
	e.parent("a", `{text: hello}`)
	e.expect("ConfigMap/a", `[.metadata.ownerReferences[].uid] == ["`+string(e.uid("App/a"))+`"]`)
	e.expectReady("App/a")
}

func TestDeletingANamespaceIsNotBlocked(t *testing.T) {
	e := newEnv(t)
	e.namespace("$NS-doomed")
	e.rule("finalizer: $GROUP/teardown" + configRule)
	e.apply(`{apiVersion: $GROUP/v1, kind: App, metadata: {name: a, namespace: $NS-doomed}, spec: {text: hello}}`)
	e.start()
	e.expectReady("App/$NS-doomed/a")
	e.delete("Namespace/$NS-doomed")
	e.gone("App/$NS-doomed/a", "ConfigMap/$NS-doomed/a")
}

// The garbage collector is done orphaning within moments, so the operator may see any part of it late.
func TestOrphaningAParentKeepsItsChildren(t *testing.T) {
	for name, finalizer := range map[string]string{"with a finalizer": "finalizer: $GROUP/teardown", "without": ""} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			e.rule(finalizer + accountParentRule)
			e.apply(accountParent)
			e.failWhere(localcluster.Stall, func(r localcluster.Request) bool { return r.Resource == "serviceaccounts" })
			e.start()
			kept := e.keep("ConfigMap/parent")

			e.delete("ServiceAccount/parent", metav1.DeletePropagationOrphan)
			e.settle()
			e.restart()
			e.gone("ServiceAccount/parent")
			kept()
			e.assert("ConfigMap/parent", `.metadata.ownerReferences == null`)
		})
	}
}
