// Finds the rollout that a track must wait for, under a policy that releases one module after another.
import { holdOf } from '../../../engine/annotations.js';
import { versionIn } from '../../kyma/rules/revision.js';
import { type Gate, recordFor, ruleFor } from './gate.js';
import { predecessorsIn } from './policy-scope.js';
import { isOpen } from './states.js';
import type { Track } from './types.js';

type Offered = Track & { version: string };

/** Describes the offer's rollout, unless the version that the catalog offers has passed. */
function unfinished(gate: Gate, offer: Offered): string | undefined {
  const { module, channel, version } = offer;
  const [record, rule] = [recordFor(gate, offer), ruleFor(gate, offer)];
  if (!rule) return undefined;
  const name = `${module}/${channel} ${version}`;
  const status = record?.status;
  if (!record || !status) return `${name}, whose rollout has not begun`;
  const current = versionIn(status.target) === version;
  const wentBack = !current && versionIn(status.lastGood ?? '') === version;
  if (wentBack ? !isOpen(status) : current && status.state === 'Succeeded') return undefined;
  if (holdOf(record)) return `${name}, whose rollout is Held`;
  if (!current && !wentBack) return `${name}, whose rollout has not begun`;
  const blocked = 'invalid' in rule && status.state === 'Progressing';
  return `${name}, whose rollout is ${blocked ? 'blocked by an invalid policy' : status.state}`;
}

/** A predecessor counts in the track's own channel. If it lacks that channel, it counts in all of its own. */
export function awaitedPredecessor(
  gate: Gate,
  track: Track,
  after: string[],
  offers: Offered[],
): string | undefined {
  const waits = predecessorsIn(after, track.module).flatMap((module) => {
    const all = offers.filter((offer) => offer.namespace === track.namespace && offer.module === module);
    // A misspelled predecessor must not let its successor through.
    if (all.length === 0) return `${module}, which spec.after names and the catalog lacks`;
    const same = all.filter(({ channel }) => channel === track.channel);
    return (same.length > 0 ? same : all).flatMap((offer) => unfinished(gate, offer) ?? []);
  });
  // Watches and lists give the catalog in different orders.
  return waits.length > 0 ? waits.sort().join(', and ') : undefined;
}
