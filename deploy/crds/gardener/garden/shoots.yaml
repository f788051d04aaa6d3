# Defaults that depend on other objects (seed, version, domain, ranges, image) are filled in by Pawl when it
# first sees a Shoot. Rules that need metadata or other objects are in shoot-policies.yaml.
# Only fields that Pawl honours are listed: `pawl install` derives a policy that refuses all others.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: shoots.core.gardener.cloud
  annotations: { pawl.dev/refuse-unknown-fields: see Pawl's docs/reference/shoot-fields.md }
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
                - rule: '!has(oldSelf.seedName) || has(self.seedName)'
                  fieldPath: .seedName
                  message: seedName cannot be cleared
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
                    kubeAPIServer:
                      type: object
                      properties:
                        tlsMinVersion: { type: string, enum: [VersionTLS12, VersionTLS13] }
                        featureGates: &gates { type: object, additionalProperties: { type: boolean } }
                        serviceAccountConfig:
                          type: object
                          properties:
                            issuer: &issuer
                              description: A URL with no query, or a plain name.
                              type: string
                              maxLength: 2048
                              pattern: '^(https?://[-.A-Za-z0-9]+(:\d{1,5})?(/[-\w.~/]*)?|[-\w./]+)$'
                            acceptedIssuers: { type: array, maxItems: 32, items: *issuer }
                            extendTokenExpiration: { type: boolean }
                            maxTokenExpiration:
                              type: string
                              maxLength: 32
                              x-kubernetes-validations:
                                - message: must be a duration from 1h to 87600h
                                  rule: >-
                                    self.matches('^([0-9]{1,9}[hms])+$') &&
                                    duration(self) >= duration('1h') && duration(self) <= duration('87600h')
                        encryptionConfig:
                          type: object
                          properties:
                            provider: { type: object, properties: { type: { type: string, enum: [aescbc] } } }
                            resources:
                              type: array
                              maxItems: 100
                              items:
                                description: A plural with its group, such as `configmaps` or `widgets.example.com`.
                                type: string
                                maxLength: 317
                                pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*\.?$'
                        admissionPlugins:
                          type: array
                          maxItems: 64
                          x-kubernetes-list-type: map
                          x-kubernetes-list-map-keys: [name]
                          items:
                            type: object
                            required: [name]
                            properties: { name: *name, disabled: { type: boolean }, config: *open }
                        auditConfig:
                          type: object
                          properties:
                            auditPolicy:
                              type: object
                              required: [configMapRef]
                              properties:
                                configMapRef: { type: object, required: [name], properties: { name: *name } }
                        structuredAuthentication:
                          type: object
                          required: [configMapName]
                          properties: { configMapName: *name }
                        structuredAuthorization:
                          type: object
                          required: [configMapName]
                          properties:
                            configMapName: *name
                            kubeconfigs:
                              type: array
                              maxItems: 32
                              x-kubernetes-list-type: map
                              x-kubernetes-list-map-keys: [authorizerName]
                              items:
                                type: object
                                required: [authorizerName, secretName]
                                properties: { authorizerName: *name, secretName: *name }
                    kubeControllerManager: &gated { type: object, properties: { featureGates: *gates } }
                    kubeScheduler: *gated
                    kubeProxy:
                      type: object
                      properties:
                        enabled: { type: boolean }
                        mode: { type: string, enum: [IPTables, NFTables] }
                    kubelet: &kubelet
                      type: object
                      properties:
                        maxPods: { type: integer, format: int32, minimum: 1 }
                        protectKernelDefaults: { type: boolean }
                        registryBurst: &count { type: integer, format: int32, minimum: 0 }
                        registryPullQPS: *count
                        seccompDefault: { type: boolean }
                        serializeImagePulls: { type: boolean }
                        streamingConnectionIdleTimeout:
                          &duration { type: string, pattern: '^([0-9]+(\.[0-9]+)?(h|m|s|ms))+$' }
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
                    workersSettings:
                      type: object
                      properties:
                        sshAccess:
                          { type: object, required: [enabled], properties: { enabled: { type: boolean } } }
                    workers:
                      type: array
                      maxItems: 200
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      items:
                        type: object
                        required: [name, machine, minimum, maximum]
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
                          taints:
                            type: array
                            items:
                              type: object
                              required: [key, effect]
                              properties:
                                key: &text { type: string }
                                value: *text
                                effect: { type: string, enum: [NoSchedule, PreferNoSchedule, NoExecute] }
                                timeAdded: { type: string, format: date-time }
                          volume:
                            type: object
                            required: [size]
                            properties:
                              &volume { name: *name, type: *name, size: *name, encrypted: { type: boolean } }
                          dataVolumes:
                            type: array
                            items: { type: object, required: [name, size], properties: *volume }
                          kubeletDataVolumeName: *name
                          providerConfig: *opaque
                          priority: { type: integer, format: int32 }
                          updateStrategy:
                            type: string
                            enum: [AutoRollingUpdate, AutoInPlaceUpdate, ManualInPlaceUpdate]
                          machineControllerManager:
                            type: object
                            properties:
                              machineDrainTimeout: *duration
                              machineHealthTimeout: *duration
                              machineCreationTimeout: *duration
                              machinePreserveTimeout: *duration
                              inPlaceUpdateTimeout: *duration
                              disableHealthTimeout: { type: boolean }
                              maxEvictRetries: *count
                              autoPreserveFailedMachineMax: *count
                              nodeConditions: *texts
                          clusterAutoscaler:
                            type: object
                            properties:
                              scaleDownUtilizationThreshold: &share { type: number, minimum: 0, maximum: 1 }
                              scaleDownGpuUtilizationThreshold: *share
                              scaleDownUnneededTime: *duration
                              scaleDownUnreadyTime: *duration
                              maxNodeProvisionTime: *duration
                          cri:
                            type: object
                            default: {}
                            properties:
                              name: { type: string, enum: [containerd], default: containerd }
                          kubernetes:
                            type: object
                            properties:
                              version: { type: string, pattern: '^1(\.(0|[1-9]\d{0,2})){2}$' }
                              kubelet: *kubelet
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
                      maxItems: 1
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
                    autoRotation:
                      type: object
                      properties:
                        credentials:
                          type: object
                          properties:
                            sshKeypair:
                              type: object
                              properties:
                                rotationPeriod:
                                  type: string
                                  default: 168h
                                  maxLength: 32
                                  x-kubernetes-validations: &rotationPeriod
                                    - message: must be 0, for no rotation, or a duration from 30m to 2160h
                                      rule: >-
                                        self.matches('^(0|([0-9]{1,6}([.][0-9]+)?[hms])+)$') &&
                                        (duration(self) == duration('0s') ||
                                          (duration(self) >= duration('30m') && duration(self) <= duration('2160h')))
                            etcdEncryptionKey:
                              type: object
                              properties:
                                rotationPeriod:
                                  type: string
                                  default: 672h
                                  maxLength: 32
                                  x-kubernetes-validations: *rotationPeriod
                    autoUpdate:
                      type: object
                      default: {}
                      properties:
                        kubernetesVersion: { type: boolean, default: true }
                        machineImageVersion: { type: boolean, enum: [false] }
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
                accessRestrictions:
                  type: array
                  items: { type: object, required: [name], properties: { name: *name, options: *textMap } }
                controlPlane:
                  type: object
                  properties:
                    highAvailability:
                      type: object
                      required: [failureTolerance]
                      properties:
                        failureTolerance:
                          type: object
                          required: [type]
                          properties: { type: { type: string, enum: [node, zone] } }
                schedulerName: { type: string, enum: [default-scheduler] }
                seedSelector:
                  type: object
                  properties:
                    providerTypes: *texts
                    matchLabels: *textMap
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: *name
                          operator: { type: string, enum: [In, NotIn, Exists, DoesNotExist] }
                          values: *texts
                tolerations:
                  type: array
                  items: { type: object, required: [key], properties: { key: *name, value: *text } }
