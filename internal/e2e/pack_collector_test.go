package e2e

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const collectorGateway = "OpenTelemetryCollector/gateway"

var installCollectorKind sync.Once

func newCollectorEnv(t *testing.T) *env {
	t.Helper()
	e := newEnv(t)
	installCollectorKind.Do(func() { e.applyObjects(e.upstreamOrPack("otel/crds/*.yaml", "otel-collector", "crds.yaml")...) })
	e.usePackInNamespace("otel-collector")
	e.start()
	return e
}

var collectorWorkloads = map[string]string{"deployment": "Deployment", "statefulset": "StatefulSet", "daemonset": "DaemonSet"}

// expectCollector waits until a collector has the children, pods and status of its mode, and nothing else.
func (e *env) expectCollector(name, mode string, pods int) {
	e.t.Helper()
	ref := "OpenTelemetryCollector/" + name
	var wantKinds []string
	status := `.image == null and .scale == null`
	if mode != "sidecar" {
		wantKinds = []string{"ConfigMap", "ServiceAccount", "Service", "Service", "Service", collectorWorkloads[mode]}
		status = fmt.Sprintf(`(.image | endswith(":0.158.0")) and .scale.replicas == %[1]d and .scale.statusReplicas == "%[1]d/%[1]d"`, pods)
	}
	e.eventually(func() error {
		var kinds []string
		for _, kind := range []string{"ConfigMap", "ServiceAccount", "Service", "Deployment", "StatefulSet", "DaemonSet"} {
			kinds = append(kinds, slices.Repeat([]string{kind}, len(e.list(kind, "app.kubernetes.io/instance=$NS."+name)))...)
		}
		if !slices.Equal(kinds, wantKinds) {
			return fmt.Errorf("%s in mode %s has %v, want %v", name, mode, kinds, wantKinds)
		}
		return nil
	})
	e.expectReady(ref)
	e.expect(ref, `.status | .version == "0.158.0" and `+status)
	if mode != "sidecar" {
		e.expectSelectedPods(e.jq(e.get(ref), `.status.scale.selector`).(string), pods)
	}
}

func (e *env) expectSelectedPods(selector string, want int) {
	e.t.Helper()
	e.eventually(func() error {
		if got := len(e.list("Pod", selector)); got != want {
			return fmt.Errorf("%s selects %d pods, want %d", selector, got, want)
		}
		return nil
	})
}

func TestCollectorSamplesReconcile(t *testing.T) {
	e := newCollectorEnv(t)
	samples := e.upstreamOrPack("otel/samples/*.yaml", "otel-collector", "example.yaml")
	e.applyObjects(samples...)
	for _, sample := range samples {
		e.patch("OpenTelemetryCollector/"+sample.GetName(), `spec: {replicas: 1}`)
		e.expectCollector(sample.GetName(), e.jq(sample, `.spec.mode // "deployment"`).(string), 1)
	}
	e.quiet()
	e.none(e.during(e.restart).Writes())
}

func TestCollectorLeavesNothingStaleWhenItsModeChanges(t *testing.T) {
	e := newCollectorEnv(t)
	e.applyObjects(e.packObjects("otel-collector", "example.yaml")...)
	// Each mode follows each other one.
	for mode := range strings.FieldsSeq(`deployment statefulset daemonset sidecar deployment daemonset
		statefulset sidecar daemonset deployment sidecar statefulset deployment`) {
		e.patch(collectorGateway, "spec: {mode: "+mode+"}")
		pods := 2
		if mode == "daemonset" {
			pods = 1
		}
		e.expectCollector("gateway", mode, pods)
	}
}

func TestCollectorScalesThroughItsScaleSubresource(t *testing.T) {
	e := newCollectorEnv(t)
	e.applyObjects(e.packObjects("otel-collector", "example.yaml")...)
	e.expectCollector("gateway", "deployment", 2)

	if output, err := e.cluster.Kubectl(t.Context(), "scale", "-n", e.ns, collectorGateway, "--replicas=3").CombinedOutput(); err != nil {
		t.Fatalf("kubectl scale: %v: %s", err, output)
	}
	e.expectCollector("gateway", "deployment", 3)

	// An autoscaler finds the pods by this selector, also the old ones while a change of labels is stuck.
	e.patch(collectorGateway, `{metadata: {labels: {team: a}}, spec: {image: "localhost:5000/unready:9"}}`)
	e.expect(collectorGateway, `.status.version == "9" and .status.scale.statusReplicas == "3/4"`)
	client, name := e.locate(collectorGateway)
	scale, err := client.Get(t.Context(), name, metav1.GetOptions{}, "scale")
	e.must(err)
	e.expectSelectedPods(e.jq(scale, `.status.selector`).(string), 4)
	e.expectSelectedPods("team=a,app.kubernetes.io/version=9", 1)

	e.patch(collectorGateway, `spec: {managementState: unmanaged}`)
	e.patch(collectorGateway, `spec: {replicas: 0}`, "scale")
	e.settle()
	e.assert("Deployment/gateway-collector", `.spec.replicas == 3`)
	e.patch(collectorGateway, `spec: {managementState: managed}`)
	e.expect(collectorGateway, `.status.scale | .replicas == null and .statusReplicas == "0/0"`)
}

func TestCollectorRollsItsPodsOnANewConfig(t *testing.T) {
	e := newCollectorEnv(t)
	e.applyObjects(e.packObjects("otel-collector", "example.yaml")...)
	e.expectCollector("gateway", "deployment", 2)
	e.patch(collectorGateway, `spec: {configVersions: 2}`)

	const mounted = `.spec.volumes[0].configMap.name`
	configs := []string{e.jq(e.get("Deployment/gateway-collector"), `.spec.template | `+mounted).(string)}
	for _, verbosity := range []string{"basic", "detailed"} {
		time.Sleep(time.Second) // versions are ordered by their time of creation, in seconds
		e.patch(collectorGateway, `spec: {config: {exporters: {debug: {verbosity: `+verbosity+`}}}}`)
		e.eventually(func() error {
			name, _ := e.jq(e.list("Pod", ""), `map(`+mounted+`) | unique | select(length == 1)[0]`).(string)
			if name == "" || slices.Contains(configs, name) {
				return errors.New("a pod still has the old config")
			}
			configs = append(configs, name)
			return nil
		})
		e.assert("ConfigMap/"+configs[len(configs)-1], `.data["collector.yaml"] | contains("verbosity: `+verbosity+`")`)
	}
	e.gone("ConfigMap/" + configs[0])
	e.quiet()
	e.assert("ConfigMap/"+configs[1], `.data["collector.yaml"] | contains("verbosity: basic")`)
}

func TestCollectorsWithLongNamesStayApart(t *testing.T) {
	e := newCollectorEnv(t)
	names := []string{strings.Repeat("long.", 15) + "a", strings.Repeat("long.", 15) + "b"}
	for _, name := range names {
		collector := e.packObjects("otel-collector", "example.yaml")[0]
		collector.SetName(name)
		e.must(unstructured.SetNestedField(collector.Object, "statefulset", "spec", "mode"))
		e.applyObjects(collector)
	}
	for _, name := range names {
		ref := "OpenTelemetryCollector/" + name
		e.expect(ref, `condition("Ready").status == "True" and .status.scale.statusReplicas == "2/2"`)
		e.expectSelectedPods(e.jq(e.get(ref), `.status.scale.selector`).(string), 2)
	}

	e.patch("OpenTelemetryCollector/"+names[0], `spec: {ports: [{name: bad, port: 70000}]}`)
	e.expectReason("OpenTelemetryCollector/"+names[0], "ReconcileError", "70000")
}
