apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: shootstates.core.gardener.cloud
spec:
  group: core.gardener.cloud
  scope: Namespaced
  names: { kind: ShootState, listKind: ShootStateList, plural: shootstates, singular: shootstate }
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: The state of a shoot's extensions while it moves between seeds. It can hold Secrets.
          type: object
          properties:
            spec:
              type: object
              properties:
                extensions: &entries
                  type: array
                  items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                resources: *entries
