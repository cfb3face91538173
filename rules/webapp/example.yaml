apiVersion: example.com/v1
kind: WebApp
metadata:
  name: hello
  namespace: default
spec:
  greeting: Good morning
  replicas: 2
