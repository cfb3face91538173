package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

// canaryRule gives each App a ConfigMap of its name that shows the rule's revision. With a revision
// that begins with "gated", it is ready only once that revision is approved.
func canaryRule(canary string) string {
	return `
	canary: ` + canary + `
	status: {}
	children:
	  - id: config
	    apiVersion: v1
	    kind: ConfigMap
	    ready: >-
	      $live.data as {$revision, $text, $approved}
	      | $text != "sick" and ($approved == $revision or ($revision | startswith("gated") | not))
	    template: {data: {revision: first, text: "${.spec.text}"}}`
}

const (
	oneAtATime = "{batch: 1, timeout: 1h}"
	// extraEntry can be appended to canaryRule.
	extraEntry = `
	  - {id: extra, apiVersion: v1, kind: ConfigMap, template: {metadata: {name: "${.metadata.name}-extra"}}}`
)

// atRevision is a canaryRule after an edit.
func atRevision(spec, revision string) string {
	return strings.Replace(spec, "revision: first", "revision: "+revision, 1)
}

// newFleet writes a rule, and creates the Apps p0, p1 and so on.
func (e *env) newFleet(spec string, size int) {
	e.t.Helper()
	e.rule(spec)
	for i := range size {
		e.parent(fmt.Sprint("p", i), `{text: hello}`)
	}
}

// startFleet is newFleet with a running operator, which has made all Apps ready.
func (e *env) startFleet(spec string, size int) gaugePage {
	e.t.Helper()
	e.newFleet(spec, size)
	page := e.startWithGauges()
	e.expectFleetReady()
	return page
}

func (e *env) expectFleetReady() {
	e.t.Helper()
	for _, app := range e.list("App", "") {
		e.expectReady("App/" + app.GetName())
	}
}

// expectRevisions waits until p0, p1 and so on show these revisions, given with spaces between them.
func (e *env) expectRevisions(revisions string) {
	e.t.Helper()
	e.eventually(func() error {
		var shown []string
		for _, child := range e.list("ConfigMap", "dynamicctl.dev/rule") {
			if revision, ok := e.jq(&child, ".data.revision").(string); ok {
				shown = append(shown, revision)
			}
		}
		if !slices.Equal(shown, strings.Fields(revisions)) {
			return fmt.Errorf("the parents are on %v, not on [%s]", shown, revisions)
		}
		return nil
	})
}

// holdsAt is expectRevisions for a canary that then goes no further.
func (o *operator) holdsAt(revisions string) {
	o.env.t.Helper()
	o.env.expectRevisions(revisions)
	o.settle()
	o.env.expectRevisions(revisions)
}

// approve makes parents ready on the revision "gated".
func (e *env) approve(parents ...string) {
	e.t.Helper()
	for _, name := range parents {
		e.patch("ConfigMap/"+name, `data: {approved: gated}`)
	}
}

// reachedOnly fails if a revision was ever sent for other parents than these.
func (o *operator) reachedOnly(revision string, parents ...string) {
	o.env.t.Helper()
	o.env.none(o.writes().Verb("apply").Where(func(r localcluster.Request) bool {
		return strings.Contains(r.Body, `"revision":"`+revision+`"`) && !slices.Contains(parents, r.Name)
	}))
}

// revision is the hash of the rule as its file has it now.
func (e *env) revision() string {
	e.t.Helper()
	return e.jq(json.RawMessage(e.tryCLI("", "status", "-o", "json").stdout), ".rules[0].revision").(string)
}

func TestEditThatNeverTurnsReadyStaysWithOneParent(t *testing.T) {
	e := newEnv(t)
	spec, others := canaryRule(oneAtATime), strings.Repeat(" first", 9)
	e.startFleet(spec, 10)

	e.rule(atRevision(spec, "gated") + extraEntry)
	e.holdsAt("gated" + others)
	e.restart()
	e.parent("p9", `{text: edited}`)
	e.expect("ConfigMap/p9", `.data == {revision: "first", text: "edited"}`)
	e.delete("ConfigMap/p8")
	e.holdsAt("gated" + others)

	e.rule(spec)
	e.expectRevisions("first" + others)
	e.gone("ConfigMap/p0-extra")
	e.expectFleetReady()
	e.reachedOnly("gated", "p0")
}

