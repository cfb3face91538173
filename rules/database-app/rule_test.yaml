apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata:
  name: migration-waits-for-the-database
spec:
  before: [example.yaml]
  objects:
    - example.yaml
    - {apiVersion: example.com/v1, kind: DatabaseApp, metadata: {name: shop, namespace: default}, spec: {image: "example.com/shop:2.0"}}
    - {apiVersion: apps/v1, kind: StatefulSet, metadata: {name: shop-db, namespace: default}, status: {replicas: 1, readyReplicas: 0}}
  expect:
    waits: [Job/shop-migrate, Deployment/shop]
    status: {image: "example.com/shop:1.0"}
---
apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata:
  name: connects-the-app-to-its-database
spec:
  objects: [example.yaml]
  expect:
    children:
      - {kind: Secret, metadata: {name: shop-db}}
      - {kind: Service, metadata: {name: shop-db}}
      - {kind: StatefulSet, metadata: {name: shop-db}}
      - kind: Job
        metadata: {name: shop-migrate}
        spec: {template: {spec: {containers: [{image: "example.com/shop:1.0", command: [shop, migrate]}]}}}
      - kind: Deployment
        metadata: {name: shop}
        spec:
          template:
            spec:
              containers:
                - envFrom: [{configMapRef: {name: shop-settings}}]
                  env:
                    - {name: PGHOST, value: shop-db}
                    - {name: PGUSER, value: postgres}
                    - {name: PGPASSWORD, valueFrom: {secretKeyRef: {name: shop-db, key: password}}}
      - {kind: Service, metadata: {name: shop}}
      - {kind: HorizontalPodAutoscaler, metadata: {name: shop}, spec: {minReplicas: 2, maxReplicas: 5}}
