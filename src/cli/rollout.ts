import { type Command, Option } from 'commander';
import { obey } from '../domain/rollout/record.js';
import { freezeId, type Rollout, type RolloutStatus, type Verb, verbs } from '../domain/rollout/types.js';
import { retryOnConflict } from '../kube/edits.js';
import type { KubeClient } from '../kube/types.js';
import { PawlError, withContext } from '../support/errors.js';
import { kubeconfigOption, openControlPlane } from './control-plane.js';
import { describeFreeze, reasonOption } from './freeze.js';
import { callerName } from './identity.js';
import {
  findRollout,
  nameOf,
  namespaceOption,
  rolloutHelp,
  type RolloutOptions,
  selectionOf,
} from './rollout/records.js';
import { showStatus } from './rollout/status.js';
import { printable } from './terminal.js';

interface OrderOptions extends RolloutOptions {
  reason?: string;
}

const orders: Record<Verb, { summary: string; done(status: RolloutStatus): string }> = {
  pause: {
    summary: 'Let no further cluster begin',
    done: ({ target }) => `${target} is paused. Clusters that have begun will finish.`,
  },
  resume: {
    summary: 'Carry on after a pause or a halt, or try a rejected version again',
    done: ({ target }) => `${target} is resumed. Failures that still stand count against the budget.`,
  },
  approve: {
    summary: 'Let the wave that is waiting go ahead',
    done: ({ target, wave }) => `wave ${wave} of ${target} is approved.`,
  },
  abort: {
    summary: 'Reject the version, and leave every cluster as it is',
    done: ({ target }) => `${target} is aborted. Clusters that have it keep it until a rollback.`,
  },
  rollback: {
    summary: 'Reject the version, and take back the clusters that this rollout changed',
    done: ({ target, lastGood }) => `the clusters that got ${target} from it are going back to ${lastGood}.`,
  },
};

/** The gate reads the record, so an order is in force once it is written, with or without Temporal. */
async function giveOrder(
  client: KubeClient,
  verb: Verb,
  seen: Rollout,
  reason?: string,
): Promise<RolloutStatus> {
  const by = await callerName(() => Promise.resolve(client));
  return retryOnConflict(async () => {
    const record = await client.get<Rollout>(seen);
    if (!record?.status || record.status.startedAt !== seen.status?.startedAt)
      throw new PawlError('Rejected', 'another rollout has just begun in its place; look at its status');
    const status = obey(record.status, { verb, by, at: new Date().toISOString(), reason });
    await client.replace({ ...record, status }, { manager: 'pawl-cli' });
    return status;
  });
}

async function order(verb: Verb, name: string, options: OrderOptions): Promise<void> {
  const client = openControlPlane(options);
  const [record, freeze] = await Promise.all([
    findRollout(client, selectionOf(name, options)),
    client.get(freezeId),
  ]);
  const status = await giveOrder(client, verb, record, options.reason).catch((error: unknown) => {
    throw withContext(`cannot ${verb} ${nameOf(record)}`, error);
  });
  console.log(printable(`${nameOf(record)}: ${orders[verb].done(status)}`));
  if (freeze) console.log(printable(describeFreeze(freeze)));
}

export function define(command: Command): void {
  const subcommand = (name: string, summary: string): Command =>
    command.command(name).description(summary).addOption(namespaceOption()).addOption(kubeconfigOption());

  subcommand('status', "Show each rollout's waves, failures and deferred clusters")
    .argument('[rollout]', rolloutHelp)
    .option('-w, --watch', 'keep drawing it until interrupted')
    .addOption(new Option('-o, --output <format>', 'for programs').choices(['json']))
    .action(showStatus);
  for (const verb of verbs) {
    subcommand(verb, orders[verb].summary)
      .argument('<rollout>', rolloutHelp)
      .addOption(reasonOption())
      .action((name: string, options: OrderOptions) => order(verb, name, options));
  }
}