func TestEditSpreadsBatchByBatch(t *testing.T) {
	for name, batch := range map[string]string{"number": "2", "percentage": "45%"} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			spec := canaryRule("{batch: " + batch + ", timeout: 1h}")
			e.startFleet(spec, 5)

			e.rule(atRevision(spec, "gated"))
			e.expectRevisions("gated gated first first first")
			e.approve("p0")
			e.holdsAt("gated gated first first first")
			e.approve("p1")
			e.expectRevisions("gated gated gated gated first")
			e.approve("p2", "p3")
			e.expectRevisions("gated gated gated gated gated")
			e.approve("p4")
			e.expectEvent("App/p4", "Normal CanarySucceeded", e.revision())
			e.quiet()
		})
	}
}

func TestParentsThatProveNothingDoNotCount(t *testing.T) {
	e := newEnv(t)
	spec := canaryRule(oneAtATime)
	e.startFleet(spec, 5)
	e.parent("p0", `{text: sick}`)
	e.expectReason("App/p0", "Progressing")

	e.rule(atRevision(spec, "gated"))
	e.holdsAt("first gated first first first")
	e.patch("App/p1", `metadata: {annotations: {dynamicctl.dev/paused: "true"}}`)
	e.expectRevisions("first gated gated first first")
	e.patch("App/p2", `metadata: {finalizers: [$GROUP/held]}`)
	e.delete("App/p2")
	e.expectRevisions("first gated gated gated first")
	e.patch("App/p3", `metadata: {labels: {dynamicctl.dev/shard: elsewhere}}`)
	e.holdsAt("first gated gated gated gated")
	e.approve("p4")
	e.expectRevisions("gated gated gated gated gated")
}

func TestBatchThatIsNotReadyInTimeGoesBack(t *testing.T) {
	e := newEnv(t)
	spec := canaryRule("{batch: 2, timeout: 2s}")
	e.startFleet(spec, 3)

	e.rule(atRevision(spec, "gated"))
	e.expectEvent("App/p0", "Warning CanaryFailed", "$NS/p0 is not ready after 2s")
	e.holdsAt("first first first")
	e.expectFleetReady()
	e.reachedOnly("gated", "p0", "p1")
}

func TestFailedBatchTakesTheEarlierOnesBackWithIt(t *testing.T) {
	for name, c := range map[string]struct{ revision, why string }{
		"render": {`'${if .metadata.name == "p1" then error("no way") else "second" end}'`, "no way"},
		"apply":  {`second, '${if .metadata.name == "p1" then "not a key" else "key" end}': x`, "not a key"},
	} {
		t.Run(name, func(t *testing.T) {
			e := newEnv(t)
			spec := canaryRule(oneAtATime)
			e.startFleet(spec, 3)
			kept := e.keep("ConfigMap/p0", "ConfigMap/p1", "ConfigMap/p2")

			e.rule(atRevision(spec, c.revision))
			e.expectEvent("App/p1", "Warning CanaryFailed", "$NS/p1", c.why)
			e.expectRevisions("first first first")
			e.expectFleetReady()
			e.mentions(e.writes().Named("p0").Bodies(), `"revision":"second"`)
			e.reachedOnly("second", "p0", "p1")
			e.settle()

			e.none(e.during(e.restart).Writes())
			e.parent("p3", `{text: new}`)
			e.expectRevisions("first first first first")
			kept()
		})
	}
}

func TestFaultOfTheAPIServerDoesNotStopACanary(t *testing.T) {
	e := newEnv(t)
	spec := canaryRule(oneAtATime)
	e.startFleet(spec, 2)
	heal := e.failWhere(http.StatusInternalServerError, func(r localcluster.Request) bool { return r.Resource == "configmaps" && r.Name == "p0" })

	e.rule(atRevision(spec, "second"))
	e.expectReason("App/p0", "ApplyFailed")
	heal()
	e.expectRevisions("second second")
}

// stopCanary makes a parent that is on trial fail to render, and lets it recover on the stable revision.
func (e *env) stopCanary(parent string) {
	e.t.Helper()
	e.patch("App/"+parent, `spec: {text: [not, text]}`)
	e.expectEvent("App/"+parent, "CanaryFailed")
	e.patch("App/"+parent, `spec: {text: hello}`)
}

