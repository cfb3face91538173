# Open stand-ins for tf-operator's CRDs. A cluster that has the real ones does not need these.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: managers.tf.tungsten.io}
spec:
  group: tf.tungsten.io
  scope: Namespaced
  names: {kind: Manager, plural: managers}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: ZIU, type: integer, jsonPath: .status.ziuState}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                commonConfiguration: {type: object, x-kubernetes-preserve-unknown-fields: true}
                services:
                  type: object
                  properties:
                    rabbitmq: &single {type: object, x-kubernetes-preserve-unknown-fields: true}
                    zookeeper: *single
                    config: *single
                    webui: *single
                    analytics: *single
                    queryengine: *single
                    analyticsSnmp: *single
                    analyticsAlarm: *single
                    kubemanager: *single
                    vrouters: &list {type: array, items: *single}
                    cassandras: *list
                    redis: *list
                    controls: *list
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: vrouters.tf.tungsten.io}
spec:
  group: tf.tungsten.io
  scope: Namespaced
  names: {kind: Vrouter, plural: vrouters}
  versions:
    - {name: v1alpha1, served: true, storage: true, subresources: {status: {}},
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: rabbitmqs.tf.tungsten.io}
spec:
  group: tf.tungsten.io
  scope: Namespaced
  names: {kind: Rabbitmq, plural: rabbitmqs}
  versions:
    - {name: v1alpha1, served: true, storage: true, subresources: {status: {}},
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: cassandras.tf.tungsten.io}
spec:
  group: tf.tungsten.io
  scope: Namespaced
  names: {kind: Cassandra, plural: cassandras}
  versions:
    - {name: v1alpha1, served: true, storage: true, subresources: {status: {}},
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: redis.tf.tungsten.io}
spec:
  group: tf.tungsten.io
  scope: Namespaced
  names: {kind: Redis, plural: redis}
  versions:
    - {name: v1alpha1, served: true, storage: true, subresources: {status: {}},
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: zookeepers.tf.tungsten.io}
spec:
  group: tf.tungsten.io
  scope: Namespaced
  names: {kind: Zookeeper, plural: zookeepers}
  versions:
    - {name: v1alpha1, served: true, storage: true, subresources: {status: {}},
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: controls.tf.tungsten.io}
spec:
  group: tf.tungsten.io
  scope: Namespaced
  names: {kind: Control, plural: controls}
  versions:
    - {name: v1alpha1, served: true, storage: true, subresources: {status: {}},
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: configs.tf.tungsten.io}
spec:
  group: tf.tungsten.io
  scope: Namespaced
  names: {kind: Config, plural: configs}
  versions:
    - {name: v1alpha1, served: true, storage: true, subresources: {status: {}},
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: webuis.tf.tungsten.io}
spec:
  group: tf.tungsten.io
  scope: Namespaced
  names: {kind: Webui, plural: webuis}
  versions:
    - {name: v1alpha1, served: true, storage: true, subresources: {status: {}},
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: analytics.tf.tungsten.io}
spec:
  group: tf.tungsten.io
  scope: Namespaced
  names: {kind: Analytics, plural: analytics}
  versions:
    - {name: v1alpha1, served: true, storage: true, subresources: {status: {}},
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: queryengine.tf.tungsten.io}
spec:
  group: tf.tungsten.io
  scope: Namespaced
  names: {kind: QueryEngine, plural: queryengine}
  versions:
    - {name: v1alpha1, served: true, storage: true, subresources: {status: {}},
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: analyticssnmp.tf.tungsten.io}
spec:
  group: tf.tungsten.io
  scope: Namespaced
  names: {kind: AnalyticsSnmp, plural: analyticssnmp}
  versions:
    - {name: v1alpha1, served: true, storage: true, subresources: {status: {}},
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: analyticsalarm.tf.tungsten.io}
spec:
  group: tf.tungsten.io
  scope: Namespaced
  names: {kind: AnalyticsAlarm, plural: analyticsalarm}
  versions:
    - {name: v1alpha1, served: true, storage: true, subresources: {status: {}},
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: kubemanagers.tf.tungsten.io}
spec:
  group: tf.tungsten.io
  scope: Namespaced
  names: {kind: Kubemanager, plural: kubemanagers}
  versions:
    - {name: v1alpha1, served: true, storage: true, subresources: {status: {}},
       schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
