import type { OperationKind } from '../../engine/operation.js';
import { features } from '../../operations/index.js';
import { kymaSweepPeriodMs } from '../../operations/kyma/index.js';
import type { Flags } from '../../process/flags/index.js';

/** The kinds for which a worker with these flags keeps a schedule. Building a worker's parts to ask takes a cluster. */
export function sweptKinds(flags: Flags): OperationKind[] {
  const periodsByFeature: Record<string, Partial<Record<OperationKind, number>>> = {
    kyma: { kyma: kymaSweepPeriodMs(flags), rollout: kymaSweepPeriodMs(flags) },
    watcher: {
      watcher: flags['watcher-requeue-success-interval'],
      ca: flags['istio-gateway-secret-requeue-success-interval'],
    },
    shoots: { shoot: flags['shoot-health-interval'] },
    packages: { provider: flags['package-sweep-interval'], configuration: flags['package-sweep-interval'] },
    'webhook-wiring': { webhook: flags['webhook-wiring-sync-period'] },
  };
  return features
    .filter((feature) => feature.enabled(flags))
    .flatMap(({ name }) => Object.entries(periodsByFeature[name] ?? {}))
    .flatMap(([kind, periodMs]) => (periodMs > 0 ? (kind as OperationKind) : []));
}
