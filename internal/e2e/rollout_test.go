package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// rolloutRule has ConfigMaps first, last and one for each of spec.middle. One is ready
// while its annotation "runs" names its version, so the test decides when.
func rolloutRule(rollout string) string {
	return `
		children:
		  - &part
		    id: first
		    apiVersion: v1
		    kind: ConfigMap
		    from: '"first"'
		    ready: $live.metadata.annotations.runs == $child.data.version
		    template:
		      metadata: {name: "${$item}"}
		      data: {version: "${.spec.version}", note: "${.spec.note}"}
		  - {<<: *part, id: middle, from: ".spec.middle[]?"}
		  - {<<: *part, id: last, from: '"last"'}
		rollout: ` + rollout + `
		status: {rollout: "${$rollout}"}`
}

func (e *env) rolloutRun(version string, names ...string) {
	e.t.Helper()
	for _, name := range names {
		e.expect("ConfigMap/"+name, `.data.version == "`+version+`"`)
		e.patch("ConfigMap/"+name, `metadata: {annotations: {runs: `+version+`}}`)
	}
}

// rolloutInstall brings App/a up at v1.
func (e *env) rolloutInstall(rollout string, middle ...string) {
	e.t.Helper()
	e.rule(rolloutRule(rollout))
	e.parent("a", `{version: v1, middle: [`+strings.Join(middle, ",")+`]}`)
	e.start()
	e.rolloutRun("v1", append(middle, "last", "first")...)
	e.expectReady("App/a")
}

// rolloutRestsAt waits until the rollout rests at a stage, with versions such as "first=v2 last=v1".
func (e *env) rolloutRestsAt(stage int, versions string) {
	e.t.Helper()
	e.expect("App/a", fmt.Sprintf(`.status.observedGeneration == .metadata.generation and .status.rollout == {active: true, stage: %d}`, stage))
	e.settle()
	for pair := range strings.FieldsSeq(versions) {
		name, version, _ := strings.Cut(pair, "=")
		e.assert("ConfigMap/"+name, `.data.version == "`+version+`"`)
	}
}

func TestRolloutStagesOnlyWhatTheTriggerSees(t *testing.T) {
	e := newEnv(t)
	e.rolloutInstall(`{stages: [first, middle, last], trigger: $child.data.version}`)

	e.patch("App/a", `spec: {version: v2}`)
	e.rolloutRestsAt(0, "first=v2 last=v1")
	e.expectReason("App/a", "Progressing", "stage 0", "ConfigMap/first")
	e.expectEvent("App/a", "Normal", "stage 0")

	// The empty stage keeps its number.
	e.rolloutRun("v2", "first")
	e.rolloutRestsAt(2, "last=v2")
	e.expectEvent("App/a", "Normal", "stage 2")
	e.rolloutRun("v2", "last")
	e.expectReady("App/a")
	e.assert("App/a", `.status.rollout | .active == false and .stage == null`)

	// An unready child starts no rollout, and holds neither other changes nor new children.
	e.patch("ConfigMap/first", `metadata: {annotations: {runs: nothing}}`)
	e.expectReason("App/a", "Progressing", "ConfigMap/first")
	e.patch("App/a", `spec: {note: hello, middle: [m1]}`)
	e.expect("ConfigMap/last", `.data.note == "hello"`)
	e.exists("ConfigMap/m1")
	e.expectReason("App/a", "Progressing")
	e.assert("App/a", `.status.rollout.active == false`)
}

func TestRolloutStillCreatesAndRemovesChildren(t *testing.T) {
	e := newEnv(t)
	e.rolloutInstall(`{stages: [first, [middle, last]]}`, "m1")
	e.patch("App/a", `spec: {version: v2, middle: [m2]}`)
	e.gone("ConfigMap/m1")
	e.rolloutRestsAt(0, "first=v2 m2=v2 last=v1")

	// Without a trigger any change is staged, and drift does not let it through.
	e.patch("ConfigMap/last", `data: {version: v0}`)
	e.settle()
	e.assert("ConfigMap/last", `.data.version != "v2"`)
	e.rolloutRun("v2", "first", "last", "m2")
	e.expectReady("App/a")
	e.patch("ConfigMap/first", `metadata: {annotations: {runs: nothing}}`)
	e.expectReason("App/a", "Progressing")
	e.patch("App/a", `spec: {note: hello}`)
	e.rolloutRestsAt(0, "")
	e.assert("ConfigMap/last", `.data.note == null`)
}

