package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestDriftIsRepaired(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule)
	e.parent("a", `{text: hello}`)
	e.start()
	kept := e.keep("ConfigMap/a")

	for _, drift := range []string{
		`data: {text: changed, theirs: stays}`,
		`data: {text: null}`,
		`metadata: {labels: null}`,
		`metadata: {annotations: null}`,
		`metadata: {ownerReferences: null}`,
	} {
		e.patch("ConfigMap/a", drift)
		e.expect("ConfigMap/a", `.data == {text: "hello", theirs: "stays"} and (.metadata | .labels and .annotations and .ownerReferences)`)
	}
	kept()
}

func TestDeletedChildComesBackEachTime(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule)
	e.parent("a", `{text: hello}`)
	e.start()
	for range 3 {
		old := e.uid("ConfigMap/a")
		e.delete("ConfigMap/a")
		e.expect("ConfigMap/a", fmt.Sprintf(`.metadata.uid != %q`, old))
	}
}

// Applying again would merge the two ports, which the server refuses.
func TestEditedServicePortIsRepaired(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		children:
		  - {id: service, apiVersion: v1, kind: Service, template: {spec: {ports: [{name: web, port: 80}]}}}`)
	e.parent("a", `{}`)
	e.start()
	kept := e.keep("Service/a")
	e.patch("Service/a", `spec: {ports: [{name: web, port: 81}]}`)
	e.expect("Service/a", `[.spec.ports[].port] == [80]`)
	e.quiet()
	kept()
}

func TestWhatTheServerFillsInIsNotDrift(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		status: {}
		children:
		  - id: database
		    apiVersion: apps/v1
		    kind: StatefulSet
		    template:
		      spec:
		        selector: {matchLabels: {app: db}}
		        volumeClaimTemplates:
		          - metadata: {name: data}
		            spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1024Mi}}}
		        template:
		          metadata: {labels: {app: db}, annotations: {}}
		          spec:
		            tolerations: [{key: dedicated}]
		            containers:
		              - name: main
		                image: db
		                ports: [{containerPort: 5432}]
		                env: [{name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
		                resources: {limits: {cpu: 1000m, memory: 1024Mi}, requests: {cpu: "0.5"}}
		              - {name: whole, image: db, resources: {limits: {cpu: 1}}}
		              - {name: bare, image: db, resources: {}}
		  - id: binding
		    apiVersion: rbac.authorization.k8s.io/v1
		    kind: RoleBinding
		    template: {subjects: [], roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}}
		  - id: part
		    apiVersion: $GROUP/v1
		    kind: Part
		    template: {metadata: {annotations: {}, labels: {}, finalizers: []}, spec: {list: [], map: {}, nothing: null}}`)
	e.installPart()
	e.parent("a", `{}`)
	e.start()
	e.expectReady("App/a")
	kept := e.keep("Pod/a-0")
	e.quiet()

	e.none(e.during(e.restart).Writes())
	e.none(e.during(func() { e.patch("App/a", `metadata: {annotations: {touched: "yes"}}`) }).Writes())
	e.omits(e.cli("diff").stdout, "@@")
	kept()
}

func TestStringDataKeysCanBeRemovedAndRepaired(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		children:
		  - {id: secret, apiVersion: v1, kind: Secret, template: {stringData: "${.spec}"}}`)
	e.parent("a", `{a: one, b: two}`)
	e.start()
	e.expect("Secret/a", `.data | keys == ["a", "b"]`)

	const onlyA = `.data == {a: ("one" | @base64)}`
	e.parent("a", `{a: one}`)
	e.expect("Secret/a", onlyA)
	e.patch("Secret/a", `stringData: {a: changed}`)
	e.expect("Secret/a", onlyA)
	e.quiet()
}

func TestWriteFightIsBoundedAndEnds(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule)
	e.parent("a", `{text: ours}`)
	e.start()
	e.expectReady("App/a")

	started := time.Now()
	for e.check("App/a", `condition("Ready").reason == "Conflict"`) != nil || time.Since(started) < 3*time.Second {
		e.patch("ConfigMap/a", `data: {text: theirs}`)
		repairs := len(e.writes().Resource("configmaps").Named("a"))
		if allowed := 12 + int(time.Since(started)/(5*time.Second)); repairs > allowed {
			t.Fatalf("%d writes to the child in %s", repairs, time.Since(started))
		}
		if time.Since(started) > *patience {
			t.Fatal("the parent never reports the fight")
		}
		time.Sleep(30 * time.Millisecond)
	}

	e.expect("ConfigMap/a", `.data.text == "ours"`)
	e.expectReady("App/a")
}

func TestManyChildrenAndEditsAreNotAFight(t *testing.T) {
	e := newEnv(t)
	e.rule(itemsRule + `
		  - {id: config, apiVersion: v1, kind: ConfigMap, template: {data: {text: "${.spec.text}"}}}`)
	e.editRule(".spec.items[]?", "range(200)")
	e.start()
	for edit := range 12 {
		e.parent("a", fmt.Sprintf(`{text: edit%d}`, edit))
		e.expect("ConfigMap/a", fmt.Sprintf(`.data.text == "edit%d"`, edit))
	}
	e.expectReady("App/a")
	e.exists("ConfigMap/a-199")
	e.omits(strings.Join(e.events("App/a"), "\n")+e.writes().Resource("apps").Bodies(), "Conflict")
}
