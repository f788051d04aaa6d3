import { classOf } from '../errors.js';
import { ApiError, ignoreAbsent, isConflict } from './errors.js';
import type { KubeClient, KubeObject, ObjectId, ObjectMeta } from './types.js';
import { pause } from '../timing.js';

const maxAttempts = 8;

/** With a UID, only that incarnation is touched; a namesake counts as absent. */
type Target = ObjectId & { metadata: { uid?: string } };

type MetadataChange = { finalizers?: string[]; annotations?: Record<string, string | null> };

/** Runs a read-modify-write again while others get in first. It must read afresh each time. */
export async function retryOnConflict<T>(attempt: () => Promise<T>): Promise<T> {
  for (let attempts = 1; ; attempts++) {
    try {
      return await attempt();
    } catch (error) {
      if (!isConflict(error) || attempts === maxAttempts) throw error;
      await pause(Math.random() * 5 * 2 ** attempts);
    }
  }
}

/** Each edit resolves with the object as it then stands, or undefined if it is absent. */
export const addFinalizers = <T extends KubeObject = KubeObject>(
  client: KubeClient,
  id: Target,
  names: readonly string[],
  manager: string,
): Promise<T | undefined> =>
  editKnown<T>(client, id, manager, ({ finalizers = [], deletionTimestamp }) => {
    // The server takes no new finalizer once deletion has begun.
    if (deletionTimestamp || names.every((name) => finalizers.includes(name))) return undefined;
    return { finalizers: [...new Set([...finalizers, ...names])] };
  });

export const removeFinalizers = <T extends KubeObject = KubeObject>(
  client: KubeClient,
  id: Target,
  names: readonly string[] | 'all',
  manager: string,
): Promise<T | undefined> =>
  editMetadata<T>(client, id, manager, ({ finalizers = [] }) => {
    const kept = names === 'all' ? [] : finalizers.filter((name) => !names.includes(name));
    return kept.length === finalizers.length ? undefined : { finalizers: kept };
  });

/** Null removes an annotation. */
export const annotate = <T extends KubeObject = KubeObject>(
  client: KubeClient,
  id: Target,
  annotations: Record<string, string | null>,
  manager: string,
): Promise<T | undefined> =>
  editKnown<T>(client, id, manager, (known) =>
    Object.entries(annotations).every(([key, value]) => (known.annotations?.[key] ?? null) === value)
      ? undefined
      : { annotations },
  );

/** Like `annotate`, for a change that depends on the annotations. It is made only to the state that it was worked out from. */
export async function editAnnotations<T extends KubeObject>(
  client: KubeClient,
  object: T,
  changeOf: (live: Record<string, string>) => Record<string, string | null>,
  manager: string,
): Promise<T | undefined> {
  const needed = ({ annotations: live = {} }: ObjectMeta): MetadataChange | undefined => {
    const annotations = changeOf(live);
    const differs = Object.entries(annotations).some(([key, value]) => (live[key] ?? null) !== value);
    return differs ? { annotations } : undefined;
  };
  return needed(object.metadata) ? editMetadata<T>(client, object, manager, needed) : object;
}

/** Null removes a label. It fails with a conflict unless the object is still as it was read. */
export async function relabel<T extends KubeObject>(
  client: KubeClient,
  object: T,
  labels: Record<string, string | null>,
  manager: string,
): Promise<T | undefined> {
  const { resourceVersion, labels: known } = object.metadata;
  if (Object.entries(labels).every(([key, value]) => (known?.[key] ?? null) === value)) return object;
  return client.patch<T>(object, { metadata: { resourceVersion, labels } }, { manager }).catch(ignoreAbsent);
}

/** A target that has been read, and lacks the change, is read again only if the patch fails. */
function editKnown<T extends KubeObject>(
  client: KubeClient,
  id: Target,
  manager: string,
  changeOf: (live: ObjectMeta) => MetadataChange | undefined,
): Promise<T | undefined> {
  const { uid, resourceVersion }: ObjectMeta = id.metadata;
  const change = uid && changeOf(id.metadata);
  // A patch replaces the whole list of finalizers, but merges annotations.
  if (!change || (change.finalizers && !resourceVersion))
    return editMetadata<T>(client, id, manager, changeOf);
  const metadata = { ...change, ...(change.finalizers ? { resourceVersion } : { uid }) };
  return client.patch<T>(id, { metadata }, { manager }).catch((error: unknown) => {
    // The server answers 409 or 422 if a namesake has replaced the object.
    const needsRead = error instanceof ApiError && [403, 409, 422].includes(error.status);
    return needsRead ? editMetadata<T>(client, id, manager, changeOf) : ignoreAbsent(error);
  });
}

/** The resource version makes the patch fail on any other state of the object, a namesake included. */
const editMetadata = <T extends KubeObject>(
  client: KubeClient,
  id: Target,
  manager: string,
  changeOf: (live: ObjectMeta) => MetadataChange | undefined,
): Promise<T | undefined> =>
  retryOnConflict(async () => {
    const live = await client.get<T>(id);
    if (!live || (id.metadata.uid && id.metadata.uid !== live.metadata.uid)) return undefined;
    const change = changeOf(live.metadata);
    if (!change) return live;
    const metadata = { ...change, resourceVersion: live.metadata.resourceVersion };
    return client
      .patch<T>(id, { metadata }, { manager })
      .catch((error: unknown) => {
        // Lifecycle Manager's role may update Secrets and ModuleReleaseMetas, but not patch them.
        if (classOf(error) !== 'Forbidden') throw error;
        return client.replace<T>(withMetadata(live, change), { manager });
      })
      .catch(ignoreAbsent);
  });

function withMetadata(live: KubeObject, change: MetadataChange): KubeObject {
  const merged = Object.entries({ ...live.metadata.annotations, ...change.annotations });
  const annotations = Object.fromEntries(
    merged.filter((entry): entry is [string, string] => entry[1] !== null),
  );
  return { ...live, metadata: { ...live.metadata, ...change, annotations } };
}

/** Deletes a pod without a grace period, as a kubelet does once the containers have exited. */
export async function removePod(client: KubeClient, pod: KubeObject): Promise<void> {
  const { namespace, name, uid } = pod.metadata;
  const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
  const body = { gracePeriodSeconds: 0, preconditions: { uid } };
  await client.request({ method: 'DELETE', path, body }).catch(ignoreAbsent);
}
