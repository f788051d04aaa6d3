// These commands use only the Shoot, so they need no right to the store or its key.
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { InvalidArgumentError, Option, type Command } from 'commander';
import { workflowIdOf, type ObjectRef } from '../engine/operation.js';
import { formatDuration, parseDuration } from '../lib/duration.js';
import { PawlError } from '../lib/errors.js';
import { retryOnConflict } from '../lib/kube/edits.js';
import { conditionOf, idOf } from '../lib/kube/objects.js';
import type { KubeClient } from '../lib/kube/types.js';
import { idPatternOf } from '../operations/index.js';
import {
  backupAnnotations,
  openRequestOf,
  orderOf,
  orders,
  whyNotRestored,
} from '../operations/shoot/rules/backups/orders.js';
import { backupCondition } from '../operations/shoot/rules/backups/store.js';
import { lastSnapshotOf, whyNoSnapshot } from '../operations/shoot/rules/backups/schedule.js';
import { hasData } from '../operations/shoot/rules/record.js';
import { requestsAnnotation, requestsOf, withAnnotations } from '../operations/shoot/rules/requests.js';
import { gardenKinds, type Shoot } from '../operations/shoot/rules/types.js';
import { confirm } from './confirm.js';
import { kubeconfigOption, openControlPlane, type ClusterOptions } from './control-plane.js';
import { takeObject } from './object-name.js';
import { outputOption, type OutputOptions } from './output.js';
import { formatTable, printable, printableJson } from './terminal.js';

interface WaitOptions extends ClusterOptions {
  timeout: number;
}

interface RestoreOptions extends WaitOptions {
  empty?: boolean;
  newKeys?: boolean;
  yes?: boolean;
}

const asUser = { manager: 'pawl-cli' };

async function readShoot(garden: KubeClient, ref: ObjectRef): Promise<Shoot> {
  const shoot = await garden.get<Shoot>(idOf(gardenKinds.Shoot, ref.name, ref.namespace));
  if (!shoot) throw new PawlError('NotFound', `${workflowIdOf(ref)} does not exist`);
  return shoot;
}

async function awaitShoot(
  garden: KubeClient,
  ref: ObjectRef,
  timeout: number,
  isDone: (shoot: Shoot) => boolean,
): Promise<Shoot> {
  for (const deadline = Date.now() + timeout; Date.now() < deadline; await sleep(500)) {
    const shoot = await readShoot(garden, ref);
    if (isDone(shoot)) return shoot;
  }
  const advice = `The request stands. See: pawl status ${workflowIdOf(ref)}`;
  throw new PawlError('TimedOut', `it is not done after ${formatDuration(timeout)}. ${advice}`);
}

async function list(ref: ObjectRef, options: ClusterOptions & OutputOptions): Promise<void> {
  const shoot = await readShoot(openControlPlane(options), ref);
  const snapshots = shoot.status?.backup?.snapshots ?? [];
  if (options.output === 'json') return console.log(printableJson(snapshots));
  const rows = snapshots.map(({ id, takenAt, reason, version = '-', bytes }) => [
    ...[id, takenAt.replace(/\.\d+Z$/, 'Z'), reason, version, `${(bytes / 1024 ** 2).toFixed(1)} MiB`],
  ]);
  const header = ['SNAPSHOT', 'TAKEN', 'REASON', 'KUBERNETES', 'SIZE'];
  console.log(rows.length > 0 ? formatTable([header, ...rows]) : 'There is no snapshot.');
  const condition = conditionOf(shoot, backupCondition);
  if (condition?.status === 'False') console.error(printable(condition.message ?? ''));
}

async function take(ref: ObjectRef, options: WaitOptions): Promise<void> {
  const garden = openControlPlane(options);
  const shoot = await readShoot(garden, ref);
  const problem = whyNoSnapshot(shoot);
  if (problem) throw new PawlError('Refused', `no snapshot can be taken: ${problem}`);
  await garden.patch(
    shoot,
    { metadata: { annotations: { [backupAnnotations.snapshot]: randomUUID() } } },
    asUser,
  );
  // A later request may replace this one, and its answer is as good.
  const answered = await awaitShoot(garden, ref, options.timeout, (live) => !openRequestOf(live));
  const { snapshot, error = 'the request was withdrawn' } = answered.status?.backup?.request ?? {};
  if (!snapshot) throw new PawlError('Failed', error);
  console.log(printable(snapshot));
}

