# Mirrors an Open Service Broker's catalog as ClusterServiceClasses and ClusterServicePlans.
apiVersion: dynamicctl.dev/v1alpha1
kind: Rule
metadata:
  name: service-broker
spec:
  parent:
    apiVersion: servicecatalog.k8s.io/v1beta1
    kind: ClusterServiceBroker
  finalizer: kubernetes-incubator/service-catalog
  include: [request.jq, catalog.jq, status.jq]

  inputs:
    credentials:
      apiVersion: v1
      kind: Secret
      when: .spec.authInfo != null
      namespace: ${secretRef.namespace}
      name: ${secretRef.name}
    catalog:
      http:
        url: ${.spec.url | sub("/+$"; "")}/v2/catalog
        hosts: ["*"] # only administrators can make a cluster-scoped broker
        headers: {X-Broker-API-Version: "2.13"}
        basicAuth: ${basicAuth}
        bearerToken: ${bearerToken}
        caBundle: ${.spec.caBundle | values | @base64d}
        insecure: ${.spec.insecureSkipTLSVerify}
        timeout: 60s
        giveUpAfter: 168h
        every: ${relistInterval}
    allClasses: {apiVersion: servicecatalog.k8s.io/v1beta1, kind: ClusterServiceClass}
    allPlans: {apiVersion: servicecatalog.k8s.io/v1beta1, kind: ClusterServicePlan}

  let:
    services: ${$catalog.body | acceptedServices($allClasses | byName; $allPlans | byName)}
    ownClasses: ${$classes | byName}

  children:
    - id: classes
      apiVersion: servicecatalog.k8s.io/v1beta1
      kind: ClusterServiceClass
      from: $services[]
      <<: &catalogEntry
        when: $item.problem == null or error($item.problem)
        ownership: Adopt
        prune: Mark # instances may still use what the broker has withdrawn
        mark:
          status: {removedFromBrokerCatalog: true}
      template:
        metadata:
          name: ${$item.objectName}
          labels:
            servicecatalog.k8s.io/spec.externalID: ${$item.id | sha224}
            servicecatalog.k8s.io/spec.externalName: ${$item.name | sha224}
            servicecatalog.k8s.io/spec.clusterServiceBrokerName: ${.metadata.name | sha224}
        spec:
          clusterServiceBrokerName: ${.metadata.name}
          externalID: ${$item.id}
          externalName: ${$item.name}
          externalMetadata: ${$item.metadata}
          description: ${$item.description}
          bindable: ${$item.bindable // false}
          bindingRetrievable: false
          planUpdatable: ${$item.plan_updateable // false}
          tags: ${$item.tags | select(. != [])}
          requires: ${$item.requires | select(. != [])}
        status: {removedFromBrokerCatalog: false}

    # Last in the file, so the finalizer deletes plans before classes.
    - id: plans
      apiVersion: servicecatalog.k8s.io/v1beta1
      kind: ClusterServicePlan
      from: $services[].plans[]
      <<: *catalogEntry
      waitFor: $ownClasses | has($item.className) # `after` would let one bad class hold every plan
      template:
        metadata:
          name: ${$item.objectName}
          labels:
            servicecatalog.k8s.io/spec.externalID: ${$item.id | sha224}
            servicecatalog.k8s.io/spec.externalName: ${$item.name | sha224}
            servicecatalog.k8s.io/spec.clusterServiceBrokerName: ${.metadata.name | sha224}
            servicecatalog.k8s.io/spec.clusterServiceClassRef.name: ${$item.className | sha224}
        spec:
          clusterServiceBrokerName: ${.metadata.name}
          clusterServiceClassRef:
            name: ${$item.className}
          externalID: ${$item.id}
          externalName: ${$item.name}
          externalMetadata: ${$item.metadata}
          description: ${$item.description}
          bindable: ${$item.bindable}
          free: ${$item.free}
          instanceCreateParameterSchema: ${$item.schemas.service_instance.create.parameters}
          instanceUpdateParameterSchema: ${$item.schemas.service_instance.update.parameters}
          serviceBindingCreateParameterSchema: ${$item.schemas.service_binding.create.parameters}
        status: {removedFromBrokerCatalog: false}

  status:
    conditions: ${conditions}
    lastConditionState: ${conditions | last | if .status == "True" then .type else .reason end}
    reconciledGeneration: ${if synced or $catalog.gaveUp then .metadata.generation else .status.reconciledGeneration // 0 end}
    lastCatalogRetrievalTime: ${if synced then $catalog.fetchedAt else .status.lastCatalogRetrievalTime end}
    operationStartTime: ${select($catalog.gaveUp | not) | $catalog.failingSince}

  metrics:
    - name: servicecatalog_broker_service_class_count
      help: Classes in the broker's catalog, after restrictions.
      labels: {broker: "${.metadata.name}"}
      value: ${[$services[] | select(.problem == null)] | length}
    - name: servicecatalog_broker_service_plan_count
      help: Plans in the broker's catalog, after restrictions.
      labels: {broker: "${.metadata.name}"}
      value: ${[$services[].plans[] | select(.problem == null)] | length}
