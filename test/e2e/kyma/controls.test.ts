// Holds, pins and the freeze, as an on-call engineer and a tenant meet them. The tests run in order.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { holdOf } from '../../../src/engine/annotations.js';
import { freezeId } from '../../../src/operations/rollout/rules/types.js';
import { startGate } from '../../support/gate.js';
import { runtimeKymaId } from '../../../src/operations/kyma/rules/runtime-objects.js';
import { eventually, noSweep, type PawlProcess, startWorld, type World } from '../../support/index.js';
import { asUser, kymaIn, sweepNow } from '../../support/kyma.js';
import { rolloutIn } from '../rollouts/support.js';

const flags = { 'kyma-requeue-success-interval': noSweep, 'k8s-skr-client-qps': 0, 'k8s-client-qps': 0 };
let world: World;
let running: PawlProcess;
let shop, other, rollout, sample;

async function pawl(...args: string[]) {
  const { code, stdout, stderr } = await world.pawl(args);
  expect(code, stderr).toBe(0);
  return stdout;
}

const shows = (workflowId, wanted) =>
  eventually(async () => expect(await world.progress(workflowId)).toMatchObject(wanted));
const content = async (kyma) => (await kyma.runtime.client.get(sample.configMap)).data.version;
const drift = (kyma) => kyma.runtime.client.patch(sample.configMap, { data: { version: 'drifted' } }, asUser);
const tenantReads = async (kyma) => (await kyma.onRuntime()).status?.lastOperation?.operation;

/** Simulated runtimes have no watcher, so this stands for its report, and waits for the plan that follows. */
async function reported(kyma) {
  const { passes } = await kyma.progress();
  await kyma.handle().signal('changed');
  await eventually(async () => {
    const progress = await kyma.progress();
    expect(progress.passes).toBeGreaterThan(passes);
    expect(progress.steps.find(({ id }) => id === 'plan')?.state).toBe('Succeeded');
  });
}

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, simulated: 2 });
  [shop, other] = ['shop', 'other'].map((name, index) => kymaIn(world, name, world.simulated[index]));
  rollout = rolloutIn(world, 'app');
  ({ sample } = await world.addModule({ name: 'app' }));
  await world.addModule({ name: 'app', version: '3.0.0', channel: 'fast' });
  await world.addModule({ name: 'extra' });
  for (const kyma of [shop, other]) await world.addKyma(kyma.name, kyma.runtime, { modules: ['app'] });
  running = await world.startPawl({ flags });
  await running.ready;
  await Promise.all([shop.converges(), other.converges()]);
});
afterAll(() => world?.stop());

test('a hold of an idle Kyma says who, why and until when, but tells its tenant only until when', async () => {
  expect(await pawl('hold', 'shop', '--for', '7d', '--reason', 'INC-7')).toContain('shop is held until');
  const { until } = holdOf(await shop.read());
  expect(Math.round((Date.parse(until) - Date.now()) / 3_600_000)).toBe(7 * 24);
  await shows(shop.workflowId, { state: 'Held', cancelled: { by: 'pawl', reason: 'INC-7', until } });
  expect(await pawl('status', 'shop')).toMatch(/Held by: +pawl: INC-7\nHeld until: +\d{4}-/);
  expect(await tenantReads(shop)).toMatch(new RegExp(`^held .* at ${until.slice(0, 19)}Z$`));
  expect(JSON.stringify(await shop.onRuntime())).not.toContain('INC-7');
  expect(await pawl('status', 'shop')).not.toContain('Operation:');
  expect(await pawl('history', 'shop')).toContain(`a hold until ${until.slice(0, 19)}Z: INC-7`);
});

test('a cancel leaves it as it is, whether the CLI or another tool sends it', async () => {
  const [hold, { runId }] = [holdOf(await shop.read()), await shop.handle().describe()];
  expect(await pawl('cancel', 'shop', '--reason', 'weaker')).toContain('already held');
  expect(holdOf(await shop.read())).toEqual(hold);
  await world.temporal.client.workflowService.requestCancelWorkflowExecution({
    namespace: world.temporal.namespace,
    workflowExecution: { workflowId: shop.workflowId },
    ...{ identity: 'webui', reason: 'weaker' },
  });
  await eventually(async () => expect((await shop.handle().describe()).runId).not.toBe(runId));
  await shows(shop.workflowId, {
    state: 'Held',
    cancelled: { by: 'pawl', reason: 'INC-7', until: hold.until },
  });
});

