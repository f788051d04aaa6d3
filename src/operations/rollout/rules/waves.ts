import { digestOf } from '../../../lib/digest.js';
import { matchesSelector } from '../../../lib/kube/selector.js';
import { reportedRestOf } from '../../kyma/rules/rest.js';
import type { Member } from './members.js';
import { percentOf, type Wave } from './policy.js';

/**
 * Each wave's clusters, and after them those in no wave. A percentage is of the clusters that the wave
 * selects, is cumulative, and is filled in an order that depends on names alone. A cluster that has been
 * admitted stays in its wave.
 */
export function splitIntoWaves<M extends Pick<Member, 'cluster' | 'kyma' | 'admission' | 'pin'>>(
  members: M[],
  waves: Wave[],
): M[][] {
  const ranked = members
    // Pinned and resting clusters come last, so that a small percentage is not spent on ones that can prove nothing.
    .map((member) => ({
      member,
      rank: `${Number(!!(member.pin ?? reportedRestOf(member.kyma)))}${digestOf(member.cluster)}`,
    }))
    .sort((a, b) => (a.rank < b.rank ? -1 : 1))
    .map(({ member }) => member);
  const isPlaced = (member: M): boolean => waves.some(({ name }) => name === member.admission?.wave);
  const free = new Set(ranked.filter((member) => !isPlaced(member)));
  const taken: M[] = [];
  const groups = waves.map(({ name, selector, percent = 100 }) => {
    const isSelected = ({ kyma }: M): boolean => !selector || matchesSelector(selector, kyma.metadata.labels);
    const placed = ranked.filter(({ admission }) => admission?.wave === name);
    const share = Math.ceil(percentOf(percent, members.filter(isSelected).length));
    const room = Math.max(0, share - [...taken, ...placed].filter(isSelected).length);
    const chosen = [...free].filter(isSelected).slice(0, room);
    for (const member of chosen) free.delete(member);
    const group = [...placed, ...chosen];
    for (const member of group) taken.push(member);
    return group;
  });
  return [...groups, [...free]];
}
