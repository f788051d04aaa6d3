apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: locks.pkg.crossplane.io
spec:
  group: pkg.crossplane.io
  scope: Cluster
  names:
    kind: Lock
    plural: locks
  versions:
    - name: v1beta1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          description: The active revisions and what they depend on. There is one, named lock.
          type: object
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            packages:
              type: array
              items:
                type: object
                required: [name, source, version, dependencies]
                properties:
                  name: { description: The revision's name., type: string }
                  apiVersion: { type: string }
                  kind: { type: string }
                  source: { description: The image without its tag or digest., type: string }
                  version: { description: The tag or digest., type: string }
                  dependencies:
                    type: array
                    items:
                      type: object
                      required: [package, constraints]
                      properties:
                        package: { type: string }
                        apiVersion: { type: string }
                        kind: { type: string }
                        constraints: { description: A version range or a digest., type: string }
