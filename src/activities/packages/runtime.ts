import { describe, idOf, isKind, keyOf, kinds } from '../../domain/objects.js';
import type { WaitResult } from '../../domain/operation.js';
import { labels, runtimeConfigKind } from '../../domain/packages/names.js';
import { controllerOf, decideOwnership, isOfPackage } from '../../domain/packages/ownership.js';
import { isActive } from '../../domain/packages/revisions.js';
import {
  renderRuntime,
  type RuntimeConfig,
  runtimeKinds,
  serviceAccountKind,
  whyNotRunning,
} from '../../domain/packages/runtime.js';
import type { Lineage, ObjectReference, PackageRef, Revision } from '../../domain/packages/types.js';
import type { Kind, KubeObject } from '../../kube/types.js';
import { PawlError } from '../../support/errors.js';
import { done, waitingFor } from '../runtime/waits.js';
import { Claims } from './claims.js';
import { asPawl, gone, type PackageContext, readLineage } from './context.js';

/** The default one is optional, and so is its whole kind. */
export async function readRuntimeConfig(
  { cluster }: PackageContext,
  { spec }: Revision,
): Promise<RuntimeConfig> {
  const id = idOf(runtimeConfigKind, spec.runtimeConfigRef?.name ?? 'default');
  const config = await cluster.get(id);
  if (!config && id.metadata.name !== 'default')
    throw new PawlError('NotFound', `${describe(id)} does not exist`);
  return config?.spec ?? {};
}

/** Providers of one family use each other's resources. The label alone is no proof, so they must share a publisher. */
function familyDefinitions({ images }: PackageContext, { revision, all }: Lineage): ObjectReference[] {
  const family = revision.metadata.labels?.[labels.family];
  const publisherOf = ({ spec }: Revision): string => images.sourceOf(spec.image).split('/', 2).join('/');
  return all
    .filter((each) => family && each !== revision && each.metadata.labels?.[labels.family] === family)
    .filter((each) => isActive(each) && publisherOf(each) === publisherOf(revision))
    .flatMap(({ status }) => status?.objectRefs ?? []);
}

async function render(
  context: PackageContext,
  lineage: Lineage,
  own = lineage.revision.status?.objectRefs ?? [],
): Promise<KubeObject[]> {
  return renderRuntime({
    ...lineage,
    namespace: context.settings.namespace,
    image: context.images.fullName(lineage.revision.spec.image),
    config: await readRuntimeConfig(context, lineage.revision),
    definitions: [...own, ...familyDefinitions(context, lineage)],
  });
}

const claimsOnRuntime = (context: PackageContext, lineage: Lineage): Claims =>
  new Claims(context, lineage, (live, wanted) => {
    const decision = decideOwnership(live, lineage, true);
    // A runtime config may give several providers one account.
    if (decision.action === 'refuse' && isKind(wanted, serviceAccountKind))
      return decideOwnership(live, lineage, false);
    // The Service keeps its address for as long as the package exists. The rest goes with its revision.
    if (decision.action !== 'control' || isKind(wanted, kinds.Service)) return decision;
    return { ...decision, owners: decision.owners.filter(({ uid }) => uid !== lineage.pkg.metadata.uid) };
  });

/** A Deployment's selector names its revision and cannot change, so another revision's is replaced, not updated. */
const isPredecessor = (live: KubeObject, lineage: Lineage): boolean => {
  const controller = controllerOf(live);
  return !!controller && controller.uid !== lineage.revision.metadata.uid && isOfPackage(controller, lineage);
};

export async function checkRuntime(
  context: PackageContext,
  lineage: Lineage,
  own: ObjectReference[],
): Promise<void> {
  const objects = await render(context, lineage, own);
  const deployment = objects.find((each) => isKind(each, kinds.Deployment));
  const live = deployment && (await context.cluster.get(deployment, { metadataOnly: true }));
  if (live && isPredecessor(live, lineage)) deployment.metadata.name = lineage.revision.metadata.name;
  await claimsOnRuntime(context, lineage).check(objects);
}

export async function runtimeHasDrifted(context: PackageContext, lineage: Lineage): Promise<boolean> {
  const claims = await claimsOnRuntime(context, lineage).assess(await render(context, lineage));
  return claims.some(
    ({ pending, live }) => pending || (live && isKind(live, kinds.Deployment) && whyNotRunning(live)),
  );
}

/** Deletes the objects of these kinds that the revisions control, except those to keep. */
export async function deleteRuntimeObjects(
  { cluster, settings }: PackageContext,
  ofKinds: Kind[],
  revisions: Revision[],
  keep: KubeObject[] = [],
): Promise<void> {
  if (revisions.length === 0) return;
  for (const kind of ofKinds) {
    for (const live of await cluster.list(kind, { namespace: settings.namespace, metadataOnly: true })) {
      const controlled = revisions.some(({ metadata }) => metadata.uid === controllerOf(live)?.uid);
      if (!controlled || keep.some((each) => keyOf(each) === keyOf(live))) continue;
      const { uid, resourceVersion, ownerReferences = [] } = live.metadata;
      const others = ownerReferences.filter(({ controller }) => !controller);
      // Another provider may run under the same account.
      if (isKind(kind, serviceAccountKind) && others.length > 0) {
        await cluster.patch(live, { metadata: { resourceVersion, ownerReferences: others } }, asPawl);
      } else await cluster.delete(live, { uid });
    }
  }
}

/** Resolves with the Deployment's name. */
export async function applyProviderRuntime(
  context: PackageContext,
  ref: PackageRef,
  name: string,
): Promise<string> {
  const lineage = await readLineage(context.cluster, ref, name);
  const objects = await render(context, lineage);
  const claims = claimsOnRuntime(context, lineage);
  const assessed = await claims.assess(objects);
  await context.beforeWrites();
  // What a runtime config has renamed goes first, so that two providers never run at once.
  await deleteRuntimeObjects(context, runtimeKinds, [lineage.revision], objects);
  const isWorkload = ({ wanted }: { wanted: KubeObject }): boolean => isKind(wanted, kinds.Deployment);
  await claims.write(assessed.filter((claim) => !isWorkload(claim)));
  const [deployment] = await claims.write(assessed.filter(isWorkload));
  return deployment?.wanted.metadata.name ?? name;
}

export async function checkProvider(
  { cluster, settings }: PackageContext,
  deployment: string,
): Promise<WaitResult> {
  const id = idOf(kinds.Deployment, deployment, settings.namespace);
  const live = await cluster.get(id);
  if (!live) throw gone(describe(id));
  const reason = whyNotRunning(live);
  return reason ? waitingFor(reason) : done;
}
