import { describe, expect, test } from 'vitest';
import { idOf } from '../../../../src/lib/kube/objects.js';
import { extensionKinds } from '../../../../src/operations/shoot/rules/extensions/targets.js';
import { gardenKinds } from '../../../../src/operations/shoot/rules/types.js';
import { signalChanged } from '../../../../src/engine/temporal/signal.js';
import { asTest, windowIn, type TestShoot } from '../../../support/shoots.js';
import { audit, detailsBecome, garden, ordered, replicas, seed, shootNamed, world } from './stage.js';

function confinedCases() {
  let shoot: TestShoot;

  test.sequential('says why its spec cannot work, and the correction is taken at once', async () => {
    const versions = ['1.34.1', '1.34.2'].map((version) => ({ version }));
    const spec = { type: 'local', regions: [{ name: 'local' }], kubernetes: { versions } };
    await garden.apply({ ...idOf(gardenKinds.CloudProfile, 'patches'), spec }, asTest);
    shoot = await ordered('stray', {
      maintenance: { confineSpecUpdateRollout: true, timeWindow: windowIn(6) },
      cloudProfile: { name: 'patches' },
      kubernetes: { version: '1.34.1' },
      dns: { domain: 'stray.example.org' },
    });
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

  test.sequential(
    'keeps a change for its maintenance window, where it also gets the newest patch',
    async () => {
      const { metadata } = await shoot.patch({ spec: audit });
      await detailsBecome(shoot, { changeWaitsForMaintenanceAt: expect.any(String) });
      expect((await shoot.get()).status.observedGeneration).toBe(metadata.generation - 1);
      expect(await shoot.inSeed(extensionKinds.Extension, 'audit')).toBeUndefined();

      await shoot.patch({ spec: { maintenance: { timeWindow: windowIn(-0.5) } } });
      await shoot.until({ metadata: { annotations: { 'pawl.dev/kubernetes-version': '1.34.2' } } });
      await shoot.settled();
      expect(await shoot.inSeed(extensionKinds.Extension, 'audit')).toBeDefined();
    },
  );
}

export function timingCases() {
  test('a shoot sleeps on schedule, and is woken for its deletion', async () => {
    const shoot = await ordered('nightly');
    await shoot.settled();
    const minute = new Date().getUTCMinutes();
    await shoot.patch({
      spec: { hibernation: { schedules: [{ start: `${minute},${(minute + 1) % 60} * * * *` }] } },
    });
    const { spec } = await shoot.until({
      status: { hibernated: true, lastHibernationTriggerTime: expect.any(String) },
    });
    expect(spec.hibernation.enabled).toBe(true);
    expect(await replicas(shoot)).toEqual([0, 0, 0, undefined]);
    expect(await seed.list(extensionKinds.DNSRecord, { namespace: shoot.technicalId })).toEqual([]);
    const notChecked = { status: 'True', reason: 'ConditionNotChecked' };
    await shoot.until({ status: { conditions: [notChecked, notChecked, { reason: 'NoBackupStore' }] } });

    await shoot.remove();
    await shoot.gone();
    expect(await shoot.completions()).toHaveProperty(['cleanShoot: Cleaning Kubernetes resources']);
  });

  describe('a confined shoot', confinedCases);

  test('a shoot that is ignored is neither created nor deleted until the annotation goes', async () => {
    const ignore = (value: string | null) => shoot.annotate({ 'shoot.gardener.cloud/ignore': value });
    const annotations = { 'shoot.gardener.cloud/ignore': 'true' };
    const shoot = await ordered('ignored', { hibernation: { enabled: true } }, { annotations });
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

  test('a Shoot of another seed is left alone, even when it is signalled', async () => {
    const shoot = shootNamed('elsewhere');
    const { metadata } = await shoot.create({ seedName: 'another' });
    await signalChanged(world.temporal.client, 'pawl', { kind: 'shoot', ...shoot.id.metadata }, 'test');
    await shoot.soon(async () =>
      expect(await world.progress(shoot.workflowId)).toMatchObject({
        state: 'Succeeded',
        details: { idle: expect.stringContaining('not assigned') },
      }),
    );
    expect((await shoot.get()).metadata.resourceVersion).toBe(metadata.resourceVersion);
  });
}
