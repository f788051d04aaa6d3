import { type Command, InvalidArgumentError, Option } from 'commander';
import { freezeId } from '../operations/rollout/rules/types.js';
import { freezeOf } from '../operations/rollout/rules/freeze.js';
import { isConflict } from '../lib/kube/errors.js';
import { timestamp } from '../lib/kube/objects.js';
import type { KubeClient, KubeObject } from '../lib/kube/types.js';
import { type ClusterOptions, kubeconfigOption, openControlPlane } from './control-plane.js';
import { callerName } from './identity.js';
import { printable } from './terminal.js';

const longestReason = 500;

export const reasonOption = (): Option =>
  new Option('--reason <text>', 'why, for whoever looks next').argParser((text) => {
    if (text.length > longestReason)
      throw new InvalidArgumentError(`Keep it to ${longestReason} characters.`);
    return text;
  });

export function describeFreeze(stored: KubeObject): string {
  const { by = 'someone', reason, since, allWrites } = freezeOf(stored);
  const why = reason ? ` (${reason})` : '';
  const effect = allWrites ? 'no writes, not even repairs,' : 'no version changes';
  return `Frozen by ${by} since ${since}${why}: ${effect} until "pawl unfreeze".`;
}

/** A dry run shows what the gate holds back, but not that even repairs wait. */
export async function writeFreezeNotices(controlPlane: KubeClient): Promise<string[]> {
  const freeze = await controlPlane.get(freezeId);
  return freeze && freezeOf(freeze).allWrites ? [describeFreeze(freeze)] : [];
}

async function freeze(options: ClusterOptions & { reason?: string; allWrites?: boolean }): Promise<void> {
  const client = openControlPlane(options);
  const by = await callerName(() => Promise.resolve(client));
  const data = { by, reason: options.reason, allWrites: options.allWrites ? 'true' : undefined };
  const asCli = { manager: 'pawl-cli' };
  const stored = await client.create({ ...freezeId, data }, asCli).catch(async (error: unknown) => {
    const earlier = isConflict(error) && (await client.get(freezeId));
    if (!earlier) throw error;
    // An earlier freeze keeps its author and its reason, unless this one stops more.
    if (!options.allWrites || freezeOf(earlier).allWrites) return earlier;
    return client.patch(freezeId, { data: { ...data, since: timestamp(new Date()) } }, asCli);
  });
  console.log(printable(describeFreeze(stored)));
}

export function define(command: Command): void {
  command
    .option('--all-writes', 'also stop repairs, installs, deletions, renewals and statuses')
    .addOption(reasonOption())
    .addOption(kubeconfigOption())
    .action(freeze);
}
