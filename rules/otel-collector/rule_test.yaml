apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata:
  name: counts-the-pods-of-a-deployment
spec:
  objects:
    - example.yaml
    - apiVersion: apps/v1
      kind: Deployment
      metadata: {name: gateway-collector, namespace: default}
      status: {replicas: 2, readyReplicas: 1}
  expect:
    status:
      version: 0.158.0
      scale:
        replicas: 2
        statusReplicas: 1/2
        selector: app.kubernetes.io/component=opentelemetry-collector,app.kubernetes.io/instance=default.gateway,app.kubernetes.io/managed-by=opentelemetry-operator,app.kubernetes.io/part-of=opentelemetry
      conditions: [{type: Ready, status: "True", reason: Reconciled}]
---
apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata:
  name: a-registry-port-is-not-the-version
spec:
  objects:
    - example.yaml
    - apiVersion: opentelemetry.io/v1beta1
      kind: OpenTelemetryCollector
      metadata: {name: gateway, namespace: default}
      spec: {image: "registry.example.com:5000/collector:1.2.3@sha256:0123abcd"}
  expect:
    status: {version: 1.2.3}
---
apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata:
  name: a-sidecar-has-no-children
spec:
  objects:
    - example.yaml
    - apiVersion: opentelemetry.io/v1beta1
      kind: OpenTelemetryCollector
      metadata: {name: gateway, namespace: default}
      spec: {mode: sidecar}
  expect:
    children: []
---
apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata:
  name: finds-ports-and-sorts-arguments
spec:
  objects:
    - apiVersion: opentelemetry.io/v1beta1
      kind: OpenTelemetryCollector
      metadata: {name: my.agent, namespace: default}
      spec:
        mode: daemonset
        serviceAccount: agent
        args: {set: a=b, feature-gates: x}
        ports: [{name: traces, port: 4317}]
        config:
          receivers:
            otlp: {protocols: {grpc: {}, http: {endpoint: "${env:POD_IP}:4000"}}}
            jaeger: {protocols: {thrift_compact: {}}}
            redis: {endpoint: "cache:6379"} # scraped, not served
            zipkin: {} # in no pipeline
          exporters:
            prometheus/app: {endpoint: "0.0.0.0:9090"}
          service:
            telemetry: {metrics: {address: "0.0.0.0:9999"}}
            pipelines:
              all: {receivers: [otlp, jaeger, redis], exporters: [prometheus/app]}
  expect:
    children:
      - {kind: ConfigMap}
      - kind: Service
        metadata: {name: my-agent-collector}
        spec:
          ports:
            - {name: otlp-http, port: 4000}
            - {name: traces, port: 4317}
            - {name: port-6831, port: 6831, protocol: UDP}
            - {name: prometheus-app, port: 9090}
      - {kind: Service, metadata: {name: my-agent-collector-headless}, spec: {clusterIP: None}}
      - {kind: Service, metadata: {name: my-agent-collector-monitoring}, spec: {ports: [{port: 9999}]}}
      - kind: DaemonSet
        metadata: {name: my-agent-collector}
        spec:
          template:
            spec:
              serviceAccountName: agent
              containers: [{args: [--config=/conf/collector.yaml, --feature-gates=x, --set=a=b]}]
