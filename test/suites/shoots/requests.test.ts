// What people, schedules and faults ask of a shoot. The API servers are make-believe.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { controlPlaneNamespace } from '../../../src/domain/kyma/names.js';
import { idOf, kinds, secretText } from '../../../src/domain/objects.js';
import { extensionKinds } from '../../../src/domain/shoot/extensions/targets.js';
import { gardenKinds } from '../../../src/domain/shoot/types.js';
import { shootFaults } from '../../../src/sandbox/shoots/index.js';
import { eventually, startWorld, type World } from '../../support/index.js';
import {
  asTest,
  recordOperations,
  shootIn,
  windowIn,
  withWorkers,
  type TestShoot,
} from '../../support/shoots.js';

let world: World;
const garden = () => world.controlPlane.client;
const extensionsReady = 'Waiting until extension resources handled after';
const audit = { extensions: [{ type: 'audit' }] };

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, garbageCollector: true, standIns: ['shoots'] });
  const flags = {
    'shoot-health-interval': '15s',
    'shoot-condition-threshold': '0',
    'shoot-respect-sync-period-overwrite': true,
    'kyma-kubeconfig-rotation-ratio': 0.5,
  };
  await (
    await world.startPawl({ flags })
  ).ready;
  const versions = ['1.34.1', '1.34.2'].map((version) => ({ version }));
  const spec = { type: 'local', regions: [{ name: 'local' }], kubernetes: { versions } };
  await garden().apply({ ...idOf(gardenKinds.CloudProfile, 'patches'), spec }, asTest);
});
afterAll(() => world?.stop());

async function created(name: string, ...args: Parameters<TestShoot['create']>) {
  const shoot = shootIn(world, name, { timeoutMs: 300_000 });
  await shoot.create(...args);
  await shoot.settled();
  return shoot;
}

const replicas = async (shoot: TestShoot) =>
  Promise.all(
    [shoot.inSeed(kinds.StatefulSet, 'etcd-main')]
      .concat(
        ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler'].map((name) =>
          shoot.inSeed(kinds.Deployment, name),
        ),
      )
      .map(async (workload) => (await workload)?.spec.replicas),
  );

/** A query of a closed run replays it, so this asks seldom. */
const detailsBecome = (shoot: TestShoot, details: object) =>
  eventually(async () => expect((await world.progress(shoot.workflowId)).details).toMatchObject(details), {
    timeoutMs: 200_000,
    intervalMs: 4000,
  });

