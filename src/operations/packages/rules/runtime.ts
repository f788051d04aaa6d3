// What runs a provider or a function. The pod template is Crossplane's, down to the order of its lists, so that
// Crossplane restarts nothing when it gets a package back.
import type { Kind, KubeObject } from '../../../lib/kube/types.js';
import { kinds } from '../../../lib/kube/objects.js';
import { certificateUsesOf, defaultServiceName, labels, secretName, webhookPort } from './names.js';
import { bindingKind, clusterRoleKind, renderRbac } from './rbac.js';
import { isMoved } from './serving.js';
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
  /** The pull Secrets of Crossplane's own account, which its packages inherit. */
  inheritedPullSecrets?: Named[];
}

const containerName = 'package-runtime';
const user = { runAsNonRoot: true, runAsUser: 2000, runAsGroup: 2000 };

const withDefaults = <T extends { name: string }>(given: T[] | undefined, defaults: T[]): T[] => [
  ...(given ?? []),
  ...defaults.filter(({ name }) => !given?.some((each) => each.name === name)),
];

const isFunction = ({ kind }: KubeObject): boolean => kind === 'Function';
const labelOf = (pkg: KubeObject): string => (isFunction(pkg) ? labels.function : labels.provider);
const portNameOf = (pkg: KubeObject): string => (isFunction(pkg) ? 'grpc' : 'webhook');

