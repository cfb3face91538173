apiVersion: tf.tungsten.io/v1alpha1
kind: Manager
metadata:
  name: cluster1
  namespace: default
spec:
  commonConfiguration:
    nodeSelector: {node-role.kubernetes.io/control-plane: ""}
  services:
    vrouters:
      - metadata: {name: vrouter1, labels: {tf_cluster: cluster1}}
        spec:
          commonConfiguration:
            nodeSelector: {kubernetes.io/os: linux}
          serviceConfiguration:
            containers:
              - {name: vrouteragent, image: "example.com/tf/vrouter-agent:1.0"}
    rabbitmq:
      metadata: {name: rabbitmq1, labels: {tf_cluster: cluster1}}
      spec:
        serviceConfiguration:
          containers:
            - {name: rabbitmq, image: "example.com/tf/rabbitmq:1.0"}
    cassandras:
      - metadata: {name: configdb1, labels: {tf_cluster: cluster1}}
        spec:
          serviceConfiguration:
            containers:
              - {name: cassandra, image: "example.com/tf/cassandra:1.0"}
      - metadata: {name: analyticsdb1, labels: {tf_cluster: cluster1}}
        spec:
          serviceConfiguration:
            containers:
              - {name: cassandra, image: "example.com/tf/cassandra:1.0"}
    redis:
      - metadata: {name: redis1, labels: {tf_cluster: cluster1}}
        spec:
          serviceConfiguration:
            containers:
              - {name: redis, image: "example.com/tf/redis:1.0"}
    zookeeper:
      metadata: {name: zookeeper1, labels: {tf_cluster: cluster1}}
      spec:
        serviceConfiguration:
          containers:
            - {name: zookeeper, image: "example.com/tf/zookeeper:1.0"}
    controls:
      - metadata: {name: control1, labels: {tf_cluster: cluster1}}
        spec:
          serviceConfiguration:
            containers:
              - {name: control, image: "example.com/tf/control:1.0"}
    config:
      metadata: {name: config1, labels: {tf_cluster: cluster1}}
      spec:
        serviceConfiguration:
          containers:
            - {name: api, image: "example.com/tf/config-api:1.0"}
            - {name: nodemanager, image: "example.com/tf/nodemgr:1.0"}
    webui:
      metadata: {name: webui1, labels: {tf_cluster: cluster1}}
      spec:
        serviceConfiguration:
          containers:
            - {name: webuiweb, image: "example.com/tf/webuiweb:1.0"}
    analytics:
      metadata: {name: analytics1, labels: {tf_cluster: cluster1}}
      spec:
        serviceConfiguration:
          containers:
            - {name: analyticsapi, image: "example.com/tf/analyticsapi:1.0"}
    queryengine:
      metadata: {name: queryengine1, labels: {tf_cluster: cluster1}}
      spec:
        serviceConfiguration:
          containers:
            - {name: queryengine, image: "example.com/tf/queryengine:1.0"}
    analyticsSnmp:
      metadata: {name: analyticssnmp1, labels: {tf_cluster: cluster1}}
      spec:
        serviceConfiguration:
          containers:
            - {name: analytics-snmp-collector, image: "example.com/tf/analytics-snmp-collector:1.0"}
    analyticsAlarm:
      metadata: {name: analyticsalarm1, labels: {tf_cluster: cluster1}}
      spec:
        serviceConfiguration:
          containers:
            - {name: analytics-alarm-gen, image: "example.com/tf/analytics-alarm-gen:1.0"}
    kubemanager:
      metadata: {name: kubemanager1, labels: {tf_cluster: cluster1}}
      spec:
        serviceConfiguration:
          containers:
            - {name: kubemanager, image: "example.com/tf/kubemanager:1.0"}
