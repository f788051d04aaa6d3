import { setTimeout as sleep } from 'node:timers/promises';
import { parsePolicy } from '../../domain/rollout/policy.js';
import { freezeId, type Rollout, rolloutKinds } from '../../domain/rollout/types.js';
import { ignoreAbsent } from '../../kube/errors.js';
import type { KubeClient } from '../../kube/types.js';
import { messageOf } from '../../support/errors.js';
import { openControlPlane } from '../control-plane.js';
import { describeFreeze } from '../freeze.js';
import { printable, printableJson } from '../terminal.js';
import { findRollouts, type RolloutOptions, type Selection, selectionOf } from './records.js';
import { renderRollout } from './render.js';

export interface StatusOptions extends RolloutOptions {
  watch?: boolean;
  output?: 'json';
}

interface Overview {
  frozen: boolean;
  notices: string[];
  rollouts: Rollout[];
}

const refreshMs = 1000;
const clearScreen = '\x1b[H\x1b[2J';

const noPolicy = 'There is no RolloutPolicy, so a new version goes to every cluster at once.';
const noRecord =
  'Pawl has recorded no rollout. If the policy covers a module of the catalog, check that Pawl is running ' +
  'and has the rights in deploy/rbac/rollouts.yaml. Until then those modules keep their versions.';

async function readOverview(client: KubeClient, selection: Selection): Promise<Overview> {
  const [freeze, policies = [], rollouts] = await Promise.all([
    client.get(freezeId),
    client.list(rolloutKinds.RolloutPolicy, { namespace: selection.namespace }).catch(ignoreAbsent),
    findRollouts(client, selection),
  ]);
  const notices = [
    freeze && describeFreeze(freeze),
    ...policies.map(parsePolicy).map((rule) => 'invalid' in rule && rule.invalid),
    policies.length === 0 ? noPolicy : rollouts.length === 0 && noRecord,
  ];
  return { frozen: !!freeze, notices: notices.filter((notice) => typeof notice === 'string'), rollouts };
}

function render({ frozen, notices, rollouts }: Overview, { output }: StatusOptions): string {
  if (!output) return [...notices.map(printable), ...rollouts.map(renderRollout)].join('\n\n');
  const records = rollouts.map(({ metadata, spec, status }) => ({
    namespace: metadata.namespace,
    ...spec,
    ...status,
    releases: undefined,
  }));
  return printableJson({ frozen, notices, rollouts: records });
}

export async function showStatus(name: string | undefined, options: StatusOptions): Promise<void> {
  const client = openControlPlane(options);
  const selection = selectionOf(name, options);
  const picture = async (): Promise<string> => render(await readOverview(client, selection), options);
  if (!options.watch) return console.log(await picture());

  // A rollout that was only just released may have no record yet.
  let shown = '';
  while (process.stdout.writable) {
    const next = await picture().catch((error: unknown) => printable(`Trying again: ${messageOf(error)}`));
    if (next !== shown) console.log(process.stdout.isTTY ? clearScreen + next : `${next}\n`);
    shown = next;
    await sleep(refreshMs);
  }
}
