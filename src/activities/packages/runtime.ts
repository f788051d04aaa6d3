import { controllerOf, describe, idOf, isDeleting, isKind, keyOf, kinds } from '../../lib/kube/objects.js';
import type { WaitResult } from '../../engine/operation.js';
import { assertRunsWhatIsSigned } from '../../operations/packages/rules/image-configs.js';
import { fieldManagerOf, labels, runtimeConfigKind } from '../../operations/packages/rules/names.js';
import {
  decideOwnership,
  hasOnlyAnchor,
  isControlledBy,
  isOfPackage,
} from '../../operations/packages/rules/ownership.js';
import { keepingPods } from '../../operations/packages/rules/pods.js';
import { isMoved } from '../../operations/packages/rules/serving.js';
import { bindingKind, revisionInName } from '../../operations/packages/rules/rbac.js';
import { isActive } from '../../operations/packages/rules/revisions.js';
import {
  endpointOf,
  imageSetBy,
  renderRuntime,
  type RuntimeConfig,
  runtimeKinds,
  serviceAccountKind,
} from '../../operations/packages/rules/runtime.js';
import type {
  PackageState,
  Lineage,
  ObjectReference,
  PackageRef,
  Revision,
} from '../../operations/packages/rules/types.js';
import { DeletionGuard } from '../../lib/kube/apply/index.js';
import type { Kind, KubeObject } from '../../lib/kube/types.js';
import { PawlError } from '../../lib/errors.js';
import { done, waitingFor } from '../runner/waits.js';
import { judgeWorkload } from '../../lib/kube/health/read-pods.js';
import { type Claim, Claims } from './claims.js';
import { asPawl, gone, type PackageContext, readLineage, updateStatus } from './context.js';
import { describeKept, listRuntime } from './holdings.js';

/** Reads the revision's runtime config. The one named `default` may be missing, and so may its CRD. */
export async function readRuntimeConfig(
  { cluster, images }: PackageContext,
  { spec }: Revision,
): Promise<RuntimeConfig> {
  const id = idOf(runtimeConfigKind, (await images.route(spec.image, spec)).runtimeConfig);
  const config = await cluster.get(id);
  if (!config && id.metadata.name !== 'default')
    throw new PawlError('NotFound', `${describe(id)} does not exist`);
  return config?.spec ?? {};
}

/** Providers of one family use each other's resources. Anyone can set the label, so publishers must match. */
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
  const admission = await context.images.admit(lineage.revision);
  const config = await readRuntimeConfig(context, lineage.revision);
  assertRunsWhatIsSigned(admission, imageSetBy(config));
  const { cluster, settings } = context;
  const account = isMoved(lineage.pkg)
    ? await cluster.get(idOf(serviceAccountKind, 'crossplane', settings.namespace))
    : undefined;
  const objects = renderRuntime({
    ...lineage,
    namespace: context.settings.namespace,
    image: admission.podImage,
    pullSecrets: admission.pullSecrets,
    config,
    definitions: [...own, ...familyDefinitions(context, lineage)],
    inheritedPullSecrets: account?.imagePullSecrets as { name: string }[] | undefined,
  });
  const deployment = objects.find((each) => isKind(each, kinds.Deployment));
  const live = deployment && (await cluster.get(deployment));
  const running = live && isControlledBy(live, lineage.revision) ? live : undefined;
  return objects.map((each) =>
    each === deployment ? keepingPods(each, running, fieldManagerOf(lineage.pkg)) : each,
  );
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

/** Whether another revision controls the Deployment. Its selector is immutable, so it must be replaced. */
const isPredecessor = (live: KubeObject, lineage: Lineage): boolean => {
  const controller = controllerOf(live);
  return !!controller && controller.uid !== lineage.revision.metadata.uid && isOfPackage(controller, lineage);
};