func TestRolloutKeepsToMaxUnavailable(t *testing.T) {
	for name, limit := range map[string]string{"number": "2", "percentage": "50%"} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			e.rolloutInstall(`{stages: [[first], middle, last], maxUnavailable: `+limit+`}`, "m1", "m2", "m3", "m4")
			e.patch("App/a", `spec: {version: v2}`)
			e.rolloutRun("v2", "first")
			e.rolloutRestsAt(1, "m1=v2 m2=v2 m3=v1 m4=v1")
			e.restart()
			e.rolloutRun("v2", "m2")
			e.expect("ConfigMap/m3", `.data.version == "v2"`)
			e.rolloutRestsAt(1, "m4=v1 last=v1")
			e.rolloutRun("v2", "m1", "m3", "m4", "last")
			e.expectReady("App/a")
		})
	}
}

func TestRolloutStallsPastItsTimeoutAndGoesOn(t *testing.T) {
	e := newEnv(t)
	e.rolloutInstall(`{stages: [first, middle, last], timeout: 2s}`, "m1")
	e.patch("App/a", `spec: {version: v2}`)
	e.rolloutRun("v2", "first")
	e.expectReason("App/a", "RolloutTimeout", "stage 1", "ConfigMap/m1")
	e.assert("App/a", `condition("Stalled").status == "True"`)
	e.expectEvent("App/a", "Warning RolloutTimeout")
	e.settle()
	e.none(e.during(e.restart).Writes().Resource("apps", "configmaps"))
	e.rolloutRestsAt(1, "last=v1")

	e.rolloutRun("v2", "m1", "last")
	e.expectReady("App/a")
	e.assert("App/a", `condition("Stalled") == null`)
}

func TestRolloutIsTakenOverByANewerSpec(t *testing.T) {
	e := newEnv(t)
	e.rolloutInstall(`{stages: [first, middle, last], maxUnavailable: 1}`, "m1", "m2")
	e.patch("App/a", `spec: {version: v2}`)
	e.rolloutRun("v2", "first", "m1")
	e.rolloutRestsAt(1, "m2=v2 last=v1")

	// m2 never ran v2. It is mended first, and takes no healthy child down with it.
	e.patch("App/a", `spec: {version: v3}`)
	e.expect("ConfigMap/m2", `.data.version == "v3"`)
	e.settle()
	e.assert("ConfigMap/m1", `.data.version == "v2"`)
	e.rolloutRun("v3", "m2")
	e.rolloutRestsAt(0, "first=v3 m1=v2 last=v1")
	e.rolloutRun("v3", "first", "m1", "last")
	e.expectReady("App/a")
}

func TestRolloutSkipsStagesForOneGeneration(t *testing.T) {
	e := newEnv(t)
	e.rolloutInstall(`{stages: [first, middle, last]}`)
	e.patch("App/a", `spec: {version: v2}`)
	e.rolloutRestsAt(0, "last=v1")
	e.patch("App/a", fmt.Sprintf(`metadata: {annotations: {dynamicctl.dev/skip-stages: "%d"}}`, e.get("App/a").GetGeneration()))
	e.rolloutRun("v2", "last", "first")
	e.expectReady("App/a")

	e.patch("App/a", `spec: {version: v3}`)
	e.rolloutRestsAt(0, "first=v3 last=v2")
}

func TestRolloutMayNotContradictAfter(t *testing.T) {
	e := newEnv(t)
	e.rule(`
		children:
		  - {id: database, apiVersion: v1, kind: ConfigMap, template: {}}
		  - {id: api, apiVersion: v1, kind: Secret, after: [database], template: {}}
		rollout: {stages: [api, database]}`)
	result := e.tryCLI("", "check")
	if result.code != 1 {
		t.Fatalf("check exited with %d, want 1", result.code)
	}
	e.mentions(result.stdout+result.stderr, "rule.yaml:", "api", "database", "stage")
}

func TestRolloutExampleInTheManualWorks(t *testing.T) {
	e := newEnv(t)
	_, example, _ := strings.Cut(e.fileText(repoRoot+"/docs/rollouts.md"), "```yaml\n")
	example, _, _ = strings.Cut(example, "```")
	e.write("rules/shop.yaml", strings.Replace(example, "example.com/v1", "$GROUP/v1", 1))
	e.start()
	e.apply(`{apiVersion: $GROUP/v1, kind: Shop, metadata: {name: acme}, spec: {version: "1", regions: [eu, us]}}`)
	e.expectReady("Shop/acme")

	release := e.cluster.Kubelet.Hold(e.ns, "example.com/shop:2")
	e.patch("Shop/acme", `spec: {version: "2"}`)
	e.expectReason("Shop/acme", "Progressing", "acme-database")
	e.assert("Shop/acme", `.status.stage == 0`)
	release()
	e.expectReady("Shop/acme")
	var order []string
	for _, write := range e.writes().Resource("deployments") {
		if strings.Contains(write.Body, "shop:2") {
			order = append(order, write.Name)
		}
	}
	if got, want := strings.Join(order, " "), "acme-database acme-api acme-eu acme-us"; got != want {
		t.Fatalf("upgraded in the order %s, want %s", got, want)
	}
}
