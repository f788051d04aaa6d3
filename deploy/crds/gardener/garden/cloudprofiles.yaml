apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: cloudprofiles.core.gardener.cloud
  annotations: { pawl.dev/refuse-unknown-fields: see Pawl's docs/reference/shoot-fields.md }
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
              properties:
                type: &name { type: string, minLength: 1 }
                providerConfig: &opaque { x-kubernetes-preserve-unknown-fields: true }
                machineCapabilities: *opaque
                volumeTypes: *opaque
                seedSelector:
                  type: object
                  properties:
                    providerTypes: &texts { type: array, items: { type: string } }
                    matchLabels: &textMap { type: object, additionalProperties: { type: string } }
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: *name
                          operator: { type: string, enum: [In, NotIn, Exists, DoesNotExist] }
                          values: *texts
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
                    properties:
                      name: *name
                      labels: *textMap
                      accessRestrictions:
                        type: array
                        items: { type: object, required: [name], properties: { name: *name } }
                      zones:
                        type: array
                        items:
                          type: object
                          required: [name]
                          properties: { name: *name }
                machineTypes:
                  type: array
                  items:
                    type: object
                    required: [name, cpu, memory]
                    properties:
                      name: *name
                      cpu: &quantity { x-kubernetes-int-or-string: true }
                      gpu: *quantity
                      memory: *quantity
                      usable: { type: boolean, default: true }
                      architecture: *name
                      capabilities: *opaque
                      storage: *opaque
                machineImages:
                  type: array
                  items:
                    type: object
                    required: [name, versions]
                    properties:
                      name: *name
                      versions:
                        type: array
                        items:
                          type: object
                          required: [version]
                          properties:
                            version: *name
                            classification: *class
                            expirationDate: *date
                            architectures: *texts
                            capabilityFlavors: *opaque
                            cri: *opaque
                            inPlaceUpdates: *opaque
