import { once } from 'node:events';
import { type AddressInfo, createServer } from 'node:net';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { idOf, kinds } from '../../../../src/lib/kube/objects.js';
import { untilIdle } from '../../../../src/engine/temporal/idle.js';
import { signalChanged } from '../../../../src/engine/temporal/signal.js';
import {
  eventually,
  faults,
  noSweep,
  type PawlProcess,
  startWorld,
  type World,
} from '../../../support/index.js';
import { asUser, crdsUnderTest, kymaIn, type KymaUnderTest, sweepNow } from '../../../support/kyma.js';

const slots = 4;
const flags = {
  'kyma-requeue-success-interval': noSweep,
  'max-concurrent-activities': slots,
  'max-concurrent-waits': slots,
  'max-concurrent-fleet-runs': 2,
  'k8s-skr-client-qps': 0,
};

let world: World;
let pawl: PawlProcess;
let healthy: KymaUnderTest;
let sample;
const secret = { ...idOf(kinds.Secret, 'steady', 'kyma-system'), stringData: { key: 'shipped' } };
// Not from Temporal's list, which may not show a run until after it has ended.
const lastRun = async () => (await healthy.handle().describe()).runId;

beforeAll(async () => {
  world = await startWorld({
    runtimes: 2,
    crds: crdsUnderTest,
    temporalSettings: { 'limit.historyCount.suggestContinueAsNew': 500 },
  });
  pawl = await world.startPawl({ flags });
  ({ sample } = await world.addModule({ name: 'steady', objects: (all) => [...all.objects, secret] }));
  await world.addKyma('healthy', world.runtimes[0], { modules: ['steady'] });
  healthy = kymaIn(world, 'healthy', world.runtimes[0]);
  await healthy.converges();
});
afterAll(() => world?.stop());

describe('the sweep', () => {
  const client = () => healthy.runtime.client;
  async function expectIdleSweep() {
    await healthy.converges();
    const clusters = [world.controlPlane, healthy.runtime];
    const writes = () => Promise.all(clusters.map(async (cluster) => (await cluster.writes()).length));
    const before = [await writes(), await lastRun()];
    expect(await sweepNow(world)).toEqual({ probed: 1, signalled: 0, failedBatches: 0 });
    expect([await writes(), await lastRun()]).toEqual(before);
  }

  test('is started by a schedule', async () => {
    const schedule = world.temporal.client.schedule.getHandle('pawl-sweep-kyma');
    const { spec } = await schedule.describe();
    expect(spec.intervals).toMatchObject([{ every: parseInt(noSweep) * 3_600_000 }]);
    await schedule.trigger();
    const { action } = await eventually(
      async () => (await schedule.describe()).info.recentActions.at(-1) ?? expect.fail(),
    );
    const result = await world.temporal.client.workflow.getHandle(action.workflow.workflowId).result();
    expect(result).toMatchObject({ probed: 1 });
  });

  test('when idle, makes no write and starts no run', expectIdleSweep);

  test("leaves other people's annotations and fields alone", async () => {
    const metadata = { annotations: { 'example.com/note': 'mine' } };
    await client().patch(sample.deployment, { metadata }, asUser);
    await client().patch(sample.configMap, { data: { extra: 'mine' } }, asUser);
    await eventually(async () => {
      const { metadata, status } = await client().get(sample.deployment);
      expect(status.observedGeneration).toBe(metadata.generation);
    });
    await expectIdleSweep();
  });

  const drifts = [
    {
      what: 'a scaled-down Deployment',
      cause: () =>
        client().patch(sample.deployment, { spec: { replicas: 0 } }, { ...asUser, subresource: 'scale' }),
      check: () => [
        sample.deployment,
        { spec: { replicas: 1 }, metadata: { annotations: { 'example.com/note': 'mine' } } },
      ],
    },
    {
      what: 'a deleted Role',
      cause: () => client().delete(sample.role),
      check: () => [sample.role, { rules: sample.role.rules }],
    },
    {
      what: 'a Secret shipped as stringData',
      cause: () => client().patch(secret, { data: { key: btoa('edited') } }, asUser),
      check: () => [secret, { data: { key: btoa('shipped') } }],
    },
    {
      what: 'a label of the namespace',
      cause: () =>
        client().patch(
          idOf(kinds.Namespace, 'kyma-system'),
          { metadata: { labels: { 'istio-injection': null } } },
          asUser,
        ),
      check: () => [
        idOf(kinds.Namespace, 'kyma-system'),
        { metadata: { labels: { 'istio-injection': 'enabled' } } },
      ],
    },
  ];
  test.each(drifts)('brings back $what', async ({ cause, check }) => {
    await cause();
    expect(await sweepNow(world)).toMatchObject({ signalled: 1 });
    const [id, wanted] = check();
    await eventually(async () => expect(await client().get(id)).toMatchObject(wanted));
    await expectIdleSweep();
  });

  test('notices a module that has broken by itself', async () => {
    const crash = (value) =>
      client().patch(sample.deployment, { metadata: { annotations: { [faults.crash]: value } } }, asUser);
    await crash('true');
    await eventually(async () => expect(await sweepNow(world)).toMatchObject({ signalled: 1 }));
    await eventually(async () => expect((await healthy.module('steady'))?.state).not.toBe('Ready'));
    await crash(null);
    await expectIdleSweep();
  });

  test('and a restart write nothing and start no run', async () => {
    const before = [(await healthy.runtime.writes()).length, await lastRun()];
    await pawl.stop();
    pawl = await world.startPawl({ flags });
    await eventually(() => expect(pawl.logs()).toContain('watching Kymas'));
    await expectIdleSweep();
    expect([(await healthy.runtime.writes()).length, await lastRun()]).toEqual(before);
  });
});

