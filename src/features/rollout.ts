import { RolloutTriggers } from '../triggers/rollout.js';
import type { Feature } from './feature.js';
import { settingsOf } from './kyma.js';

/** Always on, and needs no CRD. Its activities share the Kyma feature's clients, so they are wired there. */
export const rolloutFeature: Feature = {
  name: 'rollout',
  enabled: () => true,

  // Nothing waits for these watches to fill: without the CRDs or the rights they never do.
  lead({ flags, ...environment }) {
    const spreadMs = flags['module-upgrade-rollout-max-delay'];
    new RolloutTriggers({ ...environment, scope: settingsOf(flags).scope, spreadMs });
    return Promise.resolve();
  },
};
