# The controller of one kind of Tungsten Fabric service, reduced to what a Manager can see of it.
# The words in capitals are filled in for each kind.
apiVersion: dynamicctl.dev/v1alpha1
kind: Rule
metadata:
  name: stand-in-LOWERCASE
spec:
  parent: {apiVersion: tf.tungsten.io/v1alpha1, kind: KIND}
  children:
    - id: workload
      apiVersion: apps/v1
      kind: StatefulSet
      template:
        metadata:
          name: ${.metadata.name}-LOWERCASE-statefulset
          labels: &labels
            tf_manager: LOWERCASE
            LOWERCASE: ${.metadata.name}
        spec:
          replicas: PODS
          podManagementPolicy: Parallel
          selector: {matchLabels: *labels}
          template:
            metadata: {labels: *labels}
            spec:
              containers: ${.spec.serviceConfiguration.containers | map({name, image})}
  status:
    active: ${$ready.status == "True"}
    activeOnControllers: ${select(.kind == "Vrouter") | true}
