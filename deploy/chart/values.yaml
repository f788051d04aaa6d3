# docs/how-to/deploy.md explains these. The chart installs neither Temporal nor CRDs ("pawl install" does those).

image:
  # Required. No image is published: build the Dockerfile and push it.
  repository: ''
  # Default: the chart's appVersion.
  tag: ''
  # sha256:..., in place of the tag.
  digest: ''
  pullPolicy: IfNotPresent
  pullSecrets: []

# Secrets are in the release's namespace. Pawl takes up their renewals without a restart.
temporal:
  # Required. host:port of the frontend.
  address: ''
  # It must exist. Pawl refuses one that another control plane uses.
  namespace: pawl
  apiKeySecret: { name: '', key: apiKey }
  tls:
    # An API key or any setting below turns it on as well.
    enabled: false
    # The name in the server's certificate, if it is not the address's.
    serverName: ''
    # Default: the public CAs.
    caSecret: { name: '', key: ca.crt }
    # For mutual TLS: a Secret with tls.crt and tls.key.
    clientSecret: { name: '' }

# Any other flag of docs/reference/flags.md, without its dashes, such as oci-registry-host: registry.example.com.
flags: {}

# Each name gets workers and starters of its own, for the Kymas that "pawl migrate" moves to it.
shards: []
# Serves all other Kymas, and has the fleet-wide duties. Turn it off while Lifecycle Manager runs: it takes its Lease.
defaultShard: true

# A ConfigMap whose policy.json is the maintenance window policy.
maintenancePolicyConfigMap: ''

# Kymas are always on. Each feature below brings its flags and its rights, and has neither when it is off.
watcher:
  enabled: true
  # Required while the watcher is on: the tag of the image that runs on each runtime.
  imageTag: ''
  # cert-manager.io/v1, cert.gardener.cloud/v1alpha1 or builtin.
  certManagement: cert-manager.io/v1
  # With the default shard, creates the Watcher kcp-system/klm-watcher. Turn it off if you have that one already.
  watchKymas: true
  listener:
    # The host:port that runtimes dial. Default: the host of the Istio Gateway kcp-system/klm-watcher.
    address: ''
    # The listener ends mutual TLS itself. Otherwise it believes the gateway's header.
    mtls: false
    service: { type: ClusterIP, port: 8082, annotations: {} }

rollouts:
  # If off, the modules that a RolloutPolicy covers keep their versions.
  enabled: true

shoots:
  enabled: false
  seedName: ''
  # If the seed is another cluster. Its user needs the role that "pawl rights --seed" prints there.
  seedKubeconfigSecret: { name: '', key: kubeconfig }

packages:
  # Installing providers means granting roles, so this makes Pawl as good as the cluster's administrator.
  enabled: false
  # It must exist.
  namespace: crossplane-system

webhookWiring:
  enabled: false
  # Where wirings are. Pawl may read and write the Secrets and Services of these namespaces.
  namespaces: []

# The ModuleTemplate validator. It needs webhookWiring.
validator:
  enabled: false

# These two apply to each shard.
worker:
  replicas: 2
  resources:
    requests: { cpu: 500m, memory: 1Gi }
    limits: { memory: 3Gi }
  # For the disruption budget.
  maxUnavailable: 1

starter:
  replicas: 2
  resources:
    requests: { cpu: 100m, memory: 512Mi }
    limits: { memory: 2Gi }
  maxUnavailable: 1

# For the pods of both.
pod:
  annotations: {}
  labels: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ''
  env: []
  volumes: []
  volumeMounts: []
  # Laid over the chart's own, which meet the Pod Security Standard "restricted".
  securityContext: {}

serviceAccount:
  create: true
  # Default: the release's name.
  name: ''
  annotations: {}

rbac:
  create: true

# Limits who may connect to the pods. Where they connect to is left open.
networkPolicy:
  enabled: true
  # Who may reach a listener that believes the gateway's header. Whoever can, can pose as any runtime.
  gateway:
    - namespaceSelector: { matchLabels: { kubernetes.io/metadata.name: istio-system } }
      podSelector: { matchLabels: { istio: ingressgateway } }
  # Who may scrape metrics. Default: any pod of the cluster.
  scrapers:
    - namespaceSelector: {}

metrics:
  # These two need the Prometheus Operator's CRDs, and carry the labels by which your Prometheus finds them.
  serviceMonitor: { enabled: false, interval: 30s }
  # The text of a Prometheus rule file: --set-file metrics.alerts=deploy/monitoring/alerts.yaml
  alerts: ''
  labels: {}
  # A ConfigMap for Grafana's sidecar: --set-file metrics.dashboard=deploy/monitoring/dashboard.json
  dashboard: ''
