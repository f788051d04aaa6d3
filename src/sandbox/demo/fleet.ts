import { controlPlaneNamespace, kymaKinds } from '../../operations/kyma/rules/names.js';
import type { Kyma } from '../../operations/kyma/rules/types.js';
import { idOf } from '../../lib/kube/objects.js';
import { mapLimited } from '../../lib/concurrency.js';
import { faults } from '../kubelet/types.js';
import { addKyma, setAccess } from '../kymas.js';
import { addModule, type ModuleOptions } from '../modules/catalog.js';
import { simulatedLabel } from '../simulated/fleet.js';
import type { Sandbox, StandIn } from '../types.js';

const catalog: ModuleOptions[] = [
  { name: 'template-operator', version: '1.0.0', channel: 'regular' },
  { name: 'template-operator', version: '1.1.0', channel: 'fast' },
  { name: 'template-operator', version: '2.0.0', channel: 'experimental', imageTag: '2.0.0-broken' },
  // In no channel yet: the tour of rollouts releases one and then the other.
  { name: 'template-operator', version: '1.2.0', channel: [], imageTag: '1.2.0-broken' },
  { name: 'template-operator', version: '1.2.1', channel: [] },
  { name: 'greeter', version: '0.3.0', channel: ['regular', 'fast', 'experimental'] },
  {
    name: 'audit-log',
    version: '1.4.2',
    channel: ['regular', 'fast', 'experimental'],
    // Long enough to find its wait in the UI.
    podAnnotations: { [faults.readyAfter]: '10' },
  },
];

export const enabledModules = ['template-operator', 'greeter'];

/** A small catalog, and for each runtime a Kyma of the same name. */
export const demoFleet: StandIn = {
  name: 'demo-fleet',

  async seed({ controlPlane, registry }) {
    for (const module of catalog) await addModule(controlPlane.client, registry.url, module);
  },

  // Not in `seed`: a later run may ask for more runtimes.
  async start({ controlPlane: { client }, runtimes, simulated, seedOnce }) {
    for (const { name, pawlKubeconfig } of runtimes) {
      await seedOnce(`kyma/${name}`, async () => {
        await setAccess(client, name, pawlKubeconfig);
        const labels = name === runtimes[0]?.name ? { tier: 'canary' } : undefined;
        await addKyma(client, name, { modules: enabledModules, labels });
      });
    }
    // One mark for all: saving the folder's state for each would take longer than making them.
    await seedOnce(`simulated/${simulated.length}`, () =>
      mapLimited(simulated, 8, async ({ name, kubeconfig }) => {
        if (await client.get(idOf(kymaKinds.Kyma, name, controlPlaneNamespace))) return;
        await setAccess(client, name, kubeconfig);
        await addKyma(client, name, { modules: enabledModules, labels: { [simulatedLabel]: 'true' } });
      }),
    );
  },

  // Spreading a release over five minutes suits thousands of clusters.
  runFlags: () => ({ 'module-upgrade-rollout-max-delay': '0s' }),
};

function stateLine({ metadata, status }: Kyma): string | undefined {
  if (!status?.state) return undefined;
  const modules = (status.modules ?? []).map(({ name, version, state }) =>
    [name, version, state !== status.state && `(${state})`].filter(Boolean).join(' '),
  );
  return `${metadata.name} is ${status.state}${modules.length > 0 ? `: ${modules.join(', ')}` : ''}`;
}

/** Says a line whenever a Kyma's state or modules change, until the sandbox stops. */
export function narrateKymas({ controlPlane, signal }: Sandbox, say: (text: string) => void): void {
  const watched = controlPlane.client.watch<Kyma>(kymaKinds.Kyma, {
    signal,
    namespace: controlPlaneNamespace,
    changed(kyma, previous) {
      const line = stateLine(kyma);
      if (line && line !== (previous && stateLine(previous))) say(line);
    },
    deleted: ({ metadata }) => say(`${metadata.name} is deleted`),
  });
  watched.synced.catch(() => {});
}
