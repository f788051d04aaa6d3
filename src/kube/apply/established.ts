import { mapLimited } from '../../support/concurrency.js';
import { PawlError } from '../../support/errors.js';
import { describe } from '../identity.js';
import type { Condition, KubeClient, KubeObject } from '../types.js';
import { pause } from '../waiting.js';
import { isCrd, kindsServedBy } from './kinds.js';
import { Refusals } from './refusals.js';

/** Just after a release has mended a clash, the status still tells of it. */
const clashSettlesMs = 1_500;
/** The server establishes CRDs one after another, so asking after many at once only slows it down. */
const awaitedAtOnce = 4;

const conditionOf = (crd: KubeObject | undefined, type: string): Condition | undefined =>
  (crd?.status as { conditions?: Condition[] | null } | undefined)?.conditions?.find(
    (each) => each.type === type,
  );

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
    let crd = given.metadata.uid ? given : await client.get(given);
    for (let delayMs = 0; ; delayMs = Math.min(500, delayMs * 2 || 40)) {
      if (crd?.metadata.deletionTimestamp) {
        throw new PawlError(
          'Terminating',
          `${describe(given)} is being deleted; it can be applied once it is gone`,
        );
      }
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
      await pause(delayMs);
      crd = await client.get(given);
    }
  });
  refusals.throwIfAny();
}

async function isServed(client: KubeClient, crd: KubeObject): Promise<boolean> {
  if (conditionOf(crd, 'Established')?.status !== 'True') return false;
  const served = await mapLimited(kindsServedBy(crd), 4, (kind) => client.discover(kind));
  return served.every((kind) => kind !== undefined);
}
