import { createEventRecorder } from '../../../activities/runner/events.js';
import { controlPlaneNamespace } from '../rules/names.js';
import type { Flags } from '../../../process/flags/index.js';
import { removeOrphanedSeries } from './series-cleanup.js';
import { watchFleet } from './fleet.js';
import { registerKymaStates } from './states.js';
import { messageOf } from '../../../lib/errors.js';
import { longestTimerMs } from '../../../lib/timing.js';
import type { Feature } from '../../../engine/definition.js';

const namespaceOf = (flags: Flags): string | undefined =>
  flags['is-kyma-managed'] ? controlPlaneNamespace : undefined;

export const kymaMetrics: Feature = {
  name: 'kyma-metrics',
  enabled: () => true,

  worker({ flags, controlPlane, metrics, log }) {
    const cleanUp = (): void =>
      void removeOrphanedSeries(metrics, controlPlane, namespaceOf(flags)).catch((error: unknown) =>
        log.warn({ error: messageOf(error) }, 'could not clean up metrics'),
      );
    setInterval(cleanUp, Math.min(flags['metrics-cleanup-interval'] * 60_000, longestTimerMs)).unref();
    return { handlers: {}, activities: {} };
  },

  async lead({ flags, controlPlane: client, metrics, log, signal }) {
    const events = createEventRecorder(client, log);
    registerKymaStates(
      metrics,
      await watchFleet({ client, namespace: namespaceOf(flags), events, log, signal }),
    );
  },
};
