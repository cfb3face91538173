# One Tenant gives a team a namespace with a quota, access and the registry's pull secret.
apiVersion: dynamicctl.dev/v1alpha1
kind: Rule
metadata:
  name: tenant
spec:
  parent:
    apiVersion: example.com/v1
    kind: Tenant
    scope: Cluster
    schema:
      type: object
      required: [admins]
      properties:
        admins:
          description: Groups that administer the namespace.
          type: array
          minItems: 1
          items: {type: string}
        viewers:
          description: Groups that may read it.
          type: array
          items: {type: string}
        quota:
          type: object
          default: {}
          properties:
            cpu: {x-kubernetes-int-or-string: true, default: 4}
            memory: {type: string, default: 8Gi}
            pods: {type: integer, minimum: 0, default: 20}

  defs: |
    def groups: map({apiGroup: "rbac.authorization.k8s.io", kind: "Group", name: .});

  # Everything comes after the namespace, so a Tenant that is named like
  # somebody else's namespace gets a conflict, and no access to it.
  children:
    - id: namespace
      apiVersion: v1
      kind: Namespace
      template:
        metadata:
          labels:
            example.com/tenant: ${.metadata.name}

    - id: quota
      apiVersion: v1
      kind: ResourceQuota
      after: [namespace]
      template:
        metadata:
          name: tenant
          namespace: ${.metadata.name}
        spec:
          hard:
            requests.cpu: ${.spec.quota.cpu}
            requests.memory: ${.spec.quota.memory}
            pods: ${.spec.quota.pods}

    - id: admins
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      after: [quota]
      template:
        metadata:
          name: tenant-admins
          namespace: ${.metadata.name}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}
        subjects: ${.spec.admins | groups}

    - id: viewers
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      when: .spec.viewers | length > 0
      after: [namespace]
      template:
        metadata:
          name: tenant-viewers
          namespace: ${.metadata.name}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
        subjects: ${.spec.viewers | groups}

  copies:
    - id: pullSecret
      kind: Secret
      source: platform/registry
      to: ["${.metadata.name}"]
      after: [namespace]

  status:
    namespace: ${$namespace.metadata.name}
