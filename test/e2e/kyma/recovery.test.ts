import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { holdOf } from '../../../src/engine/annotations.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { signalChanged } from '../../../src/engine/temporal/signal.js';
import { startGate } from '../../support/gate.js';
import { eventually, noSweep, type PawlProcess, startWorld, type World } from '../../support/index.js';
import { asUser, crdsUnderTest, kymaIn, type KymaUnderTest } from '../../support/kyma.js';

// Backoffs and the sweep are too long to be what mends anything here.
const flags = {
  'kyma-requeue-success-interval': noSweep,
  'failure-base-delay': '1h',
  'failure-max-delay': '1h',
  'k8s-skr-client-qps': 0,
};

const impatient = { 'failure-base-delay': '1s', 'failure-max-delay': '1s' };

// Waits, reports and rounds of deletion take as many activities as they need.
const repeatsByDesign = /^(plan|report|await|prune|uninstall|deleteModuleResources|applyWatcher)/;

let world: World;
let one: KymaUnderTest;
let two: KymaUnderTest;
let starter: PawlProcess;
let worker: PawlProcess;

const startWorker = async (more = {}) =>
  (worker = await world.startPawl({ command: 'worker', flags: { ...flags, ...more } }));
const startStarter = async () => (starter = await world.startPawl({ command: 'starter', flags }));
const inState = (kyma: KymaUnderTest, wanted: object) =>
  eventually(async () => expect(await kyma.progress()).toMatchObject(wanted));
const waitsFor = (kyma: KymaUnderTest, name: string) =>
  inState(kyma, { state: 'Waiting', step: `${name}: wait until ready` });

beforeAll(async () => {
  world = await startWorld({ runtimes: 3, crds: crdsUnderTest });
  [one, two] = ['one', 'two'].map((name, index) => kymaIn(world, name, world.runtimes[index]));
  // A write that the first test holds up may run out of time before the kill.
  await Promise.all([startStarter(), startWorker(impatient)]);
});
afterAll(() => world?.stop());

test('after SIGKILL of the worker in any step, the same run finishes and repeats no finished step', async () => {
  const old = idOf(kinds.ConfigMap, 'dropped', 'kyma-system');
  await world.addModule({ name: 'pruning', objects: (all) => [...all.objects, old] });
  await world.addModule({ name: 'leaving' });
  await world.addModule({ name: 'pruning', version: '2.0.0', channel: 'fast' });
  const added = ['writing', 'establishing', 'applying', 'creating', 'waiting'];
  for (const name of added)
    await world.addModule({ name, imageTag: name === 'waiting' ? 'never-starts' : undefined });
  // On a runtime of their own, because a prune waits for the other modules' dry runs.
  const three = kymaIn(world, 'three', world.runtimes[2]);
  await world.addKyma('three', three.runtime, { modules: ['pruning', 'leaving'] });
  await world.addKyma('one', one.runtime);
  await Promise.all([one.converges(), three.converges()]);

  // Modules are parallel branches, so one kill can catch each in a different step.
  const gates = await Promise.all(
    [world.controlPlane, ...world.runtimes].map((cluster) => startGate(cluster)),
  );
  const [controlPlane, first, second, third] = gates;
  const holds = [
    controlPlane.hold(({ kind, name }) => kind.kind === 'Manifest' && name.includes('writing')),
    first.hold(({ name, dryRun }) => name.includes('establishing') && dryRun),
    first.hold(({ name, dryRun }) => name === 'applying-config' && !dryRun),
    first.hold(
      ({ kind, operation }) =>
        kind.kind === 'Sample' && operation === 'CREATE' && JSON.stringify(kind).includes('creating'),
    ),
    third.hold(({ name, operation }) => name === 'dropped' && operation === 'DELETE'),
    third.hold(({ name, operation }) => name === 'leaving-config' && operation === 'DELETE'),
    second.hold(({ kind }) => kind.kind === 'CustomResourceDefinition'),
    controlPlane.hold(({ name }) => name === 'two-webhook-tls'),
    controlPlane.hold(({ name, subResource }) => name === 'two' && subResource === 'status'),
  ];
  // With the starter away no hint can plan again, so each step is in the history once or was repeated.
  await starter.stop();
  await one.enable(...added);
  await three.edit(() => ({ modules: [{ name: 'pruning', channel: 'fast' }] }));
  await world.addKyma('two', two.runtime);
  for (const { name } of [one, two, three]) {
    await signalChanged(
      world.temporal.client,
      'pawl',
      { kind: 'kyma', namespace: 'kcp-system', name },
      'test',
    );
  }
  await Promise.all(holds.map((hold) => hold.caught()));
  const runIds = await Promise.all(
    [one, two, three].map(async (kyma) => (await kyma.handle().describe()).runId),
  );

  await worker.stop('SIGKILL');
  for (const hold of holds) hold.open();
  await Promise.all(gates.map((gate) => gate.stop()));
  await startWorker(impatient);
  await Promise.all(added.slice(0, -1).map((name) => one.moduleBecomes(name, { state: 'Ready' })));
  await three.moduleBecomes('pruning', { state: 'Ready', version: '2.0.0' });
  await three.moduleGoes('leaving');
  await waitsFor(one, 'waiting');
  await Promise.all([two.converges(), three.converges()]);

  for (const [index, kyma] of [one, two, three].entries()) {
    const run = (await world.histories(kyma.workflowId)).at(-1)!;
    expect(run.runId).toBe(runIds[index]);
    const retried = run.events.filter((event) => event.activityTaskStartedEventAttributes?.attempt > 1);
    expect(retried.length).toBeGreaterThanOrEqual(kyma === three ? 2 : 3);
    const steps = run.activities
      .filter(({ name, completed }) => completed && !repeatsByDesign.test(name))
      .map(({ summary }) => summary);
    expect(steps).toEqual([...new Set(steps)]);
  }
});

