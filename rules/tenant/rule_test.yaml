apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata: {name: sets-up-a-namespace}
spec:
  objects: [example.yaml]
  expect:
    children:
      - {kind: Namespace, metadata: {name: payments}}
      - kind: ResourceQuota
        metadata: {name: tenant, namespace: payments}
        spec:
          hard: {requests.cpu: 16, requests.memory: 32Gi, pods: 20}
      - kind: RoleBinding
        metadata: {name: tenant-admins, namespace: payments}
        roleRef: {name: admin}
        subjects: [{kind: Group, name: payments-team}]
      - kind: RoleBinding
        metadata: {name: tenant-viewers, namespace: payments}
        roleRef: {name: view}
        subjects: [{kind: Group, name: auditors}]
      - kind: Secret
        metadata: {name: registry, namespace: payments}
        type: kubernetes.io/dockerconfigjson
    status: {namespace: payments}
---
apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata: {name: revokes-access-with-the-last-viewer}
spec:
  before: [example.yaml]
  objects:
    - example.yaml
    - {apiVersion: example.com/v1, kind: Tenant, metadata: {name: payments}, spec: {viewers: []}}
  expect:
    deletions: [RoleBinding/payments/tenant-viewers]
