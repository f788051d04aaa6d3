// Parses doctor's options by hand, since Commander would read `-oci-registry-host` as `-o ci-registry-host`.
import { type FlagName, type Flags, UsageError } from '../../process/flags/index.js';
import { flagsByName } from '../../process/flags/tables.js';
import { parseDuration } from '../../lib/duration.js';
import { type ServiceAccount, serviceAccountOf } from '../rights/account.js';

export interface DoctorOptions {
  asJson: boolean;
  serviceAccount?: ServiceAccount;
  timeoutMs: number;
}

export const ownHelp = `Give it the flags of "pawl run" (see its --help), from which it knows what is on. Its own are:
  --service-account <namespace>/<name>  check this account's rights instead of yours
  --check-timeout <duration>            each check's deadline (default 20s)
  -o, --output <table|json>             how to print`;

/** These flags only say where Pawl is, not how it is configured. */
const locators = ['kubeconfig', 'task-queue', 'shard', 'leader-election-namespace'];

/** Whether any real setting was given. Pawl cannot start on defaults alone, so they describe nothing. */
export const describesPawl = (flags: Flags): boolean =>
  [...flagsByName.keys()].some((name) => !locators.includes(name) && flags.given(name as FlagName));

/** Doctor's own options, and the rest as it was typed. */
export function splitArguments(args: string[]): { options: DoctorOptions; runArgs: string[] } {
  const own = new Map<string, string>();
  const [rest, runArgs]: [string[], string[]] = [[...args], []];
  for (let arg = rest.shift(); arg !== undefined; arg = rest.shift()) {
    const [, name, inline] = /^--?(o|output|service-account|check-timeout)(?:=(.*))?$/s.exec(arg) ?? [];
    if (name) own.set(name === 'o' ? 'output' : name, inline ?? rest.shift() ?? '');
    else runArgs.push(arg);
  }
  const {
    output = 'table',
    'service-account': account,
    'check-timeout': timeout = '20s',
  } = Object.fromEntries(own);
  const timeoutMs = parseDuration(timeout) ?? 0;
  if (timeoutMs <= 0) throw new UsageError('--check-timeout must be a duration such as 20s');
  if (output !== 'table' && output !== 'json') throw new UsageError('--output must be table or json');
  const serviceAccount = account === undefined ? undefined : serviceAccountOf(account);
  return { options: { asJson: output === 'json', serviceAccount, timeoutMs }, runArgs };
}
