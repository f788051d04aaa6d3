import { expect } from 'vitest';
import { kymaKinds, labels } from '../../src/operations/kyma/rules/names.js';
import { runtimeKymaId } from '../../src/operations/kyma/rules/runtime-objects.js';
import type { Kyma, Manifest, ModuleSpec } from '../../src/operations/kyma/rules/types.js';
import { convergedOf } from '../../src/engine/annotations.js';
import { idOf } from '../../src/lib/kube/objects.js';
import { retryOnConflict } from '../../src/lib/kube/edits.js';
import type { Cluster } from '../../src/sandbox/servers/cluster.js';
import { eventually } from './eventually.js';
import type { World } from './world.js';

/** `npm run test:upstream-crds` runs the same tests against Lifecycle Manager's own CRDs. */
export const crdsUnderTest = process.env.PAWL_TEST_CRDS === 'upstream' ? 'upstream' : 'ours';

export const asUser = { manager: 'a-user' };

/** One Kyma, as its operator and its runtime's users see it. */
export function kymaIn(world: World, name: string, runtime: Cluster) {
  const { client } = world.controlPlane;
  const id = idOf(kymaKinds.Kyma, name, 'kcp-system');
  const workflowId = `kyma/kcp-system/${name}`;
  const handle = () => world.temporal.client.workflow.getHandle(workflowId);

  const read = async () => (await client.get<Kyma>(id))!;
  const module = async (moduleName: string) =>
    (await read()).status?.modules?.find((entry) => entry.name === moduleName);

  /** Edits the runtime's own Kyma, which is where users choose modules. */
  const edit = (change: (spec: Kyma['spec']) => Partial<Kyma['spec']>) =>
    eventually(() =>
      retryOnConflict(async () => {
        const live = (await runtime.client.get<Kyma>(runtimeKymaId))!;
        const { resourceVersion } = live.metadata;
        return runtime.client.patch<Kyma>(
          live,
          { metadata: { resourceVersion }, spec: change(live.spec) },
          asUser,
        );
      }),
    );
  const without = (spec: Kyma['spec'], names: string[]) =>
    (spec.modules ?? []).filter((entry) => !names.includes(entry.name));

  return {
    name,
    id,
    workflowId,
    runtime,
    handle,
    read,
    module,
    edit,
    onRuntime: () => runtime.client.get<Kyma>(runtimeKymaId),
    progress: () => world.progress(workflowId),

    async manifest(moduleName: string): Promise<Manifest | undefined> {
      const selector = { [labels.kymaName]: name, [labels.moduleName]: moduleName };
      return (
        await client.list<Manifest>(kymaKinds.Manifest, { namespace: 'kcp-system', labels: selector })
      )[0];
    },

    enable(...modules: (string | ModuleSpec)[]) {
      const specs = modules.map((entry) => (typeof entry === 'string' ? { name: entry } : entry));
      return edit((spec) => ({
        modules: [
          ...without(
            spec,
            specs.map((entry) => entry.name),
          ),
          ...specs,
        ],
      }));
    },
    disable: (...names: string[]) => edit((spec) => ({ modules: without(spec, names) })),

    /** Waits until the module's entry in the status matches. */
    moduleBecomes: (moduleName: string, wanted: object) =>
      eventually(async () => {
        const entry = await module(moduleName);
        expect(entry).toMatchObject(wanted);
        return entry!;
      }),
    moduleGoes: (moduleName: string) =>
      eventually(async () => expect(await module(moduleName)).toBeUndefined()),
    becomes: (state: string) =>
      eventually(async () => expect((await read()).status).toMatchObject({ state })),

    /** Waits until it is Ready and its run has ended. */
    converges: () =>
      eventually(async () => {
        const kyma = await read();
        expect(kyma.status).toMatchObject({ state: 'Ready' });
        expect(convergedOf(kyma)).toBeDefined();
        expect((await handle().describe()).status.name).toBe('COMPLETED');
        return kyma;
      }),
  };
}

export type KymaUnderTest = ReturnType<typeof kymaIn>;

/** Runs the drift sweep once, and answers what it found. */
export const sweepNow = (world: World, kind = 'kyma') =>
  world.temporal.client.workflow.execute('sweep', {
    taskQueue: 'pawl',
    workflowId: `test-sweep-${crypto.randomUUID()}`,
    args: [{ kind }],
  }) as Promise<{ probed: number; signalled: number; failedBatches: number }>;
