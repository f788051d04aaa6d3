import type { EventRecorder } from '../../../activities/runner/events.js';
import { annotations, kymaKinds, labels } from '../rules/names.js';
import type { Kyma, Manifest, ModuleReleaseMeta, ModuleTemplate } from '../rules/types.js';
import type { Kind, KubeClient, KubeObject, WatchOptions } from '../../../lib/kube/types.js';
import { messageOf } from '../../../lib/errors.js';
import type { Logger } from '../../../lib/log.js';
import { kymaLabelsOf } from './labels.js';
import type { ObservedObjects } from './states.js';

interface FleetDeps {
  client: KubeClient;
  /** Absent: all namespaces. */
  namespace?: string;
  events: EventRecorder;
  log: Logger;
  signal: AbortSignal;
}

/** Thousands of objects are kept, so each keeps only what a gauge reads. */
function slim<T extends KubeObject>({ apiVersion, kind, metadata }: T, rest: object): T {
  const { name, namespace, uid, labels, deletionTimestamp } = metadata;
  const domain = metadata.annotations?.[annotations.domain];
  const kept = {
    name,
    namespace,
    uid,
    labels,
    deletionTimestamp,
    annotations: { [annotations.domain]: domain },
  };
  return { apiVersion, kind, metadata: kept, ...rest } as KubeObject as T;
}

const problemOf = (kyma: Kyma | undefined): string | undefined =>
  kyma?.status?.state ? kymaLabelsOf(kyma).problem : undefined;

/** Resolves once every object has been seen. A Kyma that can have no series gets an Event that says why. */
export async function watchFleet({
  client,
  namespace,
  events,
  log,
  signal,
}: FleetDeps): Promise<ObservedObjects> {
  async function watch<T extends KubeObject>(
    kind: Kind,
    options: Partial<WatchOptions<T>>,
  ): Promise<() => T[]> {
    const failed = (error: Error): void =>
      log.warn({ kind: kind.kind, error: messageOf(error) }, 'a watch for metrics failed');
    const watched = client.watch<T>(kind, { ...options, namespace, signal, failed });
    await watched.synced;
    return () => watched.all();
  }

  const [kymas, mandatoryManifests, releaseMetas, templates] = await Promise.all([
    watch<Kyma>(kymaKinds.Kyma, {
      keep(kyma) {
        const modules = kyma.status?.modules?.map(({ name, state }) => ({ name, state }));
        return slim(kyma, { status: { state: kyma.status?.state, modules } });
      },
      changed(kyma, previous) {
        const problem = problemOf(kyma);
        if (problem && problem !== problemOf(previous)) void events.warning(kyma, 'MetricsError', problem);
      },
    }),
    watch<Manifest>(kymaKinds.Manifest, {
      labels: { [labels.mandatory]: 'true' },
      keep: (manifest) => slim(manifest, { status: { state: manifest.status?.state } }),
    }),
    watch<ModuleReleaseMeta>(kymaKinds.ModuleReleaseMeta, {
      keep: (meta) => slim(meta, { spec: { mandatory: meta.spec?.mandatory } }),
    }),
    watch<ModuleTemplate>(kymaKinds.ModuleTemplate, {
      keep(template) {
        const { mandatory, channel, version } = template.spec ?? {};
        return slim(template, { spec: { mandatory, channel, version } });
      },
    }),
  ]);
  return { kymas, mandatoryManifests, releaseMetas, templates };
}
