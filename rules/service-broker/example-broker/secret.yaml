apiVersion: v1
kind: Secret
metadata: {name: example-broker, namespace: default}
stringData: {username: example-user, password: example-password}
