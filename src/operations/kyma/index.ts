import type { OperationDefinition } from '../../engine/definition.js';
import { silenceKeys } from '../watcher/rules/silence.js';
import { type KymaFlags, kymaSweepPeriodMs, moduleFlags } from './flags.js';
import { isLeftAlone } from './rules/inputs.js';
import { controlPlaneNamespace, kymaKinds, labels, managedBy } from './rules/names.js';
import type { Kyma } from './rules/types.js';

export const kyma: OperationDefinition<KymaFlags> = {
  name: 'kyma',
  kinds: {
    kyma: {
      shards: 'each',
      sweepPeriodMs: kymaSweepPeriodMs,
      location: {
        kinds: [kymaKinds.Kyma],
        namespace: controlPlaneNamespace,
        // A cluster can be a runtime too, and then holds that runtime's own Kyma.
        includes: ({ metadata }) => metadata.labels?.[labels.managedBy] !== managedBy.runtime,
        skipped: (object) => isLeftAlone(object as Kyma),
        watcherSilentSince: ({ metadata }) => metadata.annotations?.[silenceKeys.silentSince] || undefined,
      },
    },
  },
  flags: moduleFlags,
  enabled: () => true,
  requires: () => [kymaKinds.Kyma, kymaKinds.Manifest, kymaKinds.ModuleTemplate, kymaKinds.ModuleReleaseMeta],
  load: () => import('./wiring.js'),
};