export async function checkRuntime(
  context: PackageContext,
  lineage: Lineage,
  own?: ObjectReference[],
): Promise<void> {
  const objects = await render(context, lineage, own);
  const deployment = objects.find((each) => isKind(each, kinds.Deployment));
  const live = deployment && (await context.cluster.get(deployment, { metadataOnly: true }));
  if (live && isPredecessor(live, lineage)) deployment.metadata.name = lineage.revision.metadata.name;
  await claimsOnRuntime(context, lineage).check(objects);
}

export const assessRuntime = async (context: PackageContext, lineage: Lineage): Promise<Claim[]> =>
  claimsOnRuntime(context, lineage).assess(await render(context, lineage));

/** Lists the runtime objects that the revisions control, or did until a foreground deletion. */
async function runtimeOf(
  context: PackageContext,
  packageState: PackageState,
  revisions: Revision[],
  ofKinds: Kind[],
): Promise<KubeObject[]> {
  if (revisions.length === 0) return [];
  const isOf = (live: KubeObject, revision: Revision): boolean => {
    const renderedFor = live.metadata.labels?.[labels.revision] ?? revisionInName(live.metadata.name);
    const wasStripped = hasOnlyAnchor(live, packageState) && !isDeleting(packageState.pkg);
    return isControlledBy(live, revision) || (wasStripped && renderedFor === revision.metadata.name);
  };
  return (await listRuntime(context, ofKinds)).filter((live) => revisions.some((each) => isOf(live, each)));
}

/** Deletes Deployments and bindings despite keep annotations, or two revisions would run at once. */
export async function stopProviders(
  context: PackageContext,
  packageState: PackageState,
  revisions: Revision[],
): Promise<void> {
  for (const live of await runtimeOf(context, packageState, revisions, [kinds.Deployment, bindingKind]))
    await context.cluster.delete(live, { uid: live.metadata.uid });
}

/** Deletes the revision's objects of these kinds, except those still wanted. */
export async function deleteRuntimeObjects(
  context: PackageContext,
  lineage: Lineage,
  ofKinds: Kind[],
  wanted: KubeObject[] = [],
): Promise<void> {
  const { cluster, events } = context;
  const guard = new DeletionGuard(cluster, { departing: [] });
  for (const live of await runtimeOf(context, lineage, [lineage.revision], ofKinds)) {
    if (wanted.some((each) => keyOf(each) === keyOf(live))) continue;
    const { uid, resourceVersion, ownerReferences = [] } = live.metadata;
    const others = ownerReferences.filter(({ controller }) => !controller);
    // Another provider may run under the same account.
    const isShared =
      isKind(live, serviceAccountKind) && others.some((each) => each.uid !== lineage.anchor.uid);
    const kept = isKind(live, kinds.Deployment) ? undefined : await guard.judge(live);
    if (kept) await events.normal(lineage.pkg, 'ObjectsKept', describeKept([kept]));
    if (!isShared && !kept) await cluster.delete(live, { uid });
    else {
      const metadata = { resourceVersion, ownerReferences: isShared ? others : null };
      await cluster.patch(live, { metadata }, asPawl);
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
  // Delete objects that a runtime config has renamed first, so that two providers never run at once.
  await deleteRuntimeObjects(context, lineage, runtimeKinds, objects);
  await claims.write(assessed);
  const service = ref.kind === 'function' && objects.find((each) => isKind(each, kinds.Service));
  if (service) await updateStatus(context.cluster, lineage.revision, { endpoint: endpointOf(service) });
  return objects.find((each) => isKind(each, kinds.Deployment))?.metadata.name ?? name;
}

export async function checkProvider(
  { cluster, settings }: PackageContext,
  deployment: string,
): Promise<WaitResult> {
  const id = idOf(kinds.Deployment, deployment, settings.namespace);
  const live = await cluster.get(id);
  if (!live) throw gone(describe(id));
  const unready = await judgeWorkload(cluster, live);
  return unready ? waitingFor(`${describe(id)} is not available: ${unready.message}`) : done;
}
