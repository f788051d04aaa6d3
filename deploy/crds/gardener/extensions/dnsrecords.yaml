apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: dnsrecords.extensions.gardener.cloud
spec:
  group: extensions.gardener.cloud
  scope: Namespaced
  names: { kind: DNSRecord, plural: dnsrecords, singular: dnsrecord, shortNames: [dns] }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Type, type: string, jsonPath: .spec.type }
        - { name: Domain, type: string, jsonPath: .spec.name }
        - { name: Status, type: string, jsonPath: .status.lastOperation.state }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: A name for a shoot's API server.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [type, secretRef, name, recordType, values]
              properties:
                type: { type: string, description: Selects the extension that acts on this object. }
                class: { type: string }
                providerConfig: { type: object, x-kubernetes-preserve-unknown-fields: true }
                region: { type: string }
                secretRef:
                  type: object
                  properties: { name: { type: string }, namespace: { type: string } }
                zone: { type: string }
                name: { type: string }
                recordType: { type: string, enum: [A, AAAA, CNAME, TXT] }
                values: { type: array, items: { type: string } }
                ttl: { type: integer, format: int64 }
            status:
              description: Written by the extension.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                observedGeneration: { type: integer, format: int64 }
                lastOperation:
                  type: object
                  required: [type, state, progress, description, lastUpdateTime]
                  properties:
                    type: { type: string }
                    state: { type: string }
                    progress: { type: integer }
                    description: { type: string }
                    lastUpdateTime: { type: string, format: date-time }
                lastError:
                  type: object
                  required: [description]
                  properties:
                    description: { type: string }
                    taskID: { type: string }
                    codes: { type: array, items: { type: string } }
                    lastUpdateTime: { type: string, format: date-time }