test('neither its tenant nor an edit on the control plane lifts it, and a rollout names it', async () => {
  const { spec } = await shop.enable('extra');
  await shop.runtime.client.delete(runtimeKymaId);
  await reported(shop);
  await shop.runtime.client.create({ ...runtimeKymaId, spec }, asUser);
  await world.controlPlane.client.patch(shop.id, { spec: { skipMaintenanceWindows: true } }, asUser);
  await world.addModule({ name: 'app', version: '1.1.0' });
  const deferred = [{ reason: 'Held', message: expect.stringMatching(/^held by pawl until .*: INC-7$/) }];
  await rollout.becomes({ state: 'Succeeded', lastGood: '1.1.0', deferred });
  await reported(shop);
  expect(await tenantReads(shop)).toMatch(/^held/);
  expect([await content(shop), await shop.manifest('extra')]).toEqual(['1.0.0', undefined]);
});

test('a filter does not shorten it, and it ends by itself although Pawl and its run were lost', async () => {
  expect(await pawl('hold', '--state', 'Held', '--for', '1h', '--yes')).toContain(
    '1 held for longer already',
  );
  await pawl('hold', shop.workflowId, '--for', '5s');
  const { until } = holdOf(await shop.read());
  await shows(shop.workflowId, { state: 'Held', cancelled: { until } });
  await running.stop();
  await shop.handle().terminate();
  running = await world.startPawl({ flags });
  await rollout.runs('1.1.0', ['other', 'shop']);
  expect(holdOf(await shop.converges())).toBeUndefined();
  expect(Date.parse((await shop.manifest('extra')).metadata.creationTimestamp)).toBeGreaterThan(
    Date.parse(until) - 1000,
  );
});

test('a pinned module stays through a release and a switch of channel, while all else goes on', async () => {
  expect(await pawl('pin', 'shop', 'app', '--reason', 'audit')).toContain('app stays at 1.1.0');
  await world.addModule({ name: 'app', version: '2.0.0' });
  await world.addModule({ name: 'extra', version: '2.0.0' });
  await rollout.becomes({
    state: 'Succeeded',
    lastGood: '2.0.0',
    progress: '1/2',
    deferred: [{ reason: 'Pinned' }],
  });
  await shop.moduleBecomes('extra', { version: '2.0.0', state: 'Ready' });

  await shop.enable({ name: 'app', channel: 'fast' });
  await drift(shop);
  await sweepNow(world);
  await eventually(async () => expect(await content(shop)).toBe('1.1.0'));
  await shop.converges();
  expect(await shop.module('app')).toMatchObject({
    version: '1.1.0',
    message: expect.stringMatching(/^pinned/),
  });
  const [plan, pins] = await Promise.all([pawl('plan', 'shop'), pawl('pin')]);
  expect(plan).toContain('app: stays at 1.1.0 (3.0.0 is held back: pinned at 1.1.0 by pawl: audit)');
  expect(pins).toMatch(/kyma\/kcp-system\/shop +app +1\.1\.0 .* pawl +audit/);
});

test('it comes back at that version if its tenant removes it, and follows its channel once unpinned', async () => {
  await shop.disable('app');
  await sweepNow(world);
  await shop.moduleGoes('app');
  await shop.converges();
  await shop.enable('app');
  await sweepNow(world);
  await shop.moduleBecomes('app', { version: '1.1.0', state: 'Ready' });
  expect(rollout.everGot('2.0.0')).toEqual(['other']);
  await pawl('unpin', 'shop', 'app');
  await rollout.runs('2.0.0', ['other', 'shop']);
  await shop.converges();
  const history = await pawl('history', '--since', '1h');
  expect(history).toMatch(/a pin of app at 1\.1\.0: audit(, by| +) ?pawl/);
  expect(history).toMatch(/an unpin of app(, by| +) ?pawl/);
  expect(await pawl('history', '--since', '1h', '--module', 'app')).toMatch(
    /rollout\/kcp-system\/app\/regular .*\n +app 1\.1\.0 → 2\.0\.0/,
  );
});

test('in a freeze of all writes, runs say that they wait and can be held, and afterwards they go on', async () => {
  await pawl('freeze', '--all-writes', '--reason', 'etcd restore');
  await rollout.becomes({ frozen: true });
  await Promise.all([shop, other].map(drift));
  const counts = () => [shop, other].map(({ runtime }) => runtime.writeCount);
  const [before, earlier] = [counts(), (await world.controlPlane.writes()).length];

  await sweepNow(world);
  const waitingFor = expect.stringContaining('all writes are frozen by pawl (etcd restore)');
  for (const { workflowId } of [shop, other])
    await shows(workflowId, {
      operation: 'Frozen',
      state: 'Waiting',
      nextAction: expect.stringContaining('pawl unfreeze'),
      steps: [{ id: 'plan' }, { waitingFor }],
    });
  const written = (await world.controlPlane.writes()).slice(earlier).map(({ resource }) => resource);
  expect(written.filter((resource) => !['leases', 'rollouts'].includes(resource))).toEqual([]);
  await eventually(async () =>
    expect(await pawl('history', 'app/regular')).toMatch(
      /a freeze of all writes: etcd restore(, by| +) ?pawl/,
    ),
  );
  await pawl('cancel', 'other');
  await shows(other.workflowId, { state: 'Held' });
  expect(counts()).toEqual(before);
  expect((await world.pawl(['plan', '--all'])).stdout).toContain('no writes, not even repairs');

  expect(await pawl('unfreeze', '--keep-versions')).toContain('no version changes');
  await eventually(async () => expect(await content(shop)).toBe('2.0.0'));
  await pawl('unfreeze');
});

