// Systematic faults in the manner of Sieve (OSDI 2022). See docs/explanation/chaos.md.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { convergedOf } from '../../../src/engine/annotations.js';
import { signalChanged } from '../../../src/engine/temporal/signal.js';
import { mapLimited } from '../../../src/lib/concurrency.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { sampleModule } from '../../../src/sandbox/modules/sample.js';
import { type FaultProxy, startProxy } from '../../chaos/proxy.js';
import { noSweep, startWorld, type World } from '../../support/index.js';
import { asUser, kymaIn } from '../../support/kyma.js';
import { patiently } from '../rollouts/support.js';
import { endStateOf } from './end-state.js';

/** Cluster n is disturbed after its nth write, and cluster 0 never. */
const clusters = 52;
const name = 'billing';
const dropped = { ...idOf(kinds.ConfigMap, 'dropped', 'kyma-system'), data: { a: 'b' } };
const added = sampleModule({ name: 'added', version: '1.0.0' });

describe.each(['stopped', 'stale'] as const)('a worker that is %s after each write in turn', (fault) => {
  let world: World;
  let proxy: FaultProxy;
  let worker;
  let fleet;
  let kymas;

  async function startRole(command) {
    const kubeconfig = join(world.dir, `${command}.kubeconfig`);
    await writeFile(kubeconfig, proxy.kubeconfigFor(world.controlPlane.name, command));
    const flags = {
      ...{ kubeconfig, 'enable-kcp-watcher': false, 'kyma-requeue-success-interval': noSweep },
      ...{ 'failure-base-delay': '1h', 'failure-max-delay': '1h' },
    };
    const process = await world.startPawl({ command, flags });
    await process.ready;
    return process;
  }

  const signalAll = (some = fleet) =>
    mapLimited(some, 8, (kyma) =>
      signalChanged(
        world.temporal.client,
        'pawl',
        { kind: 'kyma', namespace: 'kcp-system', name: kyma.name },
        'test',
      ),
    );

  function runs(kyma, version) {
    const live = kymas.get(kyma.name);
    return (
      !!live &&
      !!convergedOf(live) &&
      live.status?.state === 'Ready' &&
      live.status.modules?.[0]?.version === version
    );
  }

  /** Makes a change, disturbs it everywhere, and expects every cluster to end as the undisturbed one did. */
  async function disturb(change, version) {
    const firstWrite = proxy.writes.length;
    const writesOf = (kyma) =>
      proxy.writes.slice(firstWrite).filter(({ writer }) => writer?.workflowId === kyma.workflowId);
    const isCutOff = (kyma) => !!kyma && kyma.index > 0 && writesOf(kyma).length >= kyma.index;
    const matches = ({ writer }) =>
      isCutOff(fleet.find(({ workflowId }) => workflowId === writer?.workflowId));
    // The write is stored, and Pawl hears neither of that nor of anything after it.
    for (const stage of ['reply', 'request']) proxy.traps.add({ stage, matches, spring: () => 'reset' });
    await change();
    await patiently(() =>
      expect(
        fleet.filter((kyma) => !isCutOff(kyma) && !runs(kyma, version)).map(({ index }) => index),
      ).toEqual([]),
    );
    expect(isCutOff(fleet[1])).toBe(true);
    expect(isCutOff(fleet.at(-1)), 'there are fewer clusters than writes').toBe(false);

    const cutOff = fleet.filter(isCutOff);
    const resumeWatches = fault === 'stale' ? proxy.pauseWatches('worker') : undefined;
    if (fault === 'stopped') await worker.stop('SIGKILL');
    proxy.traps.clear();
    if (fault === 'stopped') worker = await startRole('worker');
    await signalAll(cutOff);
    await patiently(() =>
      expect(fleet.filter((kyma) => !runs(kyma, version)).map(({ index }) => index)).toEqual([]),
    );
    await mapLimited(fleet, 4, (kyma) => kyma.converges());
    resumeWatches?.();

    const deletionsOf = (kyma) =>
      new Set(
        writesOf(kyma).flatMap(({ method, object }) =>
          method === 'DELETE' ? object.replaceAll(kyma.name, '') : [],
        ),
      );
    const wanted = await endStateOf(world, fleet[0]);
    for (const kyma of fleet.slice(1)) {
      expect(await endStateOf(world, kyma), kyma.name).toEqual(wanted);
      expect(deletionsOf(kyma), kyma.name).toEqual(deletionsOf(fleet[0]));
    }
    return wanted;
  }

  beforeAll(async () => {
    world = await startWorld({ runtimes: 0, simulated: clusters });
    proxy = await startProxy(world);
    fleet = world.simulated.map((runtime, index) => ({
      ...kymaIn(world, `cluster-${index}-x`, runtime),
      index,
    }));
    const stop = new AbortController();
    world.onStop(() => stop.abort());
    kymas = world.controlPlane.client.watch(kymaKinds.Kyma, { namespace: 'kcp-system', signal: stop.signal });
    await world.addModule({ name, objects: ({ objects }) => [...objects, dropped] });
    [worker] = await Promise.all([startRole('worker'), startRole('starter')]);
  });
  afterAll(() => world?.stop());

  test('installs', async () => {
    const add = (kyma) =>
      world.addKyma(kyma.name, proxy.kubeconfigFor(kyma.runtime.name), { modules: [name] });
    const { runtime } = await disturb(() => mapLimited(fleet, 8, add), '1.0.0');
    expect(runtime).toHaveProperty(['ConfigMap/dropped']);
  });

  test('upgrades', async () => {
    const objects = (sample) => [...sample.objects, added.crd];
    const { runtime } = await disturb(() => world.addModule({ name, version: '2.0.0', objects }), '2.0.0');
    expect(runtime).not.toHaveProperty(['ConfigMap/dropped']);
  });

  test("rolls back, and keeps a user's resource of a CRD that the upgrade added", async () => {
    await mapLimited(fleet, 8, ({ runtime }) => runtime.client.create(added.defaultCr, asUser));
    const rollBack = async () => {
      const { stderr, code } = await world.pawl(['rollout', 'rollback', `${name}/regular`]);
      expect(code, stderr).toBe(0);
    };
    await disturb(rollBack, '1.0.0');
    for (const { runtime } of fleet) expect(await runtime.client.get(added.defaultCr)).toBeDefined();
  });

  test('removes, and keeps that resource', async () => {
    const remove = async () => {
      await mapLimited(fleet, 8, (kyma) => kyma.disable(name));
      await signalAll();
    };
    const { runtime } = await disturb(remove, undefined);
    expect(runtime).not.toHaveProperty([`Deployment/${name}-manager`]);
    for (const { runtime } of fleet) expect(await runtime.client.get(added.defaultCr)).toBeDefined();
  });
});
