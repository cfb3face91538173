package e2e

import (
	"fmt"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestManagerGatesRemovesAndReportsItsServices(t *testing.T) {
	e := newTFEnv(t)
	e.applyManager("v1")
	e.start()

	ungated := []string{tfVrouter, "Analytics/analytics1", "QueryEngine/queryengine1", "AnalyticsSnmp/analyticssnmp1", "AnalyticsAlarm/analyticsalarm1"}
	gated := slices.DeleteFunc(tfServicesFrom(0), func(service string) bool { return slices.Contains(ungated, service) })
	e.exists(ungated...)
	e.setStatus(tfVrouter, `{active: true}`)
	e.expect(tfManager, `.status.vrouters == [{name: "vrouter1", active: true}] and .status.analytics == {name: "analytics1"}`)
	e.settle()
	e.absent(gated...)

	e.setStatus(tfVrouter, `{activeOnControllers: true}`)
	for _, service := range tfServicesFrom(0) {
		e.setStatus(service, `{active: true}`)
		e.assert(service, `.metadata.ownerReferences[0] | .name == "cluster1" and .controller`)
	}
	e.expect(tfManager, tfReady)
	e.assert(tfManager, `.metadata.finalizers == null and [.status.cassandras[].name] == ["configdb1", "analyticsdb1"]`)
	e.assert("Redis/redis1", `.spec.serviceConfiguration.clusterName == "cluster1" and .metadata.labels.tf_cluster == "cluster1"`)
	e.quiet()
	e.none(e.during(e.restart).Writes())

	e.setStatus("QueryEngine/queryengine1", `{active: false}`)
	e.expect(tfManager, `condition("Ready").status == "False" and .status.queryengine.active == false`)
	e.patch(tfManager, `spec: {services: {queryengine: null}}`)
	e.gone("QueryEngine/queryengine1")
	e.expect(tfManager, tfReady+` and .status.queryengine == null`)

	// A closed gate holds changes, but neither removal nor status.
	e.setStatus(tfVrouter, `{activeOnControllers: false, active: false}`)
	e.expect(tfManager, `.status.vrouters[0].active == false`)
	e.patch(tfManager, `spec: {commonConfiguration: {logLevel: error}, services: {webui: null, cassandras: []}}`)
	e.setStatus("Config/config1", `{active: false}`)
	e.gone("Webui/webui1", "Cassandra/configdb1", "Cassandra/analyticsdb1")
	e.expect("Analytics/analytics1", `.spec.commonConfiguration.logLevel == "error"`)
	e.expect(tfManager, `.status | .config.active == false and .webui == null and .cassandras == null`)
	e.assert("Config/config1", `.spec.commonConfiguration.logLevel == "debug"`)

	e.patch(tfManager, `spec: {services: {vrouters: []}}`)
	e.expect("Config/config1", `.spec.commonConfiguration.logLevel == "error"`)
}

func TestManagerRendersOfflineWhatItCreates(t *testing.T) {
	e := newTFEnv(t)
	e.applyManager("v1")
	e.start()
	e.setStatus(tfVrouter, `{activeOnControllers: true}`)

	text, err := yaml.Marshal(e.derive(e.get(tfManager), `{apiVersion, kind, metadata: .metadata | {name, namespace}, spec}`))
	e.must(err)
	result := e.cli("render", "-f", e.write("manager.yaml", string(text)))
	e.none(result.requests)

	var services []string
	for _, child := range e.parse(result.stdout) {
		if child.GetAPIVersion() == "tf.tungsten.io/v1alpha1" {
			service := child.GetKind() + "/" + child.GetName()
			services = append(services, service)
			e.expect(service, fmt.Sprintf(`.spec == %s`, e.jq(child, `.spec | tojson`)))
		}
	}
	if want := slices.Sorted(slices.Values(tfServicesFrom(0))); !slices.Equal(slices.Sorted(slices.Values(services)), want) {
		t.Fatalf("rendered %v, want %v", services, want)
	}
}

// applySmallManager applies a Manager named east whose only service is Analytics/stats.
func (e tfEnv) applySmallManager(commonConfiguration string) {
	e.t.Helper()
	e.apply(`
		apiVersion: tf.tungsten.io/v1alpha1
		kind: Manager
		metadata: {name: east}
		spec:
		  commonConfiguration: ` + commonConfiguration + `
		  services: {analytics: {metadata: {name: stats}, spec: {serviceConfiguration: {}}}}`)
}

func TestManagerFollowsTheKeystoneSecret(t *testing.T) {
	const password = `.spec.commonConfiguration.authParameters.keystoneAuthParameters.adminPassword`
	e := newTFEnv(t)
	e.applySmallManager(`{certSigner: External, authParameters: {authMode: keystone}}`)
	e.start()
	e.expectEvent("Manager/east", "RenderFailed", "keystone mode needs adminPassword")

	e.applySmallManager(`{certSigner: External, authParameters: {authMode: keystone, keystoneSecretName: keystone}}`)
	e.settle()
	e.absent("Analytics/stats")
	for _, value := range []string{"first-password", "second-password"} {
		e.apply(`{apiVersion: v1, kind: Secret, metadata: {name: keystone}, stringData: {password: ` + value + `}}`)
		e.expect("Analytics/stats", password+` == "`+value+`"`)
	}

	e.delete("Secret/keystone")
	e.settle()
	e.assert("Analytics/stats", password+` == "second-password"`)
	e.omits(e.logs(), "first-password", "second-password")

	e.patch("Manager/east", `spec: {commonConfiguration: {authParameters: {keystoneAuthParameters: {adminPassword: given}}}}`)
	e.expect("Analytics/stats", password+` == "given"`)
}
