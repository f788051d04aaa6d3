apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: seeds.core.gardener.cloud
  annotations: { pawl.dev/refuse-unknown-fields: see Pawl's docs/reference/shoot-fields.md }
spec:
  group: core.gardener.cloud
  scope: Cluster
  names: { kind: Seed, listKind: SeedList, plural: seeds, singular: seed }
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="GardenletReady")].status' }
        - { name: Provider, type: string, jsonPath: .spec.provider.type }
        - { name: Region, type: string, jsonPath: .spec.provider.region }
        - { name: Version, type: string, jsonPath: .status.kubernetesVersion }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: A cluster that hosts the control planes of shoots.
          type: object
          required: [spec]
          properties:
            status: &open { type: object, x-kubernetes-preserve-unknown-fields: true }
            spec:
              type: object
              required: [provider]
              properties:
                provider:
                  type: object
                  required: [type, region]
                  properties:
                    type: &fixed
                      type: string
                      minLength: 1
                      maxLength: 253
                      x-kubernetes-validations: [{ rule: self == oldSelf, message: field is immutable }]
                    region: *fixed
                    zones: { type: array, items: { type: string } }
                    providerConfig: *open
                ingress:
                  type: object
                  required: [domain]
                  properties: { domain: *fixed }
                networks:
                  type: object
                  properties:
                    nodes: &cidr { type: string, format: cidr }
                    pods: *cidr
                    services: *cidr
                    ipFamilies: { type: array, maxItems: 1, items: { type: string, enum: [IPv4, IPv6] } }
                    blockCIDRs: { type: array, items: *cidr }
                    shootDefaults: { type: object, properties: { pods: *cidr, services: *cidr } }
                dns:
                  type: object
                  properties:
                    internal: &domain
                      type: object
                      required: [type, domain]
                      properties:
                        type: &name { type: string, minLength: 1, maxLength: 253 }
                        domain: *name
                        zone: *name
                        credentialsRef:
                          type: object
                          required: [name, namespace]
                          properties: { apiVersion: *name, kind: *name, name: *name, namespace: *name }
                    defaults: { type: array, items: *domain }
                backup:
                  type: object
                  required: [provider]
                  x-kubernetes-validations:
                    - rule: '!has(self.providerConfig) || has(self.credentialsRef) != has(self.secretRef)'
                      message: a bucket needs either credentialsRef or secretRef
                  properties:
                    provider: *name
                    region: *name
                    credentialsRef:
                      type: object
                      required: [name, namespace]
                      properties:
                        apiVersion: { type: string, enum: [v1] }
                        kind: { type: string, enum: [Secret] }
                        name: *name
                        namespace: *name
                    secretRef:
                      type: object
                      required: [name, namespace]
                      properties: { name: *name, namespace: *name }
                    providerConfig:
                      type: object
                      required: [bucket]
                      properties:
                        bucket: { type: string, pattern: '^[a-z0-9][a-z0-9.-]{1,61}[a-z0-9]$' }
                        endpoint: { type: string, pattern: '^https?://[^@?#\s]+$' }
                        forcePathStyle: { type: boolean }
                settings:
                  type: object
                  properties: { scheduling: { type: object, properties: { visible: { type: boolean } } } }
                taints:
                  type: array
                  items:
                    { type: object, required: [key], properties: { key: *name, value: { type: string } } }
                accessRestrictions:
                  type: array
                  items: { type: object, required: [name], properties: { name: *name } }
