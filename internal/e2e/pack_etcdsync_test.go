package e2e

import (
	"maps"
	"slices"
	"strings"
	"testing"
)

// etcdSources gives the source of each copy. $NS-config stands for openshift-config and so on, and $NS for kube-system.
var etcdSources = map[string]string{
	"ConfigMap/$NS-etcd-operator/etcd-ca-bundle":         "ConfigMap/$NS-config/etcd-ca-bundle",
	"ConfigMap/$NS-etcd/etcd-ca-bundle":                  "ConfigMap/$NS-config/etcd-ca-bundle",
	"ConfigMap/$NS-etcd/etcd-peer-client-ca":             "ConfigMap/$NS-config/etcd-ca-bundle",
	"ConfigMap/$NS-etcd/etcd-metrics-proxy-client-ca":    "ConfigMap/$NS-config/etcd-metric-serving-ca",
	"ConfigMap/$NS-etcd/etcd-metrics-proxy-serving-ca":   "ConfigMap/$NS-config/etcd-metric-serving-ca",
	"ConfigMap/$NS-etcd-operator/etcd-metric-serving-ca": "ConfigMap/$NS-config/etcd-metric-serving-ca",
	"ConfigMap/$NS-etcd/etcd-serving-ca":                 "ConfigMap/$NS-config/etcd-serving-ca",
	"ConfigMap/$NS-etcd/cluster-config-v1":               "ConfigMap/$NS/cluster-config-v1",
	"Secret/$NS-etcd-operator/etcd-client":               "Secret/$NS-config/etcd-client",
	"Secret/$NS-etcd/etcd-client":                        "Secret/$NS-config/etcd-client",
	"Secret/$NS-etcd-operator/etcd-metric-client":        "Secret/$NS-config/etcd-metric-client",
}

const etcdHealthy = `condition("ResourceSyncControllerDegraded") | .status == "False" and .reason == null and .message == null`

func newEtcdEnv(t *testing.T) *env {
	e := newEnv(t)
	e.useRenamedPack("etcd-sync", "operator.openshift.io", "$GROUP", "openshift-", "$NS-", "kube-system", "$NS")
	e.applyFile(e.path("rules/etcd-sync/crds.yaml"))
	e.applyFile(e.path("rules/etcd-sync/example.yaml"))
	return e
}

func (e *env) expectEtcdInSync() {
	e.t.Helper()
	const content = `{data, type} | tojson`
	for copied, source := range etcdSources {
		e.expect(copied, "{data, type} == "+e.jq(e.get(source), content).(string))
	}
	e.expect("Etcd/cluster", etcdHealthy)
}

func (e *env) expectEtcdDegraded(parts ...string) {
	e.t.Helper()
	e.expect("Etcd/cluster", `condition("ResourceSyncControllerDegraded") | .status == "True" and .reason == "Error"
		and (.message | split("\n") | contains(["`+strings.Join(parts, `", "`)+`"]))`)
}

func TestEtcdPackSyncsBesideOtherWriters(t *testing.T) {
	e := newEtcdEnv(t)
	e.setStatus("Etcd/cluster", `{conditions: [{type: Available, status: "True", lastTransitionTime: "2020-01-01T00:00:00Z"}]}`)
	e.apply(`{apiVersion: $GROUP/v1, kind: Etcd, metadata: {name: not-the-cluster}}`)
	e.start()
	e.expectEtcdInSync()

	e.patch("ConfigMap/$NS-config/etcd-ca-bundle", `data: {ca-bundle.crt: rotated}`)
	e.patch("Secret/$NS-config/etcd-client", `stringData: {tls.crt: rotated}`)
	e.expectEtcdInSync()
	e.quiet()
	e.assert("Etcd/cluster", `[.status.conditions[].type] | sort == ["Available", "ResourceSyncControllerDegraded"]`)
	e.assert("Etcd/not-the-cluster", `.status == null`)
}

