// The objects that a wiring asks for. Each spells out the server's defaults, so it can be compared as stored.
import type { Kind, KubeObject, ObjectMeta } from '../../../lib/kube/types.js';
import { digestOf } from '../../../lib/digest.js';
import { idOf, isKind, kinds, referenceTo, webhookKinds } from '../../../lib/kube/objects.js';
import { withExemptions } from './exemptions.js';
import { reachOf } from './reach.js';
import {
  wiringKind,
  wiringKeys,
  type ClientConfig,
  type Configuration,
  type Role,
  type Service,
  type WebhookEntry,
  type WebhookWiring,
} from './types.js';
import {
  addressTypeOf,
  admissionOf,
  configurationIdOf,
  entryNameOf,
  defaultServicePort,
  endpointAddressOf,
  invalidSpec,
  namesOf,
  pathOf,
  urlOf,
} from './wiring.js';

export const claimOf = ({ metadata }: KubeObject): string => `${metadata.namespace}/${metadata.name}`;

export const claimantOf = (object: KubeObject | undefined): string | undefined =>
  object?.metadata.annotations?.[wiringKeys.claim];

/** Builds an empty object with the label and annotation that claim it for the wiring. */
export function claimed(wiring: WebhookWiring, kind: Kind, name: string, owner?: KubeObject): KubeObject {
  const isClusterWide = webhookKinds.some((each) => isKind(kind, each));
  const id = idOf(kind, name, isClusterWide ? undefined : wiring.metadata.namespace);
  const metadata = {
    ...id.metadata,
    labels: { [wiringKeys.wired]: 'true' },
    annotations: { [wiringKeys.claim]: claimOf(wiring) },
    ownerReferences: owner && [referenceTo(owner)],
  };
  return { ...id, metadata };
}

/** A wiring does not own what a conversion needs, or a forced deletion would take that with it. */
export const asOwner = (wiring: WebhookWiring): KubeObject | undefined =>
  reachOf(wiring).definitions.length > 0 ? undefined : wiring;

const portOf = ({ spec }: WebhookWiring): number => spec.service?.port ?? defaultServicePort;

export function serviceFor(wiring: WebhookWiring, deployment: KubeObject | undefined): Service | undefined {
  const { service } = wiring.spec;
  if (!service) return undefined;
  const ports = [{ protocol: 'TCP', port: portOf(wiring), targetPort: service.targetPort ?? 9443 }];
  return {
    ...claimed(wiring, kinds.Service, namesOf(wiring).service, deployment ?? asOwner(wiring)),
    spec: { type: 'ClusterIP', selector: service.selector, ports },
  };
}

/** A hosted webhook with a URL needs no bridge, unless `spec.hosted.address` asks for one. */
export const needsBridge = ({ spec }: WebhookWiring): boolean =>
  !!spec.hosted && (spec.url === undefined || spec.hosted.address !== undefined);

/** The hosted cluster's Service and EndpointSlice, which lead to the management cluster. */
export function bridgeFor(
  wiring: WebhookWiring,
  clusterIP: string | undefined,
  owner: KubeObject | undefined,
): { service: Service; slice: KubeObject } {
  const { hosted } = wiring.spec;
  const name = namesOf(wiring).service;
  const address = endpointAddressOf(hosted?.address ?? clusterIP ?? '');
  if (!address) {
    throw invalidSpec(
      `the address of Service ${name} is ${clusterIP || 'empty'}, which no EndpointSlice can lead to: set spec.hosted.address or spec.url`,
    );
  }
  const port = portOf(wiring);
  const slice = claimed(wiring, kinds.EndpointSlice, name, owner);
  const labels = {
    ...slice.metadata.labels,
    'kubernetes.io/service-name': name,
    'endpointslice.kubernetes.io/managed-by': 'pawl.dev',
  };
  return {
    service: {
      ...claimed(wiring, kinds.Service, name, owner),
      spec: { type: 'ClusterIP', ports: [{ protocol: 'TCP', port, targetPort: port }] },
    },
    slice: {
      ...slice,
      metadata: { ...slice.metadata, labels },
      addressType: addressTypeOf(address),
      endpoints: [{ addresses: [address], conditions: { ready: true } }],
      ports: [{ name: '', protocol: 'TCP', port: hosted?.port ?? port }],
    },
  };
}

/** The server drops empty lists and maps, so they must be left out for a comparison. */
const unlessEmpty = <T extends object>(value: T | undefined): T | undefined =>
  value && Object.keys(value).length > 0 ? value : undefined;

const asStored = (selector: WebhookEntry['objectSelector']): WebhookEntry['objectSelector'] => ({
  matchLabels: unlessEmpty(selector?.matchLabels),
  matchExpressions: unlessEmpty(
    selector?.matchExpressions?.map((each) => ({ ...each, values: unlessEmpty(each.values) })),
  ),
});

/** Without a path, the validating webhook's. */
export function targetFor(wiring: WebhookWiring, path?: string): ClientConfig {
  const { service: name, namespace } = namesOf(wiring);
  const url = urlOf(wiring.spec);
  if (url) return { url: path ? url.origin + path : url.href };
  return { service: { name, namespace, path: path ?? pathOf(wiring.spec), port: portOf(wiring) } };
}

