# An open stand-in for the OpenTelemetry operator's CRD. A cluster that has the real one does not need it.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: opentelemetrycollectors.opentelemetry.io
spec:
  group: opentelemetry.io
  scope: Namespaced
  names: {kind: OpenTelemetryCollector, plural: opentelemetrycollectors, shortNames: [otelcol]}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.scale.replicas
          labelSelectorPath: .status.scale.selector
      additionalPrinterColumns:
        - {name: Mode, type: string, jsonPath: .spec.mode}
        - {name: Version, type: string, jsonPath: .status.version}
        - {name: Pods, type: string, jsonPath: .status.scale.statusReplicas}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              required: [config]
              properties:
                config: {type: object, x-kubernetes-preserve-unknown-fields: true}
                mode: {type: string, enum: [deployment, statefulset, daemonset, sidecar]}
                replicas: {type: integer, default: 1}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
