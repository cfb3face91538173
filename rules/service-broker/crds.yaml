# Stand-ins for the service catalog's CRDs, for clusters that lack them.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterservicebrokers.servicecatalog.k8s.io
  annotations: {api-approved.kubernetes.io: unapproved}
spec:
  group: servicecatalog.k8s.io
  scope: Cluster
  names: {kind: ClusterServiceBroker, plural: clusterservicebrokers}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: URL, type: string, jsonPath: .spec.url}
        - {name: Status, type: string, jsonPath: .status.lastConditionState}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [url]
              properties:
                url: {type: string}
                caBundle: {type: string, format: byte}
                insecureSkipTLSVerify: {type: boolean}
                relistBehavior: {type: string, enum: [Duration, Manual]}
                relistDuration: {type: string}
                relistRequests: {type: integer}
                authInfo:
                  type: object
                  properties:
                    basic: &auth
                      type: object
                      properties:
                        secretRef:
                          type: object
                          properties:
                            namespace: {type: string}
                            name: {type: string}
                    bearer: *auth
                catalogRestrictions:
                  type: object
                  properties:
                    serviceClass: {type: array, items: {type: string}}
                    servicePlan: {type: array, items: {type: string}}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterserviceclasses.servicecatalog.k8s.io
  annotations: {api-approved.kubernetes.io: unapproved}
spec:
  group: servicecatalog.k8s.io
  scope: Cluster
  names: {kind: ClusterServiceClass, plural: clusterserviceclasses}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: External-Name, type: string, jsonPath: .spec.externalName}
        - {name: Broker, type: string, jsonPath: .spec.clusterServiceBrokerName}
        - {name: Removed, type: boolean, jsonPath: .status.removedFromBrokerCatalog}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                bindable: {type: boolean}
                planUpdatable: {type: boolean}
                tags: {type: array, items: {type: string}}
                requires: {type: array, items: {type: string}}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterserviceplans.servicecatalog.k8s.io
  annotations: {api-approved.kubernetes.io: unapproved}
spec:
  group: servicecatalog.k8s.io
  scope: Cluster
  names: {kind: ClusterServicePlan, plural: clusterserviceplans}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: External-Name, type: string, jsonPath: .spec.externalName}
        - {name: Broker, type: string, jsonPath: .spec.clusterServiceBrokerName}
        - {name: Removed, type: boolean, jsonPath: .status.removedFromBrokerCatalog}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                bindable: {type: boolean}
                free: {type: boolean}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
