apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: moduletemplates.operator.kyma-project.io
spec:
  group: operator.kyma-project.io
  scope: Namespaced
  names:
    {
      kind: ModuleTemplate,
      listKind: ModuleTemplateList,
      plural: moduletemplates,
      singular: moduletemplate,
      shortNames: [mt],
    }
  versions:
    # Listed so that a cluster whose stored versions still name it accepts this definition.
    - name: v1beta1
      served: false
      storage: false
      deprecated: true
      schema:
        openAPIV3Schema: { type: object, x-kubernetes-preserve-unknown-fields: true }
    - name: v1beta2
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: One version of a module, named <moduleName>-<version>.
          type: object
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              required: [descriptor]
              properties:
                moduleName: { type: string, maxLength: 64, pattern: '^([a-z]{3,}(-[a-z]{3,})*)?$' }
                version:
                  {
                    type: string,
                    maxLength: 32,
                    pattern: '^((0|[1-9]\d*)\.(0|[1-9]\d*)\.(0|[1-9]\d*)(-[a-zA-Z-][0-9a-zA-Z-]*)?)?$',
                  }
                channel:
                  description: Read only for a module that has no ModuleReleaseMeta.
                  type: string
                  maxLength: 32
                  pattern: '^$|^[a-z]{3,}$'
                descriptor:
                  description: The OCM descriptor, read only for a module that has no ModuleReleaseMeta.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                data:
                  description: The module's default custom resource.
                  type: object
                  x-kubernetes-embedded-resource: true
                  x-kubernetes-preserve-unknown-fields: true
                mandatory: { type: boolean }
                requiresDowntime:
                  { description: Upgrades to this version wait for a maintenance window., type: boolean }
                manager:
                  description: The module's operator, which is told the name of the image pull secret.
                  type: object
                  required: [group, kind, name, version]
                  properties:
                    group: { type: string }
                    version: { type: string }
                    kind: { type: string }
                    name: { type: string }
                    namespace: { type: string }
                # The rest is copied to runtimes for other tools to read.
                info:
                  type: object
                  required: [documentation, repository]
                  properties:
                    documentation: { type: string }
                    repository: { type: string }
                    icons:
                      type: array
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      items:
                        type: object
                        required: [link, name]
                        properties:
                          name: { type: string }
                          link: { type: string }
                resources:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [link, name]
                    properties:
                      name: { type: string }
                      link: { type: string, format: uri }
                associatedResources:
                  type: array
                  items:
                    type: object
                    required: [group, kind, version]
                    properties:
                      group: { type: string }
                      version: { type: string }
                      kind: { type: string }
                customStateCheck:
                  type: array
                  items:
                    type: object
                    required: [jsonPath, mappedState, value]
                    properties:
                      jsonPath: { type: string }
                      value: { type: string }
                      mappedState:
                        { type: string, enum: [Processing, Deleting, Ready, Error, '', Warning, Unmanaged] }