test('a change made while the starter was down is picked up', async () => {
  await world.addModule({ name: 'waiting', version: '1.0.1' });
  const metadata = { labels: { 'kyma-project.io/subaccount-id': 'changed' } };
  await world.controlPlane.client.patch(two.id, { metadata }, asUser);
  await worker.stop();
  await Promise.all([startStarter(), startWorker()]);
  await eventually(async () => expect((await two.onRuntime())?.metadata).toMatchObject(metadata));
  await Promise.all([one.converges(), two.converges()]);
});

describe('a stopped runtime', () => {
  test('shows as Retrying, Unreachable and since when, everywhere', async () => {
    await two.enable('applying');
    await two.moduleBecomes('applying', { state: 'Ready' });
    // The status is copied to the runtime after it is written, and that must not be the step that fails.
    await two.converges();
    await two.runtime.stop();
    await world.pawl(['retry', two.workflowId]);
    await inState(two, { state: 'Retrying', errorClass: 'Unreachable' });
    const { since, steps } = await two.progress();
    expect(steps[0]).toMatchObject({ name: 'Plan', state: 'Retrying', error: expect.any(String) });

    const query = 'ExecutionStatus="Running" AND PawlState="Retrying" AND PawlError="Unreachable"';
    await eventually(async () => {
      const found = [];
      for await (const run of world.temporal.client.workflow.list({ query })) found.push(run);
      expect(found).toMatchObject([
        { workflowId: two.workflowId, searchAttributes: { PawlSince: [new Date(since)] } },
      ]);
    });
    const table = await world.pawl(['status']);
    expect(table.stdout).toMatch(/kyma\/kcp-system\/two .*Retrying.*Unreachable/);
    const detail = JSON.parse((await world.pawl(['status', two.workflowId, '-o', 'json'])).stdout);
    expect(detail).toMatchObject({ state: 'Retrying', errorClass: 'Unreachable', since });
    await two.moduleBecomes('applying', { state: 'Error' });
  });

  test('is held by a cancel, even when it returns, until a retry signal releases it', async () => {
    const { runId } = await two.handle().describe();
    await two.handle().cancel();
    await eventually(async () => {
      const parked = await two.handle().describe();
      expect(parked.runId).not.toBe(runId);
      expect(parked).toMatchObject({
        status: { name: 'RUNNING' },
        searchAttributes: { PawlState: ['Held'] },
      });
    });
    expect(
      (await world.temporal.client.workflow.getHandle(two.workflowId, runId).describe()).status.name,
    ).toBe('CANCELLED');
    expect((await two.read()).status?.lastOperation?.operation).toMatch(/^held/);

    await two.runtime.start();
    const writes = (await two.runtime.writes()).length;
    const { passes } = await two.progress();
    await two.handle().signal('changed');
    await eventually(async () => {
      expect((await two.progress()).passes).toBeGreaterThan(passes);
      // The plan that the signal asked for has ended.
      expect((await two.handle().describe()).raw.pendingActivities).toEqual([]);
      expect(await two.progress()).toMatchObject({ state: 'Held', step: 'Plan', errorClass: 'Unreachable' });
    });
    // Its users are told, and that is all.
    const written = (await two.runtime.writes()).slice(writes);
    expect(
      written.filter(({ resource, subresource }) => `${resource}/${subresource}` !== 'kymas/status'),
    ).toEqual([]);
    expect((await two.onRuntime())?.status?.lastOperation?.operation).toMatch(/^held/);

    await two.handle().signal('retry');
    expect(holdOf(await two.converges())).toBeUndefined();
  });
});

