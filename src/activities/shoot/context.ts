// The operation context: all that a step knows of its shoot. It is built from live state for each step, so
// any worker can run any step.
import { describeShoot } from '../../domain/shoot/describe.js';
import { technicalIdOf } from '../../domain/shoot/names.js';
import { ingressHostsOf } from '../../domain/shoot/observability.js';
import type { CloudProfile, Shoot } from '../../domain/shoot/types.js';
import { PawlError } from '../../support/errors.js';
import { findCluster } from './cluster.js';
import type { ShootDependencies } from './dependencies.js';
import { readAccount, readGarden, readManagedSeed, type Garden, type Landscape } from './garden.js';
import type { ShootDescription } from './seed/types.js';

export interface OperationContext {
  shoot: Shoot;
  description: ShootDescription;
}

export async function buildContext(
  deps: ShootDependencies,
  shoot: Shoot,
  garden: Garden,
  cloudProfile: CloudProfile,
): Promise<OperationContext> {
  const [account, managedSeed] = await Promise.all([
    readAccount(deps.garden, shoot),
    readManagedSeed(deps.garden, shoot),
  ]);
  const technicalId = technicalIdOf(garden.projectName, shoot);
  const hosts = ingressHostsOf(shoot, technicalId, garden.seed, deps.settings.switches);
  const description = describeShoot({
    ...garden,
    shoot,
    cloudProfile,
    account,
    ingressHost: hosts.apiServer,
    managedSeedApiServer: managedSeed?.apiServer,
  });
  return { shoot, description };
}

/** The spec that is being rolled out, or last was, with the given Shoot's metadata and status. */
export async function findRolledOutContext(
  deps: ShootDependencies,
  live: Shoot,
  landscape?: Landscape,
): Promise<OperationContext | undefined> {
  const cluster = await findCluster(deps.seed, live);
  if (!cluster) return undefined;
  const { shoot, cloudProfile } = cluster.spec;
  return buildContext(
    deps,
    { ...live, spec: shoot.spec },
    await readGarden(deps, live, landscape),
    cloudProfile,
  );
}

export async function rolledOutContext(deps: ShootDependencies, live: Shoot): Promise<OperationContext> {
  const context = await findRolledOutContext(deps, live);
  if (context) return context;
  const cause = `Cluster ${live.status?.technicalID} is missing from the seed`;
  throw new PawlError('NotFound', `shoot object is required but not set: ${cause}; ask for a reconcile`);
}
