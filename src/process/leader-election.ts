// client-go's election protocol, so that Lifecycle Manager can be another candidate.
import { randomUUID } from 'node:crypto';
import { hostname } from 'node:os';
import { microTimestamp } from '../lib/kube/objects.js';
import { retryOnConflict } from '../lib/kube/edits.js';
import { isConflict } from '../lib/kube/errors.js';
import { messageOf, PawlError } from '../lib/errors.js';
import { sleepUnlessAborted, within } from '../lib/timing.js';
import { holderPrefix, type Lease, leaseId, lifetimeMs } from '../engine/lease.js';
import { recordOf, type LeaseFollower } from './lease.js';

export interface ElectionSettings extends LeaseFollower {
  /** Tells workers which build and flags the leader has. */
  setup: string;
  leaseDurationMs: number;
  renewDeadlineMs: number;
  retryPeriodMs: number;
}

export interface Election {
  /** Resolves once this process leads. Throws the signal's reason if it aborts first. */
  acquire(): Promise<void>;
  /** Renews until the signal aborts. Throws when leadership is lost. */
  keep(): Promise<void>;
  /** Lets the next candidate in at once. Call it only when all work has stopped. */
  release(): Promise<void>;
}

const write = { manager: 'pawl' };

export function createElection(settings: ElectionSettings): Election {
  const { client, namespace, shard, log, signal, renewDeadlineMs, retryPeriodMs } = settings;
  const identity = `${holderPrefix}${hostname()}_${randomUUID()}/${settings.setup}`;
  // Another holder's Lease expires when it has not changed for its lifetime, on this process's clock.
  let observed = { record: '', at: 0 };
  let renewedAt = 0;
  let claimed = false;

  async function read(): Promise<Lease | undefined> {
    const lease = await client.get<Lease>(leaseId(namespace, shard));
    if (recordOf(lease) !== observed.record) observed = { record: recordOf(lease), at: performance.now() };
    return lease;
  }

  const rivalIn = (lease: Lease | undefined): string | undefined =>
    lease?.spec?.holderIdentity === identity ? undefined : lease?.spec?.holderIdentity || undefined;

  /** Conditional on the version that was read, so of two candidates only one succeeds. */
  async function claim(lease: Lease | undefined): Promise<void> {
    const startedAt = performance.now();
    const now = microTimestamp(new Date());
    const takeover = lease?.spec?.holderIdentity !== identity && {
      holderIdentity: identity,
      acquireTime: now,
      leaseTransitions: lease ? (lease.spec?.leaseTransitions ?? 0) + 1 : 0,
    };
    const leaseDurationSeconds = Math.ceil(settings.leaseDurationMs / 1000);
    const spec = { ...lease?.spec, ...takeover, leaseDurationSeconds, renewTime: now };
    claimed = true;
    if (lease) await client.replace({ ...lease, spec }, write);
    else await client.create({ ...leaseId(namespace, shard), spec }, write);
    renewedAt = startedAt;
  }

  async function acquire(): Promise<void> {
    for (
      let announced: string | undefined;
      ;
      await sleepUnlessAborted(retryPeriodMs * (1 + Math.random() / 5), signal)
    ) {
      signal.throwIfAborted();
      try {
        const lease = await read();
        const holder = rivalIn(lease);
        if (!lease || !holder || performance.now() >= observed.at + lifetimeMs(lease)) {
          await claim(lease);
          return log.info({ identity }, 'became the leader');
        }
        if (holder !== announced) log.info({ holder }, 'standing by while another holds the Lease');
        announced = holder;
      } catch (error) {
        if (!isConflict(error)) log.warn({ error: messageOf(error) }, 'cannot take the Lease');
      }
    }
  }

  /** Answers with the new holder if there is one. */
  async function renew(): Promise<string | undefined> {
    try {
      const lease = await read();
      if (rivalIn(lease)) return rivalIn(lease);
      if (!signal.aborted) await claim(lease);
    } catch (error) {
      log.warn({ error: messageOf(error) }, 'cannot renew the Lease');
    }
    return undefined;
  }

  async function keep(): Promise<void> {
    const lost = (why: string): never => {
      throw new PawlError('LeadershipLost', `leader election lost: ${why}`);
    };
    const late = (): never => lost('the Lease could not be renewed before the deadline');
    const timeLeft = (): number => renewedAt + renewDeadlineMs - performance.now();
    for (;;) {
      await sleepUnlessAborted(Math.max(0, Math.min(retryPeriodMs, timeLeft())), signal);
      if (signal.aborted) return;
      const holder = timeLeft() > 0 ? await within(timeLeft(), renew(), late) : late();
      if (holder) lost(`the Lease is held by ${holder}`);
    }
  }

  async function release(): Promise<void> {
    const lease = claimed ? await read() : undefined;
    if (lease?.spec?.holderIdentity !== identity) return;
    const renewTime = microTimestamp(new Date());
    const spec = { ...lease.spec, holderIdentity: '', leaseDurationSeconds: 1, renewTime };
    await client.replace({ ...lease, spec }, write);
    log.info({ identity }, 'released the Lease');
  }

  // A renewal may still be under way when the release begins.
  return { acquire, keep, release: () => retryOnConflict(release) };
}
