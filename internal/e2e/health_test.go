package e2e

import (
	"net/http"
	"sync"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

func TestReadyOnlyOnceCachesAreSynced(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule)
	isParentRead := func(r localcluster.Request) bool { return r.Resource == "apps" }
	held := make(chan struct{})
	release := sync.OnceFunc(func() { close(held) })
	defer release()
	e.proxy.Inject(func(r localcluster.Request) localcluster.Fault {
		if isParentRead(r) {
			<-held
		}
		return localcluster.Pass
	})
	address := localcluster.FreeAddress()
	e.start("--health-addr", address)

	e.awaitRequest(isParentRead)
	e.expectAliveButNotReady(address)

	release()
	e.awaitPage("http://"+address+"/readyz", anyText)
}

func anyText(string) error { return nil }

func (e *env) expectAliveButNotReady(address string) {
	e.t.Helper()
	e.awaitPage("http://"+address+"/healthz", anyText)
	response, err := http.Get("http://" + address + "/readyz")
	e.must(err)
	defer response.Body.Close()
	if response.StatusCode < http.StatusInternalServerError {
		e.t.Errorf("/readyz answers %s", response.Status)
	}
}

// A rolling restart must not replace a process that has a file's last good rules by one that has none.
func TestReadyOnlyOnceEveryFileHasLoaded(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule)
	e.editRule("children", "childern")
	address := localcluster.FreeAddress()
	e.start("--health-addr", address)
	e.expectLog("childern")
	e.expectAliveButNotReady(address)

	e.editRule("childern", "children")
	e.awaitPage("http://"+address+"/readyz", anyText)
	e.editRule("children", "chlidren")
	e.expectLog("chlidren")
	e.awaitPage("http://"+address+"/readyz", anyText)
}

func TestForbiddenKindCountsAsARuleError(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule)
	heal := e.failWhere(http.StatusForbidden, func(r localcluster.Request) bool { return r.Resource == "apps" })
	page := gaugePage{e, localcluster.FreeAddress()}
	e.start("--metrics-addr", page.address, "--shard", "blue")
	page.expect("dynamicctl_rule_errors 1", `dynamicctl_leader{shard="blue"} 1`)
	heal()
	page.expect("dynamicctl_rule_errors 0")
}

func TestMetricsFollowTheWork(t *testing.T) {
	e := newEnv(t)
	e.rule(itemsRule)
	e.parent("fine", `{items: [one, two]}`)
	e.parent("broken", `{items: [{}]}`)
	page := e.startWithGauges()
	const failing = `dynamicctl_parents{ready="false",reason="RenderFailed",rule="$RULE"} 1`
	page.expect(failing, `dynamicctl_parents{ready="true",reason="Reconciled",rule="$RULE"} 1`,
		`dynamicctl_writes_total{rule="$RULE",verb=`, `dynamicctl_passes_total{result=`, "dynamicctl_pass_seconds_count",
		"dynamicctl_queue_depth 0", "dynamicctl_rule_errors 0", "dynamicctl_leader 1", "go_goroutines", "process_cpu_seconds_total")

	e.delete("App/broken")
	page.expectNo(e.expand(failing))

	e.editRule("children", "childern")
	page.expect("dynamicctl_rule_errors 1", "dynamicctl_reloads_total{result=")
	e.editRule("childern", "children")
	page.expect("dynamicctl_rule_errors 0")
}

func TestAddressInUseStopsTheStart(t *testing.T) {
	e := newEnv(t)
	e.rule(configRule)
	taken := e.httpSource("").Listener.Addr().String()
	result := e.tryCLI("", "run", "--metrics-addr", taken)
	if result.code != 2 {
		t.Errorf("exit code %d, want 2", result.code)
	}
	e.mentions(result.stderr, taken)
}
