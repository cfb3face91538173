apiVersion: v1
kind: Namespace
metadata: {name: platform}
---
apiVersion: v1
kind: Secret
metadata: {name: registry, namespace: platform}
type: kubernetes.io/dockerconfigjson
stringData:
  .dockerconfigjson: '{"auths": {"registry.example.com": {"username": "example", "password": "example"}}}'
---
apiVersion: example.com/v1
kind: Tenant
metadata:
  name: payments
spec:
  admins: [payments-team]
  viewers: [auditors]
  quota:
    cpu: 16
    memory: 32Gi
