// Part of seed.servers.test.ts, whose world these cases share.
import { expect, test } from 'vitest';
import { idOf, kinds, secretText } from '../../../../../src/lib/kube/objects.js';
import {
  extensionKinds,
  extensionTargets,
} from '../../../../../src/operations/shoot/rules/extensions/targets.js';
import { gardenKinds } from '../../../../../src/operations/shoot/rules/types.js';
import { shootFaults } from '../../../../../src/sandbox/shoots/index.js';
import { eventually, type World } from '../../../../support/index.js';
import { pool, seedDriver, until } from '../../../../support/seed.js';
import { withWorkers as shootWithWorkers } from '../../../../support/shoots.js';

let world, client, seed, extensions;

export function prepareExtensionCases(shared: World) {
  world = shared;
  client = world.controlPlane.client;
  seed = seedDriver(world, { extensionSevereAfterMs: 0 });
  ({ extensions } = seed);
}

const withWorkers = (name, faults = {}, fields = {}) =>
  seed.prepare(name, { workers: [pool], ...fields }, { [shootFaults.pretend]: 'true', ...faults });
const read = (shoot, kind, name = shoot.name) =>
  client.get(idOf(extensionKinds[kind], name, shoot.technicalId));
const stampOf = async (shoot, kind) =>
  (await read(shoot, kind)).metadata.annotations['gardener.cloud/timestamp'];
const pickedUp = (shoot, kind) =>
  eventually(async () =>
    expect((await read(shoot, kind)).metadata.annotations).not.toHaveProperty(['gardener.cloud/operation']),
  );

async function reconcile(shoot, target, options = {}) {
  await extensions.trigger(shoot, target, options);
  await until(() => extensions.checkReady(shoot, target));
}

