package e2e

import "testing"

const replicasRule = `
	children:
	  - id: web
	    apiVersion: apps/v1
	    kind: Deployment
	    template: {spec: {replicas: "${.spec.replicas}", ` + workloadFields + `}}`

const ignoringReplicasRule = replicasRule + `
	    ignore: [.spec.replicas]`

func TestIgnoredFieldIsSetOnceAndLeftToOthers(t *testing.T) {
	e := newEnv(t)
	e.rule(ignoringReplicasRule)
	e.parent("a", `{replicas: 2, image: "web:1"}`)
	e.start()
	e.expect("Deployment/a", `.spec.replicas == 2`)

	e.patch("Deployment/a", `spec: {replicas: 7}`, "scale")
	e.parent("a", `{replicas: 3, image: "web:2"}`)
	e.expect("Deployment/a", `.spec.template.spec.containers[0].image == "web:2"`)
	e.quiet()
	e.assert("Deployment/a", `.spec.replicas == 7`)
}

func TestStartingToIgnoreAFieldDoesNotResetIt(t *testing.T) {
	e := newEnv(t)
	e.rule(replicasRule)
	e.parent("a", `{replicas: 5, image: "web:1"}`)
	e.start()
	e.exists("Deployment/a")

	e.rule("status: {edited: true}" + ignoringReplicasRule)
	e.expect("App/a", `.status.edited`)
	e.assert("Deployment/a", `.spec.replicas == 5 and .metadata.generation <= 2`)
	e.parent("a", `{replicas: 2, image: "web:2"}`)
	e.expect("Deployment/a", `.spec.template.spec.containers[0].image == "web:2"`)
	e.assert("Deployment/a", `.spec.replicas == 5`)
	for _, write := range e.writes().Resource("deployments") {
		e.mentions(write.Body, `"replicas":5`)
	}
}
