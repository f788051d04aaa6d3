import { expect } from 'vitest';
import { finalizers, kymaKinds, labels, runtimeNamespace } from '../../../src/operations/kyma/rules/names.js';
import { hasFinalizer, idOf, isDeleting, kinds } from '../../../src/lib/kube/objects.js';
import { sampleModule, type World } from '../../support/index.js';
import { assertGone, assertSettled, type Subject } from './subject.js';

const [namespace, name] = ['kcp-system', 'baseline'];
const versions = ['1.0.0', '1.1.0'];

const { configMap, deployment } = sampleModule({ name, version: versions[0] });
const onlyIn = (version: string) => idOf(kinds.ConfigMap, `${name}-only-${version}`, runtimeNamespace);

/**
 * A module that every Kyma gets unasked. Each version ships an object that the other lacks.
 * With `hurried`, its user does not wait for the slowest Kyma, so that its life fits a short run.
 */
export async function mandatorySubject(world: World, hurried: boolean): Promise<Subject> {
  const { client } = world.controlPlane;
  const id = idOf(kymaKinds.ModuleReleaseMeta, name, namespace);
  for (const version of versions) {
    const objects = (sample) => [sample.configMap, sample.deployment, onlyIn(version)];
    await world.addModule({ name, version, objects, mandatory: true, channel: [] });
  }
  let wanted: string | undefined;

  /** No change overtakes one that has reached no cluster yet. The first simulated one always has a Kyma. */
  async function expectBegun(next = wanted) {
    const config = await world.simulated[0].client.get(configMap);
    // An earlier attempt at the next change may have lost only its reply.
    expect([wanted, next], 'the version on the first cluster').toContain(config?.data.version);
  }

  async function release(version: string) {
    await expectBegun(version);
    await world.releaseModule({ name, version, mandatory: true });
    wanted = version;
  }

  async function withdraw() {
    const meta = await client.get(id);
    if (meta && !isDeleting(meta)) {
      await expectBegun();
      // Without its finalizer, a deletion is meant to remove nothing.
      expect(hasFinalizer(meta, finalizers.mandatory), 'it has its finalizer').toBe(true);
    }
    await client.delete(id);
    wanted = undefined;
  }

  async function expectOn(runtime) {
    const config = await runtime.client.get(configMap);
    expect(config?.data.version, `the version on ${runtime.name}`).toBe(wanted);
    for (const object of [deployment, ...versions.map(onlyIn)]) {
      const isWanted = object === deployment ? !!wanted : object.metadata.name.endsWith(`-${wanted}`);
      expect(!!(await runtime.client.get(object)), `${object.metadata.name} on ${runtime.name}`).toBe(
        isWanted,
      );
    }
  }

  const next = hurried ? 'at once' : undefined;
  return {
    workflowId: `mandatory/${namespace}/${name}`,
    // Each change gives every Kyma a run. Without a rest, the others would never see theirs converged.
    restMs: 10_000,
    life: [
      { name: 'mandatory module added', make: () => release(versions[0]), next },
      { name: 'mandatory module upgraded', make: () => release(versions[1]), next },
      { name: 'mandatory module withdrawn', make: withdraw, next: 'when converged' },
    ],

    async expectConverged() {
      const meta = await client.get(id);
      if (wanted) assertSettled(meta);
      else assertGone(meta);
      const manifests = await client.list(kymaKinds.Manifest, { labels: { [labels.moduleName]: name } });
      const runtimes = [...world.runtimes, ...world.simulated];
      if (!wanted) {
        manifests.forEach(assertGone);
        for (const runtime of runtimes) await expectOn(runtime);
        return;
      }
      expect(meta.metadata.finalizers).toContain(finalizers.mandatory);
      for (const kyma of await client.list(kymaKinds.Kyma, { metadataOnly: true })) {
        if (isDeleting(kyma)) continue;
        const own = manifests.filter(
          ({ metadata }) => metadata.labels[labels.kymaName] === kyma.metadata.name,
        );
        const states = own.map(({ spec, status }) => `${spec.version} ${status?.state}`);
        expect(states, `the Manifests of ${kyma.metadata.name}`).toEqual([`${wanted} Ready`]);
        await expectOn(runtimes.find((runtime) => runtime.name === kyma.metadata.name));
      }
    },
    mayRemain: () => !!wanted,
  };
}
