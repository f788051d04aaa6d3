apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: secretbindings.core.gardener.cloud
  annotations: { pawl.dev/refuse-unknown-fields: see Pawl's docs/reference/shoot-fields.md }
spec:
  group: core.gardener.cloud
  scope: Namespaced
  names: { kind: SecretBinding, listKind: SecretBindingList, plural: secretbindings, singular: secretbinding }
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: Lets the shoots of a namespace use a cloud account. CredentialsBinding is its successor.
          type: object
          required: [secretRef]
          properties:
            provider: { type: object, required: [type], properties: { type: { type: string } } }
            quotas:
              {
                type: array,
                maxItems: 0,
                items: { type: object, x-kubernetes-preserve-unknown-fields: true },
              }
            secretRef:
              type: object
              required: [name]
              x-kubernetes-validations: [{ rule: self == oldSelf, message: field is immutable }]
              properties:
                name: &name { type: string, minLength: 1, maxLength: 253 }
                namespace: *name
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: credentialsbindings.security.gardener.cloud
  annotations: { pawl.dev/refuse-unknown-fields: see Pawl's docs/reference/shoot-fields.md }
spec:
  group: security.gardener.cloud
  scope: Namespaced
  names:
    {
      kind: CredentialsBinding,
      listKind: CredentialsBindingList,
      plural: credentialsbindings,
      singular: credentialsbinding,
    }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: Lets the shoots of a namespace use a cloud account.
          type: object
          required: [provider, credentialsRef]
          properties:
            provider: { type: object, required: [type], properties: { type: { type: string } } }
            quotas:
              {
                type: array,
                maxItems: 0,
                items: { type: object, x-kubernetes-preserve-unknown-fields: true },
              }
            credentialsRef:
              type: object
              required: [apiVersion, kind, name]
              x-kubernetes-validations: [{ rule: self == oldSelf, message: field is immutable }]
              properties:
                kind: { type: string, enum: [Secret, InternalSecret, WorkloadIdentity] }
                apiVersion: &name { type: string, minLength: 1, maxLength: 253 }
                name: *name
                namespace: *name
