# A first rule, to be replaced by your own: copies the ConfigMap shared-config
# to every namespace that asks for it by label.
apiVersion: dynamicctl.dev/v1alpha1
kind: Rule
metadata:
  name: shared-config
spec:
  copies:
    - kind: ConfigMap
      source: dynamicctl/shared-config
      toNamespaces: example.com/shared-config=true
      optional: true
