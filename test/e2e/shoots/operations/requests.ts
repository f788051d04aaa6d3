import { describe, expect, test } from 'vitest';
import { controlPlaneNamespace } from '../../../../src/operations/kyma/rules/names.js';
import { idOf, kinds, secretText } from '../../../../src/lib/kube/objects.js';
import { extensionKinds } from '../../../../src/operations/shoot/rules/extensions/targets.js';
import { shootFaults } from '../../../../src/sandbox/shoots/index.js';
import { asTest, recordOperations, type TestShoot } from '../../../support/shoots.js';
import {
  audit,
  detailsBecome,
  extensionsReady,
  garden,
  kymaLabel,
  ordered,
  pawl,
  seed,
  shootNamed,
  workflowOf,
  world,
} from './stage.js';

const retries = {
  annotation: (shoot: TestShoot) => shoot.request('retry'),
  signal: (shoot: TestShoot) => workflowOf(shoot).signal('retry'),
  command: async ({ workflowId }: TestShoot) =>
    expect(await pawl('retry', workflowId)).toMatchObject({ code: 0 }),
};

/** Leaves a finished shoot, named after the way, to the cases that follow. */
function createWithRetries(way: keyof typeof retries, labels = {}) {
  test.sequential(`is retried by the ${way}: after a missed trigger, a hold and a failure`, async () => {
    const faults = { [shootFaults.missTrigger]: 'Extension', [shootFaults.slow]: 'Extension' };
    const shoot = await ordered(way, audit, { faults, labels });
    await shoot.waitsIn(extensionsReady);
    const extension = () => shoot.inSeed(extensionKinds.Extension, 'audit');
    expect((await extension()).status).toBeUndefined();
    await retries[way](shoot);
    await shoot.soon(async () => expect((await extension()).status?.lastOperation.state).toBe('Processing'));

    const workflow = workflowOf(shoot);
    const cancelled = (await workflow.describe()).runId;
    await workflow.cancel();
    await shoot.inState('Aborted');
    await shoot.soon(async () => expect((await workflow.describe()).runId).not.toBe(cancelled));
    await shoot.tellSeed({
      [shootFaults.slow]: null,
      [shootFaults.fail]: 'Extension=ERR_INFRA_DEPENDENCIES',
    });
    await retries[way](shoot);

    await shoot.inState('Failed');
    await shoot.tellSeed({ [shootFaults.fail]: null });
    await retries[way](shoot);
    expect((await shoot.settled()).status.lastOperation.type).toBe('Create');
  });
}

async function reconcileSlowly(shoot: TestShoot) {
  await shoot.tellSeed({ [shootFaults.slow]: 'Extension' });
  await shoot.request('reconcile');
  await shoot.waitsIn(extensionsReady);
}

function queueCases() {
  createWithRetries('annotation');

  test.sequential(
    'queues a request behind the operation that runs, and refuses one that does not fit',
    async () => {
      const shoot = shootNamed('annotation');
      const operations = await recordOperations(world, shoot);
      await reconcileSlowly(shoot);

      await expect(shoot.request('rotate-ca-complete')).rejects.toThrow(
        'only be completed in phase Prepared',
      );
      await shoot.request('rotate-ca-start');
      await detailsBecome(shoot, { queued: 'rotate-ca-start' });
      expect((await shoot.get()).status.credentials.rotation).toBeUndefined();

      await shoot.tellSeed({ [shootFaults.slow]: null });
      await shoot.until({
        status: { credentials: { rotation: { certificateAuthorities: { phase: 'Prepared' } } } },
      });
      const states = operations
        .map(({ state }) => state)
        .filter((state, index, all) => state !== all[index - 1]);
      expect(states.slice(0, 4)).toEqual(['Succeeded', 'Processing', 'Succeeded', 'Processing']);
    },
  );
}

function resumptionCases() {
  createWithRetries('signal');

  test.sequential('keeps every secret in use when a run that lost its history cleans up', async () => {
    const shoot = shootNamed('signal');
    const names = async () =>
      (await seed.list(kinds.Secret, { namespace: shoot.technicalId })).map(({ metadata }) => metadata.name);
    const before = await names();
    await reconcileSlowly(shoot);
    const operations = await recordOperations(world, shoot);
    await workflowOf(shoot).terminate();
    await shoot.tellSeed({ [shootFaults.slow]: null });
    await shoot.settled();

    expect(await names()).toEqual(before);
    expect(Math.min(...operations.map(({ progress }) => progress))).toBe(operations[0].progress);
  });
}

function careCases() {
  createWithRetries('command', { [kymaLabel]: 'orders', 'kyma-project.io/runtime-id': 'r-1' });

  test.sequential("writes, renews, restores and removes its Kyma's access Secret", async () => {
    const lastSync = 'operator.kyma-project.io/last-sync';
    const id = idOf(kinds.Secret, 'kubeconfig-r-1', controlPlaneNamespace);
    const shoot = shootNamed('command');
    const first = await garden.get(id);
    expect(first.metadata.labels).toMatchObject({
      [kymaLabel]: 'orders',
      'kyma-project.io/shoot-name': 'command',
    });
    expect(secretText(first, 'config')).toContain('garden-local--command-external');

    const old = new Date(Date.now() - 12 * 3_600_000).toISOString();
    await garden.patch(id, { metadata: { annotations: { [lastSync]: old } } }, asTest);
    await shoot.soon(async () => expect((await garden.get(id)).data).not.toEqual(first.data));
    await garden.delete(id);
    await shoot.soon(async () => expect(await garden.get(id)).toBeDefined());

    // A Secret that somebody's finalizer holds does not keep the run open.
    await garden.patch(id, { metadata: { finalizers: ['example.com/hold'] } }, asTest);
    await shoot.patch({ metadata: { labels: { [kymaLabel]: null } } });
    await shoot.soon(async () => expect((await garden.get(id)).metadata.deletionTimestamp).toBeDefined());
    await shoot.settled();
    await garden.patch(id, { metadata: { finalizers: null } }, asTest);
    await shoot.soon(async () => expect(await garden.get(id)).toBeUndefined());
    expect((await shoot.get()).status.lastOperation.type).toBe('Create');
  });

  test.sequential(
    'shows a broken control plane in its conditions, and repairs it only on request',
    async () => {
      const shoot = shootNamed('command');
      await seed.delete(idOf(kinds.Deployment, 'kube-controller-manager', shoot.technicalId));
      await shoot.until({
        metadata: { labels: { 'shoot.gardener.cloud/status': 'unhealthy' } },
        status: {
          conditions: [
            { status: 'True' },
            { type: 'ControlPlaneHealthy', status: 'False', reason: 'DeploymentMissing' },
            { type: 'BackupReady' },
          ],
        },
      });
      expect((await shoot.get()).status.lastOperation.type).toBe('Create');

      await reconcileSlowly(shoot);
      await shoot.soon(async () =>
        expect(await shoot.inSeed(kinds.Deployment, 'kube-controller-manager')).toBeDefined(),
      );
    },
  );
}

export function requestCases() {
  describe('a busy shoot', queueCases);
  describe('a resumed shoot', resumptionCases);
  describe("a Kyma's shoot", careCases);
}
