apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: watchers.operator.kyma-project.io
spec:
  group: operator.kyma-project.io
  scope: Namespaced
  names: { kind: Watcher, listKind: WatcherList, plural: watchers, singular: watcher }
  versions:
    # Listed so that a cluster whose stored versions still name it accepts this definition.
    - name: v1beta1
      served: false
      storage: false
      deprecated: true
      schema:
        openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true }
    - name: v1beta2
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Which changes on runtimes are reported, and to which Service.
          type: object
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              required: [field, gateway, resourceToWatch, serviceInfo]
              properties:
                manager: { description: The receiver's name in the path of its events., type: string }
                resourceToWatch:
                  type: object
                  required: [group, resource, version]
                  properties:
                    group: { type: string }
                    version: { type: string }
                    resource: { type: string }
                labelsToWatch: { type: object, additionalProperties: { type: string } }
                field:
                  { description: The part whose changes are reported., type: string, enum: [spec, status] }
                serviceInfo:
                  description: The Service on the control plane that receives the events.
                  type: object
                  required: [name, namespace, port]
                  properties:
                    name: { type: string }
                    namespace: { type: string }
                    port: { type: integer, format: int64 }
                gateway:
                  type: object
                  required: [selector]
                  properties:
                    selector:
                      description: The Istio Gateways that route to the Service.
                      type: object
                      x-kubernetes-map-type: atomic
                      properties:
                        matchLabels: { type: object, additionalProperties: { type: string } }
                        matchExpressions:
                          type: array
                          x-kubernetes-list-type: atomic
                          items:
                            type: object
                            required: [key, operator]
                            properties:
                              key: { type: string }
                              operator: { type: string }
                              values: { type: array, x-kubernetes-list-type: atomic, items: { type: string } }
            status:
              type: object
              required: [state]
              properties:
                state: { type: string, enum: [Processing, Deleting, Ready, Error, '', Warning, Unmanaged] }
                observedGeneration: { type: integer, format: int64 }
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [lastTransitionTime, message, reason, status, type]
                    properties:
                      type:
                        type: string
                        maxLength: 316
                        pattern: '^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$'
                      status: { type: string, enum: ['True', 'False', Unknown] }
                      reason:
                        type: string
                        minLength: 1
                        maxLength: 1024
                        pattern: '^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$'
                      message: { type: string, maxLength: 32768 }
                      observedGeneration: { type: integer, format: int64, minimum: 0 }
                      lastTransitionTime: { type: string, format: date-time }
