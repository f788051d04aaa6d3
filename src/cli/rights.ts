import { type Command, Option } from 'commander';
import { toYaml } from '../lib/to-yaml.js';
import { certManagements } from '../operations/watcher/flags.js';
import { type Flags, parseFlags, UsageError } from '../process/flags/index.js';
import { serviceAccountOf } from './rights/account.js';
import { grantsOnSeed, grantsToPlan, grantsToRun } from './rights/needed.js';
import { rbacObjects } from './rights/objects.js';
import { withUsage } from './usage.js';

interface RightsOptions {
  serviceAccount: string;
  wiringNamespace?: string[];
  readOnly?: boolean;
  seed?: boolean;
}

/** Flags that Pawl needs to start, such as the watcher's image, may be left out. */
function flagsIn(words: string[], { wiringNamespace }: RightsOptions): Flags {
  const flags = parseFlags(words);
  if (!certManagements.some((known) => known === flags['cert-management']))
    throw new UsageError(`--cert-management must be one of ${certManagements.join(', ')}`);
  if (wiringNamespace && !flags['enable-webhook-wiring'])
    throw new UsageError('--wiring-namespace needs --enable-webhook-wiring');
  return flags;
}

async function rights(words: string[], options: RightsOptions, command: Command): Promise<void> {
  const account = withUsage(command, () => serviceAccountOf(options.serviceAccount));
  const flags = withUsage(command, () => flagsIn(words, options));
  const leaseNamespace = flags['leader-election-namespace'] || account.namespace;
  const grantsFor = options.seed ? grantsOnSeed : options.readOnly ? grantsToPlan : grantsToRun;
  const grants = await grantsFor({ flags, leaseNamespace, wiringNamespaces: options.wiringNamespace });
  const objects = withUsage(command, () => rbacObjects(grants, account));
  if (!flags['in-kcp-mode'] && !options.seed)
    console.error('With --in-kcp-mode=false, the account also needs rights to all that its modules contain.');
  console.log(
    objects.map((object) => toYaml(object, { noRefs: true, flowLevel: 3 }).trimEnd()).join('\n---\n'),
  );
}

export function define(command: Command): void {
  command
    .usage('--service-account <namespace>/<name> [options] [-- flags of pawl run]')
    .argument('[flags...]', 'the flags of pawl run, which say what is on')
    .requiredOption('--service-account <namespace/name>', 'the account to bind the roles to')
    .addOption(
      new Option('--wiring-namespace <name>', 'another namespace that has a WebhookWiring; may be repeated')
        .argParser((name, names: string[] = []) => [...names, name])
        .conflicts(['readOnly', 'seed']),
    )
    .addOption(new Option('--read-only', 'only what "pawl plan" needs').conflicts('seed'))
    .option('--seed', 'only what the user of --seed-kubeconfig needs on the seed')
    .action(rights);
}
