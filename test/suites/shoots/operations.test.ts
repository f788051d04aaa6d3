import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { clusterKind } from '../../../src/activities/shoot/cluster.js';
import { idOf, kinds, secretData } from '../../../src/domain/objects.js';
import { extensionKinds } from '../../../src/domain/shoot/extensions/targets.js';
import { gardenKinds } from '../../../src/domain/shoot/types.js';
import { projectNamespace, shootFaults } from '../../../src/sandbox/shoots/index.js';
import { eventually, startWorld, type World } from '../../support/index.js';
import { asTest, expectNeverFalls, recordOperations, shootIn, withWorkers } from '../../support/shoots.js';

let world: World;
const garden = () => world.controlPlane.client;

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, garbageCollector: true, standIns: ['shoots'] });
  const flags = { 'shoot-health-interval': '3s', 'shoot-extension-severe-after': '1s' };
  await (
    await world.startPawl({ flags })
  ).ready;
});
afterAll(() => world?.stop());

describe.concurrent('shoot operations', { timeout: 400_000 }, () => {
  test("the Seed's status says that Pawl looks after it, and follows its spec", async () => {
    const id = idOf(gardenKinds.Seed, 'local');
    const { metadata } = await garden().patch(id, { spec: { taints: [{ key: 'new' }] } }, asTest);
    await expect
      .poll(async () => (await garden().get(id)).status)
      .toMatchObject({
        gardener: { name: 'pawl' },
        observedGeneration: metadata.generation,
        allocatable: { shoots: '250' },
        kubernetesVersion: expect.stringMatching(/^1\.\d+\.\d+$/),
        conditions: [
          { type: 'GardenletReady', status: 'True' },
          { type: 'SeedSystemComponentsHealthy', status: 'True' },
        ],
      });
  });

  test('a shoot with workers is defaulted, created, reported on and deleted', async () => {
    const shoot = shootIn(world, 'whole');
    const operations = await recordOperations(world, shoot);
    await shoot.create({ ...withWorkers, extensions: [{ type: 'audit' }, { type: 'off', disabled: true }] });
    const { metadata, spec, status } = await shoot.settled();

    expect(metadata.finalizers).toEqual(['gardener']);
    expect(metadata.annotations).not.toHaveProperty(['shoot.gardener.cloud/tasks']);
    expect(spec).toMatchObject({
      seedName: 'local',
      kubernetes: { version: expect.stringMatching(/^1\.\d+\.\d+$/) },
      dns: { domain: 'whole.local.external.local.gardener.cloud' },
      networking: { nodes: '127.242.0.0/16', pods: '127.241.0.0/16' },
      provider: { workers: [{ machine: { image: { name: 'local', version: '1.0.0' } } }] },
    });
    expect(status).toMatchObject({
      lastOperation: {
        type: 'Create',
        progress: 100,
        description: 'Shoot cluster has been successfully reconciled.',
      },
      technicalID: 'shoot--local--whole',
      clusterIdentity: `shoot--local--whole-${metadata.uid}-pawl-sandbox`,
      seedName: 'local',
      hibernated: false,
      networking: { nodes: ['127.242.0.0/16'] },
      advertisedAddresses: [{ name: 'external' }, { name: 'internal' }, { name: 'service-account-issuer' }],
    });
    expectNeverFalls(operations);
    const cluster = await garden().get(idOf(clusterKind, shoot.technicalId));
    expect(cluster.spec.shoot).toMatchObject({ spec, status: { lastOperation: { state: 'Succeeded' } } });
    expect(await garden().list(extensionKinds.Extension, { namespace: shoot.technicalId })).toHaveLength(1);

    const healthy = ['APIServerAvailable', 'ControlPlaneHealthy', 'EveryNodeReady'].map((type) => ({
      type,
      status: 'True',
    }));
    await shoot.until({
      metadata: { labels: { 'shoot.gardener.cloud/status': 'healthy' } },
      status: {
        conditions: healthy,
        constraints: [{ type: 'HibernationPossible', status: 'True' }, { status: 'True' }],
      },
    });

    // A busy worker may answer too late, and the command then shows no details.
    const shown = await eventually(async () => {
      const detail = JSON.parse((await world.pawl(['status', shoot.workflowId, '-o', 'json'])).stdout);
      expect(detail).toHaveProperty('details');
      return detail;
    });
    expect(shown.details).toMatchObject({
      apiServer: 'running',
      monitoring: 'on',
      plutonoHost: 'gu-local--whole.ingress.local.seed.local.gardener.cloud',
    });
    expect(shown.steps.filter(({ state }) => state === 'Succeeded').length).toBeGreaterThan(30);

    await shoot.remove();
    await shoot.gone();
    expect(operations.at(-1)).toMatchObject({ type: 'Delete', state: 'Succeeded' });
    expectNeverFalls(operations.filter(({ type }) => type === 'Delete'));
    for (const { text } of await world.histories(shoot.workflowId))
      expect(text).not.toMatch(/BEGIN |LS0tLS1C/);
  });

  test('an error with a final code fails the Shoot, and a retry goes on from that step', async () => {
    const shoot = shootIn(world, 'refused');
    const account = {
      ...idOf(kinds.Secret, 'refused', projectNamespace),
      data: secretData({ key: 'wrong' }),
    };
    await garden().apply(account, asTest);
    await garden().apply(
      { ...idOf(gardenKinds.SecretBinding, 'refused', projectNamespace), secretRef: { name: 'refused' } },
      asTest,
    );
    await shoot.create(
      { ...withWorkers, credentialsBindingName: undefined, secretBindingName: 'refused' },
      { [shootFaults.fail]: 'Infrastructure=ERR_INFRA_UNAUTHORIZED' },
    );

    const { status } = await shoot.inState('Failed');
    const task = 'Waiting until Shoot infrastructure has been reconciled';
    expect(status.lastErrors).toMatchObject([{ taskID: task, codes: ['ERR_INFRA_UNAUTHORIZED'] }]);
    expect(status.lastOperation.description).toContain(
      `Flow "Shoot cluster reconciliation" encountered task errors: [task "${task}" failed: Error while waiting for Infrastructure`,
    );
    expect(status.retryCycleStartTime).toBeUndefined();
    await eventually(async () => {
      const cluster = await garden().get(idOf(clusterKind, shoot.technicalId));
      expect(cluster.spec.shoot.status.lastOperation.state).toBe('Failed');
    });
    expect(await world.progress(shoot.workflowId)).toMatchObject({
      state: 'Blocked',
      step: task,
      errorClass: 'ExtensionFailed',
    });

    await garden().apply({ ...account, data: secretData({ key: 'right' }) }, asTest);
    await shoot.annotate({ [shootFaults.fail]: null, 'gardener.cloud/operation': 'retry' });
    expect((await shoot.settled()).status.lastErrors).toBeUndefined();
    expect((await shoot.inSeed(kinds.Secret, 'cloudprovider')).data).toEqual(secretData({ key: 'right' }));
    expect(await shoot.completions()).toMatchObject({
      'initializeShootSecrets: Initializing secrets management': 1,
      'deployShootComponent: Deploying main and events ETCDs': 1,
    });
  });

  test('a spec that cannot work says why, and its correction is enough', async () => {
    const shoot = shootIn(world, 'stray');
    await shoot.create({ dns: { domain: 'stray.example.org' } });
    const { status } = await shoot.inState('Failed');
    expect(status.lastErrors).toMatchObject([
      { taskID: 'initializeOperation', codes: ['ERR_CONFIGURATION_PROBLEM'] },
    ]);
    expect(status.lastOperation.description).toMatch(
      /^Could not initialize a new operation for Shoot cluster: domain stray/,
    );

    await shoot.patch({ spec: { dns: { providers: [{ type: 'unmanaged' }] } } });
    expect((await shoot.settled()).status.lastOperation.type).toBe('Create');
    expect(await shoot.inSeed(extensionKinds.DNSRecord, 'stray-external')).toBeUndefined();
  });

  test('a Shoot of another seed is left alone, even when it is signalled', async () => {
    const shoot = shootIn(world, 'elsewhere');
    const { metadata } = await shoot.create({ seedName: 'another' });
    await world.pawl(['retry', shoot.workflowId]);
    await eventually(async () =>
      expect(await world.progress(shoot.workflowId)).toMatchObject({
        state: 'Succeeded',
        details: { idle: expect.stringContaining('not assigned') },
      }),
    );
    expect((await shoot.get()).metadata.resourceVersion).toBe(metadata.resourceVersion);
  });
});
