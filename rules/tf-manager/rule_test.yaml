apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata:
  name: most-services-wait-for-the-vrouter
spec:
  objects: [example.yaml]
  expect:
    waits: [Rabbitmq/rabbitmq1, Cassandra/configdb1, Cassandra/analyticsdb1, Redis/redis1, Zookeeper/zookeeper1,
            Control/control1, Config/config1, Webui/webui1, Kubemanager/kubemanager1]
---
apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata:
  name: an-active-vrouter-opens-the-gate
spec:
  objects:
    - example.yaml
    - apiVersion: tf.tungsten.io/v1alpha1
      kind: Vrouter
      metadata: {name: vrouter1, namespace: default}
      status: {active: true, activeOnControllers: true}
  expect:
    waits: []
    status:
      ziuState: -1
      vrouters: [{name: vrouter1, active: true}]
      cassandras: [{name: configdb1}, {name: analyticsdb1}]
---
apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata:
  name: merges-settings-and-fills-in-defaults
spec:
  objects:
    - apiVersion: tf.tungsten.io/v1alpha1
      kind: Manager
      metadata: {name: east, namespace: sdn}
      spec:
        commonConfiguration:
          certSigner: External
          logLevel: info
          imagePullSecrets: [shared]
          tolerations: [{operator: Exists}]
          authParameters:
            keystoneSecretName: not-read
            keystoneAuthParameters: {adminPassword: "", insecure: false, port: 5001}
        services:
          redis:
            - metadata: {name: cache, labels: {tier: data}}
              spec:
                serviceConfiguration: {clusterName: ""}
                commonConfiguration:
                  imagePullSecrets: [own]
                  tolerations: []
                  authParameters: {authMode: keystone}
  expect:
    children:
      - kind: Redis
        metadata: {name: cache, namespace: sdn, labels: {tier: data}}
        spec:
          serviceConfiguration: {clusterName: east}
          commonConfiguration:
            logLevel: info
            imagePullSecrets: [own]
            tolerations: [{operator: Exists}]
            authParameters:
              authMode: noauth
              keystoneAuthParameters:
                adminUsername: admin
                adminPassword: ""
                adminTenant: admin
                authProtocol: https
                address: 127.0.0.1
                port: 5001
                adminPort: 35357
                region: RegionOne
                userDomainName: Default
                projectDomainName: Default
                insecure: false
---
apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata:
  name: keystone-has-no-default-password
spec:
  objects:
    - example.yaml
    - apiVersion: tf.tungsten.io/v1alpha1
      kind: Manager
      metadata: {name: cluster1, namespace: default}
      spec: {commonConfiguration: {authParameters: {authMode: keystone}}}
  expect:
    error: keystone mode needs adminPassword
---
apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata:
  name: a-renamed-service-is-removed-behind-the-gate
spec:
  before: [example.yaml]
  objects:
    - example.yaml
    - apiVersion: tf.tungsten.io/v1alpha1
      kind: Manager
      metadata: {name: cluster1, namespace: default}
      spec: {services: {webui: {metadata: {name: webui2}}}}
  expect:
    waits: [Webui/webui2]
    deletions: [Webui/webui1]
---
apiVersion: dynamicctl.dev/v1alpha1
kind: RuleTest
metadata:
  name: an-upgrade-keeps-stage-numbers-when-services-are-absent
spec:
  before:
    - &small
      apiVersion: tf.tungsten.io/v1alpha1
      kind: Manager
      metadata: {name: east, namespace: sdn}
      spec:
        services:
          zookeeper: {metadata: {name: zk}, spec: {serviceConfiguration: {containers: [{name: main, image: "zk:1"}]}}}
          webui: {metadata: {name: ui}, spec: {serviceConfiguration: {containers: [{name: main, image: "ui:1"}]}}}
  objects:
    - <<: *small
      spec:
        services:
          zookeeper: {metadata: {name: zk}, spec: {serviceConfiguration: {containers: [{name: main, image: "zk:2"}]}}}
          webui: {metadata: {name: ui}, spec: {serviceConfiguration: {containers: [{name: main, image: "ui:2"}]}}}
  expect:
    waits: [Webui/ui]
    status: {ziuState: 8}
