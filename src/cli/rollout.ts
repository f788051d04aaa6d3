import type { Command } from 'commander';
import { type Rollout, type RolloutStatus, type Verb, verbs } from '../operations/rollout/rules/types.js';
import { obeyed } from '../operations/rollout/rules/orders.js';
import { retryOnConflict } from '../lib/kube/edits.js';
import type { KubeClient } from '../lib/kube/types.js';
import { parseFlags } from '../process/flags/index.js';
import { PawlError } from '../lib/errors.js';
import { kubeconfigOption, openControlPlane } from './control-plane.js';
import { reasonOption } from './freeze.js';
import { callerName } from './identity.js';
import { jsonOption, sampleOption } from './plan/options.js';
import { renderPreview } from './plan/render.js';
import { noticesOn, orders, refusalOf } from './rollout/orders.js';
import {
  findRollout,
  nameOf,
  namespaceOption,
  rolloutHelp,
  type RolloutOptions,
  selectionOf,
} from './rollout/records.js';
import { showStatus } from './rollout/status.js';
import { printable, printableJson } from './terminal.js';
import { withUsage } from './usage.js';

interface OrderOptions extends RolloutOptions {
  reason?: string;
}

interface RollbackOptions extends OrderOptions {
  dryRun?: boolean;
  sample: number;
  output?: 'json';
}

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
    if (!record || record.status?.startedAt !== seen.status?.startedAt)
      throw new PawlError('Rejected', 'another rollout has just begun in its place; look at its status');
    const status = obeyed(record, { verb, by, at: new Date().toISOString(), reason });
    await client.replace({ ...record, status }, { manager: 'pawl-cli' });
    return status;
  });
}

async function order(verb: Verb, name: string, options: OrderOptions): Promise<void> {
  const client = openControlPlane(options);
  const record = await findRollout(client, selectionOf(name, options), verb);
  const notices = await noticesOn(client, verb, record);
  const status = await giveOrder(client, verb, record, options.reason).catch((error: unknown) => {
    throw refusalOf(verb, record, error);
  });
  console.log(printable(`${nameOf(record)}: ${orders[verb].done(status)}`));
  for (const notice of notices) console.log(printable(notice));
}

async function rollBack(
  name: string,
  words: string[],
  options: RollbackOptions,
  command: Command,
): Promise<void> {
  if (!options.dryRun) {
    if (words.length > 0 || options.output || command.getOptionValueSource('sample') !== 'default')
      command.error('error: give one rollout; --sample, --output and the flags of pawl run need --dry-run');
    return order('rollback', name, options);
  }
  const flags = withUsage(command, () => parseFlags(words));
  const { dryRunRollback } = await import('./rollout/dry-run.js');
  const found = await dryRunRollback(name, options, flags);
  // The notices say so when no cluster would go back.
  const shown = { ...found, affected: found.affected?.length ? found.affected : undefined };
  console.log(options.output ? printableJson(found) : renderPreview(shown));
}

export function define(command: Command): void {
  const subcommand = (name: string, summary: string): Command =>
    command.command(name).description(summary).addOption(namespaceOption()).addOption(kubeconfigOption());

  subcommand('status', "Show each rollout's waves, failures and deferred clusters")
    .argument('[rollout]', rolloutHelp)
    .option('-w, --watch', 'keep drawing it until interrupted')
    .addOption(jsonOption())
    .action(showStatus);
  for (const verb of verbs) {
    const ordering = subcommand(verb, orders[verb].summary)
      .argument('<rollout>', rolloutHelp)
      .addOption(reasonOption());
    if (verb !== 'rollback')
      ordering.action((name: string, options: OrderOptions) => order(verb, name, options));
    else
      ordering
        .usage('[options] <rollout> [-- flags of pawl run]')
        .argument('[flags...]', 'for --dry-run, as for "pawl plan"')
        .option('--dry-run', 'show what would go back, and write nothing')
        .addOption(sampleOption())
        .addOption(jsonOption())
        .action(rollBack);
  }
}
