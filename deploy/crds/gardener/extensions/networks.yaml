apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: networks.extensions.gardener.cloud
spec:
  group: extensions.gardener.cloud
  scope: Namespaced
  names: { kind: Network, plural: networks, singular: network }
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
          description: A shoot's network plugin.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [type, podCIDR, serviceCIDR]
              properties:
                type: { type: string, description: Selects the extension that acts on this object. }
                class: { type: string }
                providerConfig: { type: object, x-kubernetes-preserve-unknown-fields: true }
                podCIDR: { type: string }
                serviceCIDR: { type: string }
                ipFamilies: { type: array, items: { type: string } }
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
