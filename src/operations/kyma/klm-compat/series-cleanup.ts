import type { Registry } from 'prom-client';
import { kymaKinds } from '../rules/names.js';
import type { KubeClient } from '../../../lib/kube/types.js';
import { purgeErrorGauge, slowPassGauge } from './counters.js';
import type { Environment } from '../../../engine/definition.js';
import { messageOf } from '../../../lib/errors.js';
import { longestTimerMs } from '../../../lib/timing.js';

/** A worker does not watch, and another may have handled the deletion, so it has to look. */
export async function removeOrphanedSeries(
  registry: Registry,
  client: KubeClient,
  namespace: string | undefined,
): Promise<void> {
  const perObject = [
    { gauge: purgeErrorGauge(registry), label: 'kyma_name', kind: kymaKinds.Kyma },
    { gauge: slowPassGauge(registry), label: 'manifest_name', kind: kymaKinds.Manifest },
  ];
  for (const { gauge, label, kind } of perObject) {
    const { values } = await gauge.get();
    if (values.length === 0) continue;
    const objects = await client.list(kind, { namespace, metadataOnly: true });
    const names = new Set<unknown>(objects.map(({ metadata }) => metadata.name));
    for (const { labels } of values) if (!names.has(labels[label])) gauge.remove(labels);
  }
}

export function keepSeriesClean(
  { flags, controlPlane, metrics, log }: Environment,
  namespace?: string,
): void {
  const cleanUp = (): void =>
    void removeOrphanedSeries(metrics, controlPlane, namespace).catch((error: unknown) =>
      log.warn({ error: messageOf(error) }, 'could not clean up metrics'),
    );
  setInterval(cleanUp, Math.min(flags['metrics-cleanup-interval'] * 60_000, longestTimerMs)).unref();
}
