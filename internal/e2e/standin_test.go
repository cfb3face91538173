package e2e

import "testing"

func TestKubeletStandInFollowsImageNames(t *testing.T) {
	e := newEnv(t)
	release := e.cluster.Kubelet.Hold(e.ns, "held")
	e.apply(`
		apiVersion: apps/v1
		kind: DaemonSet
		metadata: {name: held}
		spec:
		  selector: {matchLabels: {app: held}}
		  template: {metadata: {labels: {app: held}}, spec: {containers: [{name: main, image: held}]}}
		---
		apiVersion: batch/v1
		kind: Job
		metadata: {name: good}
		spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: good}]}}}
		---
		apiVersion: batch/v1
		kind: Job
		metadata: {name: bad}
		spec: {backoffLimit: 0, template: {spec: {restartPolicy: Never, containers: [{name: main, image: failing}]}}}
		---
		{apiVersion: v1, kind: Pod, metadata: {name: bound}, spec: {nodeName: local, containers: [{name: main, image: unready}]}}`)

	e.expect("Job/good", `condition("Complete").status == "True"`)
	e.expect("Job/bad", `condition("Failed").status == "True"`)
	e.expect("Pod/bound", `.status.phase == "Running" and condition("Ready").status == "False"`)
	e.expect("DaemonSet/held", `.status.currentNumberScheduled == 1 and .status.numberReady == 0`)

	release()
	e.expect("DaemonSet/held", `.status.numberReady == 1`)
	e.delete("Pod/bound")
	e.gone("Pod/bound")
}
