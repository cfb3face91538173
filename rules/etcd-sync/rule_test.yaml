apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata: {name: copies-all-eleven-pairs}
spec:
  objects: [example.yaml]
  expect:
    children:
      - {kind: ConfigMap, metadata: {namespace: openshift-etcd-operator, name: etcd-ca-bundle}, data: &peer {ca-bundle.crt: example peer CA}}
      - {kind: ConfigMap, metadata: {namespace: openshift-etcd, name: etcd-ca-bundle}, data: *peer}
      - {kind: ConfigMap, metadata: {namespace: openshift-etcd, name: etcd-peer-client-ca}, data: *peer}
      - {kind: ConfigMap, metadata: {namespace: openshift-etcd-operator, name: etcd-metric-serving-ca}, data: &metrics {ca-bundle.crt: example metrics CA}}
      - {kind: ConfigMap, metadata: {namespace: openshift-etcd, name: etcd-metrics-proxy-client-ca}, data: *metrics}
      - {kind: ConfigMap, metadata: {namespace: openshift-etcd, name: etcd-metrics-proxy-serving-ca}, data: *metrics}
      - {kind: ConfigMap, metadata: {namespace: openshift-etcd, name: etcd-serving-ca}, data: {ca-bundle.crt: example serving CA}}
      - {kind: ConfigMap, metadata: {namespace: openshift-etcd, name: cluster-config-v1}}
      - {kind: Secret, metadata: {namespace: openshift-etcd-operator, name: etcd-client}, type: kubernetes.io/tls}
      - {kind: Secret, metadata: {namespace: openshift-etcd, name: etcd-client}, type: kubernetes.io/tls}
      - {kind: Secret, metadata: {namespace: openshift-etcd-operator, name: etcd-metric-client}, type: kubernetes.io/tls}
    status:
      conditions: [{type: ResourceSyncControllerDegraded, status: "False"}]
---
apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata: {name: missing-sources-degrade}
spec:
  objects:
    - {apiVersion: operator.openshift.io/v1, kind: Etcd, metadata: {name: cluster}, spec: {}}
  expect:
    children: []
    status:
      conditions: [{type: ResourceSyncControllerDegraded, status: "True", reason: Error}]
