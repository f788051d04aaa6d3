import { expect } from 'vitest';
import { idOf, kinds } from '../../src/lib/kube/objects.js';
import { clusterKind } from '../../src/activities/shoot/cluster.js';
import { gardenKinds, type Shoot } from '../../src/operations/shoot/rules/types.js';
import type { KubeClient, ObjectId, Watched } from '../../src/lib/kube/types.js';
import { projectNamespace, shootFaults } from '../../src/sandbox/shoots/index.js';
import { eventually } from './eventually.js';
import type { World } from './world.js';

export const asTest = { manager: 'test' };

export const withWorkers = {
  credentialsBindingName: 'local',
  networking: { type: 'calico' },
  provider: {
    type: 'local',
    workers: [{ name: 'pool', machine: { type: 'local' }, minimum: 1, maximum: 2 }],
  },
};

/** A maintenance window of two hours that begins so many hours from now. */
export function windowIn(hours: number) {
  const at = (offset: number) =>
    `${new Date(Date.now() + offset * 3_600_000).toISOString().slice(11, 16).replace(':', '')}00+0000`;
  return { begin: at(hours), end: at(hours + 2) };
}

export type TestShoot = ReturnType<typeof shootIn>;

const watches = new WeakMap<KubeClient, Watched<Shoot>>();

/** Drives one Shoot as its user would, through the garden's API. The world's control plane is its seed. */
export function shootIn(
  world: World,
  name: string,
  { timeoutMs = 120_000, garden = world.controlPlane.client } = {},
) {
  const seed = world.controlPlane.client;
  const id = idOf(gardenKinds.Shoot, name, projectNamespace);
  const technicalId = `shoot--local--${name}`;
  const workflowId = `shoot/${projectNamespace}/${name}`;
  const get = async () => (await garden.get<Shoot>(id))!;
  const patch = (change: object) => garden.patch<Shoot>(id, change, asTest);
  const annotate = (annotations: Record<string, string | null>) => patch({ metadata: { annotations } });
  const soon = <T>(check: () => Promise<T>) => eventually(check, { timeoutMs, intervalMs: 500 });

  if (!watches.has(garden)) watches.set(garden, garden.watch(gardenKinds.Shoot, { signal: world.signal }));
  /** A watch is cheap to ask but may lag, so the API server has the last word. */
  const once = (check: (shoot: Shoot) => void) =>
    soon(async () => {
      check(watches.get(garden)!.get(name, projectNamespace)!);
      const shoot = await get();
      check(shoot);
      return shoot;
    });
  const described = (shoot?: Shoot) => `${name}: ${JSON.stringify(shoot?.status?.lastOperation)}`;
  const until = (expected: object) =>
    once((shoot) => expect(shoot, described(shoot)).toMatchObject(expected));

  /** The present spec and every request have been carried out, and the run has ended. */
  const settled = () =>
    once((shoot) => {
      const { lastOperation, observedGeneration } = shoot.status ?? {};
      expect(lastOperation?.state, described(shoot)).toBe('Succeeded');
      expect(observedGeneration).toBe(shoot.metadata.generation);
      expect(shoot.metadata.annotations).not.toHaveProperty(['gardener.cloud/operation']);
      expect(shoot.metadata.annotations).toHaveProperty(['pawl.dev/converged']);
    });

  const waitsAt = (task: string) =>
    eventually(
      async () => {
        const step = (await world.progress(workflowId)).steps.find((each) => each.name.includes(task));
        expect(step).toMatchObject({ state: 'Waiting', waitingFor: expect.any(String) });
        return step!;
      },
      { timeoutMs, intervalMs: 1500 },
    );

  const remove = async () => {
    await annotate({ 'confirmation.gardener.cloud/deletion': 'true' });
    await garden.delete(id);
  };

  return {
    ...{
      name,
      id,
      garden,
      technicalId,
      workflowId,
      get,
      patch,
      annotate,
      until,
      settled,
      waitsAt,
      remove,
      soon,
    },

    /** With a make-believe API server and no processes, unless `annotations` says otherwise. */
    create: (spec = {}, annotations = {}, labels = {}) =>
      garden.create<Shoot>(
        {
          ...id,
          metadata: {
            ...id.metadata,
            labels,
            annotations: { [shootFaults.pretend]: 'true', ...annotations },
          },
          spec: { cloudProfile: { name: 'local' }, region: 'local', provider: { type: 'local' }, ...spec },
        },
        asTest,
      ),
    request: (operation: string) => annotate({ 'gardener.cloud/operation': operation }),
    hibernate: (enabled: boolean) => patch({ spec: { hibernation: { enabled } } }),
    /** For stand-ins that cannot see the garden. Null lifts a fault. */
    async tellSeed(annotations: Record<string, string | null>) {
      const namespace = await seed.apply(idOf(kinds.Namespace, technicalId), asTest);
      await seed.patch(namespace, { metadata: { annotations } }, asTest);
    },
    inSeed: (kind, objectName = name) => seed.get(idOf(kind, objectName, technicalId)),
    inState: (state: string) => until({ status: { lastOperation: { state } } }),

    /** Waits until the status names a task as running, and the workflow says what it is waiting for. */
    async waitsIn(task: string) {
      await until({ status: { lastOperation: { description: expect.stringContaining(task) } } });
      return waitsAt(task);
    },

    /** How often each activity has completed, over all runs, by its name and its step's. */
    async completions() {
      const counts: Record<string, number> = {};
      for (const { activities } of await world.histories(workflowId))
        for (const { name, summary, completed } of activities)
          if (completed) counts[`${name}: ${summary}`] = (counts[`${name}: ${summary}`] ?? 0) + 1;
      return counts;
    },

    async gone() {
      await once((shoot) => expect(shoot?.metadata.name, described(shoot)).toBeUndefined());
      expect(await seed.get(idOf(kinds.Namespace, technicalId))).toBeUndefined();
      expect(await seed.get(idOf(clusterKind, technicalId))).toBeUndefined();
    },
  };
}

/** Takes the label off first, as an operator must to delete what a Shoot uses. Pawl soon puts it back. */
export const deleteInUse = (client: KubeClient, id: ObjectId) =>
  eventually(async () => {
    await client.patch(id, { metadata: { labels: { 'pawl.dev/in-use': null } } }, asTest);
    await client.delete(id);
  });

/** Every `lastOperation` that a Shoot goes through from now on. */
export async function recordOperations(world: World, { name, garden }: TestShoot) {
  const seen: NonNullable<NonNullable<Shoot['status']>['lastOperation']>[] = [];
  const changed = ({ status }: Shoot) => void (status?.lastOperation && seen.push(status.lastOperation));
  const options = { signal: world.signal, namespace: projectNamespace, name, changed };
  await garden.watch<Shoot>(gardenKinds.Shoot, options).synced;
  return seen;
}

export function expectNeverFalls(operations: { progress?: number }[]) {
  const figures = operations.map(({ progress = 0 }) => progress);
  expect(figures).toEqual(figures.toSorted((a, b) => a - b));
  expect(new Set(figures).size).toBeGreaterThan(3);
}
