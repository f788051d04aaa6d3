import { readdir, readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { describe, isKind, kinds } from '../domain/objects.js';
import type { Condition, KubeClient, KubeObject } from '../kube/types.js';
import { parseManifests } from '../kube/yaml.js';
import { PawlError, withContext } from '../support/errors.js';

interface Crd extends KubeObject {
  spec: { group: string; names: { kind: string } };
  status?: { conditions?: Condition[] };
}

export interface Installed {
  object: string;
  outcome: 'applied' | 'already served';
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
    folders.set(dirname(file), [...(folders.get(dirname(file)) ?? []), ...objects]);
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

/**
 * Applies the CRDs under `root` that are not served yet, and waits until they are. Whatever else a folder
 * holds belongs to its CRDs, so it is skipped when all of those are served already.
 */
export async function installCrds(client: KubeClient, root = ownCrds): Promise<Installed[]> {
  const installed: Installed[] = [];
  const wanted: KubeObject[] = [];
  for (const objects of await readFolders(root)) {
    const missing: Crd[] = [];
    for (const crd of objects.filter(isCrd)) {
      if (await isServed(client, crd)) installed.push({ object: describe(crd), outcome: 'already served' });
      else missing.push(crd);
    }
    // Policies first: an install that is interrupted then never leaves a served kind without them.
    if (missing.length > 0) wanted.push(...objects.filter((object) => !isCrd(object)), ...missing);
  }
  for (const object of wanted) {
    await client.apply(object, { manager: 'pawl' }).catch((error: unknown) => {
      throw withContext(`applying ${describe(object)}`, error);
    });
    installed.push({ object: describe(object), outcome: 'applied' });
  }
  for (const crd of wanted.filter(isCrd)) await waitUntilServed(client, crd);
  return installed;
}
