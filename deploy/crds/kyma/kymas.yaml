apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kymas.operator.kyma-project.io
spec:
  group: operator.kyma-project.io
  scope: Namespaced
  names: { kind: Kyma, listKind: KymaList, plural: kymas, singular: kyma }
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
          description: One runtime cluster and the modules that it should have.
          type: object
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              required: [channel]
              properties:
                channel:
                  {
                    description: The release channel of modules that name none.,
                    type: string,
                    minLength: 3,
                    maxLength: 32,
                    pattern: '^[a-z]+$',
                  }
                skipMaintenanceWindows:
                  description: Upgrade at once even if a version needs downtime. Read on the control plane only.
                  type: boolean
                modules:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [managed, name]
                    properties:
                      name: { type: string }
                      channel: { type: string, minLength: 3, maxLength: 32, pattern: '^[a-z]+$' }
                      customResourcePolicy:
                        description: Whether the module's default custom resource is created and deleted with it.
                        type: string
                        enum: [CreateAndDelete, Ignore]
                        default: CreateAndDelete
                      managed:
                        description: False leaves the module's objects on the runtime and stops looking after them.
                        type: boolean
                        default: true
                      controller: { description: Has no effect., type: string }
                      remoteModuleTemplateRef: { description: Has no effect., type: string }
            status:
              type: object
              properties:
                state: &state
                  type: string
                  enum: [Processing, Deleting, Ready, Error, '', Warning, Unmanaged]
                activeChannel: { type: string }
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
                modules:
                  type: array
                  items:
                    type: object
                    required: [name, state]
                    properties:
                      name: { type: string }
                      state: *state
                      channel: { type: string }
                      version: { type: string }
                      message: { type: string }
                      maintenance:
                        description: An upgrade is waiting for a maintenance window.
                        type: boolean
                        default: false
                      ocmComponentName: { type: string }
                      fqdn: { description: The older name of ocmComponentName., type: string }
                      manifest: &reference
                        type: object
                        properties:
                          apiVersion: { type: string }
                          kind: { type: string }
                          metadata:
                            type: object
                            properties:
                              name: { type: string }
                              namespace: { type: string }
                              generation: { type: integer, format: int64 }
                      template: *reference
                      resource: *reference
