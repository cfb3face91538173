# The job that every contender does. floor.go writes the same objects.
apiVersion: dynamicctl.dev/v1alpha1
kind: Rule
metadata:
  name: webapp
spec:
  parent:
    apiVersion: example.com/v1
    kind: WebApp
  children:
    - id: config
      apiVersion: v1
      kind: ConfigMap
      template:
        data:
          greeting: ${.spec.greeting}
    - id: service
      apiVersion: v1
      kind: Service
      template:
        spec:
          clusterIP: None
          selector: &labels
            app: ${.metadata.name}
          ports: [{name: http, port: 80}]
    - id: deployment
      apiVersion: apps/v1
      kind: Deployment
      template:
        spec:
          replicas: ${.spec.replicas}
          selector: {matchLabels: *labels}
          template:
            metadata: {labels: *labels}
            spec:
              containers:
                - name: app
                  image: ${.spec.image}
  status:
    image: ${$deployment.spec.template.spec.containers[0].image}
    availableReplicas: ${$deployment.status.availableReplicas}
