import type { Command } from 'commander';
import { freezeId } from '../operations/rollout/rules/types.js';
import { PawlError } from '../lib/errors.js';
import { type ClusterOptions, kubeconfigOption, openControlPlane } from './control-plane.js';

async function unfreeze(options: ClusterOptions): Promise<void> {
  const client = openControlPlane(options);
  const freeze = await client.get(freezeId);
  if (!freeze) return console.log('The fleet is not frozen.');
  if ((await client.delete(freezeId, { uid: freeze.metadata.uid })) === 'deleting')
    throw new PawlError('Rejected', `still frozen: a finalizer holds ConfigMap ${freezeId.metadata.name}`);
  console.log('Unfrozen. Version changes carry on.');
}

export function define(command: Command): void {
  command.addOption(kubeconfigOption()).action(unfreeze);
}
