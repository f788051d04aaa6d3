apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: manifests.operator.kyma-project.io
spec:
  group: operator.kyma-project.io
  scope: Namespaced
  names: { kind: Manifest, listKind: ManifestList, plural: manifests, singular: manifest }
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
        - { name: State, type: string, jsonPath: .status.state }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: One module on one runtime, with the inventory of its objects.
          type: object
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              required: [install, remote]
              properties:
                version: { type: string }
                remote: { description: Has no effect. The in-kcp-mode flag picks the cluster., type: boolean }
                install:
                  description: The OCI layer that holds the module's objects.
                  type: object
                  required: [name, source]
                  properties:
                    name: { type: string }
                    source: { type: object, x-kubernetes-preserve-unknown-fields: true }
                config:
                  description: The module's configuration layer, which is recorded but not installed.
                  type: object
                  properties:
                    repo: { type: string }
                    name: { type: string }
                    ref: { type: string }
                    type: { type: string, enum: [helm-chart, oci-ref, kustomize, ''] }
                    credSecretSelector:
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
                resource:
                  description: The module's default custom resource.
                  type: object
                  nullable: true
                  x-kubernetes-embedded-resource: true
                  x-kubernetes-preserve-unknown-fields: true
                customResourcePolicy:
                  description: Whether the module's default custom resource is created and deleted with it.
                  type: string
                  enum: [CreateAndDelete, Ignore]
                  default: CreateAndDelete
                manager:
                  description: The module's operator, which is told the name of the image pull secret.
                  type: object
                  required: [group, kind, name, version]
                  properties:
                    group: { type: string }
                    version: { type: string }
                    kind: { type: string }
                    name: { type: string }
                    namespace: { type: string }
                localizedImages:
                  description: Images that replace those of the same name in the module's workloads.
                  type: array
                  items: { type: string }
            status:
              type: object
              required: [state]
              properties:
                state: { type: string, enum: [Processing, Deleting, Ready, Error, '', Warning, Unmanaged] }
                lastOperation:
                  description: What was last done, or the error that stopped it.
                  type: object
                  required: [operation]
                  properties:
                    operation: { type: string }
                    lastUpdateTime: { type: string, format: date-time }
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
                synced:
                  description: The objects that were applied. Those that a later version lacks are deleted.
                  type: array
                  x-kubernetes-list-type: atomic
                  items:
                    type: object
                    required: [group, kind, name, namespace, version]
                    properties:
                      group: { type: string }
                      version: { type: string }
                      kind: { type: string }
                      name: { type: string }
                      namespace: { type: string }
