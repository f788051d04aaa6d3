# Defaults that depend on other objects (seed, version, domain, ranges, image) are filled in by Pawl when it
# first sees a Shoot. Rules that need metadata or other objects are in shoot-policies.yaml.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: shoots.core.gardener.cloud
spec:
  group: core.gardener.cloud
  scope: Namespaced
  names: { kind: Shoot, listKind: ShootList, plural: shoots, singular: shoot }
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Provider, type: string, jsonPath: .spec.provider.type }
        - { name: Seed, type: string, jsonPath: .spec.seedName, priority: 1 }
        - { name: Version, type: string, jsonPath: .spec.kubernetes.version }
        - { name: Hibernated, type: boolean, jsonPath: .status.hibernated }
        - { name: Operation, type: string, jsonPath: .status.lastOperation.type }
        - { name: State, type: string, jsonPath: .status.lastOperation.state }
        - { name: Progress, type: integer, jsonPath: .status.lastOperation.progress }
        - { name: Status, type: string, jsonPath: '.metadata.labels.shoot\.gardener\.cloud/status' }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: A Kubernetes cluster whose control plane runs in a seed.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - rule: "!self.metadata.name.contains('--') && !self.metadata.name.contains('.')"
              message: a shoot's name may contain neither two consecutive hyphens nor a dot
          properties:
            apiVersion: { type: string }
            kind: { type: string }
            metadata: { type: object }
            status: &open { type: object, x-kubernetes-preserve-unknown-fields: true }
            spec:
              type: object
              required: [region, provider]
              x-kubernetes-validations:
                - rule: has(self.cloudProfile) || has(self.cloudProfileName)
                  message: cloudProfile.name is required
                - rule: '!has(self.cloudProfile) || !has(self.cloudProfileName) || self.cloudProfile.name == self.cloudProfileName'
                  message: cloudProfile.name and cloudProfileName must agree
                - rule: '!has(self.credentialsBindingName) || !has(self.secretBindingName)'
                  message: give credentialsBindingName or secretBindingName, not both
                - rule: (has(self.provider.workers) && size(self.provider.workers) > 0) == (has(self.credentialsBindingName) || has(self.secretBindingName))
                  message: a shoot with workers needs a credentialsBindingName, and a workerless shoot takes none
                - rule: (has(self.provider.workers) && size(self.provider.workers) > 0) == has(self.networking.type)
                  message: a shoot with workers needs a networking.type, and a workerless shoot takes none
                - rule: '!has(oldSelf.seedName) || (has(self.seedName) && self.seedName == oldSelf.seedName)'
                  fieldPath: .seedName
                  message: 'seedName cannot be changed or cleared: Pawl does not move a shoot between seeds'
                - rule: '!has(oldSelf.dns) || !has(oldSelf.dns.domain) || (has(self.dns) && has(self.dns.domain) && self.dns.domain == oldSelf.dns.domain)'
                  message: dns.domain is immutable once set
              properties:
                cloudProfile:
                  type: object
                  required: [name]
                  properties:
                    kind: { type: string, enum: [CloudProfile], default: CloudProfile }
                    name: &name { type: string, minLength: 1, maxLength: 253 }
                cloudProfileName: *name
                credentialsBindingName: *name
                secretBindingName: *name
                seedName: *name
                region: &fixed
                  type: string
                  minLength: 1
                  maxLength: 253
                  x-kubernetes-validations: [{ rule: self == oldSelf, message: field is immutable }]
                purpose:
                  type: string
                  enum: [evaluation, testing, development, production, infrastructure]
                  default: evaluation
                kubernetes:
                  type: object
                  default: {}
                  x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-validations:
                    - rule: '!has(oldSelf.version) || has(self.version)'
                      message: version cannot be removed once set
                  properties:
                    version:
                      description: Empty, `1` or `1.34` stands for the highest match in the CloudProfile.
                      type: string
                      maxLength: 9
                      pattern: '^(1(\.(0|[1-9]\d{0,2})){0,2})?$'
                      x-kubernetes-validations:
                        - message: kubernetes version downgrade is not supported
                          rule: >-
                            [self.split('.')].all(to, [oldSelf.split('.')].all(from,
                              size(to) < 2 || size(from) < 2 || int(to[1]) > int(from[1]) ||
                              (int(to[1]) == int(from[1]) &&
                                (size(to) < 3 || size(from) < 3 || int(to[2]) >= int(from[2])))))
                        - message: kubernetes version upgrade cannot skip a minor version
                          rule: >-
                            [self.split('.')].all(to, [oldSelf.split('.')].all(from,
                              size(to) < 2 || size(from) < 2 || int(to[1]) <= int(from[1]) + 1))
                provider:
                  type: object
                  required: [type]
                  x-kubernetes-validations:
                    - rule: (has(self.workers) && size(self.workers) > 0) == (has(oldSelf.workers) && size(oldSelf.workers) > 0)
                      message: a shoot cannot switch between workerless and having workers
                  properties:
                    type: *fixed
                    infrastructureConfig: &opaque { x-kubernetes-preserve-unknown-fields: true }
                    controlPlaneConfig: *opaque
                    workersSettings: *open
                    workers:
                      type: array
                      maxItems: 200
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      items:
                        type: object
                        required: [name, machine, minimum, maximum]
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                          - rule: self.maximum >= self.minimum
                            message: maximum must not be less than minimum
                        properties:
                          name: { type: string, maxLength: 15, pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$' }
                          minimum: { type: integer, format: int32, minimum: 0 }
                          maximum: { type: integer, format: int32, minimum: 0 }
                          maxSurge: { x-kubernetes-int-or-string: true, default: 1 }
                          maxUnavailable: { x-kubernetes-int-or-string: true, default: 0 }
                          zones: &texts { type: array, items: { type: string } }
                          labels: &textMap { type: object, additionalProperties: { type: string } }
                          annotations: *textMap
                          taints: &openList { type: array, items: *open }
                          volume: *open
                          cri:
                            type: object
                            default: {}
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              name: { type: string, enum: [containerd], default: containerd }
                          kubernetes:
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                            properties:
                              version: { type: string, pattern: '^1(\.(0|[1-9]\d{0,2})){2}$' }
                          machine:
                            type: object
                            required: [type]
                            properties:
                              type: *name
                              architecture: { type: string, enum: [amd64, arm64], default: amd64 }
                              image:
                                type: object
                                required: [name]
                                properties:
                                  name: *name
                                  version: { type: string }
                                  providerConfig: *opaque
                networking:
                  type: object
                  default: {}
                  x-kubernetes-validations:
                    - rule: '!has(oldSelf.type) || (has(self.type) && self.type == oldSelf.type)'
                      message: type is immutable once set
                    - rule: '!has(oldSelf.pods) || (has(self.pods) && self.pods == oldSelf.pods)'
                      message: pods is immutable once set
                    - rule: '!has(oldSelf.services) || (has(self.services) && self.services == oldSelf.services)'
                      message: services is immutable once set
                  properties:
                    type: *name
                    providerConfig: *opaque
                    pods: &cidr { type: string, format: cidr, maxLength: 43 }
                    services: *cidr
                    nodes: *cidr
                    ipFamilies:
                      type: array
                      default: [IPv4]
                      maxItems: 2
                      items: { type: string, enum: [IPv4, IPv6] }
                dns:
                  type: object
                  properties:
                    domain:
                      type: string
                      maxLength: 249
                      pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$'
                    providers:
                      type: array
                      maxItems: 32
                      x-kubernetes-validations:
                        - rule: size(self.filter(p, has(p.primary) && p.primary)) <= 1
                          message: only one DNS provider may be primary
                      items:
                        type: object
                        properties:
                          type: *name
                          primary: { type: boolean }
                          secretName: *name
                          credentialsRef: &reference
                            type: object
                            required: [apiVersion, kind, name]
                            properties: { apiVersion: *name, kind: *name, name: *name }
                          zones: &selection { type: object, properties: { include: *texts, exclude: *texts } }
                          domains: *selection
                hibernation:
                  type: object
                  properties:
                    enabled: { type: boolean }
                    schedules:
                      type: array
                      maxItems: 32
                      items:
                        type: object
                        x-kubernetes-validations:
                          - rule: has(self.start) || has(self.end)
                            message: a schedule needs a start or an end
                        properties:
                          start: &cron
                            type: string
                            maxLength: 128
                            x-kubernetes-validations:
                              - message: must be a cron expression of five fields, such as "0 20 * * 1-5"
                                rule: self.matches('^ *([-0-9*/,]+ +){2}([-0-9A-Za-z*/,?]+ +){2}[-0-9A-Za-z*/,?]+ *$')
                          end: *cron
                          location:
                            type: string
                            maxLength: 64
                            x-kubernetes-validations:
                              - rule: timestamp('2000-01-01T00:00:00Z').getHours(self) >= 0
                                message: must be an IANA time zone, such as Europe/Berlin
                maintenance:
                  type: object
                  default: {}
                  properties:
                    confineSpecUpdateRollout: { type: boolean }
                    autoRotation: *open
                    autoUpdate:
                      type: object
                      default: {}
                      properties:
                        kubernetesVersion: { type: boolean, default: true }
                        machineImageVersion: { type: boolean }
                    timeWindow:
                      type: object
                      required: [begin, end]
                      properties:
                        begin: &time
                          description: A time of day with its offset, such as `220000+0100`.
                          type: string
                          pattern: '^([01]\d|2[0-3])[0-5]\d[0-5]\d[+-](0\d|1[0-4])[0-5]\d$'
                        end: *time
                extensions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type]
                    properties: { type: *name, providerConfig: *opaque, disabled: { type: boolean } }
                resources:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [name]
                  items:
                    type: object
                    required: [name, resourceRef]
                    properties: { name: *name, resourceRef: *reference }
                # Stored and shown to extensions. Pawl itself does not act on them.
                accessRestrictions: *openList
                addons: *open
                controlPlane: *open
                exposureClassName: *name
                monitoring: *open
                schedulerName: *name
                seedSelector: *open
                systemComponents: *open
                tolerations: *openList