/** Returns the annotation's value, and what it will do. */
function orderFor(shoot: Shoot, wanted: string | undefined, options: RestoreOptions): [string, string] {
  if (!hasData(shoot))
    throw new PawlError('Refused', 'the shoot has never run, so it has nothing to restore');
  if (options.empty) return [orders.empty, 'Discard everything that is stored in'];
  if (options.newKeys)
    return [orders.newKeys, 'End the kubeconfigs and tokens that lost keys have signed for'];
  const snapshot =
    wanted === orders.latest
      ? lastSnapshotOf(shoot)
      : shoot.status?.backup?.snapshots?.find(({ id }) => id === wanted);
  if (!snapshot)
    throw new PawlError('NotFound', `the shoot has no snapshot "${wanted}". See: pawl snapshots list`);
  return [snapshot.id, `Undo every change since ${snapshot.takenAt} in`];
}

/** An order left behind by a failure would undo later writes whenever the shoot next works. Says what stands. */
const withdraw = (garden: KubeClient, ref: ObjectRef, order: string): Promise<string> =>
  retryOnConflict(async () => {
    const live = await readShoot(garden, ref);
    if (live.status?.backup?.restore) return 'The restore has begun, and goes on when the shoot is retried.';
    if (orderOf(live) !== order) return `See: pawl status ${workflowIdOf(ref)}`;
    if (live.status?.lastOperation?.state !== 'Failed')
      return 'The shoot is being retried, and the order stands.';
    await garden.replace(withAnnotations(live, { [backupAnnotations.restore]: undefined }), asUser);
    return 'Nothing was restored, and the order is withdrawn. Put that right, and run this command again.';
  });

async function restore(
  ref: ObjectRef,
  wanted: string | undefined,
  options: RestoreOptions,
  command: Command,
): Promise<void> {
  if ([wanted, options.empty, options.newKeys].filter(Boolean).length !== 1)
    command.error('error: give one of a snapshot, --empty and --new-keys');
  const garden = openControlPlane(options);
  const seen = await readShoot(garden, ref);
  const [order, effect] = orderFor(seen, wanted, options);
  if (!options.yes) await confirm(printable(`${effect} ${workflowIdOf(ref)}?`));
  await retryOnConflict(async () => {
    const live = await readShoot(garden, ref);
    if (live.metadata.uid !== seen.metadata.uid)
      throw new PawlError('Rejected', 'the Shoot was replaced meanwhile');
    // Together these two start an operation from its beginning, even on a shoot that has failed or is held.
    const requests = requestsAnnotation([...requestsOf(live), 'retry', 'reconcile']);
    await garden.replace(withAnnotations(live, { ...requests, [backupAnnotations.restore]: order }), asUser);
  });
  console.error(`Waiting for ${workflowIdOf(ref)}. The restore goes on if you leave.`);
  const ended = await awaitShoot(garden, ref, options.timeout, (live) => {
    const state = live.status?.lastOperation?.state;
    if (requestsOf(live).includes('reconcile')) return false;
    return state === 'Failed' || (state === 'Succeeded' && !orderOf(live) && !live.status?.backup?.restore);
  });
  const { state, description = '' } = ended.status?.lastOperation ?? {};
  if (state === 'Failed')
    throw new PawlError('Failed', `${description}\n${await withdraw(garden, ref, order)}`);
  const problem = whyNotRestored(seen, ended, order);
  if (problem) throw new PawlError('Failed', problem);
  console.log(printable(`${workflowIdOf(ref)} was restored: ${order}`));
}

const timeoutOption = (): Option =>
  new Option('--timeout <duration>', 'how long to wait').default(30 * 60_000, '30m').argParser((text) => {
    const ms = parseDuration(text) ?? 0;
    if (ms <= 0) throw new InvalidArgumentError('Expected a duration such as 10m.');
    return ms;
  });

export function define(command: Command): void {
  const about = (name: string, summary: string): Command =>
    takeObject(
      command.command(name).description(summary),
      '<object>',
      `${idPatternOf('shoot')}, or its name if that is unique`,
      ['shoot'],
    ).addOption(kubeconfigOption());
  about('list', "List a shoot's snapshots, newest first").addOption(outputOption()).action(list);
  about('take', 'Take a snapshot, and print its ID once it is verified')
    .addOption(timeoutOption())
    .action(take);
  about('restore', "Replace a shoot's data with a snapshot, after taking one of what it holds")
    .argument('[snapshot]', `an ID, or ${orders.latest}`)
    .option('--empty', 'start without any data')
    .option('--new-keys', 'keep the data, and replace lost CAs and signing keys that no backup holds')
    .option('-y, --yes', 'do not ask')
    .addOption(timeoutOption())
    .action(restore);
}