/** Crossplane spells Docker Hub out, and drops a tag that stands beside a digest. */
const asCrossplaneNames = (image: string): string =>
  image.replace(/^docker\.io\//, 'index.docker.io/').replace(/:[^:/@]+@/, '@');

export const serviceNameOf = (pkg: KubeObject, config: RuntimeConfig): string =>
  config.serviceTemplate?.metadata?.name ?? defaultServiceName(pkg);

/** The image that a runtime config puts in place of the package's. */
export const imageSetBy = ({ deploymentTemplate }: RuntimeConfig): unknown =>
  deploymentTemplate?.spec?.template?.spec?.containers?.find(({ name }) => name === containerName)?.image;

const deploymentNameOf = (revision: KubeObject, config: RuntimeConfig): string =>
  config.deploymentTemplate?.metadata?.name ?? revision.metadata.name;

function environmentOf({ pkg, revision }: RuntimeInputs): Named[] {
  const fromField = (name: string, fieldPath: string): Named => ({
    name,
    valueFrom: { fieldRef: { fieldPath } },
  });
  const common = [
    fromField(`${pkg.kind.toUpperCase()}_NAME`, `metadata.labels['${labelOf(pkg)}']`),
    fromField('REVISION_NAME', `metadata.labels['${labels.revision}']`),
    { name: 'REVISION_UID', value: revision.metadata.uid },
  ];
  const webhooks = { name: 'WEBHOOK_TLS_CERT_DIR', value: '$(TLS_SERVER_CERTS_DIR)' };
  return [
    ...certificateUsesOf(pkg).map((use) => ({
      name: `TLS_${use.toUpperCase()}_CERTS_DIR`,
      value: `/tls/${use}`,
    })),
    ...(isFunction(pkg) ? common : [fromField('POD_NAMESPACE', 'metadata.namespace'), ...common, webhooks]),
  ];
}

function runtimeContainer(inputs: RuntimeInputs, given: Container | undefined): Container {
  const { pkg, revision, image } = inputs;
  const imagePullPolicy = revision.spec.packagePullPolicy ?? 'IfNotPresent';
  return {
    name: containerName,
    image: isMoved(pkg) ? asCrossplaneNames(image) : image,
    imagePullPolicy,
    securityContext: { ...user, allowPrivilegeEscalation: false, privileged: false },
    ...given,
    // Crossplane lets the package's pull policy and Secrets replace the runtime config's.
    ...(isMoved(pkg) && { imagePullPolicy }),
    ports: withDefaults(given?.ports, [
      { name: 'metrics', containerPort: 8080, protocol: 'TCP' },
      { name: portNameOf(pkg), containerPort: webhookPort, protocol: 'TCP' },
    ]),
    env: withDefaults(given?.env, environmentOf(inputs)),
    volumeMounts: withDefaults(
      given?.volumeMounts,
      certificateUsesOf(pkg).map((use) => ({
        name: `tls-${use}-certs`,
        mountPath: `/tls/${use}`,
        readOnly: true,
      })),
    ),
  };
}

function podSpec(inputs: RuntimeInputs, serviceAccountName: string, given: PodSpec = {}): object {
  const { pkg } = inputs;
  const { containers = [] } = given;
  const own = containers.find(({ name }) => name === containerName);
  const items = ['tls.crt', 'tls.key', 'ca.crt'].map((key) => ({ key, path: key }));
  return {
    securityContext: user,
    ...given,
    serviceAccountName,
    containers: [runtimeContainer(inputs, own), ...containers.filter((each) => each !== own)],
    imagePullSecrets: withDefaults(isMoved(pkg) ? [] : given.imagePullSecrets, inputs.pullSecrets),
    volumes: withDefaults(
      given.volumes,
      certificateUsesOf(pkg).map((use) => ({
        name: `tls-${use}-certs`,
        secret: { secretName: secretName(pkg, use), items },
      })),
    ),
  };
}

function podAnnotations(
  pkg: KubeObject,
  pod: Template<PodSpec> | undefined,
): Record<string, string> | undefined {
  const given = pod?.metadata?.annotations;
  if (isFunction(pkg) || given?.['prometheus.io/scrape'] !== undefined) return given;
  const own = pod?.spec?.containers?.find(({ name }) => name === containerName);
  const port = isMoved(pkg) && own?.ports?.find(({ name }) => name === 'metrics')?.containerPort;
  const scraping = {
    'prometheus.io/scrape': 'true',
    'prometheus.io/port': String(typeof port === 'number' ? port : 8080),
    'prometheus.io/path': '/metrics',
  };
  return isMoved(pkg) ? { ...given, ...scraping } : { ...scraping, ...given };
}

export const endpointOf = (service: KubeObject): string =>
  `dns:///${service.metadata.name}.${service.metadata.namespace}:${webhookPort}`;

/** Renders the objects in the order in which they are applied. */
export function renderRuntime(inputs: RuntimeInputs): KubeObject[] {
  const { pkg, revision, namespace, config } = inputs;
  const { deploymentTemplate: deployment, serviceTemplate: service, serviceAccountTemplate } = config;
  const selector = { [labels.revision]: revision.metadata.name, [labelOf(pkg)]: pkg.metadata.name };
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
  const { inheritedPullSecrets = [] } = inputs;
  const pulling = inheritedPullSecrets.length > 0 && { imagePullSecrets: inheritedPullSecrets };
  const port = { name: portNameOf(pkg), protocol: 'TCP', port: webhookPort, targetPort: portNameOf(pkg) };
  const ports = withDefaults(service?.spec?.ports, [
    isFunction(pkg) ? { ...port, appProtocol: 'tls' } : port,
  ]);

  return [
    ...(foreignAccount
      ? []
      : [{ ...serviceAccountKind, metadata: metadataOf(account, serviceAccountTemplate), ...pulling }]),
    ...(isFunction(pkg) ? [] : renderRbac(revision, inputs.definitions, { name: account, namespace })),
    {
      ...kinds.Service,
      metadata: metadataOf(serviceNameOf(pkg, config), service),
      // Crossplane spreads its calls over a function's pods itself, so it needs their addresses.
      spec: { ...service?.spec, selector, ports, ...(isFunction(pkg) && { clusterIP: 'None' }) },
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
            annotations: podAnnotations(pkg, pod),
          },
          spec: podSpec(inputs, account, pod?.spec),
        },
      },
    },
  ];
}
