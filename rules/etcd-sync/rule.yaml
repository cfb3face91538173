# Keeps etcd's certificates and configuration in the namespaces that mount them.
apiVersion: dynamicctl.dev/v1alpha1
kind: Rule
metadata:
  name: etcd-sync
spec:
  parent:
    apiVersion: operator.openshift.io/v1
    kind: Etcd
    name: cluster
  suspend: .spec.managementState | IN("Unmanaged", "Removed")

  copies:
    # The installer may have made the copies already, and etcd needs them
    # whether or not the Etcd resource exists.
    - <<: &lasting {ownership: Adopt, outliveParent: true}
      kind: ConfigMap
      source: openshift-config/etcd-ca-bundle
      to:
        - openshift-etcd-operator
        - openshift-etcd
        - openshift-etcd/etcd-peer-client-ca
    - <<: *lasting
      kind: ConfigMap
      source: openshift-config/etcd-metric-serving-ca
      to:
        - openshift-etcd-operator
        - openshift-etcd/etcd-metrics-proxy-client-ca
        - openshift-etcd/etcd-metrics-proxy-serving-ca
    - <<: *lasting
      kind: ConfigMap
      source: openshift-config/etcd-serving-ca
      to: [openshift-etcd]
    - <<: *lasting
      kind: ConfigMap
      source: kube-system/cluster-config-v1
      to: [openshift-etcd]
    - <<: *lasting
      kind: Secret
      source: openshift-config/etcd-client
      to: [openshift-etcd-operator, openshift-etcd]
    - <<: *lasting
      kind: Secret
      source: openshift-config/etcd-metric-client
      to: [openshift-etcd-operator]

  status:
    conditions:
      - >-
        ${{type: "ResourceSyncControllerDegraded"} +
          if $ready.reason | IN("Reconciled", "Progressing", "Deleting") then {status: "False"}
          else {status: "True", reason: "Error", message: ($ready.errors | join("\n"))} end}
