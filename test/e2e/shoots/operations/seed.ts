import { expect, test } from 'vitest';
import { clusterKind } from '../../../../src/activities/shoot/cluster.js';
import { idOf, kinds } from '../../../../src/lib/kube/objects.js';
import { extensionKinds } from '../../../../src/operations/shoot/rules/extensions/targets.js';
import { gardenKinds } from '../../../../src/operations/shoot/rules/types.js';
import { installCrds } from '../../../../src/process/install.js';
import { shootFaults } from '../../../../src/sandbox/shoots/index.js';
import {
  asTest,
  expectNeverFalls,
  recordOperations,
  withWorkers,
  type TestShoot,
} from '../../../support/shoots.js';
import { garden, kymaLabel, ordered, pawl, replicas, seed, workflowOf, world } from './stage.js';

const seedId = idOf(gardenKinds.Seed, 'local');
const accessSecret = idOf(kinds.Secret, 'kubeconfig-whole', 'kcp-system');
const edit = (name: string) => garden.patch(seedId, { spec: { accessRestrictions: [{ name }] } }, asTest);

/** Pawl's periodic look can find the same first, but no operation starts until it has seen the new spec. */
async function lookAgain(key: string, components: object) {
  const { metadata } = await edit(key);
  await expect
    .poll(async () => (await garden.get(seedId)).status)
    .toMatchObject({ observedGeneration: metadata.generation, conditions: [{}, components] });
}

/** It is ordered while its seed cannot take it, and built once that can. */
let shoot: TestShoot;
let operations: Awaited<ReturnType<typeof recordOperations>>;

export function seedCases() {
  test('says in its status that Pawl looks after it, and follows its spec', async () => {
    const { metadata } = await edit('new');
    await expect
      .poll(async () => (await garden.get(seedId)).status)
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

  test('starts nothing under an emergency stop, or while it is not ready', async () => {
    const stop = (value: string | null) =>
      garden.patch(
        seedId,
        { metadata: { annotations: { 'shoot.gardener.cloud/emergency-stop-reconciliations': value } } },
        asTest,
      );
    await stop('true');
    const extensions = [{ type: 'audit' }, { type: 'off', disabled: true }];
    shoot = await ordered('whole', { ...withWorkers, extensions }, { labels: { [kymaLabel]: 'whole' } });
    operations = await recordOperations(world, shoot);
    await shoot.inState('Pending');

    const crd = idOf(kinds.CustomResourceDefinition, 'workers.extensions.gardener.cloud');
    await seed.delete(crd);
    await expect.poll(() => seed.get(crd)).toBeUndefined();
    await lookAgain('look-again', { reason: 'ExtensionKindMissing' });
    await stop(null);
    const { status } = await shoot.inState('Error');
    expect(status.lastOperation.description).toMatch(
      /^Shoot cannot be reconciled on seed: .* does not serve Worker/,
    );

    await installCrds(seed);
    await lookAgain('once-more', { status: 'True' });
  });
}

export function wholeLifeCases() {
  test.sequential('is defaulted, built in the seed and published in the garden', async () => {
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
    const cluster = await seed.get(idOf(clusterKind, shoot.technicalId));
    expect(cluster.spec.shoot).toMatchObject({ spec, status: { lastOperation: { state: 'Succeeded' } } });
    expect(await seed.list(extensionKinds.Extension, { namespace: shoot.technicalId })).toHaveLength(1);

    expect(await shoot.inSeed(kinds.Deployment, 'kube-apiserver')).toBeDefined();
    expect(await garden.get(idOf(kinds.Namespace, shoot.technicalId))).toBeUndefined();
    expect(await garden.get(idOf(kinds.ConfigMap, 'whole.ca-cluster', 'garden-local'))).toBeDefined();
    expect(await garden.get(accessSecret)).toBeDefined();
    expect(await pawl('kubeconfig', shoot.workflowId)).toMatchObject({ code: 0 });
  });

  test.sequential('is found healthy', async () => {
    const healthy = [
      'APIServerAvailable',
      'ControlPlaneHealthy',
      'EveryNodeReady',
      'SystemComponentsHealthy',
    ].map((type) => ({
      type,
      status: 'True',
    }));
    await shoot.until({
      metadata: { labels: { 'shoot.gardener.cloud/status': 'healthy' } },
      status: {
        conditions: [...healthy, { type: 'BackupReady', status: 'False', reason: 'NoBackupStore' }],
        constraints: [{ type: 'HibernationPossible', status: 'True' }, { status: 'True' }],
      },
    });
  });

  test.sequential(
    'gets every component back when its hibernation is cancelled after the first scale-down',
    async () => {
      await shoot.tellSeed({ [shootFaults.slow]: 'Worker' });
      await shoot.hibernate(true);
      await shoot.waitsIn('Waiting until worker pools');
      expect(await replicas(shoot)).toEqual([1, 1, 1, 0]);
      await workflowOf(shoot).cancel();
      await shoot.inState('Aborted');

      await shoot.tellSeed({ [shootFaults.slow]: null });
      await shoot.hibernate(false);
      const { metadata, status } = await shoot.settled();
      expect(await replicas(shoot)).toEqual([1, 1, 1, 1]);
      expect(status.hibernated).toBe(false);
      expect(metadata.annotations).not.toHaveProperty(['pawl.dev/hold']);
    },
  );

  test.sequential('can be deleted by force once its deletion fails for want of rights', async () => {
    await shoot.tellSeed({ [shootFaults.failDeletion]: 'Network=ERR_INFRA_UNAUTHORIZED' });
    await shoot.remove();
    const { status } = await shoot.inState('Failed');
    expect(status.lastOperation.type).toBe('Delete');
    expect(status.lastErrors[0].description).toContain('Failed to delete Network');

    await shoot.annotate({ 'confirmation.gardener.cloud/force-deletion': 'true' });
    await shoot.gone();
    expect(await garden.get(accessSecret)).toBeUndefined();
  });
}
