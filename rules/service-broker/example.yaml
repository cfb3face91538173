# Nothing is fetched until the Secret exists. README.md shows how to serve a
# catalog at this address and create the Secret.
apiVersion: servicecatalog.k8s.io/v1beta1
kind: ClusterServiceBroker
metadata:
  name: example
spec:
  url: http://127.0.0.1:8642
  relistDuration: 15m
  authInfo:
    basic:
      secretRef: {namespace: default, name: example-broker}
