import { createEventRecorder } from '../../activities/runner/events.js';
import { policyReviewer } from './policy-warnings.js';
import { RolloutTriggers } from './watches.js';
import type { Feature } from '../../engine/definition.js';
import { settingsOf, watcherIsOn } from '../kyma/index.js';
import { readWatcherRelease } from '../watcher/settings.js';

/** Always on, and needs no CRD. Its activities share the Kyma feature's clients, so they are wired there. */
export const rolloutFeature: Feature = {
  name: 'rollout',
  enabled: () => true,

  // Nothing waits for these watches to fill: without the CRDs or the rights they never do.
  async lead({ flags, ...environment }) {
    const { scope, spreadMs } = settingsOf(flags);
    const watcher = watcherIsOn(flags) ? await readWatcherRelease(flags) : undefined;
    const { controlPlane, log } = environment;
    const events = createEventRecorder(controlPlane, log, { reporter: 'pawl', noteLength: 1024 });
    const reviewPolicies = policyReviewer(events, log);
    new RolloutTriggers({ ...environment, scope, spreadMs, watcher, reviewPolicies });
  },
};
