import { type OperationDefinition, runsIn } from '../engine/definition.js';
import { withContext } from '../lib/errors.js';
import type { KubeClient } from '../lib/kube/types.js';
import { operations } from '../operations/index.js';
import type { Flags } from './flags/tables.js';

export const runsHere = (flags: Flags, operation: OperationDefinition<Flags>): boolean =>
  runsIn(flags.shard, operation) && (!flags['shoots-only'] || operation.name === 'shoots');

export const enabledOperations = (flags: Flags): OperationDefinition<Flags>[] =>
  operations.filter((operation) => operation.enabled(flags) && runsHere(flags, operation));

/** Names the Lease. No shard has a dot in its name. */
export const leaseShardOf = (flags: Flags): string =>
  flags['shoots-only'] ? `seed.${flags['seed-name']}` : flags.shard;

/** The kinds that an enabled operation requires and the control plane does not serve. */
export async function unservedKinds(client: KubeClient, flags: Flags): Promise<string[]> {
  const missing: string[] = [];
  for (const operation of enabledOperations(flags)) {
    for (const kind of operation.requires?.(flags) ?? []) {
      const served = await client.discover(kind).catch((error: unknown) => {
        throw withContext('reading the control plane', error);
      });
      if (!served) missing.push(`${kind.kind} (${kind.apiVersion}) for ${operation.name}`);
    }
  }
  return missing;
}
