import type { Command } from 'commander';
import { type ObjectRef, workflowIdOf } from '../engine/operation.js';
import { PawlError } from '../lib/errors.js';
import { annotate } from '../lib/kube/edits.js';
import { modulePinsOn, pinKey, unpinKey } from '../operations/kyma/rules/module-pins.js';
import { type ClusterOptions, kubeconfigOption, openControlPlane } from './control-plane.js';
import { reasonOption } from './freeze.js';
import { callerName } from './identity.js';
import { objectHelp, takeObject } from './object-name.js';
import { requireKyma } from './pin.js';
import { aFewOf, printable } from './terminal.js';

async function unpin(
  ref: ObjectRef,
  module: string,
  options: ClusterOptions & { reason?: string },
): Promise<void> {
  const client = openControlPlane(options);
  const [name, kyma] = [workflowIdOf(ref), await requireKyma(client, ref)];
  const pinned = modulePinsOn(kyma).map((each) => each.module);
  if (pinned.length === 0) return console.log(`No module of ${name} is pinned.`);
  // A slip of the name must not look like success.
  if (!pinned.includes(module))
    throw new PawlError('NotFound', `"${module}" is not pinned on ${name}. Its pins: ${aFewOf(pinned, 20)}`);
  const by = await callerName(() => Promise.resolve(client));
  const note = JSON.stringify({ by, reason: options.reason, since: new Date().toISOString() });
  await annotate(client, kyma, { [pinKey(module)]: null, [unpinKey]: note }, 'pawl-cli');
  console.log(printable(`${module} is unpinned on ${name}, and follows its channel and rollouts again.`));
}

export function define(command: Command): void {
  takeObject(command, '<kyma>', objectHelp, ['kyma'])
    .argument('<module>', 'as "pawl pin" lists it')
    .addOption(reasonOption())
    .addOption(kubeconfigOption())
    .action(unpin);
}
