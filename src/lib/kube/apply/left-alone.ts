// The fields that a release sets once and then leaves to other controllers.
import { mapLimited } from '../../concurrency.js';
import { ignoreAbsent } from '../errors.js';
import { isRecord } from '../../json.js';
import { groupKindOf, keyOf } from '../objects.js';
import { isInvalidName } from '../paths.js';
import type { Kind, KubeClient, KubeObject, ObjectId } from '../types.js';
import { parsePath, type Path, valueAt, withValue } from './fields.js';
import { crdsIn, isApiService, isCrd, isWebhookConfiguration, versionIn } from './kinds.js';
import { editor, ownersOf } from './ownership.js';
import { refusal } from './refusals.js';

const setOnceAnnotation = 'pawl.dev/set-once';

const autoscalerKind = { apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler' };
const isAutoscaler = (kind: Kind): boolean => groupKindOf(kind) === groupKindOf(autoscalerKind);
const scalableKinds = ['Deployment.apps', 'StatefulSet.apps', 'ReplicaSet.apps', 'ReplicationController'];
const replicas = ['spec', 'replicas'];

/** Matches the annotations that ask cert-manager or OpenShift to inject a CA bundle. */
const injectorAnnotation =
  /^(cert-manager\.io\/inject-|service\.(alpha|beta)\.openshift\.io\/inject-cabundle)/;

function targetOf(autoscaler: KubeObject): string {
  const target = (valueAt(autoscaler, ['spec', 'scaleTargetRef']) ?? {}) as Record<string, unknown>;
  const metadata = { name: String(target.name), namespace: autoscaler.metadata.namespace };
  return keyOf({ apiVersion: String(target.apiVersion), kind: String(target.kind), metadata });
}

/** Maps the key of each object that an autoscaler will target to the path of its replica count. */
export async function autoscaledAmong(
  client: KubeClient,
  objects: readonly KubeObject[],
  departing: readonly ObjectId[],
): Promise<Map<string, Path>> {
  const crds = crdsIn(objects);
  const countOf = (object: KubeObject): Path | undefined => {
    const declared = versionIn(crds.get(groupKindOf(object)), object)?.subresources?.scale?.specReplicasPath;
    if (typeof declared === 'string') return declared.split('.').slice(1);
    const scalable = scalableKinds.includes(groupKindOf(object)) || valueAt(object, replicas) !== undefined;
    return scalable ? replicas : undefined;
  };
  const scalable = objects.filter((object) => object.metadata.namespace && countOf(object));
  const namespaces = new Set(scalable.map(({ metadata }) => metadata.namespace));
  const live = await mapLimited(namespaces, 4, (namespace) =>
    client
      .list(autoscalerKind, { namespace })
      .catch((error: unknown) => (isInvalidName(error) ? undefined : ignoreAbsent(error))),
  );
  const superseded = new Set([...objects, ...departing].map(keyOf));
  const staying = live.flatMap((found) => found ?? []).filter((each) => !superseded.has(keyOf(each)));
  const targets = new Set([...staying, ...objects.filter(isAutoscaler)].map(targetOf));
  return new Map(
    scalable.filter((object) => targets.has(keyOf(object))).map((each) => [keyOf(each), countOf(each)!]),
  );
}

/** Throws a refusal unless the annotation is absent, or lists fields that the object ships. */
export function setOnceFieldsOf(object: KubeObject): Path[] {
  const text: unknown = object.metadata.annotations?.[setOnceAnnotation];
  if (text === undefined) return [];
  const malformed = (cause: string): Error => refusal(`its annotation ${setOnceAnnotation} ${cause}`);
  const names = typeof text === 'string' ? text.match(/(?:\[[^\]]*\]|[^\s,])+/g) : null;
  if (!names) throw malformed('must list fields, such as spec.replicas');
  return names.map((name) => {
    const isSecret = groupKindOf(object) === 'Secret';
    const path = parsePath(isSecret ? name.replace(/^stringData\b/, 'data') : name);
    // List indexes are refused, because they point at another item as soon as someone inserts one.
    if (!path || path.some((step) => typeof step === 'number'))
      throw malformed(`has ${name}, which is not a path like spec.containers[name=main].image`);
    const [first, second] = path;
    const isLabelOrAnnotation = path.length === 3 && (second === 'labels' || second === 'annotations');
    if (
      first === 'apiVersion' ||
      first === 'kind' ||
      (first === 'metadata' && !isLabelOrAnnotation) ||
      isItemKey(path)
    )
      throw malformed(`names ${name}, which cannot be left alone`);
    if (valueAt(object, path) === undefined) throw malformed(`names ${name}, which the object does not have`);
    return path;
  });
}

function isItemKey(path: Path): boolean {
  const [item, member] = path.slice(-2);
  return isRecord(item) && typeof member === 'string' && member in item;
}

/** Returns the paths of the object's CA bundles. */
export function caBundlesOf(object: KubeObject): Path[] {
  const hooks = isWebhookConfiguration(object) && Array.isArray(object.webhooks) ? object.webhooks : [];
  return [
    ...hooks.map((hook) => [
      'webhooks',
      { name: String(valueAt(hook, ['name'])) },
      'clientConfig',
      'caBundle',
    ]),
    ...(isCrd(object) ? [['spec', 'conversion', 'webhook', 'clientConfig', 'caBundle']] : []),
    ...(isApiService(object) ? [['spec', 'caBundle']] : []),
  ].filter((path) => valueAt(object, path) !== undefined);
}

const holdsCertificate = (object: KubeObject, path: Path): boolean =>
  Buffer.from(String(valueAt(object, path)), 'base64').includes('-----BEGIN CERTIFICATE-----');

/** Drops a CRD's CA bundle if it is not a certificate, as the server would not establish or update it. */
export function withoutUnusableBundle(object: KubeObject): KubeObject {
  const [path] = isCrd(object) ? caBundlesOf(object) : [];
  return path && !holdsCertificate(object, path) ? withValue(object, path, undefined) : object;
}

/** Returns the CA bundles left for an injector: they hold no certificate, or an annotation requests one. */
export function placeholdersOf(object: KubeObject): Path[] {
  const asks = Object.keys(object.metadata.annotations ?? {}).some((key) => injectorAnnotation.test(key));
  return caBundlesOf(object).filter((path) => asks || !holdsCertificate(object, path));
}

/** Returns the CA bundles that a controller has written. An edit with kubectl counts as drift instead. */
export const injectedInto = (live: KubeObject, manager: string): Path[] =>
  caBundlesOf(live).filter((path) => {
    const owners = ownersOf(live, path);
    return (
      owners.length > 0 &&
      owners.every((owner) => ![manager, editor].includes(owner) && !/^kubectl/.test(owner))
    );
  });

/**
 * Returns the object to apply so that these fields keep their live values. A field that someone else owns is
 * omitted. Omitting any other would remove it, so its live value is sent, guarded by the resourceVersion.
 */
export function leavingAlone(
  object: KubeObject,
  live: KubeObject,
  paths: Path[],
  manager: string,
): KubeObject {
  let sent = object;
  let conditional = false;
  for (const path of paths) {
    const value = valueAt(live, path);
    const owners = ownersOf(live, path);
    const isTheirs = value !== undefined && owners.length > 0 && !owners.includes(manager);
    if (value !== undefined) sent = withValue(sent, path, isTheirs ? undefined : value);
    conditional ||= !isTheirs;
  }
  return conditional ? withValue(sent, ['metadata', 'resourceVersion'], live.metadata.resourceVersion) : sent;
}
