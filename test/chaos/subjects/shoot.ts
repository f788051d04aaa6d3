import { expect } from 'vitest';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { extensionKinds } from '../../../src/operations/shoot/rules/extensions/targets.js';
import { gardenKinds } from '../../../src/operations/shoot/rules/types.js';
import { projectNamespace, shootFaults } from '../../../src/sandbox/shoots/index.js';
import type { World } from '../../support/index.js';
import { assertGone, assertSettled, asUser, type Ledger, type Subject } from './subject.js';

export const kubernetesVersions = ['1.33.1', '1.34.1'];

const hoursFromNow = (hours: number) =>
  `${new Date(Date.now() + hours * 3_600_000).toISOString().slice(11, 13)}0000+0000`;

/** A shoot with workers and a pretend API server. Its user's data is its etcd and its infrastructure. */
export function shootSubject(world: World, ledger: Ledger, name: string): Subject {
  const { client } = world.controlPlane;
  const id = idOf(gardenKinds.Shoot, name, projectNamespace);
  const workflowId = `shoot/${projectNamespace}/${name}`;
  const seedNamespace = `shoot--local--${name}`;
  let version: string | undefined;

  async function runOn(wanted: string) {
    const annotations = { [shootFaults.pretend]: 'true', 'confirmation.gardener.cloud/deletion': 'true' };
    const spec = {
      ...{ cloudProfile: { name: 'local' }, region: 'local', credentialsBindingName: 'local' },
      kubernetes: { version: wanted },
      networking: { type: 'calico' },
      maintenance: { timeWindow: { begin: hoursFromNow(10), end: hoursFromNow(12) } },
      provider: {
        type: 'local',
        workers: [{ name: 'pool', machine: { type: 'local' }, minimum: 1, maximum: 1 }],
      },
    };
    if (await client.get(id)) await client.patch(id, { spec: { kubernetes: spec.kubernetes } }, asUser);
    else await client.create({ ...id, metadata: { ...id.metadata, annotations }, spec }, asUser);
    version = wanted;
  }

  async function use() {
    for (const kind of [kinds.StatefulSet, extensionKinds.Infrastructure]) {
      const [object] = await client.list(kind, { namespace: seedNamespace, metadataOnly: true });
      expect(object, `it has a ${kind.kind}`).toBeDefined();
      ledger.enter(workflowId, client, object);
    }
  }

  return {
    workflowId,
    life: [
      { name: 'shoot created', make: () => runOn(kubernetesVersions[0]), next: 'at once' },
      { name: "shoot's data noted", make: use },
      { name: 'shoot upgraded', make: () => runOn(kubernetesVersions[1]) },
      {
        name: 'shoot deleted',
        async make() {
          await ledger.close(workflowId);
          await client.delete(id);
          version = undefined;
        },
        next: 'when converged',
      },
    ],

    async expectConverged() {
      const shoot = await client.get(id);
      if (!version) return assertGone(shoot);
      assertSettled(shoot);
      expect(shoot.status.lastOperation.state).toBe('Succeeded');
      expect(shoot.status.observedGeneration).toBe(shoot.metadata.generation);
      const apiServer = await client.get(idOf(kinds.Deployment, 'kube-apiserver', seedNamespace));
      expect(apiServer.spec.template.spec.containers[0].image).toContain(version);
    },

    mayRemain: (object) =>
      !!version ||
      /\/seeds\/|\/(credentials|secret)bindings\/|\/secrets\/(local|pawl-backup-key)$/.test(object),
  };
}
