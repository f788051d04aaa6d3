apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: webhookwirings.pawl.dev
spec:
  group: pawl.dev
  scope: Namespaced
  names: { kind: WebhookWiring, listKind: WebhookWiringList, plural: webhookwirings, singular: webhookwiring }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: State, type: string, jsonPath: .status.state }
        - { name: Configuration, type: string, jsonPath: .status.configuration }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
        - { name: Message, type: string, jsonPath: '.status.conditions[0].message', priority: 1 }
      schema:
        openAPIV3Schema:
          description: The certificates, Service and configurations that make a backend's webhooks reachable.
          type: object
          required: [spec]
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            spec:
              type: object
              x-kubernetes-validations:
                - rule: has(self.rules) || has(self.mutating) || has(self.conversion)
                  message: give rules, mutating or conversion
                - rule: >-
                    has(self.rules) || !(has(self.path) || has(self.failurePolicy) || has(self.timeoutSeconds)
                    || has(self.sideEffects) || has(self.admissionReviewVersions) || has(self.namespaceSelector)
                    || has(self.objectSelector) || has(self.matchConditions) || has(self.legacyConfiguration))
                  message: without rules there is no validating webhook for these fields to apply to
                - rule: has(self.service) || has(self.url)
                  message: give service, url or both
                - rule: has(self.service) || !has(self.hosted) || !has(self.hosted.address)
                  message: hosted.address needs service
                # Objects under the old names, or on the old cluster, would be left behind.
                - rule: 'has(self.baseName) ? has(oldSelf.baseName) && self.baseName == oldSelf.baseName : !has(oldSelf.baseName)'
                  message: baseName cannot be changed
                - rule: 'has(self.webhookName) ? has(oldSelf.webhookName) && self.webhookName == oldSelf.webhookName : !has(oldSelf.webhookName)'
                  message: webhookName cannot be changed
                - rule: >-
                    has(self.service) && has(self.service.name)
                    ? has(oldSelf.service) && has(oldSelf.service.name) && self.service.name == oldSelf.service.name
                    : !has(oldSelf.service) || !has(oldSelf.service.name)
                  message: service.name cannot be changed
                - rule: has(self.hosted) == has(oldSelf.hosted)
                  message: hosted cannot be added or removed
              properties:
                baseName:
                  description: What the other names derive from. By default the wiring's own name.
                  type: string
                  maxLength: 59
                  pattern: '^[a-z]([-a-z0-9]*[a-z0-9])?$'
                webhookName:
                  description: The webhook's name within its configuration. By default the configuration's.
                  type: string
                  maxLength: 253
                  pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?){2,}$'
                service:
                  description: The Service in front of the webhook's pods.
                  type: object
                  required: [selector]
                  properties:
                    name:
                      description: By default the base name followed by -svc.
                      type: string
                      maxLength: 63
                      pattern: '^[a-z]([-a-z0-9]*[a-z0-9])?$'
                    selector:
                      type: object
                      minProperties: 1
                      x-kubernetes-map-type: atomic
                      additionalProperties:
                        { type: string, maxLength: 63, pattern: '^[A-Za-z0-9]([-\w.]*[A-Za-z0-9])?$' }
                    port: { description: By default 443., type: integer, minimum: 1, maximum: 65535 }
                    targetPort:
                      description: The pods' port, by number or name. By default 9443.
                      x-kubernetes-int-or-string: true
                      minimum: 1
                      maximum: 65535
                      minLength: 1
                url:
                  description: Where the API server calls, in place of the Service.
                  type: string
                  maxLength: 1024
                  pattern: '^https://[^\s?#@]+$'
                path:
                  description: By default /validate.
                  type: string
                  maxLength: 1024
                  pattern: '^/[-a-z0-9./]*$'
                rules: &rules
                  type: array
                  minItems: 1
                  maxItems: 64
                  items:
                    type: object
                    required: [apiGroups, apiVersions, resources, operations]
                    properties:
                      apiGroups:
                        type: array
                        minItems: 1
                        items: { type: string, pattern: '^(\*|[a-z0-9][-a-z0-9.]*)?$' }
                      apiVersions:
                        type: array
                        minItems: 1
                        items: { type: string, pattern: '^(\*|[a-z][-a-z0-9]*)$' }
                      resources:
                        description: Plural resource names such as channels, never kinds such as Channel.
                        type: array
                        minItems: 1
                        maxItems: 64
                        items:
                          type: string
                          maxLength: 127
                          x-kubernetes-validations:
                            - rule: self.matches('^[-a-z0-9*/]+$')
                              message: must be a plural resource name in lower case, not a kind
                      operations:
                        type: array
                        minItems: 1
                        items: { type: string, enum: [CREATE, UPDATE, DELETE, CONNECT, '*'] }
                      scope: { type: string, enum: [Cluster, Namespaced, '*'] }
                failurePolicy: &policy { description: By default Ignore., type: string, enum: [Ignore, Fail] }
                timeoutSeconds:
                  &timeout { description: By default 30., type: integer, minimum: 1, maximum: 30 }
                sideEffects:
                  &effects { description: By default None., type: string, enum: [None, NoneOnDryRun] }
                admissionReviewVersions: &versions
                  description: By default v1 alone.
                  type: array
                  minItems: 1
                  items: { type: string, enum: [v1, v1beta1] }
                namespaceSelector: &selector
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels: { type: object, additionalProperties: { type: string } }
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: { type: string }
                          operator: { type: string, enum: [In, NotIn, Exists, DoesNotExist] }
                          values: { type: array, items: { type: string } }
                objectSelector: *selector
                matchConditions: &conditions
                  type: array
                  maxItems: 64
                  items:
                    type: object
                    required: [name, expression]
                    properties:
                      name: { type: string }
                      expression: { type: string }
                owners:
                  type: object
                  properties:
                    deployment: &name
                      type: string
                      maxLength: 253
                      pattern: '^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$'
                    customResourceDefinition: *name
                    validatingWebhookConfiguration: *name
                legacyConfiguration: *name
                mutating:
                  description: A mutating webhook on the same backend. It inherits nothing from the validating one.
                  type: object
                  required: [rules]
                  properties:
                    path:
                      {
                        description: By default /mutate.,
                        type: string,
                        maxLength: 1024,
                        pattern: '^/[-a-z0-9./]*$',
                      }
                    rules: *rules
                    failurePolicy: *policy
                    timeoutSeconds: *timeout
                    sideEffects: *effects
                    admissionReviewVersions: *versions
                    namespaceSelector: *selector
                    objectSelector: *selector
                    matchConditions: *conditions
                    reinvocationPolicy:
                      { description: By default Never., type: string, enum: [Never, IfNeeded] }
                conversion:
                  description: A conversion webhook on the same backend.
                  type: object
                  required: [customResourceDefinitions]
                  properties:
                    customResourceDefinitions:
                      type: array
                      minItems: 1
                      maxItems: 64
                      x-kubernetes-list-type: set
                      items: *name
                    path:
                      {
                        description: By default /convert.,
                        type: string,
                        maxLength: 1024,
                        pattern: '^/[-a-z0-9./]*$',
                      }
                    conversionReviewVersions: *versions
                hosted:
                  description: The webhook serves another cluster than the one that runs its pods.
                  type: object
                  required: [kubeconfigSecret]
                  properties:
                    kubeconfigSecret:
                      description: A Secret in the wiring's namespace.
                      type: object
                      required: [name]
                      properties:
                        name: *name
                        key: { description: By default kubeconfig., type: string, minLength: 1 }
                    address:
                      description: The IP address that the hosted cluster dials. By default the Service's.
                      type: string
                      maxLength: 45
                    port:
                      description: The port at that address. By default the Service's.
                      type: integer
                      minimum: 1
                      maximum: 65535
                certificates:
                  type: object
                  properties:
                    caCommonName:
                      { description: By default the base name., type: string, minLength: 1, maxLength: 64 }
                    caDuration: { description: By default 8760h., type: string }
                    duration: { description: Of the serving certificate. By default 8760h., type: string }
                    renewBefore: { description: By default a third of each lifetime., type: string }
                    trustDelay:
                      description: Time from trusting a new CA to serving with it. By default 30s.
                      type: string
                    keyType:
                      {
                        description: By default P-256.,
                        type: string,
                        enum: [P-256, RSA-2048, RSA-3072, RSA-4096],
                      }
            status:
              type: object
              properties:
                state: { type: string, enum: [Processing, Ready, Warning, Error, Deleting] }
                observedGeneration: { type: integer, format: int64 }
                configuration: { description: The ValidatingWebhookConfiguration's name., type: string }
                servingSecret: { description: The Secret for the webhook's pods to mount., type: string }
                warnings: { type: array, items: { type: string } }
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: { type: string }
                      status: { type: string, enum: ['True', 'False', Unknown] }
                      reason: { type: string }
                      message: { type: string }
                      observedGeneration: { type: integer, format: int64 }
                      lastTransitionTime: { type: string, format: date-time }
