import type { Registry } from 'prom-client';
import type { Watched } from '../../lib/kube/types.js';
import { derivedGauge, type Sample } from '../../lib/metrics.js';
import { type Installation, modulesAmong } from './rules/running.js';
import type { Kyma } from './rules/types.js';

/** Only installed modules count, so the labels come from the catalog and never from a tenant. */
export function registerVersions(
  registry: Registry,
  kymas: Watched<Kyma>,
  manifests: Watched<Installation>,
): void {
  const help = "This shard's clusters that run a module's version";
  derivedGauge(registry, 'pawl_module_clusters', help, ['module', 'version', 'state'], () => {
    if (!kymas.isCurrent() || !manifests.isCurrent()) return [];
    return kymas
      .all()
      .flatMap(modulesAmong(manifests.all()))
      .flatMap(({ module, version, state }): Sample[] => (version ? [[{ module, version, state }, 1]] : []));
  });
}
