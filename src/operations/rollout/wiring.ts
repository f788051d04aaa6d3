import { createRollouts } from '../../activities/rollout/index.js';
import { createNotifications } from '../../activities/rollout/notifications.js';
import { createEventRecorder } from '../../activities/runner/events.js';
import type { Environment, StarterEnvironment, WorkerParts } from '../../engine/definition.js';
import { kymaDepsOf } from '../kyma/deps.js';
import { type KymaFlags, watcherIsOn } from '../kyma/flags.js';
import { settingsOf } from '../kyma/settings.js';
import { readWatcherRelease } from '../watcher/settings.js';
import { registerRollouts } from './metrics.js';
import { policyReviewer } from './policy-warnings.js';
import { RolloutTriggers } from './watches.js';

export async function worker(environment: Environment<KymaFlags>): Promise<WorkerParts> {
  const deps = await kymaDepsOf(environment);
  const [rollouts, notifications] = [createRollouts(deps), createNotifications(deps)];
  return {
    handlers: { rollout: rollouts.handler, notification: notifications.handler },
    activities: { ...rollouts.activities, ...notifications.activities },
  };
}

/** Does not wait for the watches to fill: without the CRDs or the rights they never do. */
export async function lead({ flags, ...environment }: StarterEnvironment<KymaFlags>): Promise<void> {
  const { scope, shard, spreadMs } = settingsOf(flags);
  const watcher = watcherIsOn(flags) ? await readWatcherRelease(flags) : undefined;
  const { controlPlane, log } = environment;
  const events = createEventRecorder(controlPlane, log, { reporter: 'pawl', noteLength: 1024 });
  const reviewPolicies = policyReviewer(events, log);
  const { records } = new RolloutTriggers({
    ...environment,
    scope,
    shard,
    spreadMs,
    watcher,
    reviewPolicies,
  });
  registerRollouts(environment.metrics, records);
}
