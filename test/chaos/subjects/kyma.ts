import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { kymaKinds, labels, runtimeNamespace } from '../../../src/operations/kyma/rules/names.js';
import { runtimeKymaId } from '../../../src/operations/kyma/rules/runtime-objects.js';
import { idOf, isDeleting, kinds, secretData } from '../../../src/lib/kube/objects.js';
import { sampleModule, type World } from '../../support/index.js';
import type { FaultProxy } from '../proxy.js';
import { assertGone, assertSettled, asUser, type Ledger, type Subject } from './subject.js';

const versions = { regular: '1.0.0', fast: '1.1.0' };
const store = sampleModule({ name: 'store', version: versions.regular });
const extra = sampleModule({ name: 'extra', version: '1.0.0' });

export const isWatcherAuthority = (object: string) => /\/klm-(watcher|istio-gateway)$/.test(object);

/** Each version of `store` ships an object that the other lacks, a Secret, and text that no history may hold. */
export async function publishModules(world: World, { secrets }: FaultProxy) {
  for (const [channel, version] of Object.entries(versions)) {
    const [password, manifestText] = [crypto.randomUUID(), crypto.randomUUID()];
    secrets.add(password).add(manifestText);
    const more = [
      { ...idOf(kinds.ConfigMap, `store-only-${version}`, runtimeNamespace), data: { manifestText } },
      { ...idOf(kinds.Secret, 'store-login', runtimeNamespace), data: secretData({ password }) },
    ];
    await world.addModule({
      name: 'store',
      version,
      channel,
      objects: ({ objects }) => [...objects, ...more],
    });
  }
  await world.addModule({ name: 'extra' });
}

/** It gets two modules, upgrades one, drops the other, and is deleted while its user still has a resource. */
export function kymaSubject(world: World, proxy: FaultProxy, ledger: Ledger, { name, client }): Subject {
  const controlPlane = world.controlPlane.client;
  const id = idOf(kymaKinds.Kyma, name, 'kcp-system');
  const workflowId = `kyma/kcp-system/${name}`;
  const resource = { ...idOf(store.defaultCr, 'precious', 'default'), spec: { orders: 7 } };
  const kubeconfig = proxy.kubeconfigFor(name);
  let modules: { name: string; channel?: string }[] | undefined;
  const version = () => versions[modules[0].channel ?? 'regular'];

  async function choose(chosen: typeof modules) {
    await client.patch(runtimeKymaId, { spec: { modules: chosen } }, asUser);
    modules = chosen;
  }

  async function use() {
    ledger.enter(workflowId, client, await client.apply(resource, asUser), ({ spec }) => spec);
    const notes = { ...idOf(kinds.ConfigMap, `notes-${Date.now()}`, runtimeNamespace), data: { a: 'b' } };
    ledger.enter(name, client, await client.apply(notes, asUser), ({ data }) => data);
  }

  /** Not before the removal has reached the resource, and has had the time to go wrong. */
  async function letGo() {
    const selector = { [labels.kymaName]: name, [labels.moduleName]: 'store' };
    const manifests = await controlPlane.list(kymaKinds.Manifest, { labels: selector, metadataOnly: true });
    expect(manifests.every(isDeleting), 'the removal has begun').toBe(true);
    await sleep(3000);
    await ledger.close(workflowId);
    await client.delete(resource);
  }

  const upgraded = { name: 'store', channel: 'fast' };
  return {
    workflowId,
    life: [
      {
        name: 'Kyma installed',
        async make() {
          modules = [{ name: 'store' }, { name: 'extra' }];
          await world.addKyma(name, kubeconfig, { modules });
        },
        next: 'at once',
      },
      { name: "user's resource made", make: use },
      { name: 'module upgraded', make: () => choose([upgraded, { name: 'extra' }]) },
      { name: 'module removed', make: () => choose([upgraded]) },
      {
        name: 'Kyma deleted',
        make: () => controlPlane.delete(id).then(() => (modules = undefined)),
        next: 'at once',
      },
      { name: "user's resource deleted", make: letGo, next: 'when converged' },
    ],

    async expectConverged() {
      const kyma = await controlPlane.get(id);
      if (!modules) return assertGone(kyma);
      assertSettled(kyma);
      expect(kyma.status.state).toBe('Ready');
      expect(kyma.status.modules.map((each) => each.name).sort()).toEqual(
        modules.map((each) => each.name).sort(),
      );
      expect((await client.get(store.configMap))?.data).toEqual({ version: version() });
      for (const { objects, defaultCr } of [store, extra].slice(0, modules.length))
        for (const object of [...objects, defaultCr])
          expect(await client.get(object), object.kind).toBeDefined();
    },

    mayRemain(object) {
      if (object === `/api/v1/namespaces/${runtimeNamespace}` || isWatcherAuthority(object)) return true;
      if (!modules) return false;
      if (object.includes('/store-only-')) return object.endsWith(version());
      return (
        modules.length > 1 || !object.includes('extra') || /\/module(templates|releasemetas)\//.test(object)
      );
    },
  };
}
