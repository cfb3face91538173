apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata:
  name: one-card-for-each-name
spec:
  objects: [example.yaml]
  expect:
    children:
      - kind: ConfigMap
        metadata: {name: hello-world}
        data: {text: "Hello, world!"}
      - kind: ConfigMap
        metadata: {name: hello-moon}
    status: {cards: 2}
