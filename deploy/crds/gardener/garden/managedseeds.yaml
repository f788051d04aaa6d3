apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: managedseeds.seedmanagement.gardener.cloud
spec:
  group: seedmanagement.gardener.cloud
  scope: Namespaced
  names: { kind: ManagedSeed, listKind: ManagedSeedList, plural: managedseeds, singular: managedseed }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Shoot, type: string, jsonPath: .spec.shoot.name }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Names a shoot that serves as a seed. Pawl reads it to size that shoot's API server.
          type: object
          required: [spec]
          properties:
            status: &open { type: object, x-kubernetes-preserve-unknown-fields: true }
            spec:
              type: object
              required: [shoot]
              properties:
                gardenlet: *open
                shoot:
                  type: object
                  required: [name]
                  properties:
                    name:
                      type: string
                      minLength: 1
                      maxLength: 253
                      x-kubernetes-validations: [{ rule: self == oldSelf, message: field is immutable }]
