apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespace.yaml
  - rbac.yaml # dynamicctl rbac --rules deploy/rules > deploy/rbac.yaml
  - operator.yaml
images:
  - name: dynamicctl
    newTag: dev
configMapGenerator:
  - name: dynamicctl-rules
    namespace: dynamicctl
    files:
      - rules/shared-config.yaml
    options:
      # Under a fixed name, an edit reaches the running pods, which reload it.
      disableNameSuffixHash: true
