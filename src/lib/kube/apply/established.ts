import { mapLimited } from '../../concurrency.js';
import { PawlError } from '../../errors.js';
import { annotate } from '../edits.js';
import { describe } from '../identity.js';
import type { Condition, KubeClient, KubeObject } from '../types.js';
import { pause } from '../waiting.js';
import { isCrd, kindsServedBy } from './kinds.js';
import { editor } from './ownership.js';
import { Refusals } from './refusals.js';

/** Just after a release has mended a clash, the status still tells of it. */
const clashSettlesMs = 1_500;
/** A group of API servers waits 5 s on purpose before it establishes a CRD. */
const overdueMs = 7_000;
/** The server establishes CRDs one after another, so asking after many at once only slows it down. */
const awaitedAtOnce = 4;

const conditionOf = (crd: KubeObject | undefined, type: string): Condition | undefined =>
  (crd?.status as { conditions?: Condition[] | null } | undefined)?.conditions?.find(
    (each) => each.type === type,
  );

/** The server takes an apply to an object that is being deleted, and deletes it all the same. */
export function assertStaying(live: KubeObject): void {
  if (live.metadata.deletionTimestamp)
    throw new PawlError(
      'Terminating',
      `${describe(live)} is being deleted; it can be applied once it is gone`,
    );
}

/**
 * Waits until the CRDs among `objects` are established and in discovery. Given the server's own replies,
 * it does not read again those that were established already. A name clash is `Refused`.
 */
export async function waitEstablished(
  client: KubeClient,
  objects: readonly KubeObject[],
  { timeoutMs = 60_000 }: { timeoutMs?: number } = {},
): Promise<void> {
  const refusals = new Refusals();
  await mapLimited(objects.filter(isCrd), awaitedAtOnce, async (given) => {
    const startedAt = Date.now();
    let touched = false;
    let crd = given.metadata.uid ? given : await client.get(given);
    for (let delayMs = 0; ; delayMs = Math.min(500, delayMs * 2 || 40)) {
      if (crd) assertStaying(crd);
      const waitedMs = Date.now() - startedAt;
      const names = conditionOf(crd, 'NamesAccepted');
      if (names?.status === 'False') {
        if (waitedMs >= Math.min(clashSettlesMs, timeoutMs)) {
          return refusals.add(given, `its names clash with another CRD's: ${names.message}`);
        }
      } else if (crd && (await isServed(client, crd))) return;
      if (waitedMs >= timeoutMs) {
        throw new PawlError(
          'NotEstablished',
          `${describe(given)} is not established after ${timeoutMs / 1000} s`,
        );
      }
      const stalled = names?.status === 'True' && conditionOf(crd, 'Established')?.status !== 'True';
      if (stalled && waitedMs >= overdueMs && !touched) {
        touched = true;
        await touch(client, given);
      }
      await pause(delayMs);
      crd = await client.get(given);
    }
  });
  refusals.throwIfAny();
}

/** A server that restarted between accepting a CRD's names and establishing it goes on only when it changes. */
async function touch(client: KubeClient, crd: KubeObject): Promise<void> {
  for (const value of ['true', null]) await annotate(client, crd, { 'pawl.dev/touched': value }, editor);
}

async function isServed(client: KubeClient, crd: KubeObject): Promise<boolean> {
  if (conditionOf(crd, 'Established')?.status !== 'True') return false;
  const served = await mapLimited(kindsServedBy(crd), 4, (kind) => client.discover(kind));
  return served.every((kind) => kind !== undefined);
}
