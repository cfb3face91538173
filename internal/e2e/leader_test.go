package e2e

import (
	"net/http"
	"syscall"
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

func TestLeaderThatWasFrozenPastItsLeaseWritesNothing(t *testing.T) {
	e := newEnv(t)
	leader, standby := e.startLeaderAndStandby()
	e.must(leader.process.Process.Signal(syscall.SIGSTOP))
	e.parent("a", `{text: second}`) // It has this to do on waking.
	e.expect("ConfigMap/a", `.data.text == "second"`)
	standby.stop()

	before := len(leader.proxy.Requests())
	e.must(leader.process.Process.Signal(syscall.SIGCONT))
	leader.expectLostLease()
	e.none(leader.proxy.Requests()[before:].Writes())
}

func TestLeaderStopsOnFindingAnotherHolder(t *testing.T) {
	e := newEnv(t)
	leader, _ := e.startLeaderAndStandby()
	e.patch("Lease/dynamicctl", `spec: {holderIdentity: other}`)
	leader.expectLostLease()
}

func (o *operator) expectLostLease() {
	o.env.t.Helper()
	if code := o.awaitExit(); code != 2 {
		o.env.t.Errorf("exit code %d, want 2", code)
	}
	o.expectLog("lost the lease")
}

func TestDeletedLeaseMakesNoSecondLeader(t *testing.T) {
	e := newEnv(t)
	leader, standby := e.startLeaderAndStandby()
	findsNone := func(r localcluster.Request) bool { return isLease(r) && r.Status == http.StatusNotFound }
	heal := leader.failWhere(http.StatusInternalServerError, isLease) // so that the standby is first to notice
	e.delete("Lease/dynamicctl")
	standby.awaitRequest(findsNone)
	heal()
	e.exists("Lease/dynamicctl")
	e.parent("a", `{text: second}`)
	e.expectReady("App/a")
	e.none(standby.proxy.Requests().Where(localcluster.Request.IsWrite))
}

func TestGeneratedPasswordSurvivesAFailover(t *testing.T) {
	e := newEnv(t)
	leader, _ := e.startLeaderAndStandby()
	e.rule(generateRule(generatePassword))
	e.parent("b", `{user: ann}`)
	password := e.secretValue("b", "password")
	leader.stop()
	e.parent("b", `{user: amy}`)
	e.expect("Secret/b", `.data.user | @base64d == "amy"`)
	e.expectPassword("b", password)
}
