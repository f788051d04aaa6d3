import { createSeedSide } from '../../src/activities/shoot/seed/index.js';
import type { Component, SeedSettings, ShootDescription } from '../../src/activities/shoot/seed/types.js';
import { idOf, kinds } from '../../src/lib/kube/objects.js';
import type { WaitResult } from '../../src/engine/operation.js';
import { extensionKinds } from '../../src/operations/shoot/rules/extensions/targets.js';
import { gardenKinds } from '../../src/operations/shoot/rules/types.js';
import { annotate } from '../../src/lib/kube/edits.js';
import { eventually } from './eventually.js';
import type { World } from './world.js';

export const pool = {
  name: 'small',
  machine: { type: 'local', image: { name: 'local', version: '1.0.0' } },
  minimum: 1,
  maximum: 2,
};

export const describeShoot = (name: string, fields: Partial<ShootDescription> = {}): ShootDescription => ({
  ...{ name, namespace: 'garden-local', technicalId: `shoot--local--${name}`, uid: 'unset' },
  ...{ version: '1.34.3', hibernated: false, region: 'local', workers: [], extensions: [], resources: [] },
  provider: { type: 'local', credentials: { name: 'local', namespace: 'garden-local' } },
  networking: { type: 'calico', services: '127.240.0.0/16', pods: '127.241.0.0/16' },
  internalDomain: { domain: `${name}.local.internal.invalid`, provider: 'local' },
  externalDomain: { domain: `${name}.local.external.invalid`, provider: 'local' },
  seed: { providerType: 'local' },
  ...fields,
});

export const until = <T>(check: () => Promise<WaitResult<T>>) =>
  eventually(async () => {
    const result = await check();
    if (!result.done) throw new Error(`still waiting for ${result.waitingFor}`);
    return result.value;
  });

/** Calls the seed side in the order of a shoot's operations, without Temporal. */
export function seedDriver(world: World, overrides: Partial<SeedSettings> = {}) {
  const { client } = world.controlPlane;
  const apiServerPort = Number(world.runFlags['shoot-api-server-port']);
  const settings = { apiServerPort, apiServerReplicas: 1, bypassDns: true, ...overrides };
  const dependencies = { garden: client, seed: client, settings };
  const side = createSeedSide(dependencies);
  const manager = 'test';

  const addressesOf = (shoot: ShootDescription) => [
    { name: 'external', url: side.access.urlOf(`api.${shoot.externalDomain?.domain}`) },
    { name: 'internal', url: side.access.urlOf(`api.${shoot.internalDomain.domain}`) },
  ];

  const tell = (shoot: ShootDescription, faults: Record<string, string | null>) =>
    annotate(client, idOf(kinds.Namespace, shoot.technicalId), faults, manager);

  async function rollOut(shoot: ShootDescription, component: Component) {
    await side.controlPlane.deploy(shoot, component);
    await until(() => side.controlPlane.checkRolledOut(shoot, component));
  }

  async function writeCluster(shoot: ShootDescription) {
    const copy = {
      ...idOf(gardenKinds.Shoot, shoot.name),
      spec: { hibernation: { enabled: shoot.hibernated } },
    };
    const id = idOf({ ...extensionKinds.Worker, kind: 'Cluster' }, shoot.technicalId);
    await client.apply(
      { ...id, spec: { cloudProfile: idOf(gardenKinds.CloudProfile, 'local'), shoot: copy } },
      { manager },
    );
  }

  async function reconcileWorkers(shoot: ShootDescription) {
    await writeCluster(shoot);
    for (const target of ['infrastructure', 'operatingSystemConfigs', 'worker'] as const) {
      await side.extensions.trigger(shoot, target);
      await until(() => side.extensions.checkReady(shoot, target));
    }
  }

  return {
    ...side,
    ...{ dependencies, addressesOf, tell, rollOut, reconcileWorkers },

    /** A Shoot object, its seed namespace and its secrets. */
    async prepare(name: string, fields: Partial<ShootDescription> = {}, faults: Record<string, string> = {}) {
      const spec = { cloudProfile: { name: 'local' }, region: 'local', provider: { type: 'local' } };
      const object = await client.apply(
        { ...idOf(gardenKinds.Shoot, name, 'garden-local'), spec },
        { manager },
      );
      const shoot = describeShoot(name, { uid: object.metadata.uid, ...fields });
      const status = { technicalID: shoot.technicalId, advertisedAddresses: addressesOf(shoot) };
      await client.patch(object, { status }, { manager, subresource: 'status' });
      await side.namespace.deploy(shoot);
      await tell(shoot, faults);
      await side.secrets.initialize(shoot);
      return shoot;
    },

    /** `afterStep` sees each state in which an operation could be interrupted. */
    async reconcile(shoot: ShootDescription, afterStep: () => Promise<unknown> = async () => {}) {
      const withWorkers = shoot.workers.length > 0;
      const steps = [
        () => side.secrets.initialize(shoot),
        () => side.controlPlane.deployService(shoot),
        () => shoot.hibernated || until(() => side.controlPlane.checkService(shoot)),
        () => rollOut(shoot, 'etcd-main'),
        () => rollOut(shoot, 'kube-apiserver'),
        () => side.access.deploy(shoot),
        () =>
          Promise.all([
            rollOut(shoot, 'kube-controller-manager'),
            withWorkers && rollOut(shoot, 'kube-scheduler'),
          ]),
        () => withWorkers && reconcileWorkers(shoot),
        () => shoot.hibernated && until(() => side.controlPlane.hibernate(shoot)),
        () => side.secrets.cleanUp(shoot),
      ];
      for (const step of steps) {
        await step();
        await afterStep();
      }
    },

    async mint(shoot: ShootDescription) {
      const request = { user: 'tester', validitySeconds: 3600, addresses: addressesOf(shoot) };
      return (await side.access.mintKubeconfig(shoot, request)).kubeconfig;
    },
  };
}

export type SeedDriver = ReturnType<typeof seedDriver>;
