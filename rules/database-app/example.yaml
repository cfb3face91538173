apiVersion: v1
kind: ConfigMap
metadata:
  name: shop-settings
  namespace: default
data:
  CURRENCY: EUR
---
apiVersion: example.com/v1
kind: DatabaseApp
metadata:
  name: shop
  namespace: default
spec:
  image: example.com/shop:1.0
  migrate: [shop, migrate]
  settings: shop-settings
  minReplicas: 2
