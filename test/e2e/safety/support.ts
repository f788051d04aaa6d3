import { expect } from 'vitest';
import { describe, isDeleting } from '../../../src/lib/kube/objects.js';
import { type Cluster, eventually, type World } from '../../support/index.js';
import { asUser, type KymaUnderTest, sweepNow } from '../../support/kyma.js';

/** Content for `addModule`: the sample's objects, and these. */
export const sampleAnd =
  (...more) =>
  ({ objects }) => [...objects, ...more];

export const readyAt = (version: string) => ({ state: 'Ready', version });

/** Publishes a version, enables the module if need be, and waits until the runtime has it. */
export async function deliver(world: World, kyma: KymaUnderTest, options) {
  const module = await world.addModule(options);
  if (!(await kyma.module(module.name))) await kyma.enable(module.name);
  await kyma.moduleBecomes(module.name, readyAt(module.version));
  return module;
}

export const createAsUser = ({ client }: Cluster, ...objects) =>
  Promise.all(objects.map((object) => client.create(object, asUser)));

/** Answers a check that these very objects are still there, and that nobody has asked to delete them. */
export async function remember({ client }: Cluster, ...ids) {
  const read = () =>
    Promise.all(
      ids.map(async (id) => {
        const live = await client.get(id, { metadataOnly: true });
        return `${describe(id)}: ${live && !isDeleting(live) ? live.metadata.uid : 'deleted'}`;
      }),
    );
  const before = await read();
  expect(before.filter((line) => line.endsWith('deleted'))).toEqual([]);
  return async () => expect(await read()).toEqual(before);
}

/** Answers the way to list Pawl's writes from here on, without dry runs. */
export function writesFromNow(cluster: Cluster, wanted = (_write) => true) {
  const since = new Date();
  return async () =>
    (await cluster.writes())
      .filter((write) => write.at >= since && !write.dryRun && wanted(write))
      .map(({ verb, uri }) => `${verb} ${uri}`);
}

/** Picks the writes to a module's own objects. Its entries in the runtime's catalog are not among them. */
export const toModule =
  (module) =>
  ({ resource, name, uri }) =>
    !['moduletemplates', 'modulereleasemetas'].includes(resource) && `${name} ${uri}`.includes(module);

/** Every value that `pick` gives for an object from here on, without repeats in a row. */
export async function track(world: World, { client }: Cluster, id, pick) {
  const seen: unknown[] = [];
  const { name, namespace } = id.metadata;
  const changed = (object) => seen.at(-1) === pick(object) || seen.push(pick(object));
  await client.watch(id, { name, namespace, signal: world.signal, changed }).synced;
  return seen;
}

/** A sweep reads caches, so the first one after a change may not see it. */
export const sweepUntil = <T>(world: World, check: () => Promise<T>) =>
  eventually(
    async () => {
      await sweepNow(world);
      return eventually(check, { timeoutMs: 8000 });
    },
    { timeoutMs: 120_000 },
  );

/** One sweep may have a change to take note of. Those after it start no run, and nothing is written. */
export async function expectQuietSweeps(world: World, kyma: KymaUnderTest) {
  await kyma.converges();
  await sweepNow(world);
  await kyma.converges();
  const writes = writesFromNow(kyma.runtime);
  for (let round = 0; round < 2; round++) {
    expect(await sweepNow(world)).toMatchObject({ signalled: 0, failedBatches: 0 });
  }
  expect(await writes()).toEqual([]);
}

export async function pawlSays(world: World, ...args: string[]) {
  const result = await world.pawl(args);
  expect(result).toMatchObject({ code: 0 });
  return args.includes('json') ? JSON.parse(result.stdout) : result.stdout;
}

export const failsWith = (kyma: KymaUnderTest, errorClass: string) =>
  eventually(async () => expect(await kyma.progress()).toMatchObject({ errorClass }));

/** Waits until the Kyma's Warning Events of this reason have mentioned each of the texts. */
export const warnsOf = (fleet, kyma: KymaUnderTest, reason: string, texts: string[]) =>
  eventually(async () => {
    const events = (await fleet.events(kyma.id)).filter((event) => event.reason === reason);
    const notes = events.filter(({ type }) => type === 'Warning').map(({ note }) => note);
    for (const text of texts) expect(notes).toContainEqual(expect.stringContaining(text));
  });
