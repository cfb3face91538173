package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

// The API server's own counters cover every client, so this cluster has no other.
func TestRequestsPerParent(t *testing.T) {
	e := newIsolatedEnv(t, localcluster.Options{APIOnly: true})
	e.rule(`
		status: {text: "${$config.data.text}"}
		children:
		  - {id: config, apiVersion: v1, kind: ConfigMap, template: {data: {text: "${.spec.text}"}}}
		  - {id: account, apiVersion: v1, kind: ServiceAccount, template: {}}
		  - {id: secret, apiVersion: v1, kind: Secret, after: [config], template: {stringData: {key: value}}}`)
	e.parent("warm-up", `{text: first}`) // pays for what the rule costs once
	e.start()
	e.expectReady("App/warm-up")
	e.settle()

	const parents = 20
	setAll := func(text string) func() {
		return func() {
			for i := range parents {
				e.parent(fmt.Sprint("app", i), `{text: `+text+`}`)
			}
			e.eventually(func() error {
				if done := e.jq(e.list("App", ""), `map(select(.status.text == "`+text+`" and .metadata.name != "warm-up")) | length`); done != parents {
					return fmt.Errorf("%v parents are done", done)
				}
				return nil
			})
		}
	}
	for _, phase := range []struct {
		name            string
		action          func()
		writesPerParent float64
	}{
		{"converge", setAll("first"), 4.2},
		{"update", setAll("second"), 2.2},
		{"restart", e.restart, 0},
	} {
		before, err := e.cluster.RequestCounts(t.Context())
		e.must(err)
		requests := e.during(phase.action)
		after, err := e.cluster.RequestCounts(t.Context())
		e.must(err)

		reads, writes := countOperatorRequests(after.Since(before))
		t.Logf("%s of %d parents: %d reads and %d writes by the API server's count", phase.name, parents, reads, writes)
		// Starting may read the rule's record and the parent's CRD, which is not a cost per parent.
		if phase.name == "restart" {
			reads = len(requests.Verb("get").Where(func(r localcluster.Request) bool { return strings.HasPrefix(r.Name, "app") && r.Namespace != "" }))
		} else {
			e.none(requests.Verb("get", "list"))
		}
		if reads > 0 || float64(max(writes, len(requests.Writes()))) > phase.writesPerParent*parents {
			t.Errorf("%s: %d reads and %d writes:\n%s", phase.name, reads, writes, requests)
		}
	}
}

// countOperatorRequests leaves out the test's own edits and lists of parents, and the server's housekeeping.
func countOperatorRequests(counts localcluster.RequestCounts) (reads, writes int) {
	for class, n := range counts {
		ours := slices.Contains([]string{"configmaps", "serviceaccounts", "secrets", "events", "apps"}, class.Resource)
		switch {
		case !ours || class.Verb == "WATCH" || class.Verb == "LIST":
		case class.Verb == "GET":
			reads += n
		case class.Resource != "apps" || class.Subresource == "status":
			writes += n
		}
	}
	return reads, writes
}

func TestRestartWritesOnlyForTheEditedParent(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule)
	const parents, writers = 1000, 8
	var created sync.WaitGroup
	for writer := range writers {
		created.Go(func() {
			for i := writer; i < parents; i += writers {
				e.parent(fmt.Sprint("app", i), `{text: first}`)
			}
		})
	}
	created.Wait()
	e.start()
	e.expectReady("App/app999")
	e.settle()
	if ready := e.jq(e.list("App", ""), `map(select(condition("Ready").status == "True")) | length`); ready != parents {
		t.Fatalf("%v parents are ready", ready)
	}

	writes := e.during(func() {
		e.restart()
		e.parent("app999", `{text: second}`)
		e.expect("ConfigMap/app999", `.data.text == "second"`)
	}).Writes()
	e.none(writes.Where(func(r localcluster.Request) bool { return r.Name != "app999" }))
}

func TestUnrelatedRuleEditRewritesNoChild(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule)
	e.parent("a", `{text: hello}`)
	e.start()
	e.expectReady("App/a")

	requests := e.during(func() {
		e.rule(configRule + `
			  - {id: account, apiVersion: v1, kind: ServiceAccount, template: {}}`)
		e.exists("ServiceAccount/a")
	})
	e.none(requests.Writes().Resource("configmaps").Named("a"))
}
