package e2e

import (
	"net/http"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

// startLeaderAndStandby returns once the leader has served App/a and the standby is watching.
func (e *env) startLeaderAndStandby() (leader, standby *operator) {
	e.t.Helper()
	e.rule(configRule)
	e.parent("a", `{text: first}`)
	leader, standby = e.newOperator(), e.newOperator()
	leader.start("--leader-elect")
	e.expectReady("App/a")
	standby.start("--leader-elect")
	standby.awaitRequest(func(r localcluster.Request) bool { return r.Verb == "watch" && r.Resource == "apps" })
	standby.settle()
	return leader, standby
}

func TestStandbyTakesOverWithWarmCaches(t *testing.T) {
	e := newEnv(t)
	leader, standby := e.startLeaderAndStandby()
	e.parent("a", `{text: second}`)
	e.expectReady("App/a")
	standby.settle()
	e.none(standby.writes())

	takeover := standby.during(func() {
		leader.stop()
		e.parent("a", `{text: third}`)
		e.expectReady("App/a")
	})
	e.none(takeover.Verb("list"))

	// A lease that was given up need not run out first.
	renewals := leader.proxy.Requests().Resource("leases").Where(localcluster.Request.IsWrite)
	if last := e.parse(renewals[len(renewals)-1].Body)[0]; e.jq(last, `.spec.holderIdentity // ""`) != "" {
		t.Errorf("the leader kept its lease: %v", last)
	}
}

func TestStandbyTakesOverFromAKilledLeader(t *testing.T) {
	e := newEnv(t)
	leader, _ := e.startLeaderAndStandby()
	kept := e.keep("ConfigMap/a")
	leader.kill()
	e.parent("a", `{text: second}`)
	e.expect("ConfigMap/a", `.data.text == "second"`)
	kept()
}

func TestLeaderThatCannotRenewStopsWriting(t *testing.T) {
	e := newEnv(t)
	leader, standby := e.startLeaderAndStandby()
	leader.failWhere(http.StatusInternalServerError, isLease)
	standby.awaitRequest(func(r localcluster.Request) bool { return isLease(r) && r.IsWrite() && r.Status == http.StatusOK })

	before := len(leader.writes())
	e.parent("b", `{text: new}`)
	e.expectReady("App/b")
	standby.settle()
	e.none(leader.writes()[before:])
	leader.kill() // it may have exited, or become a standby
}
