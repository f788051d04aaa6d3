import type { Command } from 'commander';
import { freezeId } from '../operations/rollout/rules/types.js';
import { PawlError } from '../lib/errors.js';
import { type ClusterOptions, kubeconfigOption, openControlPlane } from './control-plane.js';
import { describeFreeze } from './freeze.js';
import { printable } from './terminal.js';

async function unfreeze(options: ClusterOptions & { keepVersions?: boolean }): Promise<void> {
  const client = openControlPlane(options);
  const freeze = await client.get(freezeId);
  if (!freeze) return console.log('The fleet is not frozen.');
  const { uid } = freeze.metadata;
  if (options.keepVersions) {
    const patch = { metadata: { uid }, data: { allWrites: null } };
    return console.log(
      printable(describeFreeze(await client.patch(freezeId, patch, { manager: 'pawl-cli' }))),
    );
  }
  if ((await client.delete(freezeId, { uid })) === 'deleting')
    throw new PawlError('Rejected', `still frozen: a finalizer holds ConfigMap ${freezeId.metadata.name}`);
  console.log('Unfrozen. Version changes carry on.');
}

export function define(command: Command): void {
  command
    .option('--keep-versions', 'after "pawl freeze --all-writes": allow all but changes of version again')
    .addOption(kubeconfigOption())
    .action(unfreeze);
}