describe.concurrent('a shoot', { timeout: 500_000 }, () => {
  test('gets every component back when its hibernation is cancelled after the first scale-down', async () => {
    const shoot = await created('undecided', withWorkers);
    await shoot.patch({
      metadata: { annotations: { [shootFaults.slow]: 'Worker' } },
      spec: { hibernation: { enabled: true } },
    });
    await shoot.waitsIn('Waiting until worker pools');
    expect(await replicas(shoot)).toEqual([1, 1, 1, 0]);
    expect(await world.pawl(['cancel', shoot.workflowId])).toMatchObject({ code: 0 });
    await shoot.inState('Aborted');

    await shoot.patch({
      metadata: { annotations: { [shootFaults.slow]: null } },
      spec: { hibernation: { enabled: false } },
    });
    const { metadata, status } = await shoot.settled();
    expect(await replicas(shoot)).toEqual([1, 1, 1, 1]);
    expect(status.hibernated).toBe(false);
    expect(metadata.annotations).not.toHaveProperty(['pawl.dev/hold']);
  });

  const retries = {
    annotation: (shoot: TestShoot) => shoot.request('retry'),
    signal: ({ workflowId }: TestShoot) =>
      world.temporal.client.workflow.getHandle(workflowId).signal('retry'),
    command: ({ workflowId }: TestShoot) => world.pawl(['retry', workflowId]),
  };
  test.each(Object.keys(retries))(
    'is retried by the %s: after a missed trigger, a hold and a failure',
    async (way) => {
      const shoot = shootIn(world, way, { timeoutMs: 300_000 });
      await shoot.create(audit, { [shootFaults.missTrigger]: 'Extension', [shootFaults.slow]: 'Extension' });
      await shoot.waitsIn(extensionsReady);
      const extension = () => shoot.inSeed(extensionKinds.Extension, 'audit');
      expect((await extension()).status).toBeUndefined();
      await retries[way](shoot);
      await shoot.soon(async () =>
        expect((await extension()).status?.lastOperation.state).toBe('Processing'),
      );

      const workflow = world.temporal.client.workflow.getHandle(shoot.workflowId);
      const cancelled = (await workflow.describe()).runId;
      await workflow.cancel();
      await shoot.inState('Aborted');
      await shoot.soon(async () => expect((await workflow.describe()).runId).not.toBe(cancelled));
      await shoot.annotate({
        [shootFaults.slow]: null,
        [shootFaults.fail]: 'Extension=ERR_INFRA_DEPENDENCIES',
      });
      await retries[way](shoot);

      await shoot.inState('Failed');
      await shoot.annotate({ [shootFaults.fail]: null });
      await retries[way](shoot);
      expect((await shoot.settled()).status.lastOperation.type).toBe('Create');
    },
  );

  test('queues a request behind the operation that runs, and refuses one that does not fit', async () => {
    const shoot = await created('busy', audit);
    const operations = await recordOperations(world, shoot);
    await shoot.annotate({ [shootFaults.slow]: 'Extension', 'gardener.cloud/operation': 'reconcile' });
    await shoot.waitsIn(extensionsReady);

    await expect(shoot.request('rotate-ca-complete')).rejects.toThrow('only be completed in phase Prepared');
    await shoot.request('rotate-ca-start');
    await detailsBecome(shoot, { queued: 'rotate-ca-start' });
    expect((await shoot.get()).status.credentials).toBeUndefined();

    await shoot.annotate({ [shootFaults.slow]: null });
    await shoot.until({
      status: { credentials: { rotation: { certificateAuthorities: { phase: 'Prepared' } } } },
    });
    const states = operations
      .map(({ state }) => state)
      .filter((state, index, all) => state !== all[index - 1]);
    expect(states.slice(0, 4)).toEqual(['Succeeded', 'Processing', 'Succeeded', 'Processing']);
  });

  test('keeps every secret in use when a run that lost its history cleans up', async () => {
    const shoot = await created('resumed', audit);
    const names = async () =>
      (await garden().list(kinds.Secret, { namespace: shoot.technicalId })).map(
        ({ metadata }) => metadata.name,
      );
    const before = await names();
    await shoot.annotate({ [shootFaults.slow]: 'Extension', 'gardener.cloud/operation': 'reconcile' });
    await shoot.waitsIn(extensionsReady);
    const operations = await recordOperations(world, shoot);
    await world.temporal.client.workflow.getHandle(shoot.workflowId).terminate();
    await shoot.annotate({ [shootFaults.slow]: null });
    await shoot.settled();

    expect(await names()).toEqual(before);
    expect(Math.min(...operations.map(({ progress }) => progress))).toBe(operations[0].progress);
  });

  test('keeps a confined change for its maintenance window, where it also gets the newest patch', async () => {
    const maintenance = { confineSpecUpdateRollout: true, timeWindow: windowIn(6) };
    const shoot = await created('confined', {
      maintenance,
      cloudProfile: { name: 'patches' },
      kubernetes: { version: '1.34.1' },
    });
    const { metadata } = await shoot.patch({ spec: audit });
    await detailsBecome(shoot, { changeWaitsForMaintenanceAt: expect.any(String) });
    expect((await shoot.get()).status.observedGeneration).toBe(metadata.generation - 1);
    expect(await shoot.inSeed(extensionKinds.Extension, 'audit')).toBeUndefined();

    await shoot.patch({ spec: { maintenance: { timeWindow: windowIn(-0.5) } } });
    await shoot.until({ metadata: { annotations: { 'pawl.dev/kubernetes-version': '1.34.2' } } });
    await shoot.settled();
    expect(await shoot.inSeed(extensionKinds.Extension, 'audit')).toBeDefined();
  });

  test('sleeps on schedule, and is woken for its deletion', async () => {
    const shoot = await created('nightly');
    const minute = new Date().getUTCMinutes();
    await shoot.patch({
      spec: { hibernation: { schedules: [{ start: `${minute},${(minute + 1) % 60} * * * *` }] } },
    });
    const { spec } = await shoot.until({
      status: { hibernated: true, lastHibernationTriggerTime: expect.any(String) },
    });
    expect(spec.hibernation.enabled).toBe(true);
    expect(await replicas(shoot)).toEqual([0, 0, 0, undefined]);
    expect(await garden().list(extensionKinds.DNSRecord, { namespace: shoot.technicalId })).toEqual([]);
    await shoot.until({
      status: { conditions: [{ status: 'True', reason: 'ConditionNotChecked' }, { status: 'True' }] },
    });

    await shoot.remove();
    await shoot.gone();
    expect(await shoot.completions()).toHaveProperty(['cleanShoot: Cleaning Kubernetes resources']);
  });

  test('that is ignored is neither created nor deleted until the annotation goes', async () => {
    const ignore = (value: string | null) => shoot.annotate({ 'shoot.gardener.cloud/ignore': value });
    const shoot = shootIn(world, 'ignored', { timeoutMs: 300_000 });
    await shoot.create({ hibernation: { enabled: true } }, { 'shoot.gardener.cloud/ignore': 'true' });
    expect((await shoot.inState('Pending')).status).toEqual({ lastOperation: { state: 'Pending' } });
    await ignore(null);
    expect((await shoot.settled()).status.hibernated).toBe(true);

    await ignore('true');
    await shoot.remove();
    await detailsBecome(shoot, { stopped: expect.stringContaining('ignore') });
    expect((await shoot.get()).status.lastOperation.type).toBe('Create');
    await ignore(null);
    await shoot.gone();
  });

  test('whose deletion fails for want of rights can be deleted by force', async () => {
    const shoot = await created('stubborn', withWorkers, {
      [shootFaults.failDeletion]: 'Infrastructure=ERR_INFRA_UNAUTHORIZED',
    });
    await shoot.remove();
    const { status } = await shoot.inState('Failed');
    expect(status.lastOperation.type).toBe('Delete');
    expect(status.lastErrors[0].description).toContain('Failed to delete Infrastructure');

    // A retry copies the account again, although the Infrastructure is already terminating.
    await garden().delete(idOf(kinds.Secret, 'cloudprovider', shoot.technicalId));
    await shoot.request('retry');
    await shoot.soon(async () => expect(await shoot.inSeed(kinds.Secret, 'cloudprovider')).toBeDefined());
    await shoot.inState('Failed');
    await shoot.annotate({ 'confirmation.gardener.cloud/force-deletion': 'true' });
    await shoot.gone();
  });

  test('shows a broken control plane in its conditions, without any workflow', async () => {
    const shoot = await created('ailing');
    await garden().delete(idOf(kinds.Deployment, 'kube-controller-manager', shoot.technicalId));
    await shoot.until({
      metadata: { labels: { 'shoot.gardener.cloud/status': 'unhealthy' } },
      status: {
        conditions: [
          { status: 'True' },
          { type: 'ControlPlaneHealthy', status: 'False', reason: 'DeploymentMissing' },
        ],
      },
    });
    expect((await shoot.get()).status.lastOperation.type).toBe('Create');
  });

  test("writes, renews, restores and removes its Kyma's access Secret", async () => {
    const label = 'operator.kyma-project.io/kyma-name';
    const lastSync = 'operator.kyma-project.io/last-sync';
    const id = idOf(kinds.Secret, 'kubeconfig-r-1', controlPlaneNamespace);
    const shoot = await created(
      'runtime',
      {},
      {},
      { [label]: 'orders', 'kyma-project.io/runtime-id': 'r-1' },
    );
    const first = await garden().get(id);
    expect(first.metadata.labels).toMatchObject({
      [label]: 'orders',
      'kyma-project.io/shoot-name': 'runtime',
    });
    expect(secretText(first, 'config')).toContain('garden-local--runtime-external');

    const old = new Date(Date.now() - 12 * 3_600_000).toISOString();
    await garden().patch(id, { metadata: { annotations: { [lastSync]: old } } }, asTest);
    await shoot.soon(async () => expect((await garden().get(id)).data).not.toEqual(first.data));
    await garden().delete(id);
    await shoot.soon(async () => expect(await garden().get(id)).toBeDefined());

    // A Secret that somebody's finalizer holds does not keep the run open.
    await garden().patch(id, { metadata: { finalizers: ['example.com/hold'] } }, asTest);
    await shoot.patch({ metadata: { labels: { [label]: null } } });
    await shoot.soon(async () => expect((await garden().get(id)).metadata.deletionTimestamp).toBeDefined());
    await shoot.settled();
    await garden().patch(id, { metadata: { finalizers: null } }, asTest);
    await shoot.soon(async () => expect(await garden().get(id)).toBeUndefined());
    expect((await shoot.get()).status.lastOperation.type).toBe('Create');
  });
});
