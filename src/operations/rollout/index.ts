import type { OperationDefinition } from '../../engine/definition.js';
import { type KymaFlags, kymaSweepPeriodMs } from '../kyma/flags.js';
import { controlPlaneNamespace } from '../kyma/rules/names.js';
import { rolloutIdParts } from './rules/plan.js';
import { rolloutKinds } from './rules/types.js';

/** Always on, and needs no CRD. */
export const rollout: OperationDefinition<KymaFlags> = {
  name: 'rollout',
  kinds: {
    rollout: {
      idParts: rolloutIdParts,
      shards: 'one',
      sweepPeriodMs: kymaSweepPeriodMs,
      location: {
        kinds: [rolloutKinds.Rollout],
        optional: true,
        namespace: controlPlaneNamespace,
        names: {
          shown: (name) => name.replace(/\.([^.]*)$/, '/$1'),
          stored: (name) => name.replace('/', '.'),
        },
      },
    },
    notification: { idParts: rolloutIdParts, shards: 'one' },
  },
  enabled: () => true,
  load: () => import('./wiring.js'),
};
