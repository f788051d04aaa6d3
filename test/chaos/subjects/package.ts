import { expect } from 'vitest';
import { convergedOf } from '../../../src/engine/annotations.js';
import { idOf } from '../../../src/lib/kube/objects.js';
import { packageKinds, revisionName, rootSecretName } from '../../../src/operations/packages/rules/names.js';
import { inputsOf } from '../../../src/operations/packages/rules/revisions.js';
import { packageStream, publishPackage } from '../../../src/sandbox/packages/publish.js';
import { metaObject, sampleComposition, sampleCrd } from '../../../src/sandbox/packages/samples.js';
import type { World } from '../../support/index.js';
import { assertGone, assertSettled, asUser, type Ledger, type Subject } from './subject.js';

/** Its second version ships one object more. A provider's user keeps a resource through the upgrade. */
export async function packageSubject(world: World, ledger: Ledger, kind: string): Promise<Subject> {
  const { client } = world.controlPlane;
  const name = `${kind}-storage`;
  const id = idOf(packageKinds[kind], name);
  const workflowId = `${kind}/${name}`;
  const group = 'storage.pawl.dev';
  const shipped = ['Bucket', 'Queue'].map((each) =>
    kind === 'provider' ? sampleCrd(each, group) : sampleComposition(`${each.toLowerCase()}s.${group}`),
  );
  const releases = [];
  for (const count of [1, 2]) {
    const [image, objects] = [`acme/${name}:v${count}.0.0`, shipped.slice(0, count)];
    const stream = packageStream([metaObject(id.kind, name), ...objects]);
    const { digest } = await publishPackage(world.registry.url, image, stream);
    releases.push({ image, objects, revision: revisionName(name, digest) });
  }
  const bucket = { ...idOf({ apiVersion: `${group}/v1`, kind: 'Bucket' }, 'photos'), spec: { size: 7 } };
  let wanted;

  async function install(release) {
    await client.apply({ ...id, spec: { package: release.image } }, asUser);
    wanted = release;
  }

  async function use() {
    const object = kind === 'provider' ? await client.apply(bucket, asUser) : await client.get(shipped[0]);
    expect(object, 'its first object is there').toBeDefined();
    ledger.enter(workflowId, client, object, ({ spec }) => spec);
  }

  return {
    workflowId,
    life: [
      { name: 'package installed', make: () => install(releases[0]), next: 'at once' },
      { name: "package's resource made", make: use },
      { name: 'package upgraded', make: () => install(releases[1]) },
      {
        name: 'package deleted',
        async make() {
          await ledger.close(workflowId);
          await client.delete(id);
          // The provider's deletion waits for it.
          if (kind === 'provider') await client.delete(bucket);
          wanted = undefined;
        },
        next: 'when converged',
      },
    ],

    async expectConverged() {
      const live = await client.get(id);
      if (!wanted) {
        const lock = await client.get(
          idOf({ apiVersion: 'pkg.crossplane.io/v1beta1', kind: 'Lock' }, 'lock'),
        );
        expect(JSON.stringify(lock?.packages ?? [])).not.toContain(name);
        return assertGone(live);
      }
      assertSettled(live);
      expect(convergedOf(live).inputs).toBe(inputsOf(live));
      expect(live.status.currentRevision).toBe(wanted.revision);
      expect(live.status.conditions.find(({ type }) => type === 'Healthy').status).toBe('True');
      for (const object of wanted.objects) {
        const owners = (await client.get(object))?.metadata.ownerReferences;
        expect(owners?.find(({ controller }) => controller)?.name).toBe(wanted.revision);
      }
    },

    mayRemain(object) {
      if (object.endsWith(rootSecretName) || object === '/api/v1/namespaces/crossplane-system') return true;
      if (object.endsWith('/locks/lock')) return true;
      return !!wanted && (!object.includes('/deployments/') || object.endsWith(wanted.revision));
    },
  };
}
