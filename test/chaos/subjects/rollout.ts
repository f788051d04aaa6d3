import { expect } from 'vitest';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { idOf } from '../../../src/lib/kube/objects.js';
import { recordIdOf, rolloutKinds } from '../../../src/operations/rollout/rules/types.js';
import { sampleModule, type World } from '../../support/index.js';
import type { FaultProxy } from '../proxy.js';
import { assertSettled, asUser, type Subject } from './subject.js';

const [namespace, module, channel] = ['kcp-system', 'agent', 'regular'];

/** Kymas that stay, and one module that is released to them in waves, over and over. */
export async function rolloutSubject(world: World, proxy: FaultProxy, runtimes: World['simulated']) {
  const { client } = world.controlPlane;
  const recordId = recordIdOf({ namespace, module, channel });
  const startedAt = new Map<string, string>();
  let releases = 0;
  const version = () => `1.${releases}.0`;

  function release() {
    const { configMap, deployment } = sampleModule({ name: module, version: version() });
    return world.addModule({ name: module, version: version(), objects: [configMap, deployment] });
  }
  const { sample } = await release();
  const running = () =>
    Promise.all(runtimes.map(async (runtime) => (await runtime.client.get(sample.configMap))?.data.version));

  const waves = [
    { name: 'canary', selector: { matchLabels: { tier: 'canary' } }, soak: '3s' },
    { name: 'all', percent: 100 },
  ];
  const policy = idOf(rolloutKinds.RolloutPolicy, 'default', namespace);
  await client.apply({ ...policy, spec: { modules: [module], waves, maxConcurrent: 2 } }, asUser);
  for (const [index, { name }] of runtimes.entries()) {
    const labels = index === 0 ? { tier: 'canary' } : {};
    await world.addKyma(name, proxy.kubeconfigFor(name), { modules: [module], labels });
  }

  const subject: Subject = {
    workflowId: `rollout/${namespace}/${module}/${channel}`,
    life: [
      { name: 'version seen everywhere', make: () => subject.expectConverged(), next: 'at once' },
      {
        name: 'version released',
        async make() {
          releases += 1;
          await release();
        },
        next: 'when converged',
      },
    ],
    async expectConverged() {
      const { status } = (await client.get(recordId)) ?? {};
      expect(`${status?.target} ${status?.state}`, status?.message).toBe(`${version()} Succeeded`);
      expect(status.startedAt, 'it carried on').toBe(startedAt.get(version()) ?? status.startedAt);
      expect(await running()).toEqual(runtimes.map(version));
      for (const { name } of runtimes) {
        const kyma = await client.get(idOf(kymaKinds.Kyma, name, namespace));
        assertSettled(kyma);
        expect(kyma.status.state).toBe('Ready');
      }
    },
    mayRemain: () => true,
  };

  async function halfDone() {
    const { status } = (await client.get(recordId)) ?? {};
    const done = (await running()).filter((each) => each === status?.target).length;
    if (releases === 0 || status?.state !== 'Progressing' || done === 0 || done === runtimes.length) return;
    startedAt.set(status.target, status.startedAt);
    return `the rollout of ${status.target}, on ${done} of ${runtimes.length} clusters`;
  }
  return { ...subject, halfDone };
}
