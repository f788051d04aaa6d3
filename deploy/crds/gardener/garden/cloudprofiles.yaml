apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cloudprofiles.core.gardener.cloud
spec:
  group: core.gardener.cloud
  scope: Cluster
  names: { kind: CloudProfile, listKind: CloudProfileList, plural: cloudprofiles, singular: cloudprofile }
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Type, type: string, jsonPath: .spec.type }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: The versions, regions and machines that shoots of one provider may ask for.
          type: object
          required: [spec]
          properties:
            status: { type: object, x-kubernetes-preserve-unknown-fields: true }
            spec:
              type: object
              required: [type, kubernetes, regions]
              x-kubernetes-preserve-unknown-fields: true
              properties:
                type: &name { type: string, minLength: 1 }
                kubernetes:
                  type: object
                  required: [versions]
                  properties:
                    versions:
                      type: array
                      minItems: 1
                      items:
                        type: object
                        required: [version]
                        x-kubernetes-preserve-unknown-fields: true
                        properties:
                          version: { type: string, pattern: '^1(\.(0|[1-9]\d{0,2})){2}$' }
                          classification: &class { type: string, enum: [preview, supported, deprecated] }
                          expirationDate: &date { type: string, format: date-time }
                regions:
                  type: array
                  minItems: 1
                  items:
                    type: object
                    required: [name]
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      name: *name
                      zones:
                        type: array
                        items:
                          type: object
                          required: [name]
                          x-kubernetes-preserve-unknown-fields: true
                          properties: { name: *name }
                machineTypes:
                  type: array
                  items:
                    type: object
                    required: [name, cpu, memory]
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      name: *name
                      cpu: &quantity { x-kubernetes-int-or-string: true }
                      gpu: *quantity
                      memory: *quantity
                      usable: { type: boolean, default: true }
                machineImages:
                  type: array
                  items:
                    type: object
                    required: [name, versions]
                    x-kubernetes-preserve-unknown-fields: true
                    properties:
                      name: *name
                      versions:
                        type: array
                        items:
                          type: object
                          required: [version]
                          x-kubernetes-preserve-unknown-fields: true
                          properties: { version: *name, classification: *class, expirationDate: *date }
