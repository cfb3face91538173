package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const tfManager = "Manager/cluster1"

// tfStages are the services of the sample Manager in the order of an upgrade. The vrouter follows them.
var tfStages = [][]string{
	{"Config/config1"}, {"Analytics/analytics1"}, {"AnalyticsAlarm/analyticsalarm1"}, {"AnalyticsSnmp/analyticssnmp1"},
	{"Redis/redis1"}, {"QueryEngine/queryengine1"}, {"Cassandra/configdb1", "Cassandra/analyticsdb1"},
	{"Zookeeper/zookeeper1"}, {"Rabbitmq/rabbitmq1"}, {"Control/control1"}, {"Webui/webui1"}, {"Kubemanager/kubemanager1"},
}

const tfVrouter = "Vrouter/vrouter1"

// tfServicesFrom returns the services of that stage and all later ones, the vrouter too.
func tfServicesFrom(stage int) []string {
	return append(slices.Concat(tfStages[stage:]...), tfVrouter)
}

// A tfEnv runs the tf-manager pack, and stands in for the controllers of its services.
type tfEnv struct{ *env }

var installTFKinds sync.Once

// newTFEnv installs the pack. The arguments are replacements in its rule.
func newTFEnv(t *testing.T, oldNew ...string) tfEnv {
	t.Helper()
	e := tfEnv{newEnv(t)}
	installTFKinds.Do(func() {
		e.applyObjects(e.upstreamOrPack("tf-operator/crds/*.yaml", "tf-manager", "crds.yaml")...)
	})
	e.usePackInNamespace("tf-manager", oldNew...)
	return e
}

func (e tfEnv) sampleManager() *unstructured.Unstructured {
	e.t.Helper()
	return e.upstreamOrPack("tf-operator/samples/manager-full.yaml", "tf-manager", "example.yaml")[0]
}

// applyManager applies the sample with every image at one tag, and a key that is quick to make.
func (e tfEnv) applyManager(tag string) {
	e.t.Helper()
	e.applyObjects(e.derive(e.sampleManager(), `.spec.commonConfiguration.certKeyLength = 2048
		| (.spec.services | .. | .image? | strings) |= sub(":[^:]*$"; ":`+tag+`")`))
}

func (e tfEnv) derive(object *unstructured.Unstructured, expression string) *unstructured.Unstructured {
	e.t.Helper()
	text, err := json.Marshal(e.jq(object, expression))
	e.must(err)
	return e.parse(string(text))[0]
}

// install brings the sample up at v1.
func (e tfEnv) install() {
	e.t.Helper()
	e.applyManager("v1")
	e.start()
	e.runControllersUntilReady("v1")
}

func tfStatefulSet(service string) string {
	kind, name, _ := strings.Cut(service, "/")
	return fmt.Sprintf("StatefulSet/%s-%s-statefulset", name, strings.ToLower(kind))
}

// tfHasTag is true of a service, or of a StatefulSet, whose images all have the tag.
func tfHasTag(tag string) string {
	return `[.spec | .. | .image? | strings | split(":")[-1]] | unique == ["` + tag + `"]`
}

func (e tfEnv) assertTag(tag string, refs ...string) {
	e.t.Helper()
	for _, ref := range refs {
		e.assert(ref, tfHasTag(tag))
	}
}

// updateStatefulSet gives a service's StatefulSet the service's containers.
func (e tfEnv) updateStatefulSet(service string) {
	e.t.Helper()
	e.applyObjects(e.derive(e.get(service), `
		(.kind | ascii_downcase) as $kind | {tf_manager: $kind, ($kind): .metadata.name} as $labels
		| {apiVersion: "apps/v1", kind: "StatefulSet",
		   metadata: {name: "\(.metadata.name)-\($kind)-statefulset", $labels},
		   spec: {podManagementPolicy: "Parallel", selector: {matchLabels: $labels},
		          template: {metadata: {$labels}, spec: {containers: .spec.serviceConfiguration.containers}}}}`))
}

// tfMainImage gives the first image of a service, or of a StatefulSet.
const tfMainImage = `.spec | (.serviceConfiguration // .template.spec).containers[0].image`

const tfStatefulSetReady = `.status.observedGeneration == .metadata.generation and .status.updatedReplicas == 1 and .status.readyReplicas == 1`

// runController is one pass of a service's controller. Config's does nothing without its database.
func (e tfEnv) runController(service string) {
	e.t.Helper()
	object := e.get(service)
	if object == nil || service == "Config/config1" && e.jq(e.get("Cassandra/configdb1"), `.status.active`) != true {
		return
	}
	statefulSet, active := e.get(tfStatefulSet(service)), false
	if e.jq(statefulSet, tfMainImage) == e.jq(object, tfMainImage) {
		active = e.jq(statefulSet, tfStatefulSetReady) == true
	} else {
		e.updateStatefulSet(service)
	}
	if e.jq(object, `.status.active`) != active {
		e.patch(service, fmt.Sprintf("status: {active: %t}", active), "status")
	}
}

// runControllers is one pass of those controllers that tf-operator would let work: the ones whose stage
// ziuState names, or at -1 all of them, unless the last service's StatefulSet is behind the Manager.
func (e tfEnv) runControllers() {
	e.t.Helper()
	manager := e.get(tfManager)
	state, _, _ := unstructured.NestedInt64(manager.Object, "status", "ziuState")
	var services []string
	switch {
	case state > 0:
		services = tfStages[state-1]
	case state == -1 && !e.lastServiceIsBehind(manager):
		services = slices.Concat(tfStages...)
		e.setStatus(tfVrouter, `{active: true, activeOnControllers: true}`)
	}
	for _, service := range services {
		e.runController(service)
	}
}

func (e tfEnv) lastServiceIsBehind(manager *unstructured.Unstructured) bool {
	e.t.Helper()
	last := e.get(tfStatefulSet("Kubemanager/kubemanager1"))
	return last != nil && e.jq(last, tfMainImage) != e.jq(manager, `.spec.services.kubemanager | `+tfMainImage)
}

func (e tfEnv) runControllersUntil(ref, expression string) {
	e.t.Helper()
	e.eventually(func() error {
		e.runControllers()
		return e.check(ref, expression)
	})
}

const tfReady = `condition("Ready").status == "True" and .status.ziuState == -1`

// runControllersUntilReady waits for every StatefulSet first, since the real CRD keeps no observedGeneration.
func (e tfEnv) runControllersUntilReady(tag string) {
	e.t.Helper()
	for _, service := range slices.Concat(tfStages...) {
		if e.check(tfStatefulSet(service), tfHasTag(tag)) != nil {
			e.runControllersUntil(tfStatefulSet(service), tfHasTag(tag))
		}
	}
	e.runControllersUntil(tfManager, tfReady)
	e.assertTag(tag, tfServicesFrom(0)...)
}
