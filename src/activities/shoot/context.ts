// The operation context: all that a step knows of its shoot. Any worker can build it from live state, so any
// worker can run any step.
import { LRUCache } from 'lru-cache';
import { isDeleting } from '../../lib/kube/objects.js';
import { describeShoot } from '../../operations/shoot/rules/describe.js';
import { technicalIdOf } from '../../operations/shoot/rules/names.js';
import { ingressHostsOf } from '../../operations/shoot/rules/observability.js';
import { recordOf } from '../../operations/shoot/rules/record.js';
import type { CloudProfile, Shoot } from '../../operations/shoot/rules/types.js';
import { digestOf } from '../../lib/digest.js';
import { PawlError } from '../../lib/errors.js';
import { findCluster } from './cluster.js';
import type { Inputs, InputsCache, ShootDependencies } from './dependencies.js';
import { readAccount, readGarden, readManagedSeed, type Garden, type Landscape } from './garden.js';
import type { ShootDescription } from './seed/types.js';

export interface OperationContext {
  shoot: Shoot;
  description: ShootDescription;
}

/** Inputs are cached because they cost nine reads, and an operation has dozens of steps. */
export const createInputsCache = (): InputsCache => new LRUCache({ max: 1000, ttl: 60_000 });

/** The key includes the start time, so that a retried operation reads its inputs again. */
const cacheKeyOf = (live: Shoot): string =>
  [live.metadata.uid, live.metadata.generation, isDeleting(live), recordOf(live).operation?.startedAt].join();

async function readInputs(
  deps: ShootDependencies,
  shoot: Shoot,
  garden: Garden,
  cloudProfile: CloudProfile,
): Promise<Inputs> {
  const [account, managedSeed] = await Promise.all([
    readAccount(deps.garden, shoot),
    readManagedSeed(deps.garden, shoot),
  ]);
  return { ...garden, spec: shoot.spec, cloudProfile, account, managedSeedApiServer: managedSeed?.apiServer };
}

function contextOf({ settings }: ShootDependencies, live: Shoot, inputs: Inputs): OperationContext {
  const shoot = { ...live, spec: inputs.spec };
  const technicalId = technicalIdOf(inputs.projectName, shoot);
  const ingressHost = ingressHostsOf(shoot, technicalId, inputs.seed, settings.switches).apiServer;
  return { shoot, description: describeShoot({ ...inputs, shoot, ingressHost }) };
}

export const buildContext = async (
  deps: ShootDependencies,
  shoot: Shoot,
  garden: Garden,
  cloudProfile: CloudProfile,
): Promise<OperationContext> => contextOf(deps, shoot, await readInputs(deps, shoot, garden, cloudProfile));

async function findRolledOutInputs(
  deps: ShootDependencies,
  live: Shoot,
  landscape?: Landscape,
): Promise<Inputs | undefined> {
  const cluster = await findCluster(deps.seed, live);
  if (!cluster) return undefined;
  const { shoot, cloudProfile } = cluster.spec;
  const garden = await readGarden(deps, live, landscape);
  return readInputs(deps, { ...live, spec: shoot.spec }, garden, cloudProfile);
}

/** Builds a context from the spec in the Cluster object and the given Shoot's metadata and status. */
export async function findRolledOutContext(
  deps: ShootDependencies,
  live: Shoot,
  landscape?: Landscape,
): Promise<OperationContext | undefined> {
  const inputs = await findRolledOutInputs(deps, live, landscape);
  return inputs && contextOf(deps, live, inputs);
}

/** Like `findRolledOutContext`, but cached for an operation's steps. Throws if the Cluster is missing. */
export async function rolledOutContext(deps: ShootDependencies, live: Shoot): Promise<OperationContext> {
  const key = cacheKeyOf(live);
  const known = deps.inputsCache.get(key);
  const inputs = known ?? (await findRolledOutInputs(deps, live));
  if (!inputs) {
    const cause = `Cluster ${live.status?.technicalID} is missing from the seed`;
    throw new PawlError('NotFound', `shoot object is required but not set: ${cause}; ask for a reconcile`);
  }
  const context = contextOf(deps, live, inputs);
  // Don't cache a spec that is behind the Shoot's, because the Cluster may be rewritten at any moment.
  if (!known && digestOf(inputs.spec) === digestOf(live.spec)) deps.inputsCache.set(key, inputs);
  return context;
}

/** Drops the cached inputs after a step fails, because the fix may be a change to one of them. */
export const forgetInputs = ({ inputsCache }: ShootDependencies, live: Shoot): void =>
  void inputsCache.delete(cacheKeyOf(live));
