package e2e

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const claimEntry = `
	  - id: claim
	    apiVersion: v1
	    kind: PersistentVolumeClaim
	    when: .spec.size != null
	    ready: true
	    template:
	      metadata: {labels: {user: "${.spec.text}"}}
	      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: "${.spec.size}"}}}`

func TestClaimIsRetainedByDefault(t *testing.T) {
	e := newEnv(t)
	e.rule("pruneOnRuleChange: true" + configRule + claimEntry)
	e.parent("a", `{text: first, size: 1Gi}`)
	e.start()
	kept := e.keep("PersistentVolumeClaim/a")

	e.parent("a", `{text: first}`)
	e.expectReady("App/a")
	kept()

	e.rule("pruneOnRuleChange: true" + configRule)
	e.editRule("status: {}", "status: {edited: true}")
	e.expect("App/a", `.status.edited`)
	e.cli("prune", "$RULE", "--yes")
	kept()
}

func TestRetainedChildSurvivesForegroundDeletionAndComesBack(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule + claimEntry + `
		    prune: Retain`)
	e.parent("a", `{text: first, size: 1Gi}`)
	e.start()
	e.expectReady("App/a")
	kept := e.keep("PersistentVolumeClaim/a")

	e.delete("App/a", metav1.DeletePropagationForeground)
	e.gone("App/a", "ConfigMap/a")
	kept()

	e.parent("a", `{text: second, size: 1Gi}`)
	e.expect("PersistentVolumeClaim/a", `.metadata.labels.user == "second"`)
	e.expectReady("App/a")
	kept()
}

func TestOutliveParentStillPrunes(t *testing.T) {
	e := newEnv(t)
	e.rule("finalizer: $GROUP/teardown" + itemsRule + `
		    outliveParent: true`)
	e.parent("a", `{items: [one, two]}`)
	e.start()
	kept := e.keep("ConfigMap/a-one")
	e.expect("ConfigMap/a-two", `.metadata.ownerReferences == null`)

	e.delete("App/a")
	e.gone("App/a")
	e.assert("ConfigMap/a-two", `.metadata.deletionTimestamp == null`)

	e.parent("a", `{items: [one]}`)
	e.gone("ConfigMap/a-two")
	e.expectReady("App/a")
	kept()
}

func TestBecomingRetainedDropsTheOwnerReference(t *testing.T) {
	e := newEnv(t)
	e.rule(itemsRule)
	e.parent("a", `{items: [one]}`)
	e.start()
	e.expect("ConfigMap/a-one", `.metadata.ownerReferences != null`)

	e.rule(itemsRule + `
		    prune: Retain`)
	e.expect("ConfigMap/a-one", `.metadata.ownerReferences == null`)
}
