apiVersion: dynamicctl.dev/v1alpha1
kind: Rule
metadata:
  name: otel-collector
spec:
  parent:
    apiVersion: opentelemetry.io/v1beta1
    kind: OpenTelemetryCollector
  include: [names.jq, ports.jq]
  suspend: .spec.managementState == "unmanaged"

  let:
    mode: ${.spec.mode // "deployment"}
    standalone: ${$mode != "sidecar"}
    name: ${.metadata.name | gsub("\\."; "-") | fit(53)}-collector
    headlessName: ${$name + "-headless" | fit(63)}
    configName: ${$name}-${.spec.config | tojson | sha256 | .[:8]}
    image: ${.spec.image | nonempty // "ghcr.io/open-telemetry/opentelemetry-collector-releases/opentelemetry-collector:0.158.0"}
    ports: ${ports}
    # Only labels that never change, so it matches every pod during a rollout too.
    selector:
      app.kubernetes.io/managed-by: opentelemetry-operator
      app.kubernetes.io/instance: ${.metadata.namespace + "." + .metadata.name | fit(63)}
      app.kubernetes.io/part-of: opentelemetry
      app.kubernetes.io/component: opentelemetry-collector
    selectorText: ${$selector | to_entries | sort_by(.key) | map(.key + "=" + .value) | join(",")}
    labels: >-
      ${{"app.kubernetes.io/name": $name} + .metadata.labels + $selector
        + {"app.kubernetes.io/version": (.spec.image | version)}}
    workload: ${$deployment // $statefulSet // $daemonSet}

  inputs:
    configMaps:
      apiVersion: v1
      kind: ConfigMap
      selector: ${$selectorText}

  children:
    # The name holds a hash of the config, so a new config rolls the pods. The latest earlier versions stay.
    - id: config
      apiVersion: v1
      kind: ConfigMap
      when: $standalone
      from: >-
        {name: $configName, data: {"collector.yaml": (.spec.config | toyaml)}},
        limit([(.spec.configVersions // 3) - 1, 0] | max;
          $configMaps | sort_by(.metadata.creationTimestamp) | reverse[]
          | select(.metadata.name != $configName and any(.metadata.ownerReferences[]?; .uid == $parent.metadata.uid))
          | {name: .metadata.name, data})
      prune: DeleteWhenReady
      template:
        metadata:
          name: ${$item.name}
          labels: ${$labels}
        data: ${$item.data}

    - id: account
      apiVersion: v1
      kind: ServiceAccount
      when: $standalone and (.spec.serviceAccount | length == 0)
      template:
        metadata: &metadata
          name: ${$name}
          labels: ${$labels}

    - id: service
      apiVersion: v1
      kind: Service
      when: $standalone and $ports != []
      template:
        metadata: *metadata
        spec: &service
          selector: ${$selector}
          ports: ${$ports | map(del(.hostPort, .nodePort))}

    - id: headless
      apiVersion: v1
      kind: Service
      when: $standalone and $ports != []
      template:
        metadata:
          name: ${$headlessName}
          labels: ${$labels}
        spec: {<<: *service, clusterIP: None}

    - id: monitoring
      apiVersion: v1
      kind: Service
      when: $standalone
      template:
        metadata:
          name: ${$name + "-monitoring" | fit(63)}
          labels: ${$labels}
        spec:
          selector: ${$selector}
          ports:
            - name: monitoring
              port: ${monitoring_port}

    - id: daemonSet
      apiVersion: apps/v1
      kind: DaemonSet
      when: $mode == "daemonset"
      after: [config, account]
      template:
        metadata: *metadata
        spec: &pods
          selector:
            matchLabels: ${$selector}
          template:
            metadata:
              labels: ${$labels}
              annotations: ${.spec.podAnnotations}
            spec:
              serviceAccountName: ${.spec.serviceAccount | nonempty // $name}
              nodeSelector: ${.spec.nodeSelector}
              tolerations: ${.spec.tolerations}
              affinity: ${.spec.affinity}
              securityContext: ${.spec.podSecurityContext}
              containers:
                - name: otc-container
                  image: ${$image}
                  imagePullPolicy: ${.spec.imagePullPolicy}
                  args:
                    - --config=/conf/collector.yaml
                    - ${.spec.args // {} | del(.config) | to_entries | sort_by(.key)[] | "--\(.key)=\(.value)"}
                  env:
                    - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
                    - ${.spec.env[]? | select(.name != "POD_NAME")}
                  envFrom: ${.spec.envFrom}
                  ports: ${$ports | map(container_port) | nonempty}
                  resources: ${.spec.resources}
                  securityContext: ${.spec.securityContext}
                  volumeMounts:
                    - {name: otc-internal, mountPath: /conf}
                    - ${.spec.volumeMounts[]?}
              volumes:
                - name: otc-internal
                  configMap:
                    name: ${$configName}
                - ${.spec.volumes[]?}

    - id: deployment
      apiVersion: apps/v1
      kind: Deployment
      when: $mode == "deployment"
      after: [config, account]
      template:
        metadata: *metadata
        spec:
          <<: *pods
          replicas: ${.spec.replicas // 1}

    - id: statefulSet
      apiVersion: apps/v1
      kind: StatefulSet
      when: $mode == "statefulset"
      after: [config, account]
      replace: true # its last three fields are immutable
      template:
        metadata:
          name: ${$name | fit(52)} # its pods get a label of this name and 11 more characters
          labels: ${$labels}
        spec:
          <<: *pods
          replicas: ${.spec.replicas // 1}
          serviceName: ${.spec.serviceName | nonempty // $headlessName}
          podManagementPolicy: ${.spec.podManagementPolicy // "Parallel"}
          volumeClaimTemplates: ${.spec.volumeClaimTemplates}

  status:
    observedGeneration: ${.metadata.generation}
    image: ${$workload.spec.template.spec.containers[0].image}
    version: ${$workload.spec.template.spec.containers[0].image // $image | version}
    scale: >-
      ${$workload | values | .status
        | (.desiredNumberScheduled // .replicas // 0) as $replicas
        | {selector: $selectorText, statusReplicas: "\(.numberReady // .readyReplicas // 0)/\($replicas)"}
          + if $replicas > 0 then {$replicas} else {} end}
    conditions:
      # As in the original, Ready says that the children are written. The pods are counted in scale.
      - type: Ready
        status: ${if $ready.errors == [] then "True" else "False" end}
        reason: ${if $ready.errors == [] then "Reconciled" else "ReconcileError" end}
        message: ${$ready.errors | join("; ")}
        observedGeneration: ${.metadata.generation}
