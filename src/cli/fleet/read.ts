// Reads the fleet's state. Temporal's part is returned even if the control plane is down.
import type { Client } from '@temporalio/client';
import { type ObjectRef, workflowIdOf } from '../../engine/operation.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { unfreezeAction } from '../../engine/progress.js';
import { lifecycleManager, shardOf } from '../../engine/shards.js';
import { describeSchedule } from '../../engine/temporal/schedules.js';
import { messageOf } from '../../lib/errors.js';
import { freezeOf } from '../../operations/rollout/rules/freeze.js';
import { freezeId } from '../../operations/rollout/rules/types.js';
import { describeFreeze } from '../freeze.js';
import { readModulesOf } from '../modules/query.js';
import { type Detail, detailOf } from './detail.js';
import { type Filter, matches } from './filters.js';
import { findObject, listObjects, noSuchObject } from './objects.js';
import { joinRows } from './rows.js';
import { readServers, withServer } from './servers.js';
import type { Row } from './types.js';
import { latestRun, listOpenRuns, progressOf, type Run } from './runs.js';

export interface Sources {
  client: Client;
  /** Rejects if the kubeconfig is unusable. */
  controlPlane(): Promise<KubeClient>;
}

export interface Reading {
  /** Why some objects could not be read. */
  unreadable?: string;
  /** What else the reader must know, such as a freeze. */
  notices?: string[];
}

export interface StatusReport extends Reading {
  /** The rows that match the filter. */
  rows: Row[];
  all: Row[];
  openRuns: Run[];
}

export interface One extends Reading {
  detail: Detail;
}

export function adviceOn(
  { kind, state, freeze, servedBy, nextAction }: Detail,
  object: KubeObject | undefined,
): string | undefined {
  if (servedBy === lifecycleManager) return 'Pawl leaves it to Lifecycle Manager.';
  const isStranded = servedBy === 'nobody' && object && shardOf(object);
  if (isStranded) return 'Start its shard, or move it with "pawl migrate".';
  // A run that was waiting or failing before the freeze has not met it yet.
  const isFrozen = freeze?.allWrites && kind !== 'rollout' && ['Waiting', 'Retrying'].includes(state);
  return isFrozen ? unfreezeAction : nextAction;
}

export const noticesIn = ({ notices = [], unreadable }: Reading): string[] => [
  ...notices,
  ...(unreadable ? [`warning: only runs are shown for what cannot be read: ${unreadable}`] : []),
];

/** For `.catch()` of a read that the rest can do without. */
const warnIn =
  (notices: string[], what: string) =>
  (error: unknown): undefined =>
    void notices.push(`warning: cannot tell ${what}: ${messageOf(error)}`);

const readFreeze = (controlPlane: KubeClient, notices: string[]): Promise<KubeObject | undefined> =>
  controlPlane.get(freezeId).catch(warnIn(notices, 'whether the fleet is frozen'));

/** The kinds whose versions a freeze stops. */
const versionedKinds = ['kyma', 'mandatory', 'rollout'];

/** One list of each kind and one of the open runs, however large the fleet. */
export async function readFleet({ client, controlPlane }: Sources, filter: Filter): Promise<StatusReport> {
  const [{ stored, failures }, openRuns] = await Promise.all([
    controlPlane().then(
      (cluster) => listObjects(cluster, filter.kind, (kind) => describeSchedule(client, kind).then(Boolean)),
      (error: unknown) => ({ stored: [], failures: [error] }),
    ),
    listOpenRuns(client),
  ]);
  const objects = new Map(stored.map(({ ref, object }) => [workflowIdOf(ref), object]));
  const kymas = stored.filter(({ ref }) => ref.kind === 'kyma').map(({ object }) => object);
  const servers = kymas.length > 0 ? await readServers(client, await controlPlane(), kymas) : undefined;
  const all = joinRows(stored, openRuns, servers);
  const now = Date.now();
  const rows = all.filter((row) => matches(filter, row, objects.get(row.object), now));
  return { rows, all, openRuns, unreadable: failures.length > 0 ? messageOf(failures[0]) : undefined };
}

export async function readStatus(sources: Sources, filter: Filter): Promise<StatusReport> {
  const report = await readFleet(sources, filter);
  // A control plane that gave nothing has had its warning, and would only be waited for again.
  if (report.unreadable && report.all.every(({ status }) => !status)) return report;
  const notices: string[] = [];
  const freeze = await readFreeze(await sources.controlPlane(), notices);
  return { ...report, notices: freeze ? [describeFreeze(freeze)] : notices };
}

async function readSurroundings(
  controlPlane: KubeClient,
  { kind }: ObjectRef,
  object: KubeObject,
  notices: string[],
): Promise<Pick<Detail, 'modules' | 'freeze'>> {
  const [stored, modules] = await Promise.all([
    readFreeze(controlPlane, notices),
    kind === 'kyma'
      ? readModulesOf(controlPlane, object).catch(warnIn(notices, 'which modules it runs'))
      : undefined,
  ]);
  const freeze = stored && freezeOf(stored);
  return { modules, freeze: freeze?.allWrites || versionedKinds.includes(kind) ? freeze : undefined };
}

export async function readOne({ client, controlPlane }: Sources, ref: ObjectRef): Promise<One> {
  const run = await latestRun(client, ref);
  let unreadable: string | undefined;
  const found = controlPlane().then((cluster) => findObject(cluster, ref));
  const [object, progress] = await Promise.all([
    run ? found.catch((error: unknown) => void (unreadable = messageOf(error))) : found,
    run && progressOf(client, run),
  ]);
  if (!object && !run) throw noSuchObject(ref);
  const servers =
    object && ref.kind === 'kyma' ? await readServers(client, await controlPlane(), [object]) : undefined;
  const detail = withServer(detailOf(ref, object, run, progress), object ?? undefined, servers);
  const notices: string[] = [];
  const surroundings = object && (await readSurroundings(await controlPlane(), ref, object, notices));
  const nextAction = adviceOn({ ...detail, ...surroundings }, object);
  return { detail: { ...detail, nextAction, ...surroundings }, unreadable, notices };
}
