import { controlPlaneNamespace, kymaKinds } from '../src/operations/kyma/rules/names.js';
import type { Kyma } from '../src/operations/kyma/rules/types.js';
import { convergedOf } from '../src/engine/annotations.js';
import type { Kind, KubeClient, KubeObject } from '../src/lib/kube/types.js';
import { addKyma, setAccess } from '../src/sandbox/kymas.js';
import { addModule, releaseModule } from '../src/sandbox/modules/catalog.js';
import { mapLimited } from '../src/lib/concurrency.js';
import { aborted, within } from '../src/lib/timing.js';
import type { Stage } from './stage.js';

export const fiveModules = ['alpha', 'beta', 'gamma', 'delta', 'epsilon'];

/** Splits a fleet into four, with the values 0 to 3. */
export const quarterLabel = 'quarter';

/** A fleet that gets no further for this long is stuck. */
const stallMs = 300_000;

export type Fleet = Awaited<ReturnType<typeof fleetOf>>;
type Runtime = { name: string; pawlKubeconfig: string };
type Versions = Record<string, string | undefined>;
/** All that the watch keeps. Only a Ready Kyma has `versions`. */
type Summary = Kyma & { versions?: Versions; converged: boolean };

interface Waiting {
  among?: Runtime[];
  /** How many of them are enough. Default: all. */
  count?: number;
  progress?(done: number): void;
}

function summaryOf(kyma: Kyma): Summary {
  const { state, modules = [] } = kyma.status ?? {};
  const versions =
    state === 'Ready' && Object.fromEntries(modules.map(({ name, version }) => [name, version]));
  return { metadata: { name: kyma.metadata.name }, versions, converged: !!convergedOf(kyma) } as Summary;
}

/** A Kyma for each runtime, followed through one watch. */
export async function fleetOf(stage: Stage, runtimes: Runtime[]) {
  const { client } = stage.controlPlane;
  const waiters = new Set<(name: string) => void>();
  const kymas = client.watch<Summary>(kymaKinds.Kyma, {
    namespace: controlPlaneNamespace,
    signal: stage.signal,
    keep: summaryOf,
    changed: ({ metadata }) => waiters.forEach((waiter) => waiter(metadata.name)),
  });
  await kymas.synced;
  await mapLimited(runtimes, 8, ({ name, pawlKubeconfig }) => setAccess(client, name, pawlKubeconfig));

  /** Resolves once each has been Ready with such versions, and under Pawl also converged. */
  const until = (
    holds: (versions: Versions) => boolean = () => true,
    { among = runtimes, count = among.length, progress }: Waiting = {},
  ) =>
    new Promise<void>((resolve, reject) => {
      const pending = new Set(among.map(({ name }) => name));
      const stalled = setTimeout(
        () => reject(new Error(`stuck: ${[...pending].slice(0, 5)}`)),
        stallMs,
      ).unref();
      const check = (name: string) => {
        const { versions, converged } = kymas.get(name) ?? {};
        if (!versions || (stage.runsPawl() && !converged) || !holds(versions) || !pending.delete(name))
          return;
        stalled.refresh();
        const done = among.length - pending.size;
        progress?.(done);
        if (done < count) return;
        clearTimeout(stalled);
        waiters.delete(check);
        resolve();
      };
      waiters.add(check);
      [...pending].forEach(check);
    });

  return {
    until,
    install: (modules: string[], waiting?: Waiting) =>
      Promise.all([
        until((versions) => modules.every((module) => versions[module]), waiting),
        mapLimited([...runtimes.entries()], 8, async ([index, { name }]) => {
          await addKyma(client, name, { modules, labels: { [quarterLabel]: String(index % 4) } });
        }),
      ]),
    async upgrade(name: string, version: string, waiting?: Waiting) {
      await releaseModule(client, { name, version });
      await until((versions) => versions[name] === version, waiting);
    },
  };
}

/** Releases 1.0.0 of each module, and enters `upgrades` more versions of the first, in no channel yet. */
export async function publish(stage: Stage, modules: string[], upgrades: number): Promise<string[]> {
  const add = (options: Parameters<typeof addModule>[2]) =>
    addModule(stage.controlPlane.client, stage.registry.url, options);
  const versions = Array.from({ length: upgrades }, (_, index) => `1.${index + 1}.0`);
  for (const name of modules) await add({ name });
  for (const version of versions) await add({ name: modules[0]!, version, channel: [] });
  return versions;
}

/** Starts watching. `seen` resolves once `count` objects of the kind have matched. */
export async function untilSeen(
  client: KubeClient,
  kind: Kind,
  count: number,
  matches: (object: KubeObject) => boolean,
) {
  const [names, enough] = [new Set<string>(), new AbortController()];
  await client.watch(kind, {
    signal: enough.signal,
    changed: (object) => matches(object) && names.add(object.metadata.name).size === count && enough.abort(),
  }).synced;
  const stuck = () => {
    throw new Error(`stuck: ${names.size} of ${count}`);
  };
  return { seen: within(stallMs, aborted(enough.signal), stuck) };
}
