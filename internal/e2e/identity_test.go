package e2e

import (
	"os"
	"strings"
	"testing"
)

func TestNewAPIVersionKeepsTheChild(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		pruneOnRuleChange: true
		children:
		  - id: scaler
		    apiVersion: autoscaling/v1
		    kind: HorizontalPodAutoscaler
		    template: {spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`)
	e.parent("a", `{}`)
	e.start()
	kept := e.keep("HorizontalPodAutoscaler/a")

	e.editRule("autoscaling/v1", "autoscaling/v2")
	e.editRule("maxReplicas: 3", "maxReplicas: 4")
	e.expect("HorizontalPodAutoscaler/a", `.spec.maxReplicas == 4`)
	e.quiet()
	kept()
	e.none(e.writes().Verb("delete"))
}

func TestPositionInTheRulesIsNotIdentity(t *testing.T) {
	e := newEnv(t)
	const claim = `
		  - id: claim
		    apiVersion: v1
		    kind: PersistentVolumeClaim
		    prune: Delete
		    ready: true
		    template: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
	e.rule(`
		pruneOnRuleChange: true
		rollout: {stages: [items, claim]}` + itemsRule + claim)
	e.parent("a", `{items: [one, two]}`)
	e.start()
	kept := e.keep("ConfigMap/a-one", "ConfigMap/a-two", "PersistentVolumeClaim/a")

	e.parent("a", `{items: [two, one]}`)
	e.expectReady("App/a")

	e.editRule("stages: [items, claim]", "stages: [claim, items]")
	e.editRule("claim", "storage")
	e.editRule("status: {}", "status: {edited: true}")
	e.expect("App/a", `.status.edited`)

	e.must(os.Rename(e.path("rules/rule.yaml"), e.path("rules/renamed.yaml")))
	e.settle()
	e.parent("a", `{items: [two, one, three]}`)
	e.exists("ConfigMap/a-three")
	e.expectReady("App/a")
	kept()
	e.none(e.writes().Verb("delete"))
}

func TestChildCarriesItsOwnerAndLabels(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule)
	e.parent("a", `{text: hello}`)
	e.start()
	e.expect("ConfigMap/a", `.metadata.labels == {"dynamicctl.dev/rule": "$RULE", "dynamicctl.dev/parent": "a"}`)
	e.assert("ConfigMap/a", `.metadata.ownerReferences == [{apiVersion: "$GROUP/v1", kind: "App", name: "a",
		uid: "`+string(e.uid("App/a"))+`", controller: true, blockOwnerDeletion: true}]`)
	e.assert("App/a", `.metadata.finalizers == null and .metadata.annotations == null`)
}

func TestParentNameLongerThanALabelValue(t *testing.T) {
	e := newEnv(t)
	name := strings.Repeat("long", 30)
	e.rule(itemsRule)
	e.parent(name, `{items: [one]}`)
	e.start()
	e.exists("ConfigMap/" + name + "-one")
	e.parent(name, `{items: []}`)
	e.gone("ConfigMap/" + name + "-one")
}

func TestParentFiltersSelectParents(t *testing.T) {
	e := newEnv(t)
	e.namespace("$NS-other")
	e.rule(`
		parent: {apiVersion: v1, kind: ConfigMap, namespaces: [$NS], selector: "serve=yes"}
		children:
		  - {id: account, apiVersion: v1, kind: ServiceAccount, template: {}}`)
	const serve = `{metadata: {labels: {serve: "yes"}}}`
	for _, name := range []string{"early", "late", "$NS-other/elsewhere"} {
		e.configMap(name, `{}`)
	}
	e.patch("ConfigMap/early", serve)
	e.patch("ConfigMap/$NS-other/elsewhere", serve)
	e.start()
	e.exists("ServiceAccount/early")
	e.settle()
	e.absent("ServiceAccount/late", "ServiceAccount/$NS-other/elsewhere")

	e.patch("ConfigMap/late", serve)
	e.exists("ServiceAccount/late")
}

// A restore gives every object a new UID, and drops owner references and managed fields.
func TestRestoredBackupIsRecognised(t *testing.T) {
	e := newEnv(t)
	e.rule(itemsRule)
	e.parent("a", `{items: [one, two]}`)
	e.start()
	e.expectReady("App/a")
	e.stop()

	backup := e.list("ConfigMap", "dynamicctl.dev/parent")
	e.delete("App/a")
	for _, object := range e.list("ConfigMap", "") {
		e.delete("ConfigMap/" + object.GetName())
	}
	for _, child := range backup {
		e.lookalike(&child, child.GetName())
	}
	kept := e.keep("ConfigMap/a-one")
	e.parent("a", `{items: [one]}`)
	e.start()
	e.gone("ConfigMap/a-two")
	e.expect("ConfigMap/a-one", `.metadata.ownerReferences[0].uid == "`+string(e.uid("App/a"))+`"`)
	kept()
}
