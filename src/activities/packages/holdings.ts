// Everything in the cluster that belongs to a package, and its protection from the garbage collector.
import { describe, groupOf, idOf, isKind, kinds } from '../../lib/kube/objects.js';
import { managedResourceDefinition, shippableKinds } from '../../operations/packages/rules/contents.js';
import { takenFromCrossplane } from '../../operations/packages/rules/managers.js';
import {
  certificateUsesOf,
  fieldManagerOf,
  hasRuntime,
  packageFinalizer,
  secretName,
} from '../../operations/packages/rules/names.js';
import { belongsTo, isAnchored, withOwners } from '../../operations/packages/rules/ownership.js';
import { runtimeKinds } from '../../operations/packages/rules/runtime.js';
import type { PackageState, PackageKind, PackageRef } from '../../operations/packages/rules/types.js';
import type { Kept } from '../../lib/kube/apply/index.js';
import { addFinalizers, retryOnConflict } from '../../lib/kube/edits.js';
import { ignoreAbsent } from '../../lib/kube/errors.js';
import type { Kind, KubeClient, KubeObject, ObjectMeta, OwnerReference } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { listServed } from '../../lib/kube/client.js';
import { asPawl, type ClusterContext, type PackageContext, readPackageState } from './context.js';

/** The metadata of a package's objects. */
export interface Holdings {
  shipped: KubeObject[];
  /** What runs a provider or function, its Secrets included. */
  runtime: KubeObject[];
}

const metadataOnly = true;

/** Crossplane writes such a CRD from its definition, and it goes when that does. */
const isMadeByCrossplane = ({ metadata }: KubeObject): boolean =>
  !!metadata.ownerReferences?.some((owner) => isKind(owner, managedResourceDefinition)) &&
  !metadata.managedFields?.some(({ manager }) => manager?.startsWith('pawl/'));

/** The metadata of every object that a package of this kind could own. One request for each kind. */
export async function listShippable(cluster: KubeClient, kind: PackageKind): Promise<KubeObject[]> {
  const lists = await mapLimited(shippableKinds[kind], 4, async (shippable) => {
    const served = await cluster.discoverAnyVersion(groupOf(shippable), shippable.kind);
    return served ? listServed(cluster, served, { metadataOnly }) : [];
  });
  return lists.flat().filter((live) => !isMadeByCrossplane(live));
}

export async function listRuntime(
  { cluster, settings }: ClusterContext,
  ofKinds: Kind[],
): Promise<KubeObject[]> {
  const { namespace } = settings;
  return (await Promise.all(ofKinds.map((kind) => cluster.list(kind, { namespace, metadataOnly })))).flat();
}

export async function listHoldings(
  context: ClusterContext,
  ref: PackageRef,
  packageState: PackageState,
): Promise<Holdings> {
  const { cluster, settings } = context;
  const own = (objects: (KubeObject | undefined)[]): KubeObject[] =>
    objects.filter((live) => !!live).filter((live) => belongsTo(live, packageState));
  const shipped = own(await listShippable(cluster, ref.kind));
  if (!hasRuntime(ref)) return { shipped, runtime: [] };
  const secrets = await Promise.all(
    certificateUsesOf(packageState.pkg).map((use) =>
      cluster.get(idOf(kinds.Secret, secretName(packageState.pkg, use), settings.namespace), {
        metadataOnly,
      }),
    ),
  );
  return { shipped, runtime: own([...secrets, ...(await listRuntime(context, runtimeKinds))]) };
}

export const unanchoredIn = ({ shipped, runtime }: Holdings, packageState: PackageState): KubeObject[] =>
  [...shipped, ...runtime].filter((live) => !isAnchored(live, packageState));

/** `changeOf` returns undefined for an object that needs no write. */
export async function editMetadata(
  { cluster, settings }: ClusterContext,
  objects: KubeObject[],
  changeOf: (live: KubeObject) => Pick<ObjectMeta, 'ownerReferences' | 'managedFields'> | undefined,
): Promise<void> {
  await mapLimited(objects.filter(changeOf), settings.concurrency, (listed) =>
    retryOnConflict(async () => {
      const live = await cluster.get(listed, { metadataOnly });
      const change = live && changeOf(live);
      if (!live || !change) return;
      const metadata = { resourceVersion: live.metadata.resourceVersion, ...change };
      await cluster.patch(live, { metadata }, asPawl).catch(ignoreAbsent);
    }),
  );
}

/** Rewrites the objects' owners. `ownersOf` returns undefined for an object that needs no write. */
export const editOwners = (
  context: ClusterContext,
  objects: KubeObject[],
  ownersOf: (live: KubeObject) => OwnerReference[] | undefined,
): Promise<void> =>
  editMetadata(context, objects, (live) => {
    const ownerReferences = ownersOf(live);
    return ownerReferences && { ownerReferences };
  });

/** The finalizer comes last, so a package that has it has had all its objects anchored. */
export async function protectPackage(context: PackageContext, ref: PackageRef): Promise<void> {
  const packageState = await readPackageState(context.cluster, ref);
  const exposed = unanchoredIn(await listHoldings(context, ref, packageState), packageState);
  await context.beforeWrites();
  await editMetadata(context, exposed, (live) =>
    belongsTo(live, packageState)
      ? {
          ownerReferences: withOwners(live.metadata.ownerReferences ?? [], packageState.anchor),
          managedFields: takenFromCrossplane(live, fieldManagerOf(packageState.pkg)),
        }
      : undefined,
  );
  if (packageState.pkg.metadata.uid)
    await addFinalizers(context.cluster, packageState.pkg, [packageFinalizer], asPawl.manager);
}

export const describeKept = (kept: Kept[]): string =>
  kept.map(({ id, reason }) => `${describe(id)} is kept because ${reason}`).join('; ');
