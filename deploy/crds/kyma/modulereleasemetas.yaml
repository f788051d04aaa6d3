apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: modulereleasemetas.operator.kyma-project.io
spec:
  group: operator.kyma-project.io
  scope: Namespaced
  names:
    {
      kind: ModuleReleaseMeta,
      listKind: ModuleReleaseMetaList,
      plural: modulereleasemetas,
      singular: modulereleasemeta,
      shortNames: [mrm],
    }
  versions:
    - name: v1beta2
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Which version of a module each channel gets.
          type: object
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              required: [moduleName]
              x-kubernetes-validations:
                - rule: has(self.channels) != has(self.mandatory)
                  message: give exactly one of 'mandatory' or 'channels'
              properties:
                moduleName: { type: string, maxLength: 64, pattern: '^([a-z]{3,}(-[a-z]{3,})*)?$' }
                ocmComponentName:
                  description: The module's component in the OCI registry.
                  type: string
                  maxLength: 255
                  pattern: '^[a-z][-a-z0-9]*([.][a-z][-a-z0-9]*)*[.][a-z]{2,}(/[a-z][-a-z0-9_]*([.][a-z][-a-z0-9_]*)*)+$'
                channels:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [channel]
                  items:
                    type: object
                    required: [channel, version]
                    properties:
                      channel: { type: string, minLength: 3, maxLength: 32, pattern: '^[a-z]+$' }
                      version:
                        {
                          type: string,
                          maxLength: 32,
                          pattern: '^((0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(-[a-zA-Z-][0-9a-zA-Z-]*)?)?$',
                        }
                mandatory:
                  description: Every runtime gets this version without asking for it.
                  type: object
                  required: [version]
                  properties:
                    version:
                      type: string
                      minLength: 1
                      pattern: '^(0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(?:-((?:0|[1-9]\d*|\d*[a-zA-Z-][0-9a-zA-Z-]*)(?:\.(?:0|[1-9]\d*|\d*[a-zA-Z-][0-9a-zA-Z-]*))*))?(?:\+([0-9a-zA-Z-]+(?:\.[0-9a-zA-Z-]+)*))?$'
                kymaSelector:
                  description: The Kymas that may have a restricted module.
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels: { type: object, additionalProperties: { type: string } }
                    matchExpressions:
                      type: array
                      x-kubernetes-list-type: atomic
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: { type: string }
                          operator: { type: string }
                          values: { type: array, x-kubernetes-list-type: atomic, items: { type: string } }
                beta:
                  { description: Has no effect. Label the template instead., type: boolean, default: false }
                internal:
                  { description: Has no effect. Label the template instead., type: boolean, default: false }
