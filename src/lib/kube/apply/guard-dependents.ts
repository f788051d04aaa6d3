// Stops the garbage collector from deleting, along with its owner, an object that the guard would keep.
import { mapLimited } from '../../concurrency.js';
import { retentionOf } from '../../retention.js';
import { ignoreAbsent, unlessUnreachable } from '../errors.js';
import { isInvalidName } from '../paths.js';
import type { Kind, KubeClient, KubeObject, ObjectId } from '../types.js';
import { bareId, collectionsIn } from './guard-contents.js';
import { DeletionGuard, type Kept } from './guard.js';
import { isCrd } from './kinds.js';
import { editor } from './ownership.js';

const dataKinds: Kind[] = ['PersistentVolumeClaim', 'PersistentVolume', 'Secret', 'ConfigMap'].map(
  (kind) => ({
    apiVersion: 'v1',
    kind,
  }),
);

/** Metadata of the objects that have an owner and a reason to stay. Without a namespace, in all of them. */
async function protectedIn(client: KubeClient, kind: Kind, namespace?: string): Promise<KubeObject[]> {
  const found: KubeObject[] = [];
  const until = (page: KubeObject[]): boolean => {
    found.push(...page.filter((live) => live.metadata.ownerReferences?.length && retentionOf(live)));
    return false;
  };
  await client
    .list(kind, { namespace, metadataOnly: true, until })
    .catch((error: unknown) => (isInvalidName(error) ? undefined : ignoreAbsent(error)));
  return found;
}

/**
 * Takes the owners off each such object that would go with the departing ones. It looks at the kinds that hold
 * data, and at those of the CRDs in `inventory`. A failed read of the former throws.
 */
export async function orphanProtected(
  client: KubeClient,
  guard: DeletionGuard,
  departing: readonly ObjectId[],
  inventory: readonly ObjectId[],
  pass: <T>(write: () => Promise<T>) => Promise<T>,
): Promise<Kept[]> {
  // An owner's dependents are in its own namespace, unless it has none.
  const places = new Set(departing.map(({ metadata }) => metadata.namespace));
  const namespaces = places.has(undefined) ? [undefined] : [...places];
  const everywhere = async (kind: Kind): Promise<KubeObject[]> =>
    (await mapLimited(namespaces, 2, (namespace) => protectedIn(client, kind, namespace))).flat();
  const ofCrd = async (crd: ObjectId): Promise<KubeObject[]> => {
    const [collection] = await collectionsIn(client, crd);
    return collection ? everywhere(collection.kind) : [];
  };
  const found = [
    ...(await mapLimited(dataKinds, 4, everywhere)),
    ...(await mapLimited(inventory.filter(isCrd), 4, (crd) => ofCrd(crd).catch(unlessUnreachable([])))),
  ].flat();

  const withoutUs = new DeletionGuard(client, { departing: [] });
  const kept: Kept[] = [];
  for (const live of new Map(found.map((each) => [each.metadata.uid, each])).values()) {
    if (!(await guard.losesOwners(live)) || (await withoutUs.losesOwners(live))) continue;
    const patch = { metadata: { uid: live.metadata.uid, ownerReferences: null } };
    await pass(() => client.patch(live, patch, { manager: editor })).catch(ignoreAbsent);
    kept.push({ id: bareId(live), reason: `${retentionOf(live)}; its owner is deleted without it` });
  }
  return kept;
}
