import type { Condition, Kind, KubeObject, ObjectId, OwnerReference, Secret } from './types.js';
import { describe, groupOf } from '../naming.js';

export { describe, groupOf };

export const kinds = {
  Namespace: { apiVersion: 'v1', kind: 'Namespace' },
  Secret: { apiVersion: 'v1', kind: 'Secret' },
  ConfigMap: { apiVersion: 'v1', kind: 'ConfigMap' },
  Service: { apiVersion: 'v1', kind: 'Service' },
  Pod: { apiVersion: 'v1', kind: 'Pod' },
  Node: { apiVersion: 'v1', kind: 'Node' },
  Deployment: { apiVersion: 'apps/v1', kind: 'Deployment' },
  StatefulSet: { apiVersion: 'apps/v1', kind: 'StatefulSet' },
  DaemonSet: { apiVersion: 'apps/v1', kind: 'DaemonSet' },
  ReplicaSet: { apiVersion: 'apps/v1', kind: 'ReplicaSet' },
  ControllerRevision: { apiVersion: 'apps/v1', kind: 'ControllerRevision' },
  Job: { apiVersion: 'batch/v1', kind: 'Job' },
  Lease: { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' },
  EndpointSlice: { apiVersion: 'discovery.k8s.io/v1', kind: 'EndpointSlice' },
  CustomResourceDefinition: { apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition' },
  ValidatingWebhookConfiguration: {
    apiVersion: 'admissionregistration.k8s.io/v1',
    kind: 'ValidatingWebhookConfiguration',
  },
} as const satisfies Record<string, Kind>;

export const webhookKinds: Kind[] = [
  kinds.ValidatingWebhookConfiguration,
  { ...kinds.ValidatingWebhookConfiguration, kind: 'MutatingWebhookConfiguration' },
];

export const idOf = ({ apiVersion, kind }: Kind, name: string, namespace?: string): KubeObject => ({
  apiVersion,
  kind,
  metadata: namespace ? { name, namespace } : { name },
});

export const versionOf = ({ apiVersion }: Kind): string => apiVersion.slice(apiVersion.indexOf('/') + 1);

export const isKind = (object: Kind, kind: Kind): boolean =>
  object.kind === kind.kind && groupOf(object) === groupOf(kind);

/** Formats a kind as kubectl does, such as `Deployment.apps`. A core kind has no suffix. */
export const groupKindOf = (kind: Kind): string => [kind.kind, groupOf(kind)].filter(Boolean).join('.');

/** Omits the API version, because one object can be served at several. Annotations store digests of it. */
export const keyOf = (id: ObjectId): string =>
  `${groupOf(id)}/${id.kind}/${id.metadata.namespace ?? ''}/${id.metadata.name}`;

export const isDeleting = (object: KubeObject): boolean => object.metadata.deletionTimestamp !== undefined;

export const hasFinalizer = (object: KubeObject, finalizer: string): boolean =>
  object.metadata.finalizers?.includes(finalizer) ?? false;

/** Sets neither `controller` nor `blockOwnerDeletion`, so it never holds up the owner. */
export const referenceTo = ({ apiVersion, kind, metadata }: KubeObject): OwnerReference => ({
  apiVersion,
  kind,
  name: metadata.name,
  uid: metadata.uid ?? '',
});

export const controllerOf = (object: KubeObject | undefined): OwnerReference | undefined =>
  object?.metadata.ownerReferences?.find(({ controller }) => controller);

export const isOwnedBy = ({ metadata }: KubeObject, owner: KubeObject): boolean =>
  !!metadata.ownerReferences?.some(({ uid }) => uid === owner.metadata.uid);

export function secretText(secret: Secret | undefined, key: string): string | undefined {
  const value = secret?.data?.[key];
  return value === undefined ? undefined : Buffer.from(value, 'base64').toString();
}

export const secretData = (texts: Record<string, string>): Record<string, string> =>
  Object.fromEntries(Object.entries(texts).map(([key, text]) => [key, Buffer.from(text).toString('base64')]));

/** Kubernetes keeps whole seconds. */
export const timestamp = (date: Date): string => date.toISOString().replace(/\.\d+Z$/, 'Z');

/** The format of a Lease's and an Event's times, which must have six decimals. */
export const microTimestamp = (date: Date): string => date.toISOString().replace('Z', '000Z');

export const conditionOf = (object: KubeObject | undefined, type: string): Condition | undefined =>
  (object?.status as { conditions?: Condition[] | null } | undefined)?.conditions?.find(
    (each) => each.type === type,
  );

export const holds = (object: KubeObject | undefined, type: string): boolean =>
  conditionOf(object, type)?.status === 'True';

/** Stamps a condition, moving its transition time only if its status differs from the stored one. */
export function stampCondition<C extends { type: string; status: string }>(
  condition: C,
  stored: readonly (Pick<Condition, 'type' | 'lastTransitionTime'> & { status: string })[] | undefined,
  now: Date,
): C & { lastTransitionTime: string } {
  const same = stored?.find(({ type, status }) => type === condition.type && status === condition.status);
  return { ...condition, lastTransitionTime: same?.lastTransitionTime ?? timestamp(now) };
}

export const withoutManagedFields = <T extends KubeObject>(object: T): T => ({
  ...object,
  metadata: { ...object.metadata, managedFields: undefined },
});
