// The Cluster object shows a shoot to the extensions in the seed. It also pins the spec of an operation:
// steps and health checks read the spec from it, so a newer one reaches them only with a new operation.
import { idOf, withoutManagedFields } from '../../lib/kube/objects.js';
import { configurationProblem } from '../../operations/shoot/rules/codes.js';
import { annotations, fieldManager } from '../../operations/shoot/rules/names.js';
import type { CloudProfile, Seed, Shoot } from '../../operations/shoot/rules/types.js';
import { retryOnConflict } from '../../lib/kube/edits.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import type { ShootDependencies } from './dependencies.js';
import type { ShootNames } from './seed/types.js';

export const clusterKind = { apiVersion: 'extensions.gardener.cloud/v1alpha1', kind: 'Cluster' };

export interface Cluster extends KubeObject {
  spec: { shoot: Shoot; seed: Seed; cloudProfile: CloudProfile };
}

type Deps = Pick<ShootDependencies, 'seed' | 'seedSide'>;

export const shootNamesOf = ({ metadata: { name, namespace }, status }: Shoot): ShootNames => ({
  technicalId: status?.technicalID ?? '',
  name,
  namespace,
});

export const findCluster = async (seed: KubeClient, { status }: Shoot): Promise<Cluster | undefined> =>
  status?.technicalID ? seed.get<Cluster>(idOf(clusterKind, status.technicalID)) : undefined;

/** Refuses a technical ID that another Shoot holds, as when a Project is recreated in another namespace. */
export async function assertIdFree(seed: KubeClient, technicalId: string, shoot: Shoot): Promise<void> {
  const holder = (await seed.get<Cluster>(idOf(clusterKind, technicalId)))?.spec.shoot.metadata;
  if (holder && holder.namespace !== shoot.metadata.namespace)
    throw configurationProblem(
      `${technicalId} in the seed belongs to Shoot ${holder.namespace}/${holder.name}`,
    );
}

const save = (
  { seed, seedSide }: Deps,
  shoot: Shoot,
  specOf: (live: Cluster | undefined) => Cluster['spec'] | undefined,
): Promise<void> =>
  retryOnConflict(async () => {
    const live = await findCluster(seed, shoot);
    const wanted = specOf(live);
    if (!wanted) return;
    const place = shootNamesOf(shoot);
    const { metadata } = live ?? idOf(clusterKind, place.technicalId);
    const merged = {
      ...metadata.annotations,
      [annotations.genericTokenKubeconfig]: await seedSide.secrets.genericTokenKubeconfigName(place),
    } as Record<string, string>;
    const spec = {
      shoot: withoutManagedFields(wanted.shoot),
      seed: withoutManagedFields(wanted.seed),
      cloudProfile: withoutManagedFields(wanted.cloudProfile),
    };
    const cluster = { ...clusterKind, metadata: { ...metadata, annotations: merged }, spec };
    await (live
      ? seed.replace(cluster, { manager: fieldManager })
      : seed.create(cluster, { manager: fieldManager }));
  });

export const writeCluster = (deps: Deps, spec: Cluster['spec']): Promise<void> =>
  save(deps, spec.shoot, () => spec);

/** Copies the Shoot's metadata and status to its Cluster. In the spec it fills only unset `networking`. */
export const refreshCluster = (
  deps: Deps,
  shoot: Shoot,
  networking?: Shoot['spec']['networking'],
): Promise<void> =>
  save(deps, shoot, (live) => {
    if (!live) return undefined;
    const { spec } = live.spec.shoot;
    return {
      ...live.spec,
      shoot: { ...shoot, spec: { ...spec, networking: { ...networking, ...spec.networking } } },
    };
  });

export async function deleteCluster(seed: KubeClient, shoot: Shoot): Promise<void> {
  const cluster = await findCluster(seed, shoot);
  if (cluster) await seed.delete(cluster, { uid: cluster.metadata.uid });
}
