package e2e

import "testing"

func TestDefaultReadiness(t *testing.T) {
	e := newEnv(t)
	const podSpec = `{restartPolicy: Never, containers: [{name: main, image: "${.spec.image}"}]}`
	e.rule(`
		status: {}
		children:
		  - {id: web, apiVersion: apps/v1, kind: Deployment, when: .spec.kind == "Deployment", template: {spec: {` + workloadFields + `}}}
		  - {id: job, apiVersion: batch/v1, kind: Job, when: .spec.kind == "Job", template: {spec: {backoffLimit: 0, template: {spec: ` + podSpec + `}}}}
		  - {id: pod, apiVersion: v1, kind: Pod, when: .spec.kind == "Pod", template: {spec: ` + podSpec + `}}
		  - {id: service, apiVersion: v1, kind: Service, when: .spec.kind == "Service", template: {spec: {type: LoadBalancer, ports: [{port: 80}]}}}`)
	cases := []struct{ name, kind, image, reason string }{
		{"available", "Deployment", "web", "Reconciled"},
		{"unavailable", "Deployment", "unready", "Progressing"},
		{"completed", "Job", "task", "Reconciled"},
		{"running", "Job", "unready", "Progressing"},
		{"failed-job", "Job", "failing", "ChildFailed"},
		{"failed-pod", "Pod", "failing", "ChildFailed"},
		{"balancer", "Service", "none", "Progressing"},
	}
	for _, c := range cases {
		e.parent(c.name, `{kind: `+c.kind+`, image: `+c.image+`}`)
	}
	e.start()
	e.expect("Job/running", `.status.active == 1`)
	e.settle()
	for _, c := range cases {
		e.expectReason("App/"+c.name, c.reason)
	}

	e.setStatus("Service/balancer", `{loadBalancer: {ingress: [{hostname: web.example}]}}`)
	e.expectReady("App/balancer")
}

func TestReadyExpression(t *testing.T) {
	e := newEnv(t)
	e.installPart()
	e.rule(`
		status: {}
		children:
		  - id: part
		    apiVersion: $GROUP/v1
		    kind: Part
		    ready: if $live.status.problem then error($live.status.problem) else $live.status.up end
		    template: {spec: "${.spec}"}`)
	e.parent("a", `{version: 1}`)
	e.start()
	e.expectReason("App/a", "Progressing", "Part")

	e.setStatus("Part/a", `{problem: the disk is full}`)
	e.expectReason("App/a", "ChildFailed", "the disk is full")

	e.setStatus("Part/a", `{problem: null, up: true, observedGeneration: 1}`)
	e.expectReady("App/a")

	e.parent("a", `{version: 2}`)
	e.expectReason("App/a", "Progressing")
	e.setStatus("Part/a", `{observedGeneration: 2}`)
	e.expectReady("App/a")
}
