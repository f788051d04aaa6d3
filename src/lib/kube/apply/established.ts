import { mapLimited } from '../../concurrency.js';
import { PawlError } from '../../errors.js';
import { annotate } from '../edits.js';
import { conditionOf, describe, holds } from '../objects.js';
import type { KubeClient, KubeObject } from '../types.js';
import { pause } from '../../timing.js';
import { isCrd, kindsServedBy } from './kinds.js';
import { editor } from './ownership.js';
import { Refusals } from './refusals.js';

/** A CRD's status keeps reporting a name clash for a moment after a release has fixed it. */
const clashSettlesMs = 1_500;
/** With several API servers, each deliberately waits 5 s before it establishes a CRD. */
const overdueMs = 7_000;
const timeoutMs = 60_000;
/** The server establishes CRDs one at a time, so polling many at once only slows it down. */
const awaitedAtOnce = 4;
const markerEvery = 50;

/** Throws if the object is being deleted, because the server would accept an apply and still delete it. */
export function assertStaying(live: KubeObject): void {
  if (live.metadata.deletionTimestamp)
    throw new PawlError(
      'Terminating',
      `${describe(live)} is being deleted; it can be applied once it is gone`,
    );
}

/**
 * Waits until the CRDs among `objects` are established and in discovery. If `objects` are the server's own
 * replies, CRDs that were already established are not read again. A name clash throws `Refused`.
 */
export async function waitEstablished(client: KubeClient, objects: readonly KubeObject[]): Promise<void> {
  const refusals = new Refusals();
  const awaitOne = async (given: KubeObject): Promise<void> => {
    const startedAt = Date.now();
    let touched = false;
    let crd = given.metadata.uid ? given : await client.get(given);
    for (let delayMs = 0; ; delayMs = Math.min(500, delayMs * 2 || 40)) {
      if (crd) assertStaying(crd);
      const waitedMs = Date.now() - startedAt;
      const names = conditionOf(crd, 'NamesAccepted');
      if (names?.status === 'False') {
        if (waitedMs >= clashSettlesMs) {
          return refusals.add(given, `its names clash with another CRD's: ${names.message}`);
        }
      } else if (crd && (await isServed(client, crd))) return;
      if (waitedMs >= timeoutMs) {
        throw new PawlError(
          'NotEstablished',
          `${describe(given)} is not established after ${timeoutMs / 1000} s`,
        );
      }
      const stalled = names?.status === 'True' && !holds(crd, 'Established');
      if (stalled && waitedMs >= overdueMs && !touched) {
        touched = true;
        await touch(client, given);
      }
      await pause(delayMs);
      crd = await client.get(given);
    }
  };
  const crds = objects.filter(isCrd);
  // They are established in about the order of their writes, so after a few the rest take one read each.
  const isMarker = (_: KubeObject, index: number): boolean => (crds.length - 1 - index) % markerEvery === 0;
  const markers = crds.length > markerEvery ? crds.filter(isMarker) : [];
  for (const marker of markers) await awaitOne(marker);
  await mapLimited(
    crds.filter((crd) => !markers.includes(crd)),
    awaitedAtOnce,
    awaitOne,
  );
  refusals.throwIfAny();
}

/** A server that restarts after accepting a CRD's names establishes it only once the CRD changes again. */
async function touch(client: KubeClient, crd: KubeObject): Promise<void> {
  for (const value of ['true', null]) await annotate(client, crd, { 'pawl.dev/touched': value }, editor);
}

async function isServed(client: KubeClient, crd: KubeObject): Promise<boolean> {
  if (!holds(crd, 'Established')) return false;
  const served = await mapLimited(kindsServedBy(crd), 4, (kind) => client.discover(kind));
  return served.every((kind) => kind !== undefined);
}
