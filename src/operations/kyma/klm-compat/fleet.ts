import { createEventRecorder } from '../../../activities/runner/events.js';
import type { StarterEnvironment } from '../../../engine/definition.js';
import { inShard } from '../../../engine/shards.js';
import { kymaKinds, labels } from '../rules/names.js';
import type { KymaSettings } from '../rules/settings.js';
import type { Kyma, Manifest, ModuleReleaseMeta, ModuleTemplate } from '../rules/types.js';
import { kymaSourceOf, sourceOf } from '../sources.js';
import { kymaLabelsOf } from './labels.js';
import { registerKymaStates } from './states.js';

const problemOf = (kyma: Kyma | undefined): string | undefined =>
  kyma?.status?.state ? kymaLabelsOf(kyma).problem : undefined;

const stateOnly = ({ metadata: { name, namespace, labels }, status }: Manifest): Manifest =>
  ({
    ...kymaKinds.Manifest,
    metadata: { name, namespace, labels },
    status: { state: status?.state },
  }) as Manifest;

/** Registers the state gauges once every object has been seen. A Kyma that can have no series gets an Event. */
export async function serveStates(
  { controlPlane, cache, metrics, log }: StarterEnvironment,
  settings: Pick<KymaSettings, 'scope' | 'shard'>,
): Promise<void> {
  const namespace = settings.scope;
  const events = createEventRecorder(controlPlane, log);
  const kymas = cache.watch(kymaSourceOf(settings), {
    changed(kyma, previous) {
      const problem = problemOf(kyma);
      if (problem && problem !== problemOf(previous)) void events.warning(kyma, 'MetricsError', problem);
    },
  });
  const own = inShard(settings.shard);
  const mandatory = { ...own, labels: { ...own.labels, [labels.mandatory]: 'true' } };
  const manifests = cache.watch({ kind: kymaKinds.Manifest, namespace, ...mandatory, keep: stateOnly });
  const metas = cache.watch(sourceOf<ModuleReleaseMeta>(kymaKinds.ModuleReleaseMeta, namespace));
  const templates = cache.watch(sourceOf<ModuleTemplate>(kymaKinds.ModuleTemplate, namespace));
  await Promise.all([kymas, manifests, metas, templates].map(({ synced }) => synced));
  registerKymaStates(metrics, {
    kymas: () => kymas.all(),
    mandatoryManifests: () => manifests.all(),
    releaseMetas: () => metas.all(),
    templates: () => templates.all(),
  });
}
