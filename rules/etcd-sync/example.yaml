apiVersion: v1
kind: Namespace
metadata: {name: openshift-config}
---
apiVersion: v1
kind: Namespace
metadata: {name: openshift-etcd}
---
apiVersion: v1
kind: Namespace
metadata: {name: openshift-etcd-operator}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: etcd-ca-bundle, namespace: openshift-config}
data: {ca-bundle.crt: example peer CA}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: etcd-metric-serving-ca, namespace: openshift-config}
data: {ca-bundle.crt: example metrics CA}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: etcd-serving-ca, namespace: openshift-config}
data: {ca-bundle.crt: example serving CA}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: cluster-config-v1, namespace: kube-system}
data: {install-config: "controlPlane: {replicas: 3}"}
---
apiVersion: v1
kind: Secret
metadata: {name: etcd-client, namespace: openshift-config}
type: kubernetes.io/tls
stringData: {tls.crt: example client certificate, tls.key: example client key}
---
apiVersion: v1
kind: Secret
metadata: {name: etcd-metric-client, namespace: openshift-config}
type: kubernetes.io/tls
stringData: {tls.crt: example metrics certificate, tls.key: example metrics key}
---
apiVersion: operator.openshift.io/v1
kind: Etcd
metadata: {name: cluster}
spec:
  managementState: Managed
