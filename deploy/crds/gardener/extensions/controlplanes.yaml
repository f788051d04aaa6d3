apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: controlplanes.extensions.gardener.cloud
spec:
  group: extensions.gardener.cloud
  scope: Namespaced
  names: { kind: ControlPlane, plural: controlplanes, singular: controlplane, shortNames: [cp] }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Type, type: string, jsonPath: .spec.type }
        - { name: Status, type: string, jsonPath: .status.lastOperation.state }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: A provider's additions to a control plane, such as its cloud controller.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [type, region, secretRef]
              properties:
                type: { type: string, description: Selects the extension that acts on this object. }
                class: { type: string }
                providerConfig: { type: object, x-kubernetes-preserve-unknown-fields: true }
                region: { type: string }
                secretRef:
                  type: object
                  properties: { name: { type: string }, namespace: { type: string } }
                infrastructureProviderStatus: { type: object, x-kubernetes-preserve-unknown-fields: true }
            status:
              description: Written by the extension.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                observedGeneration: { type: integer, format: int64 }
                lastOperation:
                  type: object
                  required: [type, state, progress, description, lastUpdateTime]
                  properties:
                    type: { type: string }
                    state: { type: string }
                    progress: { type: integer }
                    description: { type: string }
                    lastUpdateTime: { type: string, format: date-time }
                lastError:
                  type: object
                  required: [description]
                  properties:
                    description: { type: string }
                    taskID: { type: string }
                    codes: { type: array, items: { type: string } }
                    lastUpdateTime: { type: string, format: date-time }
