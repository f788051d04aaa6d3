// Fills in the watcher's resources with one installation's settings and one Kyma's credentials.
import type { KubeObject, ObjectId } from '../../../lib/kube/types.js';
import { PawlError } from '../../../lib/errors.js';
import { labels, managedBy } from '../../kyma/rules/names.js';
import type { Watcher } from '../../kyma/rules/types.js';
import { idOf, isKind, keyOf, kinds } from '../../../lib/kube/objects.js';
import { formatAddress } from './gateway.js';
import { gatewayPolicyName, restartLabel, webhookName, webhookSecretName } from './names.js';
import { legacyResourceIds, shippedResources } from './resources.js';
import type { Contract, RuntimeSettings } from './settings.js';
import { webhookConfiguration } from './webhooks.js';

interface Container {
  image?: string;
  env?: { name: string; value?: string }[];
  resources?: object;
}

interface PodTemplate {
  metadata?: { labels?: Record<string, string> };
  spec?: { containers?: Container[]; imagePullSecrets?: { name: string }[] };
}

/** The few fields of any resource that are filled in. */
interface Resource extends KubeObject {
  spec?: { template?: PodTemplate; ports?: { port: number }[]; egress?: { ports?: { port: number }[] }[] };
  subjects?: { kind: string; namespace?: string }[];
}

export interface Credentials {
  /** In base64, as Secrets hold them. */
  data: Record<'tls.crt' | 'tls.key' | 'ca.crt', string>;
  /** Changes with the certificate and so restarts the pod, which loads its certificate only at start. */
  version: string;
}

const clusterScoped = [
  'PriorityClass',
  'ClusterRole',
  'ClusterRoleBinding',
  'ValidatingWebhookConfiguration',
];

const isWatcherDeployment = (object: KubeObject): boolean =>
  isKind(object, kinds.Deployment) && object.metadata.name === webhookName;

/** The contract that a set's Deployment speaks. Throws if the set has no watcher in it. */
export function contractOf(resources: Resource[]): Contract {
  const container = resources.find(isWatcherDeployment)?.spec?.template?.spec?.containers?.[0];
  if (!container)
    throw new PawlError('InvalidSpec', `there is no Deployment ${webhookName} with a container`);
  const contract = container.env?.find(({ name }) => name === 'KCP_CONTRACT')?.value ?? 'v2';
  if (contract === 'v1' || contract === 'v2') return contract;
  throw new PawlError('InvalidSpec', `KCP_CONTRACT must be v1 or v2, not ${JSON.stringify(contract)}`);
}

function fillPod(template: PodTemplate, version: string, settings: RuntimeSettings): void {
  template.metadata = {
    ...template.metadata,
    labels: { ...template.metadata?.labels, [restartLabel]: version },
  };
  const { spec = {} } = template;
  const [container = {}] = spec.containers ?? [];
  const variables = {
    KCP_CONTRACT: settings.contract,
    KCP_ADDR: formatAddress(settings.gateway),
    ...(settings.goDebug && { GODEBUG: settings.goDebug }),
  };
  const env = new Map(container.env?.map((variable) => [variable.name, variable]));
  for (const [name, value] of Object.entries(variables)) env.set(name, { name, value });
  container.env = [...env.values()];
  container.image = settings.image;
  container.resources = { ...container.resources, limits: settings.limits };
  if (settings.pullSecret) spec.imagePullSecrets = [{ name: settings.pullSecret }];
}

function filledIn(original: KubeObject, version: string, settings: RuntimeSettings): KubeObject {
  const resource: Resource = structuredClone(original);
  const { kind, metadata, spec, subjects } = resource;
  if (isWatcherDeployment(resource) && spec?.template) fillPod(spec.template, version, settings);
  if (kind === 'Service' && metadata.name === webhookName && spec?.ports?.[0]) {
    spec.ports[0].port = settings.servicePort;
  }
  if (kind === 'NetworkPolicy' && metadata.name === gatewayPolicyName) {
    for (const port of spec?.egress?.flatMap(({ ports = [] }) => ports) ?? [])
      port.port = settings.gateway.port;
  }
  for (const subject of subjects ?? []) {
    if (subject.kind === 'ServiceAccount') subject.namespace = settings.syncNamespace;
  }
  return resource;
}

function placed(object: KubeObject, syncNamespace: string): KubeObject {
  const { namespace: _, ...metadata } = object.metadata;
  return {
    ...object,
    metadata: {
      ...metadata,
      ...(!clusterScoped.includes(object.kind) && { namespace: syncNamespace }),
      labels: { ...metadata.labels, [labels.managedBy]: managedBy.runtime },
    },
  };
}

/** Everything that one runtime should hold. The same arguments always give the same objects. */
export function runtimeObjects(
  { data, version }: Credentials,
  watchers: Watcher[],
  settings: RuntimeSettings,
): KubeObject[] {
  return [
    { ...idOf(kinds.Secret, webhookSecretName), type: 'Opaque', data },
    ...settings.resources.map((resource) => filledIn(resource, version, settings)),
    webhookConfiguration(watchers, data['ca.crt'], settings),
  ].map((object) => placed(object, settings.syncNamespace));
}

/** Lists every watcher object that a runtime may have. The webhook is first, to go before its server. */
export function runtimeObjectIds({ resources, syncNamespace }: RuntimeSettings): ObjectId[] {
  const ids = [
    idOf(kinds.ValidatingWebhookConfiguration, webhookName),
    ...resources,
    ...shippedResources,
    ...legacyResourceIds,
    idOf(kinds.Secret, webhookSecretName),
  ].map((object) => idOf(object, object.metadata.name, placed(object, syncNamespace).metadata.namespace));
  return [...new Map(ids.map((id) => [keyOf(id), id])).values()];
}
