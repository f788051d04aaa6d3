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
        - { name: Channels, type: string, jsonPath: .spec.channels }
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
              x-kubernetes-validations:
                - rule: '!has(self.modules) || !has(self.after) || !self.after.exists(m, m in self.modules)'
                  message: a module cannot come after itself, so give the later modules a policy of their own
                  fieldPath: .after
              properties:
                modules:
                  description: Leave it out for every module that no other policy names.
                  type: array
                  minItems: 1
                  maxItems: 1000
                  items: { type: string, minLength: 1 }
                channels:
                  description: Leave it out for every channel that no other policy names.
                  type: array
                  minItems: 1
                  items: { type: string, minLength: 1 }
                after:
                  description: Modules whose rollouts must have succeeded before a cluster is admitted.
                  type: array
                  minItems: 1
                  maxItems: 20
                  items: { type: string, minLength: 1, maxLength: 253 }
                autoRollback:
                  description: Whether a halt is followed by a rollback. Default false.
                  type: boolean
                notify:
                  description: A webhook that is told of a halt, a waiting approval, a rollback and the end.
                  type: object
                  required: [secretRef]
                  properties:
                    secretRef:
                      description: The Secret, in the policy's namespace, that holds the webhook's address.
                      type: object
                      required: [name]
                      properties:
                        name: { type: string, pattern: '^[a-z0-9][a-z0-9.-]{0,252}$' }
                        key: { type: string, pattern: '^[\w.-]{1,253}$', description: Default address. }
                workingHours:
                  description: When clusters may be admitted to a new version. A rollback does not wait.
                  type: object
                  required: [start, end, timeZone]
                  x-kubernetes-validations:
                    - rule: self.start != self.end
                      message: start and end are the same; a whole day is 00:00 to 24:00
                  properties:
                    days:
                      description: Default Mon to Fri.
                      type: array
                      minItems: 1
                      items: { type: string, enum: [Mon, Tue, Wed, Thu, Fri, Sat, Sun] }
                    start: { type: string, maxLength: 5, pattern: '^([01]\d|2[0-3]):[0-5]\d$' }
                    end:
                      description: If it is before start, it is on the next day.
                      type: string
                      maxLength: 5
                      pattern: '^(([01]\d|2[0-3]):[0-5]\d|24:00)$'
                    timeZone:
                      description: An IANA name, such as Europe/Berlin or UTC.
                      type: string
                      maxLength: 64
                      pattern: '^[A-Za-z][A-Za-z0-9_+/-]*$'
                maxConcurrent:
                  description: How many clusters may be updating at once. Default 50.
                  type: integer
                  minimum: 1
                maxFailures:
                  description: A count, or a percentage of the clusters in the waves that have begun. Default 0.
                  x-kubernetes-int-or-string: true
                  minimum: 0
                  pattern: '^(100|\d\d?(\.\d{1,3})?)%$'
                deadline:
                  description: How long one cluster may take to become Ready. Default 10m.
                  type: string
                  maxLength: 32
                  x-kubernetes-validations:
                    &secondOrMore # CEL knows no days, and hours do as well for this comparison.
                    - rule: >-
                        self.matches('^([0-9]+([.][0-9]+)?d)?([0-9]+([.][0-9]+)?(ms|s|m|h))*$') &&
                        duration(self.replace('d', 'h')) >= duration('1s')
                      message: expected a duration of 1s or more, such as 10m or 2d
                waves:
                  type: array
                  minItems: 1
                  maxItems: 20
                  x-kubernetes-list-type: atomic
                  x-kubernetes-validations:
                    - rule: self.all(a, self.exists_one(b, b.name == a.name))
                      message: two waves have the same name
                    - rule: >-
                        self.filter(w, !has(w.selector) && has(w.percent)).map(w, w.percent).isSorted() &&
                        self.all(a, has(a.selector) || !has(a.percent) ||
                        self.exists_one(b, !has(b.selector) && has(b.percent) && b.percent == a.percent))
                      message: percent is cumulative, so each must be above every earlier wave's
                  items:
                    type: object
                    required: [name]
                    x-kubernetes-validations:
                      - rule: has(self.selector) || has(self.percent)
                        message: give a selector, a percent or both
                    properties:
                      name: { type: string, minLength: 1, maxLength: 63 }
                      percent:
                        description: The share of the clusters, or of those selected, that this wave and the earlier ones make up.
                        type: number
                        minimum: 0.001
                        maximum: 100
                      soak:
                        description: How long the wave's clusters must stay Ready. Default 0s.
                        type: string
                        maxLength: 32
                        pattern: '^(0|[0-9]+([.][0-9]+)?(ms|s|m|h|d)([0-9]+([.][0-9]+)?(ms|s|m|h))*)$'
                      approval:
                        description: With manual, the wave begins only after "pawl rollout approve".
                        type: string
                        enum: [automatic, manual]
                      checks:
                        description: Measured once the wave is Ready, through its soak, and at its end.
                        type: array
                        maxItems: 10
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys: [name]
                        items:
                          type: object
                          required: [name]
                          x-kubernetes-validations:
                            - rule: has(self.prometheus) != has(self.http)
                              message: give exactly one of prometheus or http
                          properties:
                            name: { type: string, maxLength: 63, pattern: '^[a-z0-9]([a-z0-9-]*[a-z0-9])?$' }
                            interval:
                              description: The time between two measurements. Default 30s.
                              type: string
                              maxLength: 32
                              x-kubernetes-validations: *secondOrMore
                            timeout:
                              description: For one measurement. Default 10s.
                              type: string
                              maxLength: 32
                              x-kubernetes-validations:
                                - rule: duration(self) >= duration('1s') && duration(self) <= duration('1m')
                                  message: expected a duration from 1s to 1m
                            failureLimit:
                              description: How many measurements may fail without a halt. Default 0.
                              type: integer
                              minimum: 0
                            secretRef:
                              description: A Secret of this namespace, labelled pawl.dev/check-credentials=true.
                              type: object
                              required: [name]
                              properties:
                                name: { type: string, maxLength: 253, pattern: '^[a-z0-9][a-z0-9.-]*$' }
                            prometheus:
                              description: Passes if every value of an instant query is from min to max.
                              type: object
                              required: [address, query]
                              x-kubernetes-validations:
                                - rule: has(self.min) || has(self.max)
                                  message: give min, max or both
                                - &ordered
                                  rule: '!has(self.min) || !has(self.max) || self.min <= self.max'
                                  message: min is above max
                              properties:
                                address:
                                  type: string
                                  maxLength: 2048
                                  pattern: '^https?://[^/?#@{}\\\s]+(/[^?#{\s]*)?$'
                                query:
                                  description: Its strings may hold {{module}}, {{channel}}, {{version}}, {{wave}} and {{clusters}}.
                                  type: string
                                  minLength: 1
                                  maxLength: 4096
                                min: { type: number }
                                max: { type: number }
                            http:
                              description: Passes on a 2xx answer, in which field, if given, is as expected.
                              type: object
                              required: [url]
                              x-kubernetes-validations:
                                - rule: >-
                                    has(self.field) ? has(self.equals) != (has(self.min) || has(self.max)) :
                                    !has(self.equals) && !has(self.min) && !has(self.max)
                                  message: field goes with either equals, or min and max
                                - *ordered
                              properties:
                                url:
                                  description: Its path and query may hold the same placeholders as a Prometheus query.
                                  type: string
                                  maxLength: 2048
                                  pattern: '^https?://[^/?#@{}\\\s]+([/?].*)?$'
                                method:
                                  description: POST sends the placeholders' values as JSON. Default GET.
                                  type: string
                                  enum: [GET, POST]
                                field:
                                  description: A path in the JSON answer, such as results.0.ok.
                                  type: string
                                  maxLength: 256
                                  pattern: '^[\w-]+(\.[\w-]+)*$'
                                equals: { type: string, maxLength: 256 }
                                min: { type: number }
                                max: { type: number }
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
