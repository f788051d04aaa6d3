apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: projects.core.gardener.cloud
  annotations: { pawl.dev/refuse-unknown-fields: see Pawl's docs/reference/shoot-fields.md }
spec:
  group: core.gardener.cloud
  scope: Cluster
  names: { kind: Project, listKind: ProjectList, plural: projects, singular: project }
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Namespace, type: string, jsonPath: .spec.namespace }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: A group of shoots. Its namespace names it in the label project.gardener.cloud/name.
          type: object
          x-kubernetes-validations:
            - rule: size(self.metadata.name) <= 10
              message: a project's name may have at most 10 characters
            - rule: "!self.metadata.name.contains('--') && !self.metadata.name.contains('.')"
              message: a project's name may contain neither two consecutive hyphens nor a dot
          properties:
            metadata: { type: object }
            status: { type: object, x-kubernetes-preserve-unknown-fields: true }
            spec:
              type: object
              properties:
                namespace:
                  type: string
                  maxLength: 63
                  x-kubernetes-validations: [{ rule: self == oldSelf, message: field is immutable }]
                description: &text { type: string }
                purpose: *text
                owner: &subject
                  type: object
                  required: [kind, name]
                  properties: &identity
                    apiGroup: *text
                    kind: { type: string, enum: [User, Group, ServiceAccount] }
                    name: { type: string, minLength: 1 }
                    namespace: *text
                createdBy: *subject
                members:
                  type: array
                  items:
                    type: object
                    required: [kind, name]
                    properties:
                      <<: *identity
                      role: &role { type: string, enum: [owner, admin, viewer, uam, serviceaccountmanager] }
                      roles: { type: array, items: *role }
                tolerations:
                  type: object
                  properties:
                    defaults: &tolerations
                      type: array
                      items: { type: object, required: [key], properties: { key: *text, value: *text } }
                    whitelist: *tolerations
