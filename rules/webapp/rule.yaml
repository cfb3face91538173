apiVersion: dynamicctl.dev/v1alpha1
kind: Rule
metadata:
  name: webapp
spec:
  # The kind that users create. With a schema, dynamicctl installs its CRD.
  parent:
    apiVersion: example.com/v1
    kind: WebApp
    schema:
      type: object
      properties:
        greeting: {type: string, default: Hello}
        image: {type: string, default: "nginx:1.27"}
        replicas: {type: integer, minimum: 0, default: 1}

  # What each WebApp gets. ${ … } is jq, and "." is the WebApp.
  # A child takes its parent's name and namespace unless it gives its own.
  children:
    - id: page
      apiVersion: v1
      kind: ConfigMap
      template:
        data:
          index.html: ${.spec.greeting} from ${.metadata.name}

    - id: service
      apiVersion: v1
      kind: Service
      template:
        spec:
          selector:
            app: ${.metadata.name}
          ports: [{port: 80}]

    - id: deployment
      apiVersion: apps/v1
      kind: Deployment
      template:
        spec:
          replicas: ${.spec.replicas}
          selector:
            matchLabels:
              app: ${.metadata.name}
          template:
            metadata:
              labels:
                app: ${.metadata.name}
            spec:
              containers:
                - name: web
                  image: ${.spec.image}
                  volumeMounts: [{name: page, mountPath: /usr/share/nginx/html}]
              volumes:
                - name: page
                  configMap:
                    name: ${$page.metadata.name} # each id is a variable: the live child

  # What the WebApp reports, beside a Ready condition.
  status:
    url: http://${.metadata.name}.${.metadata.namespace}.svc
    availableReplicas: ${$deployment.status.availableReplicas // 0}
