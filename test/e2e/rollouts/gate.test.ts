// The tests run in order, on a Pawl that begins with Lifecycle Manager's rights alone.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { dump, load } from 'js-yaml';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { holdOf } from '../../../src/engine/annotations.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { recordIdOf } from '../../../src/operations/rollout/rules/types.js';
import { sampleModule } from '../../../src/sandbox/modules/sample.js';
import { converse } from '../../support/converse.js';
import { cancelAt, startGate, staysHeld } from '../../support/gate.js';
import { startWorld, type PawlProcess, type World } from '../../support/index.js';
import { asUser, kymaIn } from '../../support/kyma.js';
import {
  allConverged,
  canaryLabel,
  canaryWave,
  flags as commonFlags,
  namespace,
  patiently,
  policyOf,
  replanned,
  rolloutIn,
} from './support.js';
import { forKymas, lifecycleManagerRights, pipeRights } from '../../support/rights.js';

vi.setConfig({ testTimeout: 300_000, hookTimeout: 300_000 });

const name = 'billing';
const waves = [canaryWave, { name: 'rest', percent: 100, approval: 'manual' }];
let world: World;
let client;
let flags;
let starter: PawlProcess;
let rollout;
let firstPlan;

async function succeeding(command) {
  const result = await command;
  expect(result).toMatchObject({ code: 0 });
  return result.stdout;
}
const kubectl = (...args) => succeeding(world.kubectl(world.controlPlane, args));
const pawl = (...args) => succeeding(world.pawl(args));
const kyma = (kymaName) => kymaIn(world, kymaName, undefined);

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, simulated: 3 });
  client = world.controlPlane.client;
  rollout = rolloutIn(world, name);
  await client.apply(idOf(kinds.Namespace, 'istio-system'), asUser);
  await kubectl('apply', '-f', lifecycleManagerRights);
  const config = load(world.controlPlane.kubeconfig);
  config.users[0].user = { token: (await kubectl('create', 'token', 'pawl', '-n', namespace)).trim() };
  flags = { ...commonFlags, kubeconfig: join(world.dir, 'service-account.kubeconfig') };
  await writeFile(flags.kubeconfig, dump(config));

  await world.addModule({ name, version: '1.0.0' });
  const stray = idOf(kinds.ConfigMap, 'stray', 'nowhere');
  await world.addModule({
    name,
    version: '1.0.1',
    channel: [],
    objects: ({ objects }) => [...objects, stray],
  });
  await world.addKyma('canary', world.simulated[0], { modules: [name], labels: canaryLabel });
  await world.addKyma('other', world.simulated[1], { modules: [name] });
  firstPlan = await world.pawl([
    'plan',
    `kyma/${namespace}/other`,
    '--',
    `--oci-registry-host=${world.registry.url}`,
  ]);
  [starter] = await Promise.all([
    world.startPawl({ command: 'starter', flags }),
    world.startPawl({ command: 'worker', flags }),
  ]);
  await rollout.runs('1.0.0', ['canary', 'other']);
});
afterAll(() => world?.stop());

test('the plan for a cluster that Pawl has never seen creates everything', () => {
  expect(firstPlan).toMatchObject({ code: 0, stdout: expect.stringContaining('billing: install 1.0.0\n') });
  for (const object of [
    'Namespace kyma-system',
    'Deployment kyma-system/billing-manager',
    'Sample',
    'ModuleTemplate',
  ])
    expect(firstPlan.stdout).toContain(`+ created ${object}`);
});

test('a plan fails if the runtime would refuse an object, and passes over a cluster that is offline', async () => {
  await allConverged(world);
  await world.simulated[0].stop();
  const { code, stdout } = await world.pawl(['plan', `${name}@1.0.1`]);
  await world.simulated[0].start();
  expect(stdout).toMatch(/kcp-system\/canary\n +! Unreachable: /);
  expect(stdout).toContain('! refused ConfigMap nowhere/stray (namespaces "nowhere" not found)');
  expect(code).toBe(1);
});

test('with no policy a version goes to all, but not past a freeze that came after the plan', async () => {
  await world.addModule({ name, version: '1.1.0', channel: [] });
  world.registry.fail('error', '1.1.0');
  await world.releaseModule({ name, version: '1.1.0' });
  await patiently(async () => {
    for (const each of ['canary', 'other'])
      expect(await kyma(each).progress()).toMatchObject({ step: `${name}: 1.0.0 → 1.1.0` });
  });

  // With no starter, nothing tells the runs to plan again.
  await starter.stop('SIGKILL');
  expect(await pawl('freeze', '--reason', 'incident')).toMatch(/Frozen by .* \(incident\)/);
  world.registry.heal();
  await allConverged(world);
  expect(rollout.everGot('1.1.0')).toEqual([]);

  starter = await world.startPawl({ command: 'starter', flags });
  await patiently(() => expect(starter.logs()).toContain('watching Kymas'));
  await pawl('unfreeze');
  await rollout.runs('1.1.0', ['canary', 'other']);
});