test('a long run continues as new, and keeps its error and since when', async () => {
  await world.addKyma('lost', 'not a kubeconfig');
  const lost = kymaIn(world, 'lost', healthy.runtime);
  await eventually(async () => expect(await lost.progress()).toMatchObject({ state: 'Retrying' }));
  const { since } = await lost.progress();
  const { runId } = await lost.handle().describe();
  await eventually(async () => {
    await Promise.all(
      Array.from({ length: 50 }, () =>
        lost
          .handle()
          .signal('changed')
          .catch(() => {}),
      ),
    );
    expect((await lost.handle().describe()).runId).not.toBe(runId);
  });
  expect(
    (await world.temporal.client.workflow.getHandle(lost.workflowId, runId).describe()).status.name,
  ).toBe('CONTINUED_AS_NEW');
  expect(await lost.progress()).toMatchObject({ state: 'Retrying', errorClass: 'InvalidKubeconfig', since });
  await world.controlPlane.client.delete(lost.id);
});

test('a run that the control plane slows down keeps its place', async () => {
  const { client } = world.temporal;
  world.controlPlane.pause();
  let resting;
  try {
    await signalChanged(client, 'pawl', { kind: 'kyma', namespace: 'kcp-system', name: 'healthy' }, 'test');
    resting = untilIdle(client, healthy.workflowId, new AbortController().signal).then(() => 'at rest');
    const stillPlanning = eventually(async () => {
      const [plan] = (await healthy.handle().describe()).raw.pendingActivities;
      expect(plan.lastHeartbeatTime.seconds - plan.lastStartedTime.seconds).toBeGreaterThan(4);
      return 'at work';
    });
    expect(await Promise.race([resting, stillPlanning])).toBe('at work');
  } finally {
    world.controlPlane.resume();
  }
  await resting;
  await healthy.converges();
});

test('with more stuck modules and hung clusters than slots and places, a healthy cluster still converges', async () => {
  const stuck = ['aaa', 'bbb', 'ccc', 'ddd', 'eee', 'fff'].map((suffix) => `stuck-${suffix}`);
  for (const name of stuck) await world.addModule({ name, imageTag: 'never-starts' });
  await world.addKyma('sick', world.runtimes[1], { modules: stuck });
  await eventually(async () => {
    const { steps } = await world.progress('kyma/kcp-system/sick');
    expect(steps.filter(({ waitingFor }) => waitingFor?.includes('become ready'))).toHaveLength(stuck.length);
  });

  const silent = createServer((socket) => socket.on('error', () => {}).unref()).unref();
  await once(silent.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${(silent.address() as AddressInfo).port}`;
  const hung = Array.from({ length: slots + 1 }, (_, index) => `hung-${index}`);
  for (const name of hung)
    await world.addKyma(name, healthy.runtime.pawlKubeconfig.replace(healthy.runtime.url, `${url}/${name}`));

  await world.addModule({ name: 'steady', version: '2.0.0', podAnnotations: { [faults.readyAfter]: '2' } });
  await healthy.moduleBecomes('steady', { state: 'Ready', version: '2.0.0' });
  await healthy.converges();
  for (const name of hung) {
    await eventually(async () =>
      expect(await world.progress(`kyma/kcp-system/${name}`)).toMatchObject({ errorClass: 'Unreachable' }),
    );
  }
});
