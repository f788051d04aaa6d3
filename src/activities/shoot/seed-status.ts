import { idOf } from '../../lib/kube/objects.js';
import { extensionKinds } from '../../operations/shoot/rules/extensions/targets.js';
import { fieldManager } from '../../operations/shoot/rules/names.js';
import { seedStatusOf, type SeedHealth } from '../../operations/shoot/rules/seed.js';
import { gardenKinds, type GardenerIdentity, type Seed } from '../../operations/shoot/rules/types.js';
import { parseServerVersion } from '../../operations/shoot/rules/versions.js';
import { retryOnConflict } from '../../lib/kube/edits.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { digestOf } from '../../lib/digest.js';
import { classOf, messageOf, PawlError } from '../../lib/errors.js';
import { clusterKind } from './cluster.js';
import { readServerVersion } from './connection.js';

interface SeedStatusDeps {
  garden: KubeClient;
  seed: KubeClient;
  seedName: string;
  identity: GardenerIdentity;
  capacity: number;
}

async function checkSeed(seed: KubeClient): Promise<SeedHealth> {
  try {
    const kubernetesVersion = parseServerVersion(await readServerVersion(seed));
    for (const kind of [clusterKind, ...Object.values(extensionKinds)]) {
      if (await seed.discover(kind)) continue;
      const message = `the seed does not serve ${kind.kind} in ${kind.apiVersion}: run pawl install against it`;
      return { kubernetesVersion, problem: { reason: 'ExtensionKindMissing', message } };
    }
    return { kubernetesVersion };
  } catch (error) {
    return { problem: { reason: classOf(error), message: messageOf(error) } };
  }
}

export async function updateSeedStatus(deps: SeedStatusDeps): Promise<void> {
  const { garden, seedName } = deps;
  await retryOnConflict(async () => {
    const seed = await garden.get<Seed>(idOf(gardenKinds.Seed, seedName));
    if (!seed) throw new PawlError('NotFound', `there is no Seed ${seedName}`);
    // Check after reading the Seed, so that `observedGeneration` is never newer than the check.
    const health = await checkSeed(deps.seed);
    const status = seedStatusOf(seed, health, deps, new Date());
    if (digestOf(status) !== digestOf(seed.status))
      await garden.replace({ ...seed, status }, { manager: fieldManager, subresource: 'status' });
  });
}