func TestGoingBackDeletesOnlyWhatTheFailedRevisionCreated(t *testing.T) {
	e := newEnv(t)
	entry := func(id, fields string) string {
		return strings.ReplaceAll(strings.TrimSuffix(extraEntry, "}"), "extra", id) + fields + "}"
	}
	spec := canaryRule(oneAtATime)
	e.startFleet(spec+entry("held", "")+entry("dropped", ""), 2)
	e.rule(spec + entry("dropped", ""))
	e.expectLog("CanarySucceeded")

	e.rule("pruneOnRuleChange: true" + atRevision(spec, "gated") + extraEntry + entry("retained", ", prune: Retain"))
	kept := e.keep("ConfigMap/p0-held", "ConfigMap/p0-dropped", "ConfigMap/p0-retained")
	e.exists("ConfigMap/p0-extra")
	e.mentions(e.tryCLI("", "prune", "$RULE", "--yes").stderr, "canary")
	e.stopCanary("p0")
	e.gone("ConfigMap/p0-extra")
	e.settle()
	kept()
	e.none(e.writes().Verb("delete").Where(func(r localcluster.Request) bool { return r.Name != "p0-extra" }))

	// The file still holds the failed revision, which does not want what the parents are using.
	inUse := e.keep("ConfigMap/p0-dropped", "ConfigMap/p1-dropped")
	e.cli("prune", "$RULE", "--yes")
	e.gone("ConfigMap/p0-held")
	inUse()
}

func TestGoingBackKeepsWhatTheFailedRevisionAdopted(t *testing.T) {
	e := newEnv(t)
	spec := "pruneOnRuleChange: true" + canaryRule(oneAtATime)
	e.startFleet(spec, 1)
	e.configMap("p0-extra", `{precious: data}`)
	kept := e.keep("ConfigMap/p0-extra")

	e.rule(atRevision(spec, "gated") + strings.Replace(extraEntry, "template", "ownership: Adopt, template", 1))
	e.expect("ConfigMap/p0-extra", `.metadata.ownerReferences != null`)
	e.stopCanary("p0")
	e.holdsAt("first")
	kept()
}

func TestChildThatOutlivesAFailedCanaryIsHeldLikeAnyOther(t *testing.T) {
	e := newEnv(t)
	spec, optional := canaryRule(oneAtATime), strings.Replace(extraEntry, "template", "when: .spec.extra, template", 1)
	e.startFleet(spec+optional, 1)
	e.rule(atRevision(spec, "gated") + optional)
	e.expectRevisions("gated")
	e.patch("App/p0", `spec: {extra: true}`)
	kept := e.keep("ConfigMap/p0-extra")
	e.stopCanary("p0")
	e.holdsAt("first")

	e.rule(atRevision(spec, "second"))
	e.holdsAt("second")
	kept()
	e.expectReason("App/p0", "PruneHeld")
}

func TestEditPrunesOnlyOnceItHasReachedAllParents(t *testing.T) {
	e := newEnv(t)
	spec := "pruneOnRuleChange: true" + canaryRule(oneAtATime)
	e.startFleet(spec+extraEntry, 2)

	e.rule(atRevision(spec, "gated"))
	e.expectRevisions("gated first")
	e.approve("p0")
	e.holdsAt("gated gated")
	e.none(e.writes().Verb("delete"))
	e.approve("p1")
	e.gone("ConfigMap/p0-extra", "ConfigMap/p1-extra")
}

func TestCanaryGoesOnAfterAFailover(t *testing.T) {
	e := newEnv(t)
	spec := canaryRule(oneAtATime)
	e.newFleet(spec, 3)
	leader := e.newOperator()
	leader.start("--leader-elect")
	e.expectFleetReady()
	e.rule(atRevision(spec, "gated"))
	e.expectRevisions("gated first first")
	e.approve("p0")
	e.expectRevisions("gated gated first")

	// The standby has never seen the file of the first revision.
	e.start("--leader-elect")
	e.settle()
	leader.stop()
	e.parent("p2", `{text: edited}`)
	e.expect("ConfigMap/p2", `.data == {revision: "first", text: "edited"}`)
	e.holdsAt("gated gated first")
	e.reachedOnly("first", "p2")
	e.stopCanary("p1")
	e.expectRevisions("first first first")
}

