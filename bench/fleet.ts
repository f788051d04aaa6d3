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

/** A fleet that gets no further for this long is stuck. */
const stallMs = 300_000;

export type Fleet = Awaited<ReturnType<typeof fleetOf>>;
type Runtime = { name: string; pawlKubeconfig: string };
/** The versions of a converged, Ready Kyma's modules. */
type Versions = Record<string, string | undefined>;

function versionsOf(kyma: Kyma): Versions | undefined {
  if (kyma.status?.state !== 'Ready' || !convergedOf(kyma)) return undefined;
  return Object.fromEntries((kyma.status.modules ?? []).map(({ name, version }) => [name, version]));
}

/** A Kyma for each runtime, followed through one watch. */
export async function fleetOf(stage: Stage, runtimes: Runtime[]) {
  const { client } = stage.controlPlane;
  const waiters = new Set<(name: string) => void>();
  const kymas = client.watch<Kyma>(kymaKinds.Kyma, {
    namespace: controlPlaneNamespace,
    signal: stage.signal,
    keep: (kyma) =>
      ({ metadata: { name: kyma.metadata.name }, versions: versionsOf(kyma) }) as unknown as Kyma,
    changed: ({ metadata }) => waiters.forEach((waiter) => waiter(metadata.name)),
  });
  await kymas.synced;
  await mapLimited(runtimes, 8, ({ name, pawlKubeconfig }) => setAccess(client, name, pawlKubeconfig));

  /** Resolves once each of them has been Ready and converged with such versions. */
  const until = (holds: (versions: Versions) => boolean, among = runtimes) =>
    new Promise<void>((resolve, reject) => {
      const pending = new Set(among.map(({ name }) => name));
      const stalled = setTimeout(() => reject(new Error(`stuck: ${[...pending].slice(0, 5)}`)), stallMs);
      const check = (name: string) => {
        const versions = kymas.get(name)?.versions as Versions | undefined;
        if (!versions || !holds(versions) || !pending.delete(name)) return;
        stalled.refresh();
        if (pending.size > 0) return;
        clearTimeout(stalled);
        waiters.delete(check);
        resolve();
      };
      waiters.add(check);
      [...pending].forEach(check);
    });

  return {
    until,
    async install(modules: string[]) {
      await mapLimited(runtimes, 8, ({ name }) => addKyma(client, name, { modules }));
      await until((versions) => modules.every((module) => versions[module]));
    },
    async upgrade(name: string, version: string, among = runtimes) {
      await releaseModule(client, { name, version });
      await until((versions) => versions[name] === version, among);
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