test('an order to a held rollout says that it waits, and how to lift the hold', async () => {
  await pawl('hold', 'extra/regular', '--for', '1h');
  const workflowId = 'rollout/kcp-system/extra/regular';
  for (const flags of [['--dry-run'], []])
    expect(await pawl('rollout', 'rollback', 'extra/regular', ...flags)).toContain(
      `lifted with: pawl retry ${workflowId}`,
    );
  await shows(workflowId, { state: 'Held', orders: [{ waitsForHold: true }] });
  await pawl('retry', workflowId);
  await rolloutIn(world, 'extra').becomes({ state: 'RolledBack' });
});

test("a tenant does not lift a cancel's hold either", async () => {
  await other.enable('extra');
  await reported(other);
  expect(await other.progress()).toMatchObject({ state: 'Held' });
  expect([await content(other), await tenantReads(other)]).toEqual([
    'drifted',
    expect.stringMatching(/^held/),
  ]);
});

test('a deletion waits for an explicit hold, and every kind can be held and released', async () => {
  await world.addModule({ name: 'agent', mandatory: true });
  await eventually(async () => expect((await shop.manifest('agent'))?.status?.state).toBe('Ready'));
  await pawl('hold', '--kind', 'kyma,watcher,ca,mandatory,rollout', '--yes', '--rate', '100');
  const rows = JSON.parse(await pawl('status', '--state', 'Held', '-o', 'json'));
  expect(new Set(rows.map(({ kind }) => kind))).toEqual(
    new Set(['kyma', 'watcher', 'ca', 'mandatory', 'rollout']),
  );
  for (const { object } of rows) await shows(object, { state: 'Held', cancelled: { explicit: true } });

  await world.controlPlane.client.delete(other.id);
  await eventually(async () => expect((await other.read()).status.state).toBe('Deleting'));
  expect(await other.progress()).toMatchObject({ state: 'Held' });
  expect(await other.runtime.client.get(sample.configMap)).toBeDefined();
  await pawl('retry', '--state', 'Held', '--yes', '--rate', '100');
  await eventually(async () => expect(await other.read()).toBeUndefined());
  await shop.converges();
});

test('a refused release and a blocked removal are Events on the Kyma', async () => {
  await world.addModule({ name: 'empty', objects: [] });
  await shop.runtime.client.create(
    { ...sample.defaultCr, metadata: { name: 'mine', namespace: 'default' } },
    asUser,
  );
  await shop.edit(() => ({ modules: [{ name: 'empty' }] }));
  await sweepNow(world);
  await eventually(async () => {
    const events = await world.controlPlane.client.list({ apiVersion: 'events.k8s.io/v1', kind: 'Event' });
    const notes = events
      .filter(({ regarding }) => regarding.name === 'shop')
      .map(({ reason, note }) => `${reason} ${note}`);
    expect(notes).toContainEqual(expect.stringMatching(/^ReleaseRefused empty 1\.0\.0: /));
    expect(notes).toContainEqual(expect.stringMatching(/^RemovalBlocked app: .*mine/));
  });
});

test('a run that is writing when the freeze begins stops at its next write, and without a failure', async () => {
  const gate = await startGate(world.controlPlane);
  const write = gate.hold(({ kind, name }) => kind.kind === 'Manifest' && name.includes('late'));
  await world.addModule({ name: 'late' });
  await shop.edit(() => ({ modules: [{ name: 'late' }] }));
  await sweepNow(world);
  await write.caught();
  await world.controlPlane.client.create({ ...freezeId, data: { allWrites: 'true' } }, asUser);
  await rollout.becomes({ frozen: true });
  const before = shop.runtime.writeCount;
  write.open(true);
  await shows(shop.workflowId, { operation: 'Frozen', state: 'Waiting' });
  expect(shop.runtime.writeCount).toBe(before);
  expect(JSON.stringify((await shop.handle().describe()).memo)).not.toContain('frozen');
  await gate.stop();
});
