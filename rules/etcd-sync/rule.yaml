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
  defs: |
    # OpenShift writes these keys into a ConfigMap that asks for them.
    def injectedBundles:
      (select(.metadata.labels["config.openshift.io/inject-trusted-cabundle"] == "true") | .data["ca-bundle.crt"] | nulls),
      (select(.metadata.annotations["service.beta.openshift.io/inject-cabundle"] == "true") | .data["service-ca.crt"]);

  copies:
    - <<: &common
        ownership: Adopt # the installer may have made the copy already
        outliveParent: true # etcd needs it whether or not the Etcd resource exists
        ignore: [injectedBundles]
      kind: ConfigMap
      source: openshift-config/etcd-ca-bundle
      to:
        - openshift-etcd-operator
        - openshift-etcd
        - openshift-etcd/etcd-peer-client-ca
    - <<: *common
      kind: ConfigMap
      source: openshift-config/etcd-metric-serving-ca
      to:
        - openshift-etcd-operator
        - openshift-etcd/etcd-metrics-proxy-client-ca
        - openshift-etcd/etcd-metrics-proxy-serving-ca
    - <<: *common
      kind: ConfigMap
      source: openshift-config/etcd-serving-ca
      to: [openshift-etcd]
    - <<: *common
      kind: ConfigMap
      source: kube-system/cluster-config-v1
      to: [openshift-etcd]
    - <<: *common
      kind: Secret
      source: openshift-config/etcd-client
      to: [openshift-etcd-operator, openshift-etcd]
    - <<: *common
      kind: Secret
      source: openshift-config/etcd-metric-client
      to: [openshift-etcd-operator]

  status:
    conditions:
      - >-
        ${{type: "ResourceSyncControllerDegraded"} +
          if $ready.errors == [] then {status: "False"}
          else {status: "True", reason: "Error", message: ($ready.errors | join("\n"))} end}
