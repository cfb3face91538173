package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// diff runs diff -o json, and fails if that writes anything but dry runs.
func (e *env) diff(args ...string) cliResult {
	e.t.Helper()
	result := e.tryCLI("", append([]string{"diff", "-o", "json"}, args...)...)
	if result.code > 1 {
		e.t.Fatalf("diff exited with %d:\n%s", result.code, result.stderr)
	}
	e.none(result.requests.Writes())
	return result
}

// changes lists what diff printed, as "action Kind/name", sorted.
func (e *env) changes(result cliResult) []string {
	e.t.Helper()
	var printed struct {
		Changes []struct{ Action, Kind, Name string }
	}
	e.must(json.Unmarshal([]byte(result.stdout), &printed))
	var changes []string
	for _, change := range printed.Changes {
		changes = append(changes, change.Action+" "+change.Kind+"/"+change.Name)
	}
	slices.Sort(changes)
	return changes
}

// expectChanges fails unless diff printed just these changes, with the exit code that goes with them.
func (e *env) expectChanges(result cliResult, want ...string) {
	e.t.Helper()
	if strings.Join(e.changes(result), "\n") != e.expand(strings.Join(want, "\n")) || result.code != min(len(want), 1) {
		e.t.Fatalf("want %q, but diff exited with %d:\n%s%s", want, result.code, result.stdout, result.stderr)
	}
}