func TestEditMadeWhileNothingRunsIsACanaryToo(t *testing.T) {
	e := newEnv(t)
	spec := canaryRule(oneAtATime)
	e.startFleet(spec, 2)
	e.stop()
	e.rule(atRevision(spec, "gated"))
	e.start()
	e.holdsAt("gated first")
}

func TestFurtherEditSupersedesTheCandidate(t *testing.T) {
	e := newEnv(t)
	spec := canaryRule(oneAtATime)
	e.startFleet(spec, 3)
	e.rule(atRevision(spec, "gated") + extraEntry)
	e.expectRevisions("gated first first")
	e.approve("p0")
	e.expectRevisions("gated gated first")
	kept := e.keep("ConfigMap/p0-extra", "ConfigMap/p1-extra")

	e.rule(atRevision(spec, "gated-again") + extraEntry)
	e.holdsAt("first gated-again first")
	kept()
	e.stopCanary("p1")
	e.gone("ConfigMap/p0-extra", "ConfigMap/p1-extra")

	e.rule(atRevision(spec, "fixed"))
	e.expectRevisions("fixed fixed fixed")
	e.reachedOnly("gated", "p0", "p1")
	e.reachedOnly("gated-again", "p1")
}

func TestEditsThatAddAndRemoveCanary(t *testing.T) {
	e := newEnv(t)
	spec := canaryRule(oneAtATime)
	plain := strings.Replace(spec, "canary: "+oneAtATime, "", 1)
	e.startFleet(plain, 2)

	e.rule(atRevision(spec, "gated") + extraEntry)
	e.holdsAt("gated first")
	e.exists("ConfigMap/p0-extra")
	e.rule(plain)
	e.gone("ConfigMap/p0-extra")
	e.settle()

	e.rule(atRevision(spec, "gated"))
	e.expectRevisions("gated first")
	e.rule(atRevision(plain, "gated"))
	e.expectRevisions("gated gated")
}

func TestEachShardRunsItsOwnCanary(t *testing.T) {
	e := newEnv(t)
	spec := canaryRule(oneAtATime)
	e.newFleet(spec, 4)
	for _, parent := range []string{"App/p2", "App/p3"} {
		e.patch(parent, `metadata: {labels: {dynamicctl.dev/shard: blue}}`)
	}
	e.start()
	e.newOperator().start("--shard", "blue")
	e.expectFleetReady()

	e.rule(atRevision(spec, "gated"))
	e.expectRevisions("gated first gated first")
	e.stopCanary("p2")
	e.approve("p0")
	e.holdsAt("gated gated first first")
	e.mentions(e.tryCLI("", "status").stdout, "has reached 2 of 2 parents", "shard blue: revision "+e.revision()+" was stopped")
}

func TestCanaryShowsItsProgressAndWhyItStopped(t *testing.T) {
	e := newEnv(t)
	spec := canaryRule("{batch: 2, timeout: 1h}")
	page := e.startFleet(spec, 3)
	stable := e.revision()
	gauge := func(phase, revision string, parents int) string {
		return fmt.Sprintf(`dynamicctl_canary_parents{phase=%q,revision=%q,rule="$RULE"} %d`, phase, revision, parents)
	}
	page.expect(gauge("stable", stable, 3))

	e.rule(atRevision(spec, "gated"))
	candidate := e.revision()
	progress := "revision " + candidate + " has reached 2 of 3 parents; the others are on " + stable
	e.expectEvent("App/p0", "Normal CanaryProgressing: "+progress)
	page.expect(gauge("trial", candidate, 2), gauge("stable", stable, 1))
	e.mentions(e.tryCLI("", "status").stdout, progress)
	e.mentions(e.tryCLI("", "explain", "app/p0").stdout, progress, candidate)
	e.mentions(e.tryCLI("", "explain", "app/p2").stdout, progress, "Reconciled")

	e.stopCanary("p1")
	stopped := "revision " + candidate + " was stopped, and all parents are on " + stable + ": $NS/p1: "
	e.expectEvent("App/p1", "Warning CanaryFailed: "+stopped)
	e.expectEvent("App/p0", "Warning CanaryFailed", "at another parent")
	e.omits(strings.Join(e.events("App/p0"), "\n"), "p1")
	page.expect(gauge("failed", stable, 3))
	e.expectLog(stopped)
	e.mentions(e.tryCLI("", "status").stdout, stopped)
	e.mentions(e.tryCLI("", "explain", "app/p2").stdout, stopped)
}