test('a module that is restricted after the plan is not installed', async () => {
  const other = kymaIn(world, 'other', world.simulated[1]);
  const installs = rolloutIn(world, 'private');
  await world.addModule({ name: 'private', version: '7.0.0' });
  world.registry.fail('error', '7.0.0');
  await other.enable('private');
  await pawl('retry', other.workflowId);
  await patiently(async () =>
    expect(await other.progress()).toMatchObject({ step: 'private: install 7.0.0' }),
  );

  await starter.stop('SIGKILL');
  const restriction = { spec: { kymaSelector: { matchLabels: canaryLabel } } };
  await client.patch(idOf(kymaKinds.ModuleReleaseMeta, 'private', namespace), restriction, asUser);
  world.registry.heal();
  await patiently(async () =>
    expect(await other.progress()).toMatchObject({ errorClass: 'ModuleNotAllowed' }),
  );
  expect(installs.everGot('7.0.0')).toEqual([]);

  starter = await world.startPawl({ command: 'starter', flags });
  await other.disable('private');
  await replanned(world, ['other']);
});

test.each([
  ['spec.waves[0].percent', { waves: [{ name: 'all', percent: 150 }] }],
  ['spec.waves[0].soak', { waves: [{ name: 'all', percent: 100, soak: 'ten minutes' }] }],
  ['spec.waves[0].selector', { waves: [{ name: 'canary', selector: {} }] }],
  ['spec.waves: ', { waves: [50, 25].map((percent) => ({ name: `w${percent}`, percent })) }],
  ['spec.maxFailures', { waves, maxFailures: 'some' }],
  ['spec.deadline', { waves, deadline: '0s' }],
])('the API server refuses a policy and names %s', (field, spec) =>
  expect(client.apply(policyOf(spec), asUser)).rejects.toThrow(field),
);

test('a Pawl that may not read policies or their records holds a version back, and says so', async () => {
  const isHeldBack = (what) =>
    patiently(async () =>
      expect(await kyma('canary').progress()).toMatchObject({
        errorClass: 'Forbidden',
        error: expect.stringContaining(`forbidden to read ${what}`),
      }),
    );
  await client.apply(policyOf({ waves }), asUser);
  await world.addModule({ name, version: '1.2.0' });
  await isHeldBack('Rollouts');
  await kubectl('delete', 'clusterrolebinding', 'pawl:rolloutpolicy-reader');
  await pawl('retry', `kyma/${namespace}/canary`);
  await isHeldBack('RolloutPolicies');
  expect(rollout.everGot('1.2.0')).toEqual([]);

  await pipeRights(world, forKymas);
  await rollout.becomes({ target: '1.2.0', lastGood: '1.1.0', awaiting: 'Approval' });
});

test('a cluster that is not admitted keeps its version, and a new one gets it, template or not', async () => {
  const sample = sampleModule({ name, version: '1.1.0' });
  await client.delete(idOf(kymaKinds.ModuleTemplate, `${name}-1.1.0`, namespace));
  const runtime = world.simulated[1].client;
  await runtime.delete(sample.configMap);
  await client.patch(kyma('other').id, { metadata: { labels: { edited: 'true' } } }, asUser);
  await world.addKyma('new', world.simulated[2], { modules: [name] });
  await replanned(world, ['other']);
  await rollout.runs('1.1.0', ['other', 'new']);
  expect(await runtime.get(sample.configMap)).toMatchObject({ data: { version: '1.1.0' } });
  await kyma('other').becomes('Ready');
  expect(rollout.everGot('1.2.0')).toEqual(['canary']);
  expect(await kubectl('get', 'rollouts', '-n', namespace)).toMatch(
    /billing\.regular +Progressing +1\.2\.0 +1\.1\.0 +rest/,
  );
});

test('a policy that only Pawl can tell is invalid blocks the rollout and names the field', async () => {
  const selector = { matchExpressions: [{ key: 'tier', operator: 'NotIn' }] };
  await client.apply(policyOf({ waves: [{ name: 'most', selector }] }), asUser);
  await rollout.shows({
    errorClass: 'InvalidPolicy',
    error: expect.stringContaining('spec.waves[0].selector.matchExpressions[0].values'),
  });
  await replanned(world, ['other']);
  expect(rollout.everGot('1.2.0')).toEqual(['canary']);
  await client.apply(policyOf({ waves }), asUser);
  await rollout.shows({ state: 'Waiting', step: '1.2.0: wave rest' });
});

test('cancel holds a rollout, and retry releases it', async () => {
  const record = () => client.get(recordIdOf({ namespace, module: name, channel: 'regular' }));
  await world.temporal.client.workflow.getHandle(rollout.workflowId).cancel();
  await patiently(async () => expect(holdOf(await record())).toBeDefined());
  await rollout.shows({ state: 'Held' });
  await pawl('retry', rollout.workflowId);
  await rollout.shows({ state: 'Waiting', step: '1.2.0: wave rest' });
  expect(holdOf(await record())).toBeUndefined();
});