func TestDiffIgnoresDefaultsAndSpellings(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		status: {}
		children:
		  - id: web
		    apiVersion: apps/v1
		    kind: Deployment
		    template:
		      spec:
		        replicas: 0
		        selector: {matchLabels: {app: web}}
		        template:
		          metadata: {labels: {app: web}, annotations: {}}
		          spec:
		            containers:
		              - name: main
		                image: web
		                resources: {limits: {cpu: "${.spec.cpu}", memory: 1024Mi}, requests: {cpu: 0.5}}`)
	e.parent("a", `{cpu: 1000m}`)
	e.start()
	e.expectReady("App/a")
	e.stop()
	e.mentions(e.cli("diff").stdout, "No changes.")

	e.editRule("1024Mi", "1Gi")
	e.parent("a", `{cpu: 1}`)
	e.expectChanges(e.diff())

	e.parent("a", `{cpu: 2000m}`)
	printed := e.tryCLI("", "diff").stdout
	e.mentions(printed, "# update Deployment/$NS/a for App/$NS/a", `-            cpu: "1"`, `+            cpu: "2"`,
		"0 to create, 1 to update, 0 to replace, 0 to delete.")
	if lines := strings.Count(printed, "\n+ ") + strings.Count(printed, "\n- "); lines != 2 {
		t.Fatalf("%d lines differ, want 2:\n%s", lines, printed)
	}
}

func TestDiffOfEditedParents(t *testing.T) {
	e := newEnv(t)
	e.rule(itemsRule)
	e.parent("a", `{items: [one, two]}`)
	e.parent("b", `{items: [one]}`)
	e.start()
	e.expectReady("App/a")
	e.expectReady("App/b")

	e.write("edits.yaml", `
		{apiVersion: $GROUP/v1, kind: App, metadata: {name: a}, spec: {items: [one, three]}}
		---
		{apiVersion: $GROUP/v1, kind: App, metadata: {name: new}, spec: {items: [one]}}
		---
		{apiVersion: v1, kind: Secret, metadata: {name: stray}}`)
	result := e.diff("-f", "edits.yaml")
	e.expectChanges(result, "create ConfigMap/a-three", "create ConfigMap/new-one", "delete ConfigMap/a-two")
	e.mentions(result.stderr, "Secret/stray is no rule's parent")
	e.absent("App/new", "ConfigMap/a-three")

	broken := e.tryCLI(`{apiVersion: $GROUP/v1, kind: App, metadata: {name: a}, spec: {items: [[]]}}`, "diff", "-f", "-")
	if e.omits(broken.stdout, "# delete"); broken.code != 1 {
		t.Fatalf("a parent that does not render gave exit code %d", broken.code)
	}
	e.mentions(broken.stderr, "error: App/$NS/a")
}

func TestDiffPointsAtAFieldThatTheSchemaLacks(t *testing.T) {
	e := newEnv(t)
	e.rule(diskRule)
	e.write("disk.yaml", `{apiVersion: $GROUP/v1, kind: Disk, metadata: {name: a}, spec: {sise: 2}}`)
	result := e.diff("-f", "disk.yaml")
	e.expectChanges(result, "create ConfigMap/a", "create CustomResourceDefinition/disks.$GROUP")
	e.mentions(result.stderr, `the schema has no .spec.sise; did you mean "size"?`)
	e.omits(result.stdout, "sise")
}

func TestDiffWarnsOfAChildThatTheServerWouldRefuse(t *testing.T) {
	e := newEnv(t)
	e.apply(`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: "not a label: s3cret"}}`)
	e.rule(`
		inputs:
		  login: {apiVersion: v1, kind: Secret, name: login}
		children:
		  - {id: port, apiVersion: v1, kind: Service, template: {spec: {ports: [{port: 99999}]}}}
		  - {id: label, apiVersion: v1, kind: ConfigMap, template: {metadata: {labels: {a: "${$login.data.password | @base64d}"}}}}`)
	e.parent("a", `{}`)
	result := e.diff()
	e.expectChanges(result, "create ConfigMap/a", "create Service/a")
	e.mentions(result.stderr, "Service/$NS/a: as the cluster is now, cannot create it", "99999", "ConfigMap/$NS/a: as the cluster is now")
	e.omits(result.stdout+result.stderr, "s3cret")
}

func TestDiffMasksOldAndNewSecrets(t *testing.T) {
	e := newEnv(t)
	const before, after = "first-s3cret-value", "second-s3cret-value"
	e.apply(`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: ` + before + `}}`)
	e.rule(`
		status: {}
		inputs:
		  login: {apiVersion: v1, kind: Secret, name: login}
		children:
		  - {id: copy, apiVersion: v1, kind: Secret, template: {data: "${$login.data}"}}
		  - id: leaky
		    apiVersion: v1
		    kind: ConfigMap
		    from: .spec.items[]
		    template:
		      metadata: {name: "${$item}"}
		      data: {url: "db://${$login.data.password | @base64d}"}`)
	e.parent("a", `{items: [changed, deleted]}`)
	e.start()
	e.expectReady("App/a")
	e.stop()

	e.patch("Secret/login", `stringData: {password: `+after+`}`)
	e.parent("a", `{items: [changed, created]}`)
	result := e.diff()
	e.expectChanges(result, "create ConfigMap/created", "delete ConfigMap/deleted", "update ConfigMap/changed", "update Secret/a")
	encode := base64.StdEncoding.EncodeToString
	e.mentions(result.stdout, "<masked>", "<masked, before>")
	e.omits(result.stdout+result.stderr, "s3cret", encode([]byte(before))[:12], encode([]byte(after))[:12])
	e.mentions(e.diff("--show-secrets").stdout, "db://"+before, "db://"+after)
}

func TestDiffPredictsWhatRunDoes(t *testing.T) {
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			e := newEnv(t)
			random := rand.New(rand.NewPCG(seed, 0))
			e.rule(randomRule(random))
			for round := range 4 {
				e.disturb(random, round)
				before, predicted := e.childrenByName(), e.diff()
				e.start()
				for _, parent := range e.list("App", "") {
					e.expectReady("App/" + parent.GetName())
				}
				// A parent's status may be from the last round, so wait for the work itself.
				e.eventually(func() error {
					if left := e.changes(e.diff()); left != nil {
						return fmt.Errorf("round %d: run has not done %q", round, left)
					}
					return nil
				})
				e.settle()
				e.stop()
				if difference := cmp.Diff(e.changes(predicted), changesBetween(before, e.childrenByName())); difference != "" {
					t.Fatalf("round %d (-predicted +done):\n%s\n%s%s", round, difference, e.readRule(), predicted.stderr)
				}
			}
		})
	}
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// randomRule has entries that wait for each other, an immutable child, and each way of pruning.
func randomRule(random *rand.Rand) string {
	return fmt.Sprintf(`
		status: {}
		pruneOnRuleChange: %t
		children:
		  - id: items
		    apiVersion: v1
		    kind: ConfigMap
		    from: .spec.items[] | select(. != %q)
		    prune: %s
		    template: {metadata: {name: "${.metadata.name}-${$item}"}, data: {text: "${.spec.text}%s"}}
		  - id: index
		    apiVersion: v1
		    kind: ConfigMap
		    when: .spec.index
		    after: [items]
		    template: {data: {text: "${[$items[].data.text] | tojson}"}}
		  - {id: sealed, apiVersion: v1, kind: Secret, replace: true, template: {immutable: true, stringData: {text: "${.spec.text}"}}}`,
		oneOf(random, true, false), oneOf(random, "p", "q", "none"),
		oneOf(random, "Delete", "DeleteWhenReady", "Retain", "Mark\n    mark: {data: {gone: \"yes\"}}"), oneOf(random, "", "!"))
}

// disturb edits the rule, the parents and the children, while no operator runs.
func (e *env) disturb(random *rand.Rand, round int) {
	e.t.Helper()
	if round > 0 && oneOf(random, true, false) {
		e.rule(randomRule(random))
	}
	for _, name := range []string{"a", "b", "c", "d"} {
		if oneOf(random, true, true, false) {
			e.parent(name, fmt.Sprintf(`{text: %s, index: %t, items: %s}`,
				oneOf(random, "red", "blue"), oneOf(random, true, false), oneOf(random, "[]", "[p]", "[q, r]", "[p, q, r]")))
		}
	}
	for _, child := range e.list("ConfigMap", "dynamicctl.dev/parent") {
		switch random.IntN(6) {
		case 0:
			e.delete("ConfigMap/" + child.GetName())
		case 1:
			e.patch("ConfigMap/"+child.GetName(), `data: {text: drifted}`)
		}
	}
}

func (e *env) childrenByName() map[string]unstructured.Unstructured {
	e.t.Helper()
	children := map[string]unstructured.Unstructured{}
	for _, child := range append(e.list("ConfigMap", "dynamicctl.dev/parent"), e.list("Secret", "dynamicctl.dev/parent")...) {
		children[child.GetKind()+"/"+child.GetName()] = child
	}
	return children
}

func changesBetween(before, after map[string]unstructured.Unstructured) []string {
	var changes []string
	for name, now := range after {
		switch old, existed := before[name]; {
		case !existed:
			changes = append(changes, "create "+name)
		case old.GetUID() != now.GetUID():
			changes = append(changes, "replace "+name)
		case !cmp.Equal(old.Object["data"], now.Object["data"]):
			changes = append(changes, "update "+name)
		}
	}
	for name := range before {
		if _, remains := after[name]; !remains {
			changes = append(changes, "delete "+name)
		}
	}
	slices.Sort(changes)
	return changes
}

func TestDiffOfAFilePredictsKubectlApply(t *testing.T) {
	e := newEnv(t)
	e.rule(`children: [{id: c, apiVersion: v1, kind: ConfigMap, template: {data: {team: '${.metadata.labels.team}', size: '${.spec.size}'}}}]`)
	// The size was set by another client, and the label by the last kubectl apply.
	e.apply(`
		apiVersion: $GROUP/v1
		kind: App
		metadata:
		  name: a
		  labels: {team: blue}
		  annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"metadata":{"name":"a","labels":{"team":"blue"}},"spec":{}}'}
		spec: {size: large}`)
	e.start()
	e.exists("ConfigMap/a")
	diff := e.tryCLI(e.expand(`{apiVersion: $GROUP/v1, kind: App, metadata: {name: a}, spec: {}}`), "diff", "-f", "-").stdout
	e.mentions(diff, "-  team: blue")
	e.omits(diff, "-  size: large")
}
