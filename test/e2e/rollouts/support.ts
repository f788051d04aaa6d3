import { expect } from 'vitest';
import { kymaKinds, labels } from '../../../src/operations/kyma/rules/names.js';
import { convergedOf } from '../../../src/engine/annotations.js';
import { recordIdOf, rolloutKinds } from '../../../src/operations/rollout/rules/types.js';
import { eventually, noSweep, type World } from '../../support/index.js';

export const namespace = 'kcp-system';
export const patiently = (check) => eventually(check, { timeoutMs: 120_000, intervalMs: 400 });

export const flags = {
  'kyma-requeue-success-interval': noSweep,
  'k8s-skr-client-qps': 0,
  'k8s-client-qps': 0,
  'enable-kcp-watcher': false,
};

export const canaryLabel = { tier: 'canary' };
export const canaryWave = { name: 'canary', selector: { matchLabels: canaryLabel } };

export const policyOf = (spec) => ({
  ...rolloutKinds.RolloutPolicy,
  metadata: { name: 'default', namespace },
  spec,
});

/** One module's rollout, and every version that any Manifest of it is ever given. */
export function rolloutIn(world: World, module: string, channel = 'regular') {
  const { client } = world.controlPlane;
  const workflowId = `rollout/${namespace}/${module}/${channel}`;
  const kymaOf = ({ metadata }) => metadata.labels[labels.kymaName];
  const reached = new Map<string, Set<string>>();
  const seen = { mostUpdating: 0 };
  const manifests = client.watch(kymaKinds.Manifest, {
    namespace,
    labels: { [labels.moduleName]: module },
    signal: world.signal,
    changed(manifest) {
      const { version } = manifest.spec;
      reached.set(version, (reached.get(version) ?? new Set()).add(kymaOf(manifest)));
      const updating = manifests.all().filter(({ status }) => status?.state === 'Processing');
      seen.mostUpdating = Math.max(seen.mostUpdating, updating.length);
    },
  });
  const status = async () => (await client.get(recordIdOf({ namespace, module, channel })))?.status;
  const readyOn = (version) =>
    manifests
      .all()
      .filter(({ spec, status }) => spec.version === version && status?.state === 'Ready')
      .map(kymaOf)
      .sort();

  return {
    workflowId,
    seen,
    status,
    everGot: (version) => [...(reached.get(version) ?? [])].sort(),
    runs: (version, names) => patiently(() => expect(readyOn(version)).toEqual([...names].sort())),
    becomes: (wanted) =>
      patiently(async () => {
        const found = await status();
        expect(found).toMatchObject(wanted);
        return found;
      }),
    shows: (wanted) => patiently(async () => expect(await world.progress(workflowId)).toMatchObject(wanted)),
  };
}

/** Makes each Kyma plan from the present state of things, and waits until that run has ended. */
export async function replanned(world: World, names: string[]) {
  const { workflow } = world.temporal.client;
  await Promise.all(
    names.map(async (name) => {
      const options = { workflowId: `kyma/${namespace}/${name}`, taskQueue: 'pawl', signal: 'retry' };
      await (await workflow.signalWithStart('kyma', options)).result();
    }),
  );
}

export const allConverged = (world: World) =>
  patiently(async () => {
    const kymas = await world.controlPlane.client.list(kymaKinds.Kyma, { metadataOnly: true });
    const open = kymas.filter((kyma) => !convergedOf(kyma)).map(({ metadata }) => metadata.name);
    expect(open).toEqual([]);
  });
