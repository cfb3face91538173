apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata:
  name: serves-the-greeting
spec:
  objects: [example.yaml]
  expect:
    children:
      - kind: ConfigMap
        metadata: {name: hello}
        data: {index.html: Good morning from hello}
      - kind: Service
        metadata: {name: hello}
        spec: {selector: {app: hello}}
      - kind: Deployment
        metadata: {name: hello}
        spec:
          replicas: 2
          template:
            spec:
              containers: [{image: "nginx:1.27"}]
              volumes: [{configMap: {name: hello}}]
    status:
      url: http://hello.default.svc
      availableReplicas: 0
---
apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata:
  name: reports-available-replicas
spec:
  objects:
    - example.yaml
    - apiVersion: apps/v1
      kind: Deployment
      metadata: {name: hello, namespace: default}
      status: {availableReplicas: 2}
  expect:
    status: {availableReplicas: 2}
