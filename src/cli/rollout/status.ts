import { setTimeout as sleep } from 'node:timers/promises';
import { governanceOf } from '../../operations/rollout/rules/preview/governance.js';
import type { Governance } from '../../operations/rollout/rules/preview/types.js';
import type { Gate } from '../../operations/rollout/rules/gate.js';
import { blockingNotes } from '../../operations/rollout/rules/policy-faults.js';
import { freezeId, type Rollout, rolloutKinds, trackOfRecord } from '../../operations/rollout/rules/types.js';
import { ignoreAbsent } from '../../lib/kube/errors.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { messageOf } from '../../lib/errors.js';
import { openControlPlane } from '../control-plane.js';
import { describeFreeze } from '../freeze.js';
import { printable, printableJson } from '../terminal.js';
import { readUnknownModules } from './policy-notes.js';
import { listRollouts, type RolloutOptions, selectedAmong, type Selection, selectionOf } from './records.js';
import { isIdle, renderIdle, renderRollout } from './render.js';

export interface StatusOptions extends RolloutOptions {
  watch?: boolean;
  output?: 'json';
}

export interface Overview {
  gate: Gate;
  freeze?: KubeObject;
  notices: string[];
  shown: Rollout[];
  /** True if the user named a module, so even its idle rollouts are shown in full. */
  named: boolean;
}

const refreshMs = 1000;
const clearScreen = '\x1b[H\x1b[2J';

const noPolicy =
  'There is no RolloutPolicy, so a new version goes to a few clusters and then to all, and halts if most fail.';
const noRecord =
  'Pawl has recorded no rollout. If the catalog has a module, check that "pawl install" has been run, and that ' +
  'Pawl is running and has the rights that "pawl rights" prints.';

export async function readOverview(client: KubeClient, selection: Selection): Promise<Overview> {
  const { namespace, module } = selection;
  // Read all records, because the rule that governs one depends on the others.
  const [freeze, policies = [], rollouts] = await Promise.all([
    client.get(freezeId),
    client.list(rolloutKinds.RolloutPolicy, { namespace }).catch(ignoreAbsent),
    listRollouts(client, namespace),
  ]);
  const unknown = await readUnknownModules(client, policies, namespace).catch((error: unknown) => [
    `The modules that policies name were not checked: ${messageOf(error)}`,
  ]);
  const notices = [
    ...(freeze ? [describeFreeze(freeze)] : []),
    ...blockingNotes(policies),
    ...unknown,
    ...(rollouts.length === 0 ? [noRecord] : policies.length === 0 ? [noPolicy] : []),
  ];
  const gate = { frozen: !!freeze, policies, rollouts, recorded: true };
  return { gate, freeze, notices, shown: selectedAmong(rollouts, selection), named: !!module };
}

export function renderOverview({ gate, notices, shown, named }: Overview, output?: 'json'): string {
  const governance = (record: Rollout): Governance => governanceOf(gate, trackOfRecord(record));
  if (output) {
    const rollouts = shown.map((record) => ({
      ...{ namespace: record.metadata.namespace, ...record.spec, ...record.status },
      ...{ releases: undefined, governance: governance(record) },
    }));
    return printableJson({ frozen: gate.frozen, notices, rollouts });
  }
  const idle = named ? [] : shown.filter(isIdle);
  // Rollouts that need a person come last, so they stay on screen after a long list.
  return [
    idle.length > 0 && renderIdle(idle, governance),
    ...shown.filter((each) => !idle.includes(each)).map((each) => renderRollout(each, governance(each))),
    notices.map(printable).join('\n'),
  ]
    .filter(Boolean)
    .join('\n\n');
}

export async function showStatus(name: string | undefined, options: StatusOptions): Promise<void> {
  const client = openControlPlane(options);
  const selection = selectionOf(name, options);
  const picture = async (): Promise<string> =>
    renderOverview(await readOverview(client, selection), options.output);
  if (!options.watch) return console.log(await picture());

  // Errors do not end the watch, because a release that was just made may have no record yet.
  let shown = '';
  while (process.stdout.writable) {
    const next = await picture().catch((error: unknown) => printable(`Trying again: ${messageOf(error)}`));
    if (next !== shown) console.log(process.stdout.isTTY ? clearScreen + next : `${next}\n`);
    shown = next;
    await sleep(refreshMs);
  }
}
