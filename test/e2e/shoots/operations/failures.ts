import { describe, expect, test } from 'vitest';
import { clusterKind } from '../../../../src/activities/shoot/cluster.js';
import { idOf, kinds, secretData, timestamp } from '../../../../src/lib/kube/objects.js';
import { gardenKinds } from '../../../../src/operations/shoot/rules/types.js';
import { projectNamespace, shootFaults } from '../../../../src/sandbox/shoots/index.js';
import { eventually } from '../../../support/index.js';
import {
  asTest,
  expectNeverFalls,
  recordOperations,
  withWorkers,
  type TestShoot,
} from '../../../support/shoots.js';
import { garden, ordered, seed, shootNamed, world } from './stage.js';

function credentialCases() {
  let shoot: TestShoot;
  const store = (account: string) =>
    garden.apply(
      { ...idOf(kinds.Secret, 'refused', projectNamespace), data: secretData({ account }) },
      asTest,
    );
  const cloudKnows = (account: string) => ({
    [shootFaults.account]: `Infrastructure=${account},DNSRecord/refused-external=${account}`,
  });

  test.sequential('fail a creation for good, and once corrected a retry goes on from that step', async () => {
    await store('mistyped');
    await garden.apply(
      { ...idOf(gardenKinds.SecretBinding, 'refused', projectNamespace), secretRef: { name: 'refused' } },
      asTest,
    );
    const dns = { domain: 'refused.example.org', providers: [{ type: 'local', primary: true }] };
    const spec = { ...withWorkers, dns, credentialsBindingName: undefined, secretBindingName: 'refused' };
    shoot = await ordered('refused', spec, { faults: cloudKnows('first') });

    const { status } = await shoot.inState('Failed');
    const task = 'Waiting until Shoot infrastructure has been reconciled';
    expect(status.lastErrors).toMatchObject([{ taskID: task, codes: ['ERR_INFRA_UNAUTHENTICATED'] }]);
    expect(status.lastOperation.description).toContain(
      `Flow "Shoot cluster reconciliation" encountered task errors: [task "${task}" failed: Error while waiting for Infrastructure`,
    );
    expect(status.retryCycleStartTime).toBeUndefined();
    await eventually(async () => {
      const cluster = await seed.get(idOf(clusterKind, shoot.technicalId));
      expect(cluster.spec.shoot.status.lastOperation.state).toBe('Failed');
    });
    expect(await world.progress(shoot.workflowId)).toMatchObject({
      state: 'Blocked',
      step: task,
      errorClass: 'ExtensionFailed',
    });

    await store('first');
    await shoot.request('retry');
    expect((await shoot.settled()).status.lastErrors).toBeUndefined();
    expect((await shoot.inSeed(kinds.Secret, 'cloudprovider')).data).toEqual(
      secretData({ account: 'first' }),
    );
    expect(await shoot.completions()).toMatchObject({
      'initializeShootSecrets: Initializing secrets management': 1,
      'deployShootComponent: Deploying main and events ETCDs': 1,
    });
  });

  test.sequential(
    'fail a deletion too, which finishes once they are corrected and it is retried',
    async () => {
      const operations = await recordOperations(world, shoot);
      await shoot.tellSeed(cloudKnows('second'));
      await shoot.remove();
      const { status } = await shoot.inState('Failed');
      expect(status.lastErrors).toMatchObject(
        ['Infrastructure', 'DNSRecord'].map((kind) => ({
          description: expect.stringContaining(`Failed to delete ${kind}`),
          codes: ['ERR_INFRA_UNAUTHENTICATED'],
        })),
      );

      await store('second');
      await shoot.request('retry');
      await shoot.gone();
      await eventually(() => expect(operations.at(-1)).toMatchObject({ type: 'Delete', state: 'Succeeded' }));
      expectNeverFalls(operations.filter(({ type }) => type === 'Delete'));
      for (const { text } of await world.histories(shoot.workflowId))
        expect(text).not.toMatch(/BEGIN |LS0tLS1C/);
    },
  );
}

