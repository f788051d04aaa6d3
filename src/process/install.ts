import { readdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { withFieldPolicy } from '../lib/kube/closed-schema.js';
import { describe, isKind, kinds } from '../lib/kube/objects.js';
import type { Kind, KubeClient, KubeObject } from '../lib/kube/types.js';
import { parseManifests } from '../lib/kube/yaml.js';
import { PawlError, withContext } from '../lib/errors.js';
import { type Crd, isInstalledBy, matches, withStoredVersions } from './crd-updates.js';

const foreign = 'already served, and left to its owner';

export interface Installed {
  object: string;
  outcome: 'applied' | 'updated' | 'already served' | typeof foreign;
}

const ownCrds = fileURLToPath(new URL('../../deploy/crds/', import.meta.url));
const establishTimeoutMs = 60_000;

const isCrd = (object: KubeObject): object is Crd => isKind(object, kinds.CustomResourceDefinition);

/** The objects of each folder. */
async function readFolders(root: string): Promise<KubeObject[][]> {
  const files = (await readdir(root, { recursive: true })).filter((file) => /\.ya?ml$/.test(file)).sort();
  const folders = new Map<string, KubeObject[]>();
  for (const file of files) {
    const objects = parseManifests(await readFile(join(root, file), 'utf8'), { source: file });
    folders.set(dirname(file), [...(folders.get(dirname(file)) ?? []), ...objects.flatMap(withFieldPolicy)]);
  }
  return [...folders.values()];
}

/** Discovery also sees kinds that an aggregated API server provides, as Gardener's does. */
const isServed = async (client: KubeClient, { spec }: Crd): Promise<boolean> =>
  (await client.discoverAnyVersion(spec.group, spec.names.kind)) !== undefined;

async function waitUntilServed(client: KubeClient, crd: Crd): Promise<void> {
  const deadline = Date.now() + establishTimeoutMs;
  for (;;) {
    const conditions = (await client.get<Crd>(crd))?.status?.conditions ?? [];
    const established = conditions.some(({ type, status }) => type === 'Established' && status === 'True');
    if (established && (await isServed(client, crd))) return;
    if (Date.now() > deadline) {
      const refusal = conditions.find(({ status }) => status === 'False')?.message ?? 'no reason given';
      throw new PawlError('TimedOut', `${describe(crd)} was not established: ${refusal}`);
    }
    await sleep(100);
  }
}

interface Change {
  object: KubeObject;
  outcome: Installed['outcome'];
}

function changeOf(object: KubeObject, live: KubeObject | undefined): Change {
  if (!live) return { object, outcome: 'applied' };
  return { object, outcome: matches(live, object) ? 'already served' : 'updated' };
}

async function crdChangeOf(client: KubeClient, crd: Crd, manager: string): Promise<Change> {
  const live = await client.get<Crd>(crd);
  const isForeign = live ? !isInstalledBy(manager, live) : await isServed(client, crd);
  if (isForeign) return { object: crd, outcome: foreign };
  return changeOf(live ? withStoredVersions(crd, live) : crd, live);
}

/** Whatever else a folder holds belongs to its CRDs, so it is skipped when none of those is Pawl's. */
async function changesOf(client: KubeClient, folder: KubeObject[], manager: string): Promise<Change[]> {
  const crds = await Promise.all(folder.filter(isCrd).map((crd) => crdChangeOf(client, crd, manager)));
  if (crds.every(({ outcome }) => outcome === foreign)) return crds;
  const others = folder.filter((object) => !isCrd(object));
  // Policies first: an install that is interrupted then never leaves a served kind without them.
  return [
    ...(await Promise.all(others.map(async (object) => changeOf(object, await client.get(object))))),
    ...crds,
  ];
}

/** The names of those of Pawl's own kinds whose served CRD is not this release's. */
export async function outdatedCrds(client: KubeClient, among: Kind[]): Promise<string[]> {
  const shipped = (await readFolders(join(ownCrds, 'pawl')))
    .flat()
    .filter(isCrd)
    .filter(({ spec }) => among.some(({ kind }) => kind === spec.names.kind));
  const changes = await Promise.all(shipped.map((crd) => crdChangeOf(client, crd, 'pawl')));
  return changes.filter(({ outcome }) => outcome === 'updated').map(({ object }) => object.metadata.name);
}

/** Applies the CRDs under `root` that are missing, or its own and out of date, and waits until they are served. */
export async function installCrds(client: KubeClient, root = ownCrds): Promise<Installed[]> {
  // Another folder's CRDs are not Pawl's to update.
  const manager = root === ownCrds ? 'pawl' : 'pawl-import';
  const changes: Change[] = [];
  for (const folder of await readFolders(root)) changes.push(...(await changesOf(client, folder, manager)));
  const wanted = changes
    .filter(({ outcome }) => outcome === 'applied' || outcome === 'updated')
    .map(({ object }) => object);
  for (const object of wanted) {
    await client.apply(object, { manager }).catch((error: unknown) => {
      throw withContext(`applying ${describe(object)}`, error);
    });
  }
  for (const crd of wanted.filter(isCrd)) await waitUntilServed(client, crd);
  return changes.map(({ object, outcome }) => ({ object: describe(object), outcome }));
}
