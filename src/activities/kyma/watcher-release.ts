// Which release of the watcher a runtime may have.
import type { RolloutNeed } from '../../operations/kyma/rules/plan.js';
import type { KymaSettings } from '../../operations/kyma/rules/settings.js';
import type { Kyma } from '../../operations/kyma/rules/types.js';
import { type Gate, keptWatchers, recordFor, ruleFor } from '../../operations/rollout/rules/gate.js';
import { permit } from '../../operations/rollout/rules/permit.js';
import { watcherTrack } from '../../operations/rollout/rules/types.js';
import { deliveredWatcher, watcherOn, type WatcherRelease } from '../../operations/watcher/rules/release.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { watcherDeploymentId } from '../watcher/health.js';

/** Without a release, a first install has to wait for the rollout. */
export async function permittedWatcher(
  { watcher: offered, syncNamespace }: KymaSettings,
  gate: Gate,
  kyma: Kyma,
  runtime: KubeClient,
): Promise<{ release?: WatcherRelease; need?: RolloutNeed }> {
  if (!offered || (!gate.frozen && !ruleFor(gate, watcherTrack))) return { release: offered };
  const status = recordFor(gate, watcherTrack)?.status;
  const known = [...keptWatchers(status), offered];
  let running = deliveredWatcher(kyma);
  if (!running) {
    const deployment = await runtime.get(watcherDeploymentId(syncNamespace));
    running = deployment && watcherOn(deployment, known);
  }
  // Processes that are being replaced have other flags, and the record says which are in force.
  const offer = { ...watcherTrack, version: status?.target ?? offered.version };
  const { revision, need } = permit(gate, offer, { kyma, running: running?.version });
  const release = known.find(({ version }) => version === revision);
  return { release: running && revision === running.version ? { ...release, ...running } : release, need };
}
