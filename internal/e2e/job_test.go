package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

// jobRule has a Job, and a ConfigMap that names its image once it has completed.
const jobRule = `
	children:
	  - id: job
	    apiVersion: batch/v1
	    kind: Job
	    replace: true
	    template:
	      spec:
	        backoffLimit: 0
	        ttlSecondsAfterFinished: ${.spec.ttl}
	        template: {spec: {restartPolicy: Never, containers: [{name: main, image: "${.spec.image}"}]}}
	  - {id: done, apiVersion: v1, kind: ConfigMap, after: [job], template: {data: {image: "${.spec.image}", note: "${.spec.note}"}}}
	status: {}`

func (e *env) assertJobRuns(want int) {
	e.t.Helper()
	check := func() error {
		runs := e.writes().Resource("jobs").Where(func(r localcluster.Request) bool { return r.Status == http.StatusCreated })
		if len(runs) != want {
			return fmt.Errorf("the Job ran %d times, want %d:\n%s", len(runs), want, runs)
		}
		return nil
	}
	e.eventually(check)
	e.settle()
	e.must(check())
}

func TestJobRunsOnceForEachRender(t *testing.T) {
	for name, ttl := range map[string]string{"deleted by hand": "null", "deleted at once by its TTL": "0"} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			e.rule(jobRule)
			e.parent("a", `{image: one, ttl: `+ttl+`}`)
			e.start()
			e.expectReady("App/a")
			if ttl == "null" {
				e.delete("Job/a")
			}
			e.gone("Job/a")
			e.assertJobRuns(1)

			e.restart()
			e.patch("App/a", `spec: {note: hello}`)
			e.expect("ConfigMap/a", `.data.note == "hello"`)
			e.expectReady("App/a")
			e.assertJobRuns(1)

			e.patch("App/a", `spec: {image: two}`)
			e.expect("ConfigMap/a", `.data.image == "two"`)
			e.patch("App/a", `spec: {image: one}`)
			e.expect("ConfigMap/a", `.data.image == "one"`)
			e.assertJobRuns(3)
		})
	}
}

func TestJobThatHasNotCompletedRunsAgain(t *testing.T) {
	e := newEnv(t)
	e.rule(jobRule)
	e.parent("a", `{image: unready}`)
	e.start()
	e.expectReason("App/a", "Progressing", "Job/a")
	e.delete("Job/a")
	e.assertJobRuns(2)

	e.parent("a", `{image: failing, ttl: 3600}`)
	e.expectReason("App/a", "ChildFailed", "Job/a")
	e.assertJobRuns(3)
	e.delete("Job/a")
	e.assertJobRuns(4)

	// Nobody has asked for another try of a Job that its TTL deletes.
	e.parent("a", `{image: also-failing, ttl: 0}`)
	e.expectReason("App/a", "ChildFailed", "Job/a", "cleaned up")
	e.assertJobRuns(5)
	e.absent("ConfigMap/a")

	e.parent("a", `{image: good}`)
	e.expect("ConfigMap/a", `.data.image == "good"`)
}
