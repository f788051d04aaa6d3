apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: functions.pkg.crossplane.io
spec:
  group: pkg.crossplane.io
  scope: Cluster
  names:
    kind: Function
    plural: functions
    categories: [crossplane, pkg]
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Installed, type: string, jsonPath: ".status.conditions[?(@.type=='Installed')].status" }
        - { name: Healthy, type: string, jsonPath: ".status.conditions[?(@.type=='Healthy')].status" }
        - { name: Package, type: string, jsonPath: .spec.package }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: A server that Compositions and Operations call.
          type: object
          required: [spec]
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              required: [package]
              properties:
                package: { description: The OCI reference of an xpkg image., type: string }
                revisionActivationPolicy:
                  description: Under Manual a new revision waits until its desiredState is set to Active.
                  type: string
                  default: Automatic
                revisionHistoryLimit:
                  description: How many old revisions are kept. 0 keeps all.
                  type: integer
                  format: int64
                  default: 1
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
            status:
              type: object
              properties:
                currentRevision: { type: string }
                currentIdentifier: { type: string }
                resolvedPackage: { type: string }
                appliedImageConfigRefs:
                  type: array
                  items: { type: object, properties: { name: { type: string }, reason: { type: string } } }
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
