package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/dynamicctl/dynamicctl/internal/localcluster"
)

// Each of these leaves a service short of upgraded in one way only, and returns what finishes it.
var tfUnfinishedUpgrades = []func(e tfEnv, service string) (finish func()){
	func(e tfEnv, service string) func() { // the StatefulSet is old
		return func() { e.updateStatefulSet(service) }
	},
	func(e tfEnv, service string) func() { // the new pod is not ready
		release := e.cluster.Kubelet.Hold(e.ns, e.jq(e.get(service), tfMainImage).(string))
		e.updateStatefulSet(service)
		return release
	},
	func(e tfEnv, service string) func() { // the service is not active
		e.setStatus(service, `{active: false}`)
		e.expect(tfManager, `any(.status | .. | objects; .active == false)`)
		e.updateStatefulSet(service)
		e.expect(tfStatefulSet(service), tfStatefulSetReady)
		return func() { e.setStatus(service, `{active: true}`) }
	},
	func(e tfEnv, service string) func() { // the StatefulSet is missing
		e.delete(tfStatefulSet(service))
		return func() { e.updateStatefulSet(service) }
	},
}

func TestManagerUpgradesStageByStageThoughKilledInEach(t *testing.T) {
	e := newTFEnv(t)
	e.install()
	e.setStatus(tfVrouter, `{activeOnControllers: false}`) // the gate holds no upgrade
	e.applyManager("v2")

	for stage, services := range tfStages {
		e.expect(tfManager, fmt.Sprintf(`.status.ziuState == %d and condition("Ready").status == "False"`, stage+1))
		e.assertTag("v2", services...)
		for _, service := range services[1:] {
			e.updateStatefulSet(service)
		}
		finish := tfUnfinishedUpgrades[stage%len(tfUnfinishedUpgrades)](e, services[0])

		e.restart()
		e.settle()
		e.assertTag("v1", tfServicesFrom(stage+1)...)
		e.assert(tfManager, fmt.Sprintf(`.status.ziuState == %d`, stage+1))
		finish()
	}

	e.expect(tfVrouter, tfHasTag("v2"))
	e.expect(tfManager, tfReady)
	for _, service := range tfServicesFrom(0) {
		e.assert(service, `.metadata.generation == 2`) // written once
	}
	e.quiet()
}

func TestManagerStallsAtABrokenStageAndReverts(t *testing.T) {
	const cassandraStage = 6
	e := newTFEnv(t, "timeout: 1h", "timeout: 2s")
	e.install()

	e.cluster.Kubelet.Hold(e.ns, strings.Replace(e.jq(e.get("Cassandra/configdb1"), tfMainImage).(string), ":v1", ":v2", 1))
	e.applyManager("v2")
	e.runControllersUntil("Cassandra/configdb1", `.status.active == false`)
	e.expect(tfManager, fmt.Sprintf(`condition("Stalled").status == "True" and .status.ziuState == %d`, cassandraStage+1))
	e.expectEvent(tfManager, "RolloutTimeout", "Cassandra")
	e.restart()
	e.settle()
	e.assertTag("v1", tfServicesFrom(cassandraStage+1)...)

	before := len(e.writes())
	e.applyManager("v1")
	e.expect("Cassandra/configdb1", tfHasTag("v1"))
	e.settle()
	e.assertTag("v2", slices.Concat(tfStages[1:cassandraStage]...)...)
	e.runControllersUntilReady("v1")

	var order []string
	for _, write := range e.writes()[before:].Where(isTFServiceWrite) {
		order = append(order, write.Resource)
	}
	want := []string{"cassandras", "configs", "analytics", "analyticsalarm", "analyticssnmp", "redis", "queryengine"}
	if order = slices.Compact(order); !slices.Equal(order, want) {
		t.Fatalf("reverted in the order %v, want %v", order, want)
	}
	for _, service := range tfServicesFrom(cassandraStage + 1) {
		e.assert(service, `.metadata.generation == 1`)
	}
}

func isTFServiceWrite(r localcluster.Request) bool {
	return r.Group == "tf.tungsten.io" && r.Resource != "managers"
}

func TestManagerWithAWrongFirstImageCanBeFixed(t *testing.T) {
	e := newTFEnv(t)
	e.applyManager("unready")
	e.start()
	// The gate is open, so that every service has a StatefulSet with the wrong image.
	e.setStatus(tfVrouter, `{active: true, activeOnControllers: true}`)
	for _, service := range slices.Concat(tfStages...) {
		e.exists(service)
		e.updateStatefulSet(service)
	}
	e.expect(tfManager, `condition("Ready").status == "False" and .status.ziuState == -1`)

	e.applyManager("v1")
	for _, service := range tfServicesFrom(0) {
		e.expect(service, tfHasTag("v1"))
	}
	e.runControllersUntilReady("v1")
}
