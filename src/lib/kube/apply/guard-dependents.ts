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

/** Lists the metadata of protected objects that have an owner. With no namespace, it searches all. */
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
 * Removes the owner references of each protected object that would be collected with the departing ones. It
 * searches the kinds that hold data, where a failed read throws, and those of the CRDs in `inventory`.
 */
export async function orphanProtected(
  client: KubeClient,
  guard: DeletionGuard,
  departing: readonly ObjectId[],
  inventory: readonly ObjectId[],
  pass: <T>(write: () => Promise<T>) => Promise<T>,
): Promise<Kept[]> {
  // Dependents are in their owner's namespace, but those of a cluster-scoped owner can be anywhere.
  const ownerNamespaces = new Set(departing.map(({ metadata }) => metadata.namespace));
  const namespaces = ownerNamespaces.has(undefined) ? [undefined] : [...ownerNamespaces];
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
