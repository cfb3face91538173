apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata: {name: maps-services-and-plans}
spec:
  objects:
    - {apiVersion: servicecatalog.k8s.io/v1beta1, kind: ClusterServiceBroker, metadata: {name: db}, spec: {url: "https://db.example.com"}}
  http:
    catalog:
      body:
        services:
          - id: Ab.z
            name: postgres
            description: A database
            plan_updateable: true
            plans:
              - {id: small, name: s, description: Small}
              - {id: large, name: l, description: Large, free: false, schemas: {service_binding: {create: {parameters: {type: object}}}}}
  expect:
    children:
      - kind: ClusterServiceClass
        metadata: {name: z41zb.z7az}
        spec: {externalID: Ab.z, externalName: postgres, clusterServiceBrokerName: db, bindable: false, planUpdatable: true}
      - kind: ClusterServicePlan
        metadata: {name: small}
        spec: {free: true, clusterServiceClassRef: {name: z41zb.z7az}}
      - kind: ClusterServicePlan
        metadata: {name: large}
        spec: {free: false, serviceBindingCreateParameterSchema: {type: object}}
    status:
      lastConditionState: Ready
      conditions: [{type: Ready, status: "True", reason: FetchedCatalog}]
---
apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata: {name: escapes-ids-unless-the-raw-name-exists}
spec:
  objects:
    - {apiVersion: servicecatalog.k8s.io/v1beta1, kind: ClusterServiceBroker, metadata: {name: db}, spec: {url: "https://db.example.com"}}
    - {apiVersion: servicecatalog.k8s.io/v1beta1, kind: ClusterServiceClass, metadata: {name: lazy}, spec: {externalID: lazy}}
  http:
    catalog:
      body:
        services:
          - id: lazy
            name: old
            description: Named before IDs were escaped
            plans:
              - {id: .a-, name: ends, description: d}
              - {id: a.-b-.c--d..e, name: neighbours, description: d}
              - {id: é, name: unicode, description: d}
              - {id: abcdefghij0123456789abcdefghi.ABCDEFGHIJ, name: long, description: d}
  expect:
    children:
      - {kind: ClusterServiceClass, metadata: {name: lazy}}
      - {kind: ClusterServicePlan, metadata: {name: z2ezaz2dz}}
      - {kind: ClusterServicePlan, metadata: {name: a.z2dzb-z2ezc--d.z2eze}}
      - {kind: ClusterServicePlan, metadata: {name: ze9z}}
      - {kind: ClusterServicePlan, metadata: {name: abcdefghij0123456789abcdefghi-afb13fe9a1faa747b7b76479e405c3c6}}
---
apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata: {name: restrictions-drop-plans-and-empty-classes}
spec:
  objects:
    - apiVersion: servicecatalog.k8s.io/v1beta1
      kind: ClusterServiceBroker
      metadata: {name: db}
      spec:
        url: https://db.example.com
        catalogRestrictions:
          serviceClass: ["spec.externalName notin (legacy)"]
          servicePlan: [spec.free=true, name!=trial]
  http:
    catalog:
      body:
        services:
          - {id: a, name: legacy, description: d, plans: []}
          - {id: b, name: costly, description: d, plans: [{id: gold, name: gold, description: d, free: false}]}
          - {id: c, name: open, description: d, plans: [{id: trial, name: trial, description: d}, {id: basic, name: basic, description: d}]}
  expect:
    children:
      - {kind: ClusterServiceClass, metadata: {name: c}}
      - {kind: ClusterServicePlan, metadata: {name: basic}}
    status: {lastConditionState: Ready}
---
apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata: {name: a-bad-service-holds-only-itself}
spec:
  objects:
    - {apiVersion: servicecatalog.k8s.io/v1beta1, kind: ClusterServiceBroker, metadata: {name: db}, spec: {url: "https://db.example.com"}}
  http:
    catalog:
      body:
        services:
          - {id: a, name: empty, description: d, plans: []}
          - {id: b, name: fine, description: d, plans: [{id: basic, name: basic, description: d}]}
  expect:
    error: service "a" has no plans
    children:
      - {kind: ClusterServiceClass, metadata: {name: b}}
      - {kind: ClusterServicePlan, metadata: {name: basic}}
    status: {lastConditionState: ErrorSyncingCatalog}
---
apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata: {name: reports-a-failed-fetch}
spec:
  objects:
    - {apiVersion: servicecatalog.k8s.io/v1beta1, kind: ClusterServiceBroker, metadata: {name: db}, spec: {url: "https://db.example.com"}}
  http:
    catalog: {error: 503 Service Unavailable}
  expect:
    error: 503 Service Unavailable
    children: []
    status:
      reconciledGeneration: 0
      conditions: [{type: Ready, status: "False", reason: ErrorFetchingCatalog}]
