apiVersion: dynamicctl.dev/v1alpha1
kind: Rule
metadata:
  name: database-app
spec:
  parent:
    apiVersion: example.com/v1
    kind: DatabaseApp
    schema:
      type: object
      required: [image, migrate]
      properties:
        image: {type: string}
        migrate: {type: array, items: {type: string}, description: Command that updates the database's schema.}
        settings: {type: string, description: ConfigMap whose keys become the app's environment.}
        storage: {type: string, default: 1Gi}
        minReplicas: {type: integer, minimum: 1, default: 1}
        maxReplicas: {type: integer, minimum: 1, default: 5}

  inputs:
    settings:
      apiVersion: v1
      kind: ConfigMap
      name: ${.spec.settings}
      when: .spec.settings != null

  let:
    db: ${.metadata.name}-db
    appLabels:
      app: ${.metadata.name}
    dbLabels:
      database: ${.metadata.name}
    passwordRef:
      secretKeyRef:
        name: ${$db}
        key: password
    connection:
      - name: PGHOST
        value: ${$db}
      - name: PGUSER
        value: postgres
      - name: PGPASSWORD
        valueFrom: ${$passwordRef}

  children:
    # Made once. Like the database's volume, it outlives the DatabaseApp.
    - id: password
      apiVersion: v1
      kind: Secret
      generate: [{type: Password, key: password, length: 32}]
      template:
        metadata:
          name: ${$db}

    - id: databaseService
      apiVersion: v1
      kind: Service
      template:
        metadata:
          name: ${$db}
        spec:
          selector: ${$dbLabels}
          ports: [{port: 5432}]

    - id: database
      apiVersion: apps/v1
      kind: StatefulSet
      after: [password]
      ignore: [.spec.volumeClaimTemplates] # Kubernetes allows no change to them
      template:
        metadata:
          name: ${$db}
        spec:
          serviceName: ${$db}
          selector:
            matchLabels: ${$dbLabels}
          template:
            metadata:
              labels: ${$dbLabels}
            spec:
              containers:
                - name: postgres
                  image: postgres:17
                  env:
                    - name: POSTGRES_PASSWORD
                      valueFrom: ${$passwordRef}
                  readinessProbe: {tcpSocket: {port: 5432}}
                  volumeMounts: [{name: data, mountPath: /var/lib/postgresql/data, subPath: data}]
          volumeClaimTemplates:
            - metadata: {name: data}
              spec:
                accessModes: [ReadWriteOnce]
                resources:
                  requests:
                    storage: ${.spec.storage}

    # Runs when the image or the command changes, and not again once cleaned up.
    - id: migration
      apiVersion: batch/v1
      kind: Job
      after: [database, databaseService]
      replace: true # a Job's pod template is immutable
      template:
        metadata:
          name: ${.metadata.name}-migrate
        spec:
          ttlSecondsAfterFinished: 3600
          template:
            spec:
              restartPolicy: Never
              containers:
                - name: migrate
                  image: ${.spec.image}
                  command: ${.spec.migrate}
                  env: ${$connection}

    - id: app
      apiVersion: apps/v1
      kind: Deployment
      after: [migration]
      ignore: [.spec.replicas] # the autoscaler's from then on
      template:
        spec:
          replicas: ${.spec.minReplicas}
          selector:
            matchLabels: ${$appLabels}
          template:
            metadata:
              labels: ${$appLabels}
              annotations:
                # New settings give a new pod template, which restarts the pods.
                example.com/settings-hash: ${$settings.data | tojson | sha256}
            spec:
              containers:
                - name: app
                  image: ${.spec.image}
                  env: ${$connection}
                  envFrom:
                    - "${.spec.settings | values | {configMapRef: {name: .}}}"
                  resources: {requests: {cpu: 100m}}

    - id: service
      apiVersion: v1
      kind: Service
      template:
        spec:
          selector: ${$appLabels}
          ports: [{port: 80, targetPort: 8080}]

    - id: autoscaler
      apiVersion: autoscaling/v2
      kind: HorizontalPodAutoscaler
      template:
        spec:
          scaleTargetRef:
            apiVersion: apps/v1
            kind: Deployment
            name: ${$app.metadata.name}
          minReplicas: ${.spec.minReplicas}
          maxReplicas: ${.spec.maxReplicas}
          metrics:
            - type: Resource
              resource: {name: cpu, target: {type: Utilization, averageUtilization: 80}}

  status:
    image: ${$app.spec.template.spec.containers[0].image}
    availableReplicas: ${$app.status.availableReplicas // 0}
    passwordSecret: ${$db}
