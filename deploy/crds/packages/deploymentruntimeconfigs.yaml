apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: deploymentruntimeconfigs.pkg.crossplane.io
spec:
  group: pkg.crossplane.io
  scope: Cluster
  names:
    kind: DeploymentRuntimeConfig
    plural: deploymentruntimeconfigs
    categories: [crossplane]
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: Templates for the objects that run a provider.
          type: object
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              properties:
                deploymentTemplate:
                  type: object
                  properties:
                    metadata:
                      type: object
                      properties:
                        name: { type: string }
                        labels: { type: object, additionalProperties: { type: string } }
                        annotations: { type: object, additionalProperties: { type: string } }
                    spec: { type: object, x-kubernetes-preserve-unknown-fields: true }
                serviceTemplate:
                  type: object
                  properties:
                    metadata:
                      type: object
                      properties:
                        name: { type: string }
                        labels: { type: object, additionalProperties: { type: string } }
                        annotations: { type: object, additionalProperties: { type: string } }
                    spec: { type: object, x-kubernetes-preserve-unknown-fields: true }
                serviceAccountTemplate:
                  type: object
                  properties:
                    metadata:
                      type: object
                      properties:
                        name: { type: string }
                        labels: { type: object, additionalProperties: { type: string } }
                        annotations: { type: object, additionalProperties: { type: string } }
