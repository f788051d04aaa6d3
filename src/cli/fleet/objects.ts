import { idOf } from '../../lib/kube/objects.js';
import { workflowIdOf, type ObjectRef, type OperationKind } from '../../engine/operation.js';
import { ignoreAbsent, isForbidden } from '../../lib/kube/errors.js';
import type { Kind, KubeClient, KubeObject, ListOptions } from '../../lib/kube/types.js';
import { PawlError, withContext } from '../../lib/errors.js';
import { locationOf } from './locations.js';
import type { ResourceLocation } from '../../engine/location.js';
import { operationKinds } from '../../operations/index.js';

export interface Stored {
  ref: ObjectRef;
  object: KubeObject;
}

/** Whether a forbidden list of this kind may be ignored. */
type Excuse = (kind: OperationKind, location: ResourceLocation) => Promise<boolean>;

async function listKind(
  client: KubeClient,
  kind: Kind,
  { list, namespace }: ResourceLocation,
): Promise<KubeObject[]> {
  const objects = client.list(kind, list).catch((error: unknown) => {
    if (namespace && isForbidden(error)) return client.list(kind, { ...list, namespace });
    throw error;
  });
  return (await objects.catch(ignoreAbsent)) ?? [];
}

type Narrowing = Pick<ListOptions, 'name' | 'metadataOnly'>;

/** A kind whose objects are stored under other names cannot be narrowed by name. */
const narrowed = (location: ResourceLocation, { name, metadataOnly }: Narrowing): ResourceLocation => ({
  ...location,
  list: { name: location.names ? undefined : name, metadataOnly, ...location.list },
});

async function listLocation(
  client: KubeClient,
  kind: OperationKind,
  isExcused: Excuse,
  narrowing: Narrowing,
): Promise<Stored[]> {
  const location = locationOf(kind);
  if (!location) return [];
  const objects = await Promise.all(
    location.kinds.map((stored) => listKind(client, stored, narrowed(location, narrowing))),
  ).catch(async (error: unknown) => {
    if (isForbidden(error) && (await isExcused(kind, location))) return [];
    throw error;
  });
  return objects
    .flat()
    .filter((object) => location.includes?.(object) ?? true)
    .map((object) => ({
      ref: {
        kind,
        namespace: object.metadata.namespace ?? '',
        name: location.names?.shown(object.metadata.name) ?? object.metadata.name,
      },
      object,
    }));
}

/** Lists every kind. One that cannot be listed is returned in `failures`, and does not hide the others. */
export async function listObjects(
  client: KubeClient,
  named: OperationKind[] | undefined,
  isSwept: (kind: OperationKind) => Promise<boolean>,
  narrowing: Narrowing = {},
): Promise<{ stored: Stored[]; failures: unknown[] }> {
  const kinds = named ?? operationKinds;
  const isExcused: Excuse = async (kind, { optional }) =>
    !named && (optional === 'unless-swept' ? !(await isSwept(kind)) : !!optional);
  const results = await Promise.allSettled(
    kinds.map((kind) => listLocation(client, kind, isExcused, narrowing)),
  );
  return {
    stored: results.flatMap((result) => (result.status === 'fulfilled' ? result.value : [])),
    failures: results.flatMap((result) => (result.status === 'rejected' ? [result.reason as unknown] : [])),
  };
}

/** Returns undefined if the object does not exist, or its kind has no known location. */
export async function findObject(client: KubeClient, ref: ObjectRef): Promise<KubeObject | undefined> {
  const location = locationOf(ref.kind);
  for (const kind of location?.kinds ?? []) {
    const object = await client
      .get(idOf(kind, location?.names?.stored(ref.name) ?? ref.name, ref.namespace), {
        metadataOnly: location?.list?.metadataOnly,
      })
      .catch((error: unknown) => {
        throw withContext('reading the control plane', error);
      });
    if (object) return object;
  }
  return undefined;
}

export const noSuchObject = (ref: ObjectRef): PawlError =>
  new PawlError('NotFound', `${workflowIdOf(ref)} does not exist. "pawl status" lists what does`);
