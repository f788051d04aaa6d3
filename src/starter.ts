import { taskQueueOf } from './engine/shards.js';
import { setupOf } from './process/flags/index.js';
import type { Role } from './process/host.js';
import { measureOpenRuns } from './process/metrics/open-runs.js';
import { registerHeldCertificates } from './process/metrics/held-certificates.js';
import { untilWorkerMatches } from './process/temporal/presence.js';
import { formatDuration } from './lib/duration.js';
import { PawlError } from './lib/errors.js';
import { aborted, within } from './lib/timing.js';
import { createElection } from './process/leader-election.js';
import { FleetDispatcher } from './engine/dispatcher/dispatcher.js';
import { backoffOf } from './engine/flags/index.js';

/** Turns changes into signals. Every starter serves; only the leader watches. */
export const starter: Role = async (host) => {
  const { flags, log, signal, wirings } = host;
  // Until then it is not ready, so in a rolling update the old starters stay and signal only what old workers can do.
  if (flags['leader-elect']) await untilWorkerMatches(host);
  const dispatcher = new FleetDispatcher({
    client: host.temporal.client,
    taskQueue: taskQueueOf(flags),
    slots: flags['max-concurrent-fleet-runs'],
    backoff: backoffOf(flags),
    writeFreeze: host.writeFreeze,
    log,
    signal,
  });
  const environment = { ...host.environment(), dispatcher, signal };
  registerHeldCertificates(environment.metrics, () => dispatcher.heldCertificates());
  await Promise.all(wirings.map(async (wiring) => wiring.serve?.(environment)));

  async function lead(): Promise<void> {
    void measureOpenRuns(host, (id) => dispatcher.isHeldWithExpiry(id));
    dispatcher.lead();
    const timeoutMs = flags['cache-sync-timeout'];
    await within(timeoutMs, Promise.all(wirings.map(async (wiring) => wiring.lead?.(environment))), () => {
      throw new PawlError(
        'TimedOut',
        `watches did not fill in --cache-sync-timeout=${formatDuration(timeoutMs)}`,
      );
    });
    log.info({}, 'watching');
    await aborted(signal);
  }

  if (!flags['leader-elect']) return { stopped: lead() };

  const election = createElection({
    ...host.lease,
    log,
    signal,
    setup: setupOf(flags),
    leaseDurationMs: flags['leader-election-lease-duration'],
    renewDeadlineMs: flags['leader-election-renew-deadline'],
    retryPeriodMs: flags['leader-election-retry-period'],
  });
  async function leadOnceElected(): Promise<void> {
    await election.acquire();
    await Promise.all([election.keep(), lead()]);
  }
  return { stopped: leadOnceElected(), release: election.release };
};
