// The moving guide beside the real Lifecycle Manager, on ten real API servers with stand-in pods.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { kinds } from '../../../src/lib/kube/objects.js';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { loopback } from '../../../src/sandbox/host/ports.js';
import { isWrite } from '../../../src/sandbox/servers/audit.js';
import { eventually, startWorld, type World } from '../../support/index.js';
import { kymaIn } from '../../support/kyma.js';
import { skipping } from '../../support/node/machine.js';
import { convergesIn, migrate, namesIn, podsOn, reportsEdit, setLeaseHolder } from '../shards/support.js';
import {
  installLifecycleManagerCrds,
  startLifecycleManager,
  whyNoLifecycleManager,
} from './lifecycle-manager-process.js';

const timeout = 10 * 60_000;
const channel = ['regular', 'fast'];
// Neither looks by itself, so only a watcher can bring news of an edit.
const noPeriod = { 'kyma-requeue-success-interval': '24h', 'module-upgrade-rollout-max-delay': '1s' };

describe.skipIf(skipping(whyNoLifecycleManager))('moving from Lifecycle Manager', { timeout }, () => {
  let world: World;
  let before;
  const kymas = {};
  const all = () => Object.values(kymas);
  const patiently = (check) => eventually(check, { timeoutMs: 300_000, intervalMs: 1000 });
  const allRun = (version) =>
    patiently(async () => {
      for (const kyma of all()) {
        expect(await kyma.module('app'), kyma.name).toMatchObject({ version, state: 'Ready' });
        expect((await kyma.read()).status.state).toBe('Ready');
      }
    });
  const release = (version) => world.releaseModule({ name: 'app', version, channel });
  const nothingRestarted = async () => expect(await podsOn(world.runtimes, 'app')).toEqual(before);

  beforeAll(async () => {
    world = await startWorld({ runtimes: 10, crds: installLifecycleManagerCrds });
    for (const name of ['app', 'steady']) await world.addModule({ name, channel });
    for (const version of ['2.0.0', '3.0.0']) await world.addModule({ name: 'app', version, channel: [] });
    const { flags, services } = await startLifecycleManager(world, noPeriod);
    await setLeaseHolder(world, 'klm-controller-manager_1');
    for (const [index, runtime] of world.runtimes.entries()) {
      await world.addKyma(`k${index}`, runtime, { modules: ['app', 'steady'] });
      kymas[`k${index}`] = kymaIn(world, `k${index}`, runtime);
    }
    const port = await world.ports.any();
    services.set('pawl-a', port);
    const listener = {
      'listener-service': 'pawl-a.kcp-system:8082',
      'kyma-skr-listener-bind-address': `${loopback}:${port}`,
    };
    await (
      await world.startPawl({
        flags: { ...flags, ...noPeriod, ...listener, shard: 'a', 'leader-elect': true },
      })
    ).ready;
    await allRun('1.0.0');
    before = await podsOn(world.runtimes, 'app');
  }, timeout);
  afterAll(() => world?.stop());

  test('one moves, and each manager hears from its own runtimes', async () => {
    await migrate(world, 'kyma/kcp-system/k0', '--to', 'a');
    await convergesIn(kymas.k0, 'a.pawl');
    await Promise.all([reportsEdit(kymas.k0, 'fast'), reportsEdit(kymas.k1, 'fast')]);
    await nothingRestarted();
  });

  test('five move during a release, and then all', async () => {
    await release('2.0.0');
    await migrate(world, '--to', 'a', '--percent', '50');
    expect(await namesIn(world, 'a')).toHaveLength(5);
    await migrate(world, '--to', 'a');
    await allRun('2.0.0');
    for (const kyma of all()) await convergesIn(kyma, 'a.pawl');
    await nothingRestarted();
  });

  test('they go back during the next, and Lifecycle Manager hears from them again', async () => {
    await release('3.0.0');
    await migrate(world, '--back');
    await allRun('3.0.0');
    await reportsEdit(kymas.k0, 'regular');
    await nothingRestarted();
    // One for each release, so no move made the module's pod anew either.
    for (const { client } of world.runtimes) {
      const sets = await client.list({ ...kinds.Deployment, kind: 'ReplicaSet' });
      expect(sets.filter(({ metadata }) => metadata.name.startsWith('app')).length).toBeLessThanOrEqual(3);
    }
  });

  test('no runtime had two writers: it went from one to the other, and back', async () => {
    for (const runtime of world.runtimes) {
      const writers = (await runtime.requests())
        .filter(isWrite)
        .flatMap(({ userAgent }) => /^(pawl|lifecycle-manager)/.exec(userAgent)?.[1] ?? [])
        .filter((writer, index, list) => writer !== list[index - 1]);
      expect(writers).toEqual(['lifecycle-manager', 'pawl', 'lifecycle-manager']);
    }
  });

  test('a moved Kyma is deleted by Lifecycle Manager, and its modules by Pawl', async () => {
    const { k9 } = kymas;
    await migrate(world, k9.workflowId, '--to', 'a');
    await convergesIn(k9, 'a.pawl');
    await world.controlPlane.client.delete(k9.id);
    await patiently(async () => expect(await k9.read()).toBeUndefined());
    const manifests = await world.controlPlane.client.list(kymaKinds.Manifest);
    expect(manifests.filter(({ metadata }) => metadata.name.startsWith('k9'))).toEqual([]);
    expect(await k9.runtime.client.list(kinds.Deployment)).toEqual([]);
  });
});
