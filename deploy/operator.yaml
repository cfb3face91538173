apiVersion: v1
kind: ServiceAccount
metadata:
  name: dynamicctl
  namespace: dynamicctl
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dynamicctl
  namespace: dynamicctl
  labels: &labels
    app.kubernetes.io/name: dynamicctl
spec:
  replicas: 2 # a leader and a standby
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: dynamicctl
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: dynamicctl
          image: dynamicctl
          args:
            - run
            - --rules=/etc/dynamicctl/rules
            - --leader-elect
            - --metrics-addr=:8080
            - --health-addr=:8081
          env:
            - {name: GOMEMLIMIT, value: 768MiB} # collects garbage sooner near the limit below
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          livenessProbe:
            httpGet: {path: /healthz, port: health}
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
          resources:
            requests: {cpu: 50m, memory: 64Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: rules, mountPath: /etc/dynamicctl/rules, readOnly: true}
      volumes:
        - name: rules
          configMap: {name: dynamicctl-rules}
---
apiVersion: v1
kind: Service
metadata:
  name: dynamicctl-metrics
  namespace: dynamicctl
  labels:
    app.kubernetes.io/name: dynamicctl
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: dynamicctl
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