func TestEtcdPackTakesOverExistingCopies(t *testing.T) {
	e := newEtcdEnv(t)
	e.apply(`
		{apiVersion: v1, kind: ConfigMap, metadata: {name: etcd-ca-bundle, namespace: $NS-etcd, labels: {by: installer}}, data: {old: key}}
		---
		{apiVersion: v1, kind: ConfigMap, metadata: {name: etcd-serving-ca, namespace: $NS-etcd}, immutable: true, data: {old: key}}
		---
		{apiVersion: v1, kind: Secret, metadata: {name: etcd-client, namespace: $NS-etcd}, type: Opaque, stringData: {old: key}}
		---
		apiVersion: v1
		kind: ConfigMap
		metadata:
		  name: cluster-config-v1
		  namespace: $NS-etcd
		  ownerReferences: [{apiVersion: v1, kind: Namespace, name: $NS, uid: ` + string(e.uid("Namespace/$NS")) + `, controller: true}]
		data: {theirs: key}`)
	kept := e.keep("ConfigMap/$NS-etcd/etcd-ca-bundle", "ConfigMap/$NS-etcd/cluster-config-v1")
	e.start()
	e.expectEtcdDegraded("cluster-config-v1")
	e.assert("ConfigMap/$NS-etcd/cluster-config-v1", `.data == {theirs: "key"}`)

	e.patch("ConfigMap/$NS-etcd/cluster-config-v1", `metadata: {ownerReferences: null}`)
	e.expectEtcdInSync()
	e.assert("ConfigMap/$NS-etcd/etcd-ca-bundle", `.metadata.labels.by == "installer"`)
	kept()
}

func TestEtcdPackKeepsInjectedBundles(t *testing.T) {
	const source, copied = "ConfigMap/$NS/cluster-config-v1", "ConfigMap/$NS-etcd/cluster-config-v1"
	e := newEtcdEnv(t)
	e.patch(source, `metadata:
		  labels: {config.openshift.io/inject-trusted-cabundle: "true"}
		  annotations: {service.beta.openshift.io/inject-cabundle: "true"}`)
	e.start()
	e.expectEtcdInSync()

	e.patch(copied, `data: {ca-bundle.crt: injected, service-ca.crt: injected, extra: key}`)
	e.patch(source, `data: {install-config: changed}`)
	e.expect(copied, `.data == {"install-config": "changed", "ca-bundle.crt": "injected", "service-ca.crt": "injected"}`)
	e.quiet()

	e.patch(source, `data: {ca-bundle.crt: own, service-ca.crt: own}`)
	e.expect(copied, `.data | .["ca-bundle.crt"] == "own" and .["service-ca.crt"] == "injected"`)
}

func TestEtcdPackReportsEachMissingSource(t *testing.T) {
	e := newEtcdEnv(t)
	e.start()
	e.expectEtcdInSync()

	e.delete("Secret/$NS-config/etcd-metric-client")
	e.delete("ConfigMap/$NS-config/etcd-serving-ca")
	e.gone("Secret/$NS-etcd-operator/etcd-metric-client", "ConfigMap/$NS-etcd/etcd-serving-ca")
	e.expectEtcdDegraded("etcd-metric-client", "etcd-serving-ca")
	e.patch("ConfigMap/$NS-config/etcd-ca-bundle", `data: {ca-bundle.crt: rotated}`)
	e.expect("ConfigMap/$NS-etcd/etcd-peer-client-ca", `.data["ca-bundle.crt"] == "rotated"`)
	e.quiet()

	e.applyFile(e.path("rules/etcd-sync/example.yaml"))
	e.expectEtcdInSync()
}

func TestEtcdPackFollowsManagementState(t *testing.T) {
	e := newEtcdEnv(t)
	e.start()
	e.expectEtcdInSync()
	e.settle()
	for _, state := range []string{"Unmanaged", "Removed"} {
		e.none(e.during(func() { e.patch("Etcd/cluster", "spec: {managementState: "+state+"}") }).Writes())
		e.none(e.during(func() { e.patch("ConfigMap/$NS/cluster-config-v1", "data: {state: "+state+"}") }).Writes())
	}
	e.patch("Etcd/cluster", `spec: {managementState: Force}`)
	e.expectEtcdInSync()
}

func TestEtcdCopiesOutliveTheEtcdResource(t *testing.T) {
	e := newEtcdEnv(t)
	e.start()
	e.expectEtcdInSync()
	kept := e.keep(slices.Collect(maps.Keys(etcdSources))...)

	e.delete("Etcd/cluster")
	e.gone("Etcd/cluster")
	e.settle()
	for copied := range etcdSources {
		e.assert(copied, `.metadata.ownerReferences == null`) // or the garbage collector would come for it
	}

	e.patch("ConfigMap/$NS-config/etcd-ca-bundle", `data: {ca-bundle.crt: rotated}`)
	e.apply(`{apiVersion: $GROUP/v1, kind: Etcd, metadata: {name: cluster}}`)
	e.expectEtcdInSync()
	kept()
}