test('retry skips the backoff', async () => {
  await world.addModule({ name: 'flaky' });
  await two.converges();
  const mend = world.registry.fail('error', 'flaky');
  await two.enable('flaky');
  await inState(two, { state: 'Retrying', step: 'flaky: install 1.0.0' });
  // The listener's second looks would also cut the backoff short.
  await starter.stop();
  await eventually(async () =>
    expect((await two.progress()).steps.some((step) => step.nextAttemptAt)).toBe(true),
  );
  mend();
  await world.pawl(['retry', two.workflowId]);
  await two.converges();
  await startStarter();
});

test('a terminated run is picked up, and a hold lasts until the spec changes on the control plane', async () => {
  await world.addModule({ name: 'stuck', imageTag: 'never-starts' });
  await one.enable('stuck');
  await waitsFor(one, 'stuck');
  const { runId } = await one.handle().describe();
  await one.handle().terminate();
  await eventually(async () => expect((await one.handle().describe()).runId).not.toBe(runId));
  await waitsFor(one, 'stuck');

  expect((await world.pawl(['cancel', one.workflowId])).code).toBe(0);
  await one.moduleBecomes('stuck', { state: 'Warning', message: expect.stringMatching(/^held/) });
  await inState(one, { state: 'Held' });
  await one.disable('stuck');
  await world.controlPlane.client.patch(one.id, { spec: { skipMaintenanceWindows: true } }, asUser);
  await one.moduleGoes('stuck');
  await one.converges();
});

test('a reset does not act on the plan that it replays', async () => {
  const removes = ({ activities }) =>
    activities.some(({ summary }) => summary === 'stuck: delete the Manifest');
  const run = await eventually(
    async () => (await world.histories(one.workflowId)).findLast(removes) ?? expect.fail('not listed yet'),
  );
  const deletion = run.events.find((event) => event.userMetadata?.summary === 'stuck: delete the Manifest');
  await world.addModule({ name: 'stuck', version: '1.0.1' });
  await one.enable('stuck');
  await one.moduleBecomes('stuck', { state: 'Ready' });
  await one.converges();
  const { uid } = (await one.manifest('stuck'))!.metadata;

  const { runId } = await world.temporal.client.workflowService.resetWorkflowExecution({
    namespace: world.temporal.namespace,
    workflowExecution: { workflowId: one.workflowId, runId: run.runId },
    workflowTaskFinishEventId: deletion.activityTaskScheduledEventAttributes.workflowTaskCompletedEventId,
    requestId: crypto.randomUUID(),
    reason: 'test',
  });
  await world.temporal.client.workflow.getHandle(one.workflowId, runId).result();
  expect((await one.manifest('stuck'))?.metadata.uid).toBe(uid);
});

test('a run whose work is undone again and again names the step, until that step succeeds', async () => {
  const { sample } = await world.addModule({ name: 'undone', imageTag: 'never-starts' });
  await world.addModule({ name: 'slow', imageTag: 'never-starts' });
  await two.enable('undone', 'slow');
  const { client } = two.runtime;
  await eventually(async () => {
    await client.delete(sample.deployment);
    const { stdout } = await world.pawl(['status', '--error', 'NoProgress']);
    expect(stdout).toMatch(/kcp-system\/two .*undone: wait until ready/);
  });

  // The plan stays the same, and the other module keeps the run open.
  await two.handle().signal('changed');
  await eventually(async () => {
    const { spec } = await client.get(sample.deployment);
    const [container] = spec.template.spec.containers;
    container.image = container.image.replace('never-starts', '1.0.0');
    await client.patch(sample.deployment, { spec }, asUser);
  });
  await two.moduleBecomes('undone', { state: 'Ready' });
  await waitsFor(two, 'slow');
  const failingSteps = async () => (await two.progress()).steps.filter(({ errorClass }) => errorClass);
  expect(await failingSteps()).toEqual([]);

  for (const name of ['undone', 'slow']) await world.addModule({ name, version: '1.0.1' });
  for (const name of ['undone', 'slow']) await two.moduleBecomes(name, { state: 'Ready', version: '1.0.1' });
  await two.converges();
  expect(await failingSteps()).toEqual([]);
});
