// Who serves each Kyma: a shard of Pawl, Lifecycle Manager, or nobody.
import type { Client } from '@temporalio/client';
import { processFlags } from '../../engine/flags/process.js';
import { holderOf, type Lease, leaseId, lifecycleManagerRuns } from '../../engine/lease.js';
import { lifecycleManager, shardOf, shardQueueOf } from '../../engine/shards.js';
import { hasPollers } from '../../engine/temporal/pollers.js';
import { describeSchedule } from '../../engine/temporal/schedules.js';
import { PawlError } from '../../lib/errors.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { controlPlaneNamespace } from '../../operations/kyma/rules/names.js';
import { isMoved, lifecycleManagersShare } from '../../operations/kyma/rules/serving.js';
import type { Row } from './types.js';

export interface Servers {
  /** Undefined if its Lease could not be read. */
  lifecycleManagerRuns?: boolean;
  /** The shards whose workers are polling, which they do only while their starter leads. */
  working: Set<string>;
}

export const serverNameOf = (shard: string): string => (shard ? `pawl/${shard}` : 'pawl');

const readLease = (controlPlane: KubeClient): Promise<Servers['lifecycleManagerRuns']> =>
  controlPlane.get<Lease>(leaseId(controlPlaneNamespace)).then(
    (lease) => lifecycleManagerRuns(holderOf(lease)),
    () => undefined,
  );

export async function readServers(
  client: Client,
  controlPlane: KubeClient,
  kymas: KubeObject[],
): Promise<Servers> {
  const working = new Set<string>();
  for (const shard of new Set(kymas.map(shardOf))) {
    const { taskQueue = shardQueueOf(processFlags.flags['task-queue'].default, shard) } =
      (await describeSchedule(client, 'kyma', shard))?.action ?? {};
    if (await hasPollers(client, taskQueue)) working.add(shard);
  }
  return { working, lifecycleManagerRuns: await readLease(controlPlane) };
}

export function serverOf(kyma: KubeObject, servers: Servers): Pick<Row, 'servedBy' | 'unserved'> {
  const [shard, theyRun] = [shardOf(kyma), servers.lifecycleManagerRuns];
  const nobody = (unserved: string): Pick<Row, 'servedBy' | 'unserved'> => ({ servedBy: 'nobody', unserved });
  if (theyRun && lifecycleManagersShare(kyma) === 'all')
    return {
      servedBy: lifecycleManager,
      unserved: `it has lost its skip label: run "pawl migrate --to ${shard}" or --back`,
    };
  if (theyRun && !shard && !isMoved(kyma)) return { servedBy: lifecycleManager };
  if (servers.working.has(shard) && (shard || !theyRun)) return { servedBy: serverNameOf(shard) };
  if (shard) return nobody(`the shard ${shard} has no worker`);
  if (isMoved(kyma)) return nobody('its move is not finished: run "pawl migrate" again');
  return theyRun === undefined
    ? { servedBy: 'unknown' }
    : nobody('neither Pawl nor Lifecycle Manager is at work');
}

/** For an order that only Pawl obeys. A Lease that cannot be read must not keep anybody from giving it. */
export async function assertNotLifecycleManagers(
  controlPlane: KubeClient,
  kyma: KubeObject,
  consequence: string,
): Promise<void> {
  const servers = { working: new Set<string>(), lifecycleManagerRuns: await readLease(controlPlane) };
  if (serverOf(kyma, servers).servedBy !== lifecycleManager) return;
  const { namespace, name } = kyma.metadata;
  throw new PawlError('Rejected', `kyma/${namespace}/${name} is served by Lifecycle Manager, ${consequence}`);
}

/** Lifecycle Manager's Kymas need no run, so they are not `Pending`. */
export function withServer<R extends Row>(
  row: R,
  object: KubeObject | undefined,
  servers: Servers | undefined,
): R {
  if (row.kind !== 'kyma' || !object || !servers) return row;
  const server = serverOf(object, servers);
  return { ...row, ...server, ...(server.servedBy === lifecycleManager && { state: 'Skipped' }) };
}
