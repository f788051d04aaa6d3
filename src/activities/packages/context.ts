import { idOf, kinds, referenceTo, stampCondition } from '../../lib/kube/objects.js';
import type { ConditionChanges } from '../../operations/packages/rules/conditions.js';
import { anchorNamespace, packageKinds, revisionKinds } from '../../operations/packages/rules/names.js';
import type {
  PackageState,
  Lineage,
  Package,
  PackageRef,
  Revision,
} from '../../operations/packages/rules/types.js';
import { retryOnConflict } from '../../lib/kube/edits.js';
import { ignoreAbsent } from '../../lib/kube/errors.js';
import type { Condition, KubeClient } from '../../lib/kube/types.js';
import { digestOf } from '../../lib/digest.js';
import { PawlError } from '../../lib/errors.js';
import type { EventRecorder } from '../runner/events.js';
import type { PackageImages } from './images.js';

export interface PackageSettings {
  /** Where providers run, and where their Secrets and pull Secrets are. */
  namespace: string;
  /** The most objects that are read or written at once. */
  concurrency: number;
  crossplaneVersion: string;
  certificateLifetimeMs: number;
  /** Crossplane counts as running, whatever the cluster shows. */
  besideCrossplane?: boolean;
}

export interface PackageContext {
  cluster: KubeClient;
  images: PackageImages;
  events: EventRecorder;
  settings: PackageSettings;
  /** Awaited before each stage of writes. It throws if the run no longer owns the package. */
  beforeWrites(): Promise<void>;
}

/** What suffices to find a package's objects and change their metadata. */
export interface ClusterContext {
  cluster: KubeClient;
  settings: Pick<PackageSettings, 'namespace' | 'concurrency'>;
}

export const asPawl = { manager: 'pawl' };

export const readPackage = (cluster: KubeClient, { kind, name }: PackageRef): Promise<Package | undefined> =>
  cluster.get<Package>(idOf(packageKinds[kind], name));

export const listRevisions = (cluster: KubeClient, { kind }: Pick<PackageRef, 'kind'>): Promise<Revision[]> =>
  cluster.list<Revision>(revisionKinds[kind]);

export const gone = (what: string): PawlError => new PawlError('NotFound', `${what} no longer exists`);

const departed = ({ kind, name }: PackageRef): Package => ({
  ...packageKinds[kind],
  metadata: { name, deletionTimestamp: new Date(0).toISOString() },
  spec: { package: '' },
});

export async function readAnchor(cluster: KubeClient): Promise<PackageState['anchor']> {
  const namespace = await cluster.get(idOf(kinds.Namespace, anchorNamespace), { metadataOnly: true });
  if (!namespace) throw gone(`namespace ${anchorNamespace}`);
  return referenceTo(namespace);
}

/** Read `pkg` before calling this, because an orphaning deletion changes the revisions before the package. */
export async function estateOf(
  cluster: KubeClient,
  ref: PackageRef,
  pkg: Package | undefined,
): Promise<PackageState> {
  const [all, anchor] = await Promise.all([listRevisions(cluster, ref), readAnchor(cluster)]);
  return { pkg: pkg ?? departed(ref), all, anchor };
}

export const readPackageState = async (cluster: KubeClient, ref: PackageRef): Promise<PackageState> =>
  estateOf(cluster, ref, await readPackage(cluster, ref));

export async function readLineage(cluster: KubeClient, ref: PackageRef, name: string): Promise<Lineage> {
  const packageState = await readPackageState(cluster, ref);
  const revision = packageState.all.find(({ metadata }) => metadata.name === name);
  if (!revision) throw gone(`revision ${name}`);
  return { ...packageState, revision };
}

function changedConditions(
  live: Package | Revision,
  changes: ConditionChanges,
  generation?: number,
): Condition[] {
  const stored = live.status?.conditions ?? [];
  const stamped = Object.entries(changes).flatMap(([type, change]) =>
    change ? [stampCondition({ ...change, type, observedGeneration: generation }, stored, new Date())] : [],
  );
  return [...stored.filter(({ type }) => !(type in changes)), ...stamped].sort((a, b) =>
    a.type.localeCompare(b.type),
  );
}

/** Merges fields and conditions into the status, unless nothing changes or the object was recreated. */
export const updateStatus = <T extends Package | Revision>(
  cluster: KubeClient,
  object: T,
  fields: T['status'],
  conditions?: ConditionChanges,
): Promise<void> =>
  retryOnConflict(async () => {
    const live = await cluster.get<T>(object);
    if (!live || live.metadata.uid !== object.metadata.uid) return;
    const status = {
      ...fields,
      ...(conditions && { conditions: changedConditions(live, conditions, object.metadata.generation) }),
    };
    if (digestOf({ ...live.status, ...status }) === digestOf(live.status ?? {})) return;
    const patch = { metadata: { resourceVersion: live.metadata.resourceVersion }, status };
    await cluster.patch(live, patch, { ...asPawl, subresource: 'status' }).catch(ignoreAbsent);
  });
