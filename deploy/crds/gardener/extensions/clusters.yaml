apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusters.extensions.gardener.cloud
spec:
  group: extensions.gardener.cloud
  scope: Cluster
  names: { kind: Cluster, plural: clusters, singular: cluster }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: The garden's objects for one shoot, copied to the seed for extensions to read.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [cloudProfile, shoot]
              properties:
                cloudProfile: { type: object, x-kubernetes-preserve-unknown-fields: true }
                seed: { type: object, x-kubernetes-preserve-unknown-fields: true }
                shoot: { type: object, x-kubernetes-preserve-unknown-fields: true }
