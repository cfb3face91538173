apiVersion: dynamicctl.dev/v1alpha1
kind: Rule
metadata:
  name: tf-manager
spec:
  parent:
    apiVersion: tf.tungsten.io/v1alpha1
    kind: Manager
  include: [services.jq, upgrade.jq]

  let:
    common: ${.spec.commonConfiguration}
    auth: ${$common.authParameters}
    keystone: ${$auth.keystoneAuthParameters}
    signer: ${$common.certSigner | nonempty // "SelfSignedCA"}
    caPEM: >-
      ${if $signer == "SelfSignedCA" then $ca.data["ca-bundle.crt"] | @base64d
        else $openshiftCA.data["ca-bundle.crt"]
          // ($clusterInfo.data.kubeconfig | values | fromyaml | .clusters[0].cluster["certificate-authority-data"] | values | @base64d)
          // error("no CA for signer \($signer) in csr-controller-ca or cluster-info")
        end}
    caHash: ${$caPEM | md5}

  inputs:
    keystoneSecret:
      apiVersion: v1
      kind: Secret
      name: ${$auth.keystoneSecretName}
      when: $keystone.adminPassword == null and ($auth.keystoneSecretName | length > 0)
    statefulSets: {apiVersion: apps/v1, kind: StatefulSet, selector: tf_manager}
    pods: {apiVersion: v1, kind: Pod, selector: tf_manager}
    secrets: {apiVersion: v1, kind: Secret, metadataOnly: true}
    openshiftCA: {apiVersion: v1, kind: ConfigMap, namespace: openshift-config-managed, name: csr-controller-ca, optional: true}
    clusterInfo: {apiVersion: v1, kind: ConfigMap, namespace: kube-public, name: cluster-info, optional: true}
    network: {apiVersion: config.openshift.io/v1, kind: Network, name: cluster, optional: true}

  children:
    # The certificate authority. Running pods may depend on it, so a change of signer deletes nothing.
    - id: ca
      apiVersion: v1
      kind: Secret
      when: $signer == "SelfSignedCA"
      prune: Mark
      mark: &unused {metadata: {annotations: {tf.tungsten.io/unused: "true"}}}
      generate:
        - type: CA
          certKey: ca-bundle.crt
          privateKey: ca-priv-key.pem
          subject: CN=tf_csr_singer,C=US,ST=CA,L=Sunnyvale,O=LFN,OU=TF # the original's spelling
          bits: ${$common.certKeyLength | nonempty // 4096}
          validity: 87600h
      template:
        metadata: {name: contrail-ca-certificate}

    - id: caBundle
      apiVersion: v1
      kind: ConfigMap
      when: $signer != "External"
      ownership: Adopt
      prune: Mark
      mark: *unused
      template:
        metadata:
          name: csr-signer-ca
          annotations:
            ca-md5: ${$caHash}
        data:
          ca-bundle.crt: ${$caPEM}

    # Tells the services' controllers, one at a time, to renew certificates from an earlier CA.
    - id: staleCertificate
      apiVersion: v1
      kind: Secret
      from: >-
        select($signer != "External")
        | first($secrets[].metadata | select((.name | endswith("secret-certificates")) and .annotations["ca-md5"] != $caHash))
      after: [caBundle]
      ownership: Patch
      prune: Retain
      template:
        metadata:
          name: ${$item.name}
          annotations:
            changed-ca-md5: ${$caHash}

    # The 13 kinds of service share one template.
    - &service
      id: analytics
      apiVersion: tf.tungsten.io/v1alpha1
      kind: Analytics
      from: .spec.services.analytics
      after: [caBundle]
      ready: $live | is_up
      template:
        metadata:
          name: ${$item.metadata.name}
          labels: ${$item.metadata.labels}
        spec:
          serviceConfiguration: ${$item.spec.serviceConfiguration}
          commonConfiguration:
            nodeSelector: ${$item | inherit(.nodeSelector)}
            tolerations: ${$item | inherit(.tolerations)}
            imagePullSecrets: ${$item | inherit(.imagePullSecrets)}
            distribution: ${$item | inherit(.distribution)}
            logLevel: ${$item | inherit(.logLevel) // "debug"}
            authParameters:
              authMode: ${$auth.authMode // "noauth"}
              keystoneSecretName: ${$auth.keystoneSecretName}
              keystoneAuthParameters:
                adminUsername: ${$keystone.adminUsername | nonempty // "admin"}
                adminPassword: ${admin_password}
                adminTenant: ${$keystone.adminTenant | nonempty // "admin"}
                authProtocol: ${$keystone.authProtocol | nonempty // "https"}
                address: ${$keystone.address | nonempty // "127.0.0.1"}
                port: ${$keystone.port // 5000}
                adminPort: ${$keystone.adminPort // 35357}
                region: ${$keystone.region | nonempty // "RegionOne"}
                userDomainName: ${$keystone.userDomainName | nonempty // "Default"}
                projectDomainName: ${$keystone.projectDomainName | nonempty // "Default"}
                insecure: ${$keystone.insecure | default(true)}
    - {<<: *service, id: queryengine, kind: QueryEngine, from: .spec.services.queryengine}
    - {<<: *service, id: analyticsSnmp, kind: AnalyticsSnmp, from: .spec.services.analyticsSnmp}
    - {<<: *service, id: analyticsAlarm, kind: AnalyticsAlarm, from: .spec.services.analyticsAlarm}
    - <<: *service
      id: vrouters
      kind: Vrouter
      from: .spec.services.vrouters[]?
      ready: $live.status.active == true # it runs as a DaemonSet

    # The rest need the vrouter on the controller nodes, except in an upgrade.
    - &gated
      <<: *service
      id: rabbitmq
      kind: Rabbitmq
      from: .spec.services.rabbitmq
      waitFor: vrouter_active_on_controllers or $rollout.active
    - {<<: *gated, id: cassandras, kind: Cassandra, from: ".spec.services.cassandras[]?"}
    - {<<: *gated, id: redis, kind: Redis, from: ".spec.services.redis[]? | with_cluster_name"}
    - {<<: *gated, id: zookeeper, kind: Zookeeper, from: .spec.services.zookeeper}
    - {<<: *gated, id: controls, kind: Control, from: ".spec.services.controls[]?"}
    - {<<: *gated, id: config, kind: Config, from: .spec.services.config}
    - {<<: *gated, id: webui, kind: Webui, from: .spec.services.webui}
    - {<<: *gated, id: kubemanager, kind: Kubemanager, from: .spec.services.kubemanager}

    # OpenShift expects its network plugin to confirm the address ranges.
    - id: networkStatus
      apiVersion: config.openshift.io/v1
      kind: Network
      when: $network.spec.networkType | IN("TF", "Contrail")
      ownership: Patch
      prune: Retain
      template:
        metadata: {name: cluster}
        status:
          clusterNetwork: ${$network.spec.clusterNetwork}
          serviceNetwork: ${$network.spec.serviceNetwork}

  rollout:
    stages: [config, analytics, analyticsAlarm, analyticsSnmp, redis, queryengine,
             cassandras, zookeeper, rabbitmq, controls, webui, kubemanager, vrouters]
    trigger: $child.spec.serviceConfiguration.containers | images
    timeout: 1h

  status:
    ziuState: ${ziu_state($rollout)}
    vrouters: ${$vrouters | summaries}
    cassandras: ${$cassandras | summaries}
    redis: ${$redis | summaries}
    controls: ${$controls | summaries}
    rabbitmq: ${$rabbitmq[] | summary}
    zookeeper: ${$zookeeper[] | summary}
    config: ${$config[] | summary}
    webui: ${$webui[] | summary}
    analytics: ${$analytics[] | summary}
    queryengine: ${$queryengine[] | summary}
    analyticsSnmp: ${$analyticsSnmp[] | summary}
    analyticsAlarm: ${$analyticsAlarm[] | summary}
    kubemanager: ${$kubemanager[] | summary}
