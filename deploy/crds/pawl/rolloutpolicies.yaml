apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: rolloutpolicies.pawl.dev
spec:
  group: pawl.dev
  scope: Namespaced
  names:
    { kind: RolloutPolicy, listKind: RolloutPolicyList, plural: rolloutpolicies, singular: rolloutpolicy }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Modules, type: string, jsonPath: .spec.modules }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Makes a module's version changes reach the fleet in waves.
          type: object
          required: [spec]
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              required: [waves]
              properties:
                modules:
                  description: Leave it out for every module that no other policy names.
                  type: array
                  minItems: 1
                  items: { type: string, minLength: 1 }
                maxConcurrent:
                  description: How many clusters may be updating at once. Default 50.
                  type: integer
                  minimum: 1
                maxFailures:
                  description: A count, or a percentage of the clusters in the waves that have begun. Default 0.
                  x-kubernetes-int-or-string: true
                  minimum: 0
                  pattern: '^(100|\d\d?)%$'
                deadline:
                  description: How long one cluster may take to become Ready. Default 10m.
                  type: string
                  maxLength: 32
                  x-kubernetes-validations:
                    - rule: self.matches('^([0-9]+([.][0-9]+)?(ms|s|m|h))+$') && duration(self) >= duration('1s')
                      message: expected a duration of 1s or more, such as 10m
                waves:
                  type: array
                  minItems: 1
                  maxItems: 20
                  x-kubernetes-list-type: atomic
                  x-kubernetes-validations:
                    - rule: self.all(a, self.exists_one(b, b.name == a.name))
                      message: two waves have the same name
                    - rule: >-
                        self.filter(w, has(w.percent)).map(w, w.percent).isSorted() &&
                        self.all(a, !has(a.percent) || self.exists_one(b, has(b.percent) && b.percent == a.percent))
                      message: percent is cumulative, so each must be above every earlier wave's
                  items:
                    type: object
                    required: [name]
                    x-kubernetes-validations:
                      - rule: has(self.selector) != has(self.percent)
                        message: give exactly one of selector or percent
                    properties:
                      name: { type: string, minLength: 1, maxLength: 63 }
                      percent:
                        description: The share of the clusters that this wave and the earlier ones make up.
                        type: integer
                        minimum: 1
                        maximum: 100
                      soak:
                        description: How long the wave's clusters must stay Ready. Default 0s.
                        type: string
                        maxLength: 32
                        pattern: '^(0|([0-9]+([.][0-9]+)?(ms|s|m|h))+)$'
                      approval:
                        description: With manual, the wave begins only after "pawl rollout approve".
                        type: string
                        enum: [automatic, manual]
                      selector:
                        description: Chooses Kymas by their labels in the control plane.
                        type: object
                        x-kubernetes-map-type: atomic
                        x-kubernetes-validations:
                          - rule: >-
                              (has(self.matchLabels) && size(self.matchLabels) > 0) ||
                              (has(self.matchExpressions) && size(self.matchExpressions) > 0)
                            message: an empty selector would match every cluster, so use percent
                        properties:
                          matchLabels: { type: object, additionalProperties: { type: string } }
                          matchExpressions:
                            type: array
                            items:
                              type: object
                              required: [key, operator]
                              properties:
                                key: { type: string, minLength: 1 }
                                operator: { type: string, enum: [In, NotIn, Exists, DoesNotExist] }
                                values: { type: array, items: { type: string } }
