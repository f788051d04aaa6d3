// Reads the fleet's state. Temporal's part is returned even if the control plane is down.
import type { Client } from '@temporalio/client';
import { type ObjectRef, workflowIdOf } from '../../engine/operation.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { lifecycleManager, shardOf } from '../../engine/shards.js';
import { describeSchedule } from '../../engine/temporal/schedules.js';
import { messageOf } from '../../lib/errors.js';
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

export interface StatusReport {
  /** The rows that match the filter. */
  rows: Row[];
  all: Row[];
  openRuns: Run[];
  /** Why some objects could not be listed. */
  unreadable?: string;
}

export interface One {
  detail: Detail;
  unreadable?: string;
}

function adviceOn({ servedBy, nextAction }: Detail, object: KubeObject | undefined): string | undefined {
  if (servedBy === lifecycleManager) return 'Pawl leaves it to Lifecycle Manager.';
  const isStranded = servedBy === 'nobody' && object && shardOf(object);
  return isStranded ? 'Start its shard, or move it with "pawl migrate".' : nextAction;
}

export const incompleteWarning = (unreadable: string): string =>
  `warning: only runs are shown for what cannot be read: ${unreadable}`;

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
  const nextAction = adviceOn(detail, object);
  return {
    detail: { ...detail, nextAction },
    unreadable,
  };
}
