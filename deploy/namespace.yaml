apiVersion: v1
kind: Namespace
metadata:
  name: dynamicctl
  labels:
    pod-security.kubernetes.io/enforce: restricted
