import { expect } from 'vitest';
import { idOf, kinds } from '../../src/domain/objects.js';
import { clusterKind } from '../../src/activities/shoot/cluster.js';
import { gardenKinds, type Shoot } from '../../src/domain/shoot/types.js';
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

/** Drives one Shoot as its user would, through the garden's API. */
export function shootIn(world: World, name: string, { timeoutMs = 200_000 } = {}) {
  const garden = world.controlPlane.client;
  const id = idOf(gardenKinds.Shoot, name, projectNamespace);
  const technicalId = `shoot--local--${name}`;
  const workflowId = `shoot/${projectNamespace}/${name}`;
  const get = async () => (await garden.get<Shoot>(id))!;
  const patch = (change: object) => garden.patch<Shoot>(id, change, asTest);
  const annotate = (annotations: Record<string, string | null>) => patch({ metadata: { annotations } });
  const soon = <T>(check: () => Promise<T>) => eventually(check, { timeoutMs, intervalMs: 700 });

  const until = (expected: object) =>
    soon(async () => {
      const shoot = await get();
      expect(shoot, `${name}: ${JSON.stringify(shoot?.status?.lastOperation)}`).toMatchObject(expected);
      return shoot;
    });

  /** The present spec and every request have been carried out, and the run has ended. */
  const settled = () =>
    soon(async () => {
      const shoot = await get();
      const { lastOperation, observedGeneration } = shoot.status ?? {};
      expect(lastOperation?.state, `${name}: ${lastOperation?.description}`).toBe('Succeeded');
      expect(observedGeneration).toBe(shoot.metadata.generation);
      expect(shoot.metadata.annotations).not.toHaveProperty(['gardener.cloud/operation']);
      expect(shoot.metadata.annotations).toHaveProperty(['pawl.dev/converged']);
      return shoot;
    });

  const remove = async () => {
    await annotate({ 'confirmation.gardener.cloud/deletion': 'true' });
    await garden.delete(id);
  };

  return {
    ...{ name, id, technicalId, workflowId, get, patch, annotate, until, settled, remove, soon },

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
    inSeed: (kind, objectName = name) => garden.get(idOf(kind, objectName, technicalId)),
    inState: (state: string) => until({ status: { lastOperation: { state } } }),

    /** Waits until the status names a task as running, and the workflow says what it is waiting for. */
    async waitsIn(task: string) {
      await until({ status: { lastOperation: { description: expect.stringContaining(task) } } });
      return soon(async () => {
        const step = (await world.progress(workflowId)).steps.find((each) => each.name.includes(task));
        expect(step).toMatchObject({ state: 'Waiting', waitingFor: expect.any(String) });
        return step!;
      });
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
      await soon(async () => expect((await get())?.status?.lastOperation, name).toBeUndefined());
      await soon(async () => expect(await get()).toBeUndefined());
      expect(await garden.get(idOf(kinds.Namespace, technicalId))).toBeUndefined();
      expect(await garden.get(idOf(clusterKind, technicalId))).toBeUndefined();
    },
  };
}

/** Every `lastOperation` that a Shoot goes through from now on. */
export async function recordOperations(world: World, { name }: TestShoot) {
  const seen: NonNullable<NonNullable<Shoot['status']>['lastOperation']>[] = [];
  const changed = ({ status }: Shoot) => void (status?.lastOperation && seen.push(status.lastOperation));
  const options = { signal: world.signal, namespace: projectNamespace, name, changed };
  await world.controlPlane.client.watch<Shoot>(gardenKinds.Shoot, options).synced;
  return seen;
}

export function expectNeverFalls(operations: { progress?: number }[]) {
  const figures = operations.map(({ progress = 0 }) => progress);
  expect(figures).toEqual(figures.toSorted((a, b) => a - b));
  expect(new Set(figures).size).toBeGreaterThan(3);
}
