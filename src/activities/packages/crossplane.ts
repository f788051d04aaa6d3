// Finds out whether Crossplane is in the cluster. A read that fails throws, and never counts as its absence.
import type { Lease } from '../../engine/lease.js';
import { kinds } from '../../lib/kube/objects.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { withContext } from '../../lib/errors.js';
import type { Presence } from '../../operations/packages/rules/serving.js';

export interface CrossplaneSettings {
  namespace: string;
  /** Crossplane counts as running, whatever the cluster shows. */
  besideCrossplane?: boolean;
}

const leaseName = 'crossplane-leader-election-core';

/** Crossplane gives its Lease up at every restart, and leaves it behind when it is uninstalled. */
const leaseCountsForMs = 10 * 60_000;

const hasPods = ({ spec, status }: KubeObject): boolean =>
  [spec, status].some((part) => !!(part as { replicas?: number } | undefined)?.replicas);

export async function findCrossplane(
  cluster: KubeClient,
  { namespace, besideCrossplane }: CrossplaneSettings,
): Promise<{ presence: Presence; namespace: string }> {
  if (besideCrossplane) return { presence: 'running', namespace };
  const [deployments, leases] = await Promise.all([
    cluster.list(kinds.Deployment, { namespace, labels: { app: 'crossplane' } }),
    cluster.list<Lease>(kinds.Lease, { name: leaseName }),
  ]).catch((error: unknown) => {
    throw withContext('looking for Crossplane', error);
  });
  if (deployments.some(hasPods)) return { presence: 'running', namespace };
  const fresh = leases.filter(
    ({ spec }) => Date.parse(spec?.renewTime ?? '') > Date.now() - leaseCountsForMs,
  );
  const places = fresh.map(({ metadata }) => metadata.namespace ?? '');
  const [place] = places.includes(namespace) ? [namespace] : places;
  if (place) return { presence: 'running', namespace: place };
  return { presence: deployments.length > 0 ? 'stopped' : 'absent', namespace };
}

export const presenceOf = async (context: {
  cluster: KubeClient;
  settings: CrossplaneSettings;
}): Promise<Presence> => (await findCrossplane(context.cluster, context.settings)).presence;