test('a cancel that follows an order holds, and a later order releases it', async () => {
  const workflow = world.temporal.client.workflow.getHandle(rollout.workflowId);
  const { runId } = await workflow.describe();
  await workflow.cancel();
  await staysHeld(world, rollout.workflowId, runId);

  const gate = await startGate(world.controlPlane, `system:serviceaccount:${namespace}:pawl`);
  const release = gate.hold(({ kind, object }) => kind.kind === 'Rollout' && !holdOf(object));
  await pawl('rollout', 'pause', name);
  await staysHeld(world, rollout.workflowId, await cancelAt(world, rollout.workflowId, release));
  await gate.stop();

  await pawl('rollout', 'resume', name);
  await rollout.becomes({ state: 'Progressing', awaiting: 'Approval' });
  await rollout.shows({ state: 'Waiting', step: '1.2.0: wave rest' });
});

test('pause, abort and resume are obeyed, and show in a watch', async () => {
  const watch = converse(world, ['rollout', 'status', name, '--watch']);
  await pawl('rollout', 'pause', name);
  await watch.shows('billing/regular  Paused');
  await pawl('rollout', 'abort', name, '--reason', 'second thoughts');
  await watch.shows('billing/regular  Aborted  (target 1.2.0, last good 1.1.0, rejected 1.2.0)');
  expect(watch.output()).toMatch(/canary +\[█+\] +1\/1 +passed/);
  await watch.stop();

  await pawl('rollout', 'resume', name);
  await rollout.becomes({ state: 'Progressing', rejected: [], awaiting: 'Approval' });
  expect(rollout.everGot('1.2.0')).toEqual(['canary']);
});

test('a rollback downgrades the clusters that the rollout changed, and no other', async () => {
  await allConverged(world);
  const generationOf = async (each) => (await kyma(each).manifest(name)).metadata.generation;
  const untouched = async () => [await generationOf('other'), world.simulated[1].writeCount];
  const before = await untouched();

  await pawl('rollout', 'rollback', `${name}/regular`, '--reason', 'slow queries');
  await rollout.becomes({ state: 'RolledBack', progress: '1/1', rejected: ['1.2.0'] });
  await rollout.runs('1.1.0', ['canary', 'other', 'new']);
  expect(await untouched()).toEqual(before);
  expect(await world.pawl(['rollout', 'approve', name])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('it is RolledBack, and no wave is waiting for approval'),
  });
});

test('a cluster that switches to a channel gets its last good version, and then waits for its wave', async () => {
  const ledger = { name: 'ledger', channel: 'fast' };
  const fast = rolloutIn(world, ledger.name, ledger.channel);
  const [canary, other, newcomer] = ['canary', 'other', 'new'].map((each, index) =>
    kymaIn(world, each, world.simulated[index]),
  );
  await world.addModule({ name: ledger.name, version: '1.0.0' });
  await world.addModule({ ...ledger, version: '1.1.0' });
  await Promise.all([canary.enable(ledger), newcomer.enable(ledger), other.enable(ledger.name)]);
  await replanned(world, ['canary', 'other', 'new']);
  await fast.runs('1.0.0', ['other']);
  await fast.runs('1.1.0', ['canary', 'new']);
  await world.addModule({ ...ledger, version: '1.2.0' });
  await fast.becomes({ target: '1.2.0', lastGood: '1.1.0', awaiting: 'Approval' });

  await other.enable(ledger);
  await replanned(world, ['other']);
  await fast.runs('1.1.0', ['other', 'new']);
  expect(fast.everGot('1.2.0')).toEqual(['canary']);
  await pawl('rollout', 'approve', 'ledger/fast');
  await fast.runs('1.2.0', ['canary', 'other', 'new']);
});

test('a mandatory module goes in waves too, and halts on a canary that misses its deadline', async () => {
  const agent = { name: 'agent', mandatory: true };
  const mandatory = rolloutIn(world, agent.name, 'mandatory');
  await world.addModule({ ...agent, version: '1.0.0' });
  await mandatory.becomes({ target: '1.0.0', awaiting: 'Approval' });
  await pawl('rollout', 'approve', agent.name);
  await mandatory.runs('1.0.0', ['canary', 'other', 'new']);

  await client.apply(policyOf({ waves, deadline: '3s' }), asUser);
  await world.addModule({ ...agent, version: '2.0.0', imageTag: 'never-starts' });
  await mandatory.becomes({
    state: 'Halted',
    failed: [{ cluster: 'kcp-system/canary', reason: 'DeadlineExceeded' }],
  });
  expect(mandatory.everGot('2.0.0')).not.toContain('other');

  // Without its policy, the next version waits for nobody.
  await client.delete(policyOf({}));
  await world.addModule({ ...agent, version: '2.0.1' });
  await mandatory.runs('2.0.1', ['canary', 'other', 'new']);
});

test("with no RolloutPolicy CRD, Lifecycle Manager's rights are enough", async () => {
  await pipeRights(world, forKymas, { verb: 'delete' });
  await kubectl('delete', '-f', 'deploy/crds/pawl/rolloutpolicies.yaml');
  await world.addModule({ name, version: '1.3.0' });
  await rollout.runs('1.3.0', ['canary', 'other', 'new']);
});