export function extensionCases() {
  test("a pool's settings pass the Shoot's CRD and reach the Worker, whose CRD is Gardener's if at hand", async () => {
    const providerConfig = { apiVersion: 'example.com/v1', kind: 'Config' };
    const kept = {
      volume: { size: '20Gi', encrypted: true },
      dataVolumes: [{ name: 'kubelet', type: 'fast', size: '50Gi', encrypted: true }],
      kubeletDataVolumeName: 'kubelet',
      machineControllerManager: { machineDrainTimeout: '4h', nodeConditions: ['DiskPressure'] },
      taints: [{ key: 'gpu', effect: 'NoSchedule' }],
      ...{ updateStrategy: 'ManualInPlaceUpdate', priority: 5, providerConfig },
    };
    const kubelet = { maxPods: 50 };
    const workers = [
      {
        ...{ ...pool, ...kept, kubernetes: { kubelet } },
        machine: { ...pool.machine, image: { ...pool.machine.image, providerConfig } },
        clusterAutoscaler: { scaleDownUtilizationThreshold: 0.5, maxNodeProvisionTime: '15m' },
      },
    ];
    const spec = { ...shootWithWorkers, provider: { type: 'local', workers } };
    await client.create(
      {
        ...idOf(gardenKinds.Shoot, 'dry', 'garden-local'),
        spec: { ...spec, cloudProfileName: 'local', region: 'local' },
      },
      { manager: 'test', dryRun: true, strict: true },
    );

    const shoot = await withWorkers('pools', {}, { workers });
    await reconcile(shoot, 'operatingSystemConfigs');
    await extensions.trigger(shoot, 'worker');
    const [written] = (await read(shoot, 'Worker')).spec.pools;
    expect(written).toMatchObject({
      ...kept,
      kubeletConfig: kubelet,
      clusterAutoscaler: { scaleDownUtilizationThreshold: '0.5', maxNodeProvisionTime: '15m' },
    });
    expect(written.machineImage).toEqual(pool.machine.image);
    const systems = await client.list(extensionKinds.OperatingSystemConfig, { namespace: shoot.technicalId });
    expect(systems.map(({ spec }) => spec.providerConfig)).toEqual([providerConfig, providerConfig]);
  });

  test('every kind is written whole, becomes ready and is deleted', async () => {
    const config = { apiVersion: 'example.com/v1', kind: 'Config', deep: { value: 1 } };
    const provider = { type: 'local', infrastructureConfig: config, controlPlaneConfig: config };
    const machineTypes = [{ name: 'local', cpu: '2', gpu: '0', memory: '8Gi' }];
    const shoot = await withWorkers(
      'all',
      {},
      { provider, machineTypes, extensions: [{ type: 'audit', providerConfig: config }] },
    );
    await seed.reconcile(shoot);
    const targets = Object.keys(extensionTargets);
    for (const target of targets) await reconcile(shoot, target);

    const { spec, status } = await read(shoot, 'Infrastructure');
    const cloud = {
      type: 'local',
      region: 'local',
      secretRef: { name: 'cloudprovider', namespace: shoot.technicalId },
    };
    expect(spec).toEqual({
      ...cloud,
      providerConfig: config,
      sshPublicKey: expect.stringMatching(/^c3NoLXJzYS/),
    });
    expect((await read(shoot, 'ControlPlane')).spec).toEqual({
      ...cloud,
      providerConfig: config,
      infrastructureProviderStatus: status.providerStatus,
    });
    expect((await read(shoot, 'Network')).spec).toEqual({
      type: 'calico',
      podCIDR: '127.241.0.0/16',
      serviceCIDR: '127.240.0.0/16',
    });
    expect((await read(shoot, 'Extension', 'audit')).spec).toEqual({ type: 'audit', providerConfig: config });
    expect((await read(shoot, 'DNSRecord', 'all-external')).spec).toEqual({
      ...{ type: 'local', name: 'api.all.local.external.invalid', recordType: 'A', ttl: 120 },
      values: [await until(() => seed.controlPlane.checkService(shoot))],
      secretRef: { name: 'dnsrecord-all-external', namespace: shoot.technicalId },
    });
    expect((await read(shoot, 'Worker')).spec.pools).toMatchObject([
      {
        ...{
          machineType: 'local',
          kubernetesVersion: shoot.version,
          nodeTemplate: { capacity: { cpu: '2' } },
        },
        nodeAgentSecretName: expect.stringMatching(/^gardener-node-agent-small-[\da-f]{16}$/),
        userDataSecretRef: { key: 'cloud_config', name: expect.stringMatching(/-init$/) },
      },
    ]);
    expect(await extensions.checkMachineDeployments(shoot)).toMatchObject({ done: true });
    expect((await extensions.infrastructureNetworks(shoot)).nodes).toEqual([status.nodesCIDR]);

    for (const target of targets) await extensions.delete(shoot, target);
    for (const target of targets) await until(() => extensions.checkDeleted(shoot, target));
  });

  test('a retry triggers again an extension that missed its trigger', async () => {
    const shoot = await withWorkers('missed', { [shootFaults.missTrigger]: 'Infrastructure' });
    await extensions.trigger(shoot, 'infrastructure');
    await pickedUp(shoot, 'Infrastructure');
    expect(await extensions.checkReady(shoot, 'infrastructure')).toMatchObject({ done: false });
    await reconcile(shoot, 'infrastructure');
  });

  test('an extension at work is left alone until something else is wanted of it', async () => {
    const shoot = await withWorkers('slow', { [shootFaults.slow]: 'Network' });
    await extensions.trigger(shoot, 'network');
    await pickedUp(shoot, 'Network');
    const stamp = await stampOf(shoot, 'Network');
    await extensions.trigger(shoot, 'network');
    expect(await stampOf(shoot, 'Network')).toBe(stamp);
    await extensions.trigger({ ...shoot, hibernated: true }, 'network');
    expect(await stampOf(shoot, 'Network')).not.toBe(stamp);
  });

  test('a ready Infrastructure is reconciled again only on request', async () => {
    const shoot = await withWorkers('task');
    await reconcile(shoot, 'infrastructure');
    const stamp = await stampOf(shoot, 'Infrastructure');
    await reconcile(shoot, 'infrastructure');
    expect(await stampOf(shoot, 'Infrastructure')).toBe(stamp);
    await reconcile(shoot, 'infrastructure', { requested: true });
    expect(await stampOf(shoot, 'Infrastructure')).not.toBe(stamp);
  });

  test('a request that changes nothing, and a removal of nothing, are met at once', async () => {
    const shoot = await withWorkers('met', { [shootFaults.slow]: 'Infrastructure' });
    expect(await extensions.delete(shoot, 'infrastructure')).toBe(true);
    expect(await extensions.trigger(shoot, 'infrastructure')).toBe(false);
    await pickedUp(shoot, 'Infrastructure');
    expect(await extensions.trigger(shoot, 'infrastructure')).toBe(false);
    await seed.tell(shoot, { [shootFaults.slow]: null });
    await until(() => extensions.checkReady(shoot, 'infrastructure'));
    expect(await extensions.trigger(shoot, 'infrastructure')).toBe(true);
    expect(await extensions.delete(shoot, 'infrastructure')).toBe(false);
  });

  test('an error is shown at once, and fails the wait with its code once it is severe', async () => {
    const shoot = await withWorkers('quota', {
      [shootFaults.fail]: 'Infrastructure=ERR_INFRA_QUOTA_EXCEEDED',
    });
    await extensions.trigger(shoot, 'infrastructure');
    const patient = seedDriver(world).extensions;
    await eventually(async () =>
      expect((await patient.checkReady(shoot, 'infrastructure')).waitingFor).toContain('told to fail'),
    );
    await expect(extensions.checkReady(shoot, 'infrastructure')).rejects.toMatchObject({
      ...{ codes: ['ERR_INFRA_QUOTA_EXCEEDED'], retryable: false },
      message: expect.stringContaining(
        'Error while waiting for Infrastructure shoot--local--quota/quota to become ready: error during reconciliation: ',
      ),
    });
  });

  test('a deletion is confirmed, and its failure carries the code', async () => {
    const shoot = await withWorkers('stuck', {
      [shootFaults.failDeletion]: 'Network=ERR_INFRA_DEPENDENCIES',
    });
    await reconcile(shoot, 'network');
    await extensions.delete(shoot, 'network');
    expect((await read(shoot, 'Network')).metadata.annotations['confirmation.gardener.cloud/deletion']).toBe(
      'true',
    );
    await eventually(() =>
      expect(extensions.checkDeleted(shoot, 'network')).rejects.toMatchObject({
        codes: ['ERR_INFRA_DEPENDENCIES'],
      }),
    );
  });

  test('only what is no longer wanted is stale', async () => {
    const shoot = await seed.prepare('stale', { extensions: [{ type: 'kept' }, { type: 'dropped' }] });
    await reconcile(shoot, 'extensions');
    const fewer = { ...shoot, extensions: [{ type: 'kept' }] };
    await extensions.deleteStale(fewer, 'extensions');
    await until(() => extensions.checkStaleDeleted(fewer, 'extensions'));
    expect(await client.list(extensionKinds.Extension, { namespace: shoot.technicalId })).toMatchObject([
      { spec: { type: 'kept' } },
    ]);
  });

  test("a deletion whose binding is gone keeps the copy of a record's credentials", async () => {
    const shoot = await seed.prepare('unbound');
    const externalDomain = { ...shoot.externalDomain, credentials: shoot.provider.credentials };
    await extensions.renewCredentials({ ...shoot, externalDomain }, 'externalDns');
    await extensions.renewCredentials({ ...shoot, deleting: true }, 'externalDns');
    const copy = await client.get(idOf(kinds.Secret, 'dnsrecord-unbound-external', shoot.technicalId));
    expect(secretText(copy, 'account')).toBe('stand-in');
  });

  test('a domain that becomes unmanaged loses its record', async () => {
    const shoot = await seed.prepare('dns');
    await seed.controlPlane.deployService(shoot);
    await until(() => seed.controlPlane.checkService(shoot));
    await reconcile(shoot, 'externalDns');
    await reconcile(
      { ...shoot, externalDomain: { ...shoot.externalDomain, provider: 'unmanaged' } },
      'externalDns',
    );
    expect(await read(shoot, 'DNSRecord', 'dns-external')).toBeUndefined();
  });
}
