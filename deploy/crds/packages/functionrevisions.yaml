apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: functionrevisions.pkg.crossplane.io
spec:
  group: pkg.crossplane.io
  scope: Cluster
  names:
    kind: FunctionRevision
    plural: functionrevisions
    categories: [crossplane, pkgrev]
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Healthy, type: string, jsonPath: ".status.conditions[?(@.type=='Healthy')].status" }
        - { name: Revision, type: integer, jsonPath: .spec.revision }
        - { name: State, type: string, jsonPath: .spec.desiredState }
        - { name: Image, type: string, jsonPath: .spec.image }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: One image of a Function.
          type: object
          required: [spec]
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              required: [image, revision, desiredState]
              properties:
                image: { type: string }
                revision:
                  { description: The current revision has the highest number., type: integer, format: int64 }
                desiredState: { description: Only an Active revision controls its objects., type: string }
                packagePullPolicy:
                  description: IfNotPresent looks a tag up once; Always follows it.
                  type: string
                  default: IfNotPresent
                packagePullSecrets:
                  description: Docker config Secrets in the package namespace.
                  type: array
                  items: { type: object, properties: { name: { type: string } } }
                ignoreCrossplaneConstraints: { type: boolean, default: false }
                skipDependencyResolution: { type: boolean, default: false }
                commonLabels: { type: object, additionalProperties: { type: string } }
                commonAnnotations: { type: object, additionalProperties: { type: string } }
                runtimeConfigRef:
                  description: The DeploymentRuntimeConfig that shapes the function's Deployment, Service and account.
                  type: object
                  default: { name: default }
                  required: [name]
                  properties:
                    apiVersion: { type: string }
                    kind: { type: string }
                    name: { type: string }
                tlsServerSecretName: { type: string }
            status:
              type: object
              properties:
                objectRefs:
                  description: The objects that the revision ships, recorded before any is written.
                  type: array
                  items:
                    type: object
                    required: [apiVersion, kind, name]
                    properties:
                      apiVersion: { type: string }
                      kind: { type: string }
                      name: { type: string }
                      namespace: { type: string }
                      uid: { type: string }
                resolvedImage: { type: string }
                endpoint: { description: Where Crossplane calls the function., type: string }
                appliedImageConfigRefs:
                  type: array
                  items: { type: object, properties: { name: { type: string }, reason: { type: string } } }
                capabilities: { type: array, items: { type: string } }
                foundDependencies: { type: integer, format: int64 }
                installedDependencies: { type: integer, format: int64 }
                invalidDependencies: { type: integer, format: int64 }
                tlsServerSecretName: { type: string }
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, lastTransitionTime]
                    properties:
                      type: { type: string }
                      status: { type: string }
                      reason: { type: string }
                      message: { type: string }
                      observedGeneration: { type: integer, format: int64 }
                      lastTransitionTime: { type: string, format: date-time }
