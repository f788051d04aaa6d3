import { expect } from 'vitest';
import { leaseId } from '../../../src/engine/lease.js';
import { kinds, microTimestamp } from '../../../src/lib/kube/objects.js';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { eventually, type World } from '../../support/index.js';
import { asUser } from '../../support/kyma.js';

export const skipLabel = 'operator.kyma-project.io/skip-reconciliation';

/** Stands in for Lifecycle Manager's election, which needs a pod. With no holder it is free for Pawl. */
export const setLeaseHolder = (world: World, holderIdentity: string) =>
  world.controlPlane.client.apply(
    {
      ...leaseId('kcp-system'),
      spec: { holderIdentity, leaseDurationSeconds: 3600, renewTime: microTimestamp(new Date()) },
    },
    asUser,
  );

export async function migrate(world: World, ...args: string[]) {
  const result = await world.pawl(['migrate', '--yes', ...args]);
  expect(result, result.stderr).toMatchObject({ code: 0 });
  return result.stdout;
}

/** Each Kyma's name, and who `pawl status` says serves it. */
export async function servers(world: World) {
  const { stdout } = await world.pawl(['status', '--kind', 'kyma', '-o', 'json']);
  return Object.fromEntries(
    JSON.parse(stdout).map(({ object, servedBy }) => [object.split('/')[2], servedBy]),
  );
}

export async function namesIn(world: World, shard: string) {
  const kymas = await world.controlPlane.client.list(kymaKinds.Kyma, { labels: { 'pawl.dev/shard': shard } });
  return kymas.map(({ metadata }) => metadata.name);
}

/** Waits until the shard has finished a run for the Kyma, and none is open. */
export const convergesIn = (kyma, taskQueue: string) =>
  eventually(async () => {
    await kyma.converges();
    expect(await kyma.handle().describe()).toMatchObject({ taskQueue, status: { name: 'COMPLETED' } });
  });

/** Whatever would show that a pod had been restarted, but for those of the module `except`. */
export async function podsOn(runtimes, except = 'none') {
  const lists = runtimes.map(async ({ name, client }) => {
    const objects = [
      ...(await client.list(kinds.Deployment)),
      ...(await client.list(kinds.Pod).catch(() => [])),
    ];
    return objects
      .filter(({ metadata }) => !metadata.name.includes(except))
      .map(({ kind, metadata, spec }) => [`${name} ${kind} ${metadata.name}`, [metadata.uid, spec.template]]);
  });
  return Object.fromEntries((await Promise.all(lists)).flat());
}

/** Edits the runtime's own Kyma until the control plane hears of it. With no sweep, only its watcher can tell. */
export async function reportsEdit(kyma, channel: string) {
  await eventually(async () => {
    await kyma.edit((spec) => ({ channel, skipMaintenanceWindows: !spec.skipMaintenanceWindows }));
    await eventually(async () => expect((await kyma.read()).status.activeChannel).toBe(channel), {
      timeoutMs: 10_000,
    });
  });
}
