import { digestOf } from '../../../lib/digest.js';
import { matchesSelector } from '../../../lib/kube/selector.js';
import type { Member } from './members.js';
import type { Wave } from './policy.js';

/**
 * Each wave's clusters, and after them those in no wave. Percentages are cumulative, and are filled in an
 * order that depends on names alone. A cluster that has been admitted stays in its wave.
 */
export function splitIntoWaves<M extends Pick<Member, 'cluster' | 'kyma' | 'admission' | 'pin'>>(
  members: M[],
  waves: Wave[],
): M[][] {
  const ranked = members
    // Pinned clusters come last, so that a small percentage is not spent on ones that can prove nothing.
    .map((member) => ({ member, rank: `${Number(!!member.pin)}${digestOf(member.cluster)}` }))
    .sort((a, b) => (a.rank < b.rank ? -1 : 1))
    .map(({ member }) => member);
  const isPlaced = (member: M): boolean => waves.some(({ name }) => name === member.admission?.wave);
  const free = new Set(ranked.filter((member) => !isPlaced(member)));
  let taken = 0;
  const groups = waves.map(({ name, selector, percent = 0 }) => {
    const placed = ranked.filter(({ admission }) => admission?.wave === name);
    const room = Math.max(0, Math.ceil((percent * members.length) / 100) - taken - placed.length);
    const chosen = selector
      ? [...free].filter(({ kyma }) => matchesSelector(selector, kyma.metadata.labels))
      : [...free].slice(0, room);
    for (const member of chosen) free.delete(member);
    taken += placed.length + chosen.length;
    return [...placed, ...chosen];
  });
  return [...groups, [...free]];
}
