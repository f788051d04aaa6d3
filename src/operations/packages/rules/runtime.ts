// What runs a provider: its account, roles, Service and Deployment.
import type { Kind, KubeObject } from '../../../lib/kube/types.js';
import { kinds } from '../../../lib/kube/objects.js';
import { defaultServiceName, labels, secretName, webhookPort } from './names.js';
import { bindingKind, clusterRoleKind, renderRbac } from './rbac.js';
import type { Lineage, ObjectReference } from './types.js';

export const serviceAccountKind: Kind = { apiVersion: 'v1', kind: 'ServiceAccount' };
export const runtimeKinds = [
  serviceAccountKind,
  clusterRoleKind,
  bindingKind,
  kinds.Service,
  kinds.Deployment,
];

interface Named {
  name: string;
  [field: string]: unknown;
}

interface Template<Spec = object> {
  metadata?: { name?: string; labels?: Record<string, string>; annotations?: Record<string, string> };
  spec?: Spec;
}

interface Container extends Named {
  env?: Named[];
  ports?: Named[];
  volumeMounts?: Named[];
}

interface PodSpec {
  containers?: Container[];
  volumes?: Named[];
  imagePullSecrets?: Named[];
  serviceAccountName?: string;
}

/** A DeploymentRuntimeConfig's `spec`. What it sets wins over the defaults. */
export interface RuntimeConfig {
  deploymentTemplate?: Template<{ template?: Template<PodSpec> }>;
  serviceTemplate?: Template<{ ports?: Named[] }>;
  serviceAccountTemplate?: Template;
}

export interface RuntimeInputs extends Pick<Lineage, 'pkg' | 'revision'> {
  namespace: string;
  image: string;
  pullSecrets: { name: string }[];
  config: RuntimeConfig;
  /** The CRDs that the provider may use. */
  definitions: ObjectReference[];
}

const containerName = 'package-runtime';
const uses = ['server', 'client'] as const;
const user = { runAsNonRoot: true, runAsUser: 2000, runAsGroup: 2000 };

const withDefaults = <T extends { name: string }>(given: T[] | undefined, defaults: T[]): T[] => [
  ...defaults.filter(({ name }) => !given?.some((each) => each.name === name)),
  ...(given ?? []),
];

export const serviceNameOf = (pkg: KubeObject, config: RuntimeConfig): string =>
  config.serviceTemplate?.metadata?.name ?? defaultServiceName(pkg);

/** The image that a runtime config puts in place of the package's. */
export const imageSetBy = ({ deploymentTemplate }: RuntimeConfig): unknown =>
  deploymentTemplate?.spec?.template?.spec?.containers?.find(({ name }) => name === containerName)?.image;

const deploymentNameOf = (revision: KubeObject, config: RuntimeConfig): string =>
  config.deploymentTemplate?.metadata?.name ?? revision.metadata.name;

function runtimeContainer({ revision, image }: RuntimeInputs, given: Container | undefined): Container {
  const fromField = (name: string, fieldPath: string): Named => ({
    name,
    valueFrom: { fieldRef: { fieldPath } },
  });
  return {
    name: containerName,
    image,
    imagePullPolicy: revision.spec.packagePullPolicy ?? 'IfNotPresent',
    securityContext: { ...user, allowPrivilegeEscalation: false, privileged: false },
    ...given,
    ports: withDefaults(given?.ports, [
      { name: 'metrics', containerPort: 8080, protocol: 'TCP' },
      { name: 'webhook', containerPort: webhookPort, protocol: 'TCP' },
    ]),
    env: withDefaults(given?.env, [
      ...uses.map((use) => ({ name: `TLS_${use.toUpperCase()}_CERTS_DIR`, value: `/tls/${use}` })),
      { name: 'WEBHOOK_TLS_CERT_DIR', value: '/tls/server' },
      fromField('POD_NAMESPACE', 'metadata.namespace'),
      fromField('PROVIDER_NAME', `metadata.labels['${labels.provider}']`),
      fromField('REVISION_NAME', `metadata.labels['${labels.revision}']`),
      { name: 'REVISION_UID', value: revision.metadata.uid },
    ]),
    volumeMounts: withDefaults(
      given?.volumeMounts,
      uses.map((use) => ({ name: `tls-${use}-certs`, mountPath: `/tls/${use}`, readOnly: true })),
    ),
  };
}

function podSpec(inputs: RuntimeInputs, serviceAccountName: string, given: PodSpec = {}): object {
  const { containers = [] } = given;
  const own = containers.find(({ name }) => name === containerName);
  return {
    securityContext: user,
    ...given,
    serviceAccountName,
    containers: [runtimeContainer(inputs, own), ...containers.filter((each) => each !== own)],
    imagePullSecrets: withDefaults(given.imagePullSecrets, inputs.pullSecrets),
    volumes: withDefaults(
      given.volumes,
      uses.map((use) => ({ name: `tls-${use}-certs`, secret: { secretName: secretName(inputs.pkg, use) } })),
    ),
  };
}

/** Renders the provider's objects in the order in which they are applied. */
export function renderRuntime(inputs: RuntimeInputs): KubeObject[] {
  const { pkg, revision, namespace, config } = inputs;
  const { deploymentTemplate: deployment, serviceTemplate: service, serviceAccountTemplate } = config;
  const selector = { [labels.revision]: revision.metadata.name, [labels.provider]: pkg.metadata.name };
  const metadataOf = (name: string, template: Template | undefined): KubeObject['metadata'] => ({
    ...template?.metadata,
    name,
    namespace,
    labels: { ...template?.metadata?.labels, ...selector },
  });
  const pod = deployment?.spec?.template;
  // If the pod template names a ServiceAccount, someone else is responsible for creating it.
  const foreignAccount = pod?.spec?.serviceAccountName;
  const account = foreignAccount ?? serviceAccountTemplate?.metadata?.name ?? revision.metadata.name;
  const scraping = {
    'prometheus.io/scrape': 'true',
    'prometheus.io/port': '8080',
    'prometheus.io/path': '/metrics',
  };
  const port = { name: 'webhook', protocol: 'TCP', port: webhookPort, targetPort: 'webhook' };

  return [
    ...(foreignAccount
      ? []
      : [{ ...serviceAccountKind, metadata: metadataOf(account, serviceAccountTemplate) }]),
    ...renderRbac(revision, inputs.definitions, { name: account, namespace }),
    {
      ...kinds.Service,
      metadata: metadataOf(serviceNameOf(pkg, config), service),
      spec: { ...service?.spec, selector, ports: withDefaults(service?.spec?.ports, [port]) },
    },
    {
      ...kinds.Deployment,
      metadata: metadataOf(deploymentNameOf(revision, config), deployment),
      spec: {
        replicas: 1,
        ...deployment?.spec,
        selector: { matchLabels: selector },
        template: {
          metadata: {
            labels: { ...pod?.metadata?.labels, ...selector },
            annotations: { ...scraping, ...pod?.metadata?.annotations },
          },
          spec: podSpec(inputs, account, pod?.spec),
        },
      },
    },
  ];
}
