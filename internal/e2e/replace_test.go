package e2e

import (
	"strings"
	"testing"
)

const jobEntry = `apiVersion: batch/v1, kind: Job, template: {spec: {` +
	`template: {spec: {restartPolicy: Never, containers: [{name: main, image: "${.spec.value}"}]}}}}`

func TestImmutableFieldIsReplacedOnlyOnRequest(t *testing.T) {
	// Each entry puts .spec.value in an immutable field, where an empty one is invalid.
	for kind, entry := range map[string]string{
		"Job": jobEntry,
		"Deployment": `apiVersion: apps/v1, kind: Deployment, template: {spec: {selector: {matchLabels: {"${.spec.value}": app}}, ` +
			`template: {metadata: {labels: {"${.spec.value}": app}}, spec: {containers: [{name: main, image: web}]}}}}`,
		"Secret": `apiVersion: v1, kind: Secret, template: {type: "example.com/${.spec.value}", stringData: {"${.spec.value}": text}}`,
	} {
		t.Run(kind, func(t *testing.T) {
			e := newEnv(t)
			e.rule(`
				status: {}
				children:
				  - {id: fixed, replace: false, ` + entry + `}`)
			e.parent("a", `{value: first}`)
			e.start()
			e.expectReady("App/a")
			kept := e.keep(kind + "/a")

			e.parent("a", `{value: second}`)
			e.expectReason("App/a", "ApplyFailed", kind, "immutable")
			kept()

			e.editRule("replace: false", "replace: true")
			e.expectReady("App/a")
			e.assert(kind+"/a", `tojson | contains("second") and (contains("first") | not)`)
			kept = e.keep(kind + "/a")

			e.parent("a", `{value: ""}`)
			e.expectReason("App/a", "ApplyFailed", kind)
			kept()
			if deletes := e.writes().Verb("delete").Resource(strings.ToLower(kind) + "s"); len(deletes) != 1 {
				t.Errorf("want one replacement, got:\n%s", deletes)
			}
		})
	}
}

func TestReplacedJobLeavesNoPods(t *testing.T) {
	e := newEnv(t)
	e.rule(`children: [{id: job, replace: true, ` + jobEntry + `}]`)
	e.parent("a", `{value: first}`)
	e.start()
	e.expect("Job/a", `.status.succeeded == 1`)
	pod := e.list("Pod", "")[0].GetName()

	e.parent("a", `{value: second}`)
	e.gone("Pod/" + pod)
}
