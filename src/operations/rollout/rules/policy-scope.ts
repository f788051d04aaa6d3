// Which policies cover a track, and which modules they put before it. An invalid policy has a scope too.
import { z } from 'zod';
import type { KubeObject } from '../../../lib/kube/types.js';
import type { Track } from './types.js';

export const names = z.array(z.string().min(1)).min(1).optional();

const listIn =
  (field: string) =>
  ({ spec }: KubeObject): string[] | undefined =>
    names.safeParse((spec as Record<string, unknown> | undefined)?.[field]).data;

/** Undefined means all, which is also assumed for a malformed list. */
export const modulesOf = listIn('modules');
export const channelsOf = listIn('channels');
export const afterOf = listIn('after');

/** The policies with the strongest claim. Naming the module counts for more than naming the channel. */
export function claimants(policies: KubeObject[], { namespace, module, channel }: Track): KubeObject[] {
  const claims = policies.flatMap((policy) => {
    const [modules, channels] = [modulesOf(policy), channelsOf(policy)];
    const covers = (modules?.includes(module) ?? true) && (channels?.includes(channel) ?? true);
    if (!covers || policy.metadata.namespace !== namespace) return [];
    return { policy, strength: (modules ? 2 : 0) + (channels ? 1 : 0) };
  });
  const strongest = Math.max(...claims.map(({ strength }) => strength));
  return claims.filter(({ strength }) => strength === strongest).map(({ policy }) => policy);
}

/** A policy for all modules also covers those that it puts first, and they wait for none. */
export const predecessorsIn = (after: string[] | undefined, module: string): string[] =>
  after?.includes(module) ? [] : (after ?? []);

/**
 * Describes how a module comes to wait for itself, if it does. A rollout can wait for one in another channel,
 * so the policies of all channels count. `first` stands in for the module's own predecessors.
 */
export function cycleThrough(
  policies: KubeObject[],
  { namespace, module }: Omit<Track, 'channel'>,
  first?: string[],
): string | undefined {
  const channels = [...new Set(['', ...policies.flatMap((policy) => channelsOf(policy) ?? [])])];
  const before = (each: string): string[] =>
    channels
      .flatMap((channel) => claimants(policies, { namespace, module: each, channel }))
      .flatMap((policy) => predecessorsIn(afterOf(policy), each));
  // A Map's iterator also visits the entries that are added on the way.
  const paths = new Map([[module, [module]]]);
  for (const [last, path] of paths) {
    const next = (last === module && first) || before(last);
    if (next.includes(module)) {
      const start = path.indexOf(path.toSorted()[0] ?? module);
      const ring = [...path.slice(start), ...path.slice(0, start + 1)];
      return `RolloutPolicies form a cycle: spec.after: ${ring.join(' after ')}`;
    }
    for (const each of next) if (!paths.has(each)) paths.set(each, [...path, each]);
  }
  return undefined;
}