export function failureCases() {
  describe('credentials that the cloud refuses', credentialCases);

  test('an error without a code is retried until the time for retries is over', async () => {
    const shoot = await ordered('patient', { ...withWorkers, credentialsBindingName: 'absent' });
    const { status: first } = await shoot.inState('Error');
    await shoot.soon(async () => {
      const { steps } = await world.progress(shoot.workflowId);
      expect(steps.find(({ id }) => id === 'initializeOperation').attempts).toBeGreaterThan(2);
    });
    expect((await shoot.inState('Error')).status.retryCycleStartTime).toBe(first.retryCycleStartTime);

    const retryCycleStartTime = timestamp(new Date(Date.now() - 12 * 3_600_000));
    await garden.patch(shoot.id, { status: { retryCycleStartTime } }, { ...asTest, subresource: 'status' });
    const { status } = await shoot.inState('Failed');
    expect(status.lastOperation.description).toBe(
      'Could not initialize a new operation for Shoot cluster: CredentialsBinding garden-local/absent does not exist',
    );
    await shoot.soon(async () =>
      expect(await world.progress(shoot.workflowId)).toMatchObject({
        state: 'Blocked',
        errorClass: 'NotFound',
      }),
    );
  });

  test("a namesake from another namespace is refused, and its deletion leaves the first one's control plane", async () => {
    const id = idOf(clusterKind, 'shoot--local--namesake');
    const spec = {
      cloudProfile: idOf(gardenKinds.CloudProfile, 'local'),
      shoot: idOf(gardenKinds.Shoot, 'namesake', 'garden-earlier'),
    };
    const cluster = await seed.apply({ ...id, spec }, asTest);
    const shoot = await ordered('namesake');
    const namespace = await seed.get(idOf(kinds.Namespace, shoot.technicalId));

    const { status } = await shoot.inState('Failed');
    expect(status.lastErrors).toMatchObject([
      {
        description: expect.stringContaining('garden-earlier/namesake'),
        codes: ['ERR_CONFIGURATION_PROBLEM'],
      },
    ]);
    await shoot.remove();
    await shoot.soon(async () => expect(await shoot.get()).toBeUndefined());
    expect([await seed.get(id), await seed.get(namespace)]).toEqual([cluster, namespace]);
  });

  // Here, because an API server needs up to half a minute to learn of CloudProfiles as parameters.
  test('admission holds a Shoot to its CloudProfile', async () => {
    const offer = (...versions: object[]) => {
      const spec = { type: 'local', regions: [{ name: 'local' }], kubernetes: { versions } };
      return garden.apply({ ...idOf(gardenKinds.CloudProfile, 'strict'), spec }, asTest);
    };
    await offer({ version: '1.34.1' }, { version: '1.34.0', expirationDate: '2020-01-01T00:00:00Z' });
    const elsewhere = { seedName: 'another', cloudProfile: { name: 'strict' } };
    let count = 0;
    const create = (spec: object) => shootNamed(`c${++count}`).create({ ...elsewhere, ...spec });
    const refuses = (version: string, why: string) =>
      eventually(() => expect(create({ kubernetes: { version } })).rejects.toThrow(why), {
        intervalMs: 3000,
      });

    await refuses('1.34.0', 'has expired');
    await expect(create({ region: 'south' })).rejects.toThrow('does not offer region south');
    await expect(create({ provider: { type: 'other' } })).rejects.toThrow('is for provider type local');
    const workers = [{ ...withWorkers.provider.workers[0], machine: { type: 'huge' } }];
    await expect(create({ ...withWorkers, provider: { type: 'local', workers } })).rejects.toThrow(
      'machine type',
    );

    const shoot = shootNamed('listed');
    await shoot.create({ ...elsewhere, kubernetes: { version: '1.34.1' } });
    await expect(shoot.patch({ spec: { kubernetes: { version: '1.34.10' } } })).rejects.toThrow(
      'does not offer kubernetes version 1.34.10',
    );
    await offer({ version: '1.35.0' });
    await refuses('1.34.1', 'does not offer');
    expect((await shoot.patch({ spec: { purpose: 'testing' } })).spec.kubernetes.version).toBe('1.34.1');
  });
}