export const targetIn = ({ url, service }: ClientConfig): string => digestOf([url, service]);

/** The entry as its spec gives it, without exemptions. */
export function entryFor(
  wiring: WebhookWiring,
  caBundle: string | undefined,
  role: Role = 'validating',
): WebhookEntry {
  const spec = admissionOf(wiring, role) ?? { rules: [] };
  return {
    name: entryNameOf(wiring, role),
    clientConfig: { ...targetFor(wiring, role === 'validating' ? undefined : spec.path), caBundle },
    rules: spec.rules.map((rule) => ({ ...rule, scope: rule.scope ?? '*' })),
    failurePolicy: spec.failurePolicy ?? 'Ignore',
    timeoutSeconds: spec.timeoutSeconds ?? 30,
    sideEffects: spec.sideEffects ?? 'None',
    admissionReviewVersions: spec.admissionReviewVersions ?? ['v1'],
    matchPolicy: 'Equivalent',
    reinvocationPolicy: spec.reinvocationPolicy,
    namespaceSelector: asStored(spec.namespaceSelector),
    objectSelector: asStored(spec.objectSelector),
    matchConditions: unlessEmpty(spec.matchConditions),
  };
}

export const backendOf = ({ spec: { service } }: WebhookWiring): string =>
  digestOf([service?.selector, service?.targetPort]);

export function configurationFor(
  wiring: WebhookWiring,
  caBundle: string | undefined,
  owner: KubeObject | undefined,
  role: Role = 'validating',
  others: WebhookWiring[] = [],
): Configuration {
  const id = configurationIdOf(wiring, role);
  const base = claimed(wiring, id, id.metadata.name, owner);
  const annotations = { ...base.metadata.annotations, [wiringKeys.backend]: backendOf(wiring) };
  const entry = withExemptions(entryFor(wiring, caBundle, role), id, wiring, others);
  return { ...base, metadata: { ...base.metadata, annotations }, webhooks: [entry] };
}

export const entryIn = (configuration: Configuration | undefined, name: string): WebhookEntry | undefined =>
  configuration?.webhooks?.find((entry) => entry.name === name);

/** Whether a change makes the API server depend on a backend that has not been seen ready. */
export function needsReadyBackend(
  wiring: WebhookWiring,
  configuration: Configuration | undefined,
  role: Role = 'validating',
): boolean {
  const wanted = entryFor(wiring, undefined, role);
  const live = entryIn(configuration, wanted.name);
  if (!live) return true;
  // A change to `Ignore` never waits, because that is how a person gets past a dead backend.
  if (wanted.failurePolicy !== live.failurePolicy) return wanted.failurePolicy === 'Fail';
  // The Service is written before the wait, so only the configuration can show that the pods changed.
  const hasOtherPods = configuration?.metadata.annotations?.[wiringKeys.backend] !== backendOf(wiring);
  return hasOtherPods || targetIn(wanted.clientConfig) !== targetIn(live.clientConfig);
}

/**
 * The live object with the parts that a wiring owns outright replaced. An apply alone would keep what
 * others add there: a second port, a URL beside the Service, a condition that switches the webhook off.
 */
export function withContentOf(wanted: KubeObject, live: KubeObject): KubeObject {
  if (isKind(wanted, kinds.Service)) {
    const { type, selector, ports } = (wanted as Service).spec;
    return { ...live, spec: { ...(live as Service).spec, type, selector, ports, externalName: undefined } };
  }
  if (isKind(wanted, kinds.EndpointSlice)) {
    return { ...live, addressType: wanted.addressType, endpoints: wanted.endpoints, ports: wanted.ports };
  }
  const { webhooks } = live as Configuration;
  return { ...live, webhooks: webhooks?.map((entry) => entryIn(wanted, entry.name) ?? entry) };
}

/** Labels, annotations and owners are merged, the last by UID: other parties keep theirs. */
export function withMetadataOf({ metadata: wanted }: KubeObject, live: KubeObject): KubeObject {
  const { labels, annotations } = live.metadata;
  const ownerReferences = (live.metadata.ownerReferences ?? []).filter(
    ({ kind }) => wanted.ownerReferences || kind !== wiringKind.kind,
  );
  const added = wanted.ownerReferences?.filter(({ uid }) => ownerReferences.every((own) => own.uid !== uid));
  const metadata: ObjectMeta = {
    ...live.metadata,
    labels: { ...labels, ...wanted.labels },
    annotations: { ...annotations, ...wanted.annotations },
    ownerReferences: unlessEmpty([...ownerReferences, ...(added ?? [])]),
  };
  return { ...live, metadata };
}

export const contentDiffers = (wanted: KubeObject, live: KubeObject): boolean =>
  digestOf(withContentOf(wanted, live)) !== digestOf(live);

export function differs(wanted: KubeObject, live: KubeObject | undefined): boolean {
  if (!live || live.metadata.deletionTimestamp) return true;
  const lacksEntry = (wanted as Configuration).webhooks?.some(({ name }) => !entryIn(live, name));
  return lacksEntry || digestOf(withMetadataOf(wanted, withContentOf(wanted, live))) !== digestOf(live);
}
