// Two control planes and one Temporal namespace, in order. The world's runtime is the second control plane.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { installCrds } from '../../../src/process/install.js';
import { claimId } from '../../../src/process/temporal/installation.js';
import { addKyma } from '../../../src/sandbox/kymas.js';
import { pollersOf } from '../../../src/engine/temporal/pollers.js';
import { temporalDataOf } from '../../chaos/temporal-data.js';
import { runCommand } from '../../support/in-process-cli.js';
import { eventually, noSweep, startWorld, type World } from '../../support/index.js';
import { asUser } from '../../support/kyma.js';

const flags = { 'enable-kcp-watcher': false, 'kyma-requeue-success-interval': noSweep };
const stuck = 'kyma/kcp-system/stuck';
let world: World;
let client, kubeconfig, first;

beforeAll(async () => {
  world = await startWorld({ runtimes: 1, controllers: false });
  ({ client } = world.temporal);
  const [second] = world.runtimes;
  kubeconfig = second.kubeconfigPath;
  await second.client.apply(idOf(kinds.Namespace, 'kcp-system'), asUser);
  await installCrds(second.client);
  await Promise.all([world.addKyma('stuck'), addKyma(second.client, 'stuck')]);
});
afterAll(() => world?.stop());

const startSecond = (command, more = {}) =>
  world.startPawl({
    command,
    flags: { ...flags, kubeconfig, 'kyma-requeue-success-interval': '0', ...more },
  });
const claim = () => client.schedule.getHandle(claimId);
const readiness = async ({ probeUrl }) => (await fetch(`${probeUrl}/readyz`)).text();
const orders = async () =>
  (await client.workflow.getHandle(stuck).fetchHistory()).events.filter(
    (event) =>
      event.workflowExecutionSignaledEventAttributes ?? event.workflowExecutionCancelRequestedEventAttributes,
  );

test('a namespace that a worker of the first release polls goes only to a control plane where Pawl has run', async () => {
  // That release claims nothing, and its workers name no control plane.
  const poll = { namespace: 'default', taskQueue: { name: 'pawl' }, identity: '1@first-release' };
  await client
    .withDeadline(Date.now() + 5000, () => client.workflowService.pollWorkflowTaskQueue(poll))
    .catch(() => {});
  expect(await pollersOf(client, 'pawl')).toHaveLength(1);
  const second = await startSecond('run');
  await eventually(async () => expect(await readiness(second)).toContain('in use by 1@first-release'));

  const annotations = { 'pawl.dev/runtime-spec': '{"channel":"regular","modules":[]}' };
  await world.controlPlane.client.patch(await world.addKyma('stuck'), { metadata: { annotations } }, asUser);
  first = await world.startPawl({ flags });
  await first.ready;
  expect(await second.exited).toMatchObject({ code: 1 });
});

test('the second control plane refuses before it signals, polls or touches a schedule, whatever its task queue', async () => {
  await eventually(async () => expect(await world.progress(stuck)).toMatchObject({ state: 'Blocked' }));
  const sweep = client.schedule.getHandle('pawl-sweep-kyma');
  await eventually(() => sweep.describe());
  const before = await orders();
  const refused = [await startSecond('worker'), await startSecond('starter', { 'task-queue': 'other' })];
  for (const { exited, logs } of refused) {
    expect(await exited).toMatchObject({ code: 1 });
    expect(logs()).toMatch(/belongs to another control plane.*NamespaceTaken/);
  }
  for (const { identity } of await pollersOf(client, 'pawl'))
    expect(identity).not.toContain(`${refused[0].pid}@`);
  expect(await orders()).toEqual(before);
  await sweep.describe();
});

test('so does the command line, and doctor says why', async () => {
  const before = await orders();
  for (const args of [['status'], ['history', stuck], ['retry', stuck], ['cancel', stuck]]) {
    expect(await runCommand(world, [...args, '--kubeconfig', kubeconfig])).toMatchObject({
      stdout: '',
      failure: expect.stringContaining('belongs to another control plane'),
    });
  }
  expect(await orders()).toEqual(before);
  const { stdout } = await world.pawl(['doctor', '--kubeconfig', kubeconfig]);
  expect(stdout).toMatch(/^FAIL\w* +Installation .*belongs to another control plane/im);
});

test('the first puts its claim back when Temporal has been emptied, and carries on', async () => {
  await temporalDataOf(world).lose();
  await eventually(() => claim().describe());
  await eventually(async () => expect(await world.progress(stuck)).toMatchObject({ state: 'Blocked' }));
});

test('a rebuilt control plane takes over once the claim is deleted, and the old one then stops', async () => {
  first.signal('SIGSTOP');
  // A restart makes Temporal forget the stopped worker, which would otherwise take 90 s.
  await world.temporal.stop('SIGKILL');
  await world.temporal.start();
  await eventually(() => claim().delete());
  await (
    await startSecond('run')
  ).ready;
  first.signal('SIGCONT');
  expect(await first.exited).toMatchObject({ code: 2 });
  expect(first.logs()).toContain('belongs to another control plane');
  expect(await runCommand(world, ['retry', stuck, '--kubeconfig', kubeconfig])).toMatchObject({
    failure: undefined,
  });
});
