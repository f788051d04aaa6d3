apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: imageconfigs.pkg.crossplane.io
spec:
  group: pkg.crossplane.io
  scope: Cluster
  names:
    kind: ImageConfig
    plural: imageconfigs
    categories: [crossplane]
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: Rewrites, pull secrets, runtime configs and signature demands for packages' images.
          type: object
          required: [spec]
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              required: [matchImages]
              # A misspelt demand must block its packages, so it is not dropped here.
              x-kubernetes-preserve-unknown-fields: true
              properties:
                matchImages:
                  description: For each purpose, the ImageConfig with the longest matching prefix applies.
                  type: array
                  minItems: 1
                  items:
                    type: object
                    required: [prefix]
                    properties:
                      type: { type: string, enum: [Prefix], default: Prefix }
                      prefix: { type: string }
                rewriteImage:
                  description: Its prefix replaces the matched one. All else is matched against the result.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                registry:
                  description: Its authentication.pullSecretRef names a Secret in the package namespace.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                verification:
                  description: One of cosign.authorities must have signed the image's digest with its key.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                runtime:
                  description: Its configRef names a DeploymentRuntimeConfig, in place of the package's.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
