import { PawlError } from '../../lib/errors.js';
import { idOf } from '../../lib/kube/objects.js';
import type { KubeClient } from '../../lib/kube/types.js';
import {
  newPlacementProblems,
  placementProblems,
  type Placement,
} from '../../operations/shoot/rules/placement.js';
import { unschedulable } from '../../operations/shoot/rules/report.js';
import { gardenKinds, type Project, type Seed, type Shoot } from '../../operations/shoot/rules/types.js';
import { findCluster } from './cluster.js';
import type { ShootDependencies } from './dependencies.js';
import { readCloudProfile, readProjectName } from './garden.js';

async function readPlacement(garden: KubeClient, shoot: Shoot, seed: Seed): Promise<Placement> {
  const [cloudProfile, projectName] = await Promise.all([
    readCloudProfile(garden, shoot),
    readProjectName(garden, shoot),
  ]);
  return {
    shoot,
    seed,
    cloudProfile,
    project: await garden.get<Project>(idOf(gardenKinds.Project, projectName)),
  };
}

/** Every reason why a Seed may not take a Shoot that it does not host yet. */
export const readPlacementProblems = async (
  garden: KubeClient,
  shoot: Shoot,
  seed: Seed,
): Promise<string[]> => placementProblems(await readPlacement(garden, shoot, seed));

/** Holds a new shoot to every rule, and a running one only to what its own spec newly asks. */
export async function assertPlaceable(deps: ShootDependencies, shoot: Shoot, seed: Seed): Promise<void> {
  // The spec of a shoot that is moving away speaks of its destination.
  if ((shoot.spec.seedName ?? seed.metadata.name) !== seed.metadata.name) return;
  const placement = await readPlacement(deps.garden, shoot, seed);
  let problems = placementProblems(placement);
  if (problems.length > 0 && shoot.status?.uid) {
    const rolledOut = (await findCluster(deps.seed, shoot))?.spec.shoot;
    problems = rolledOut ? newPlacementProblems(placement, rolledOut) : [];
  }
  if (problems.length > 0)
    throw new PawlError(unschedulable, `Seed ${seed.metadata.name} does not fit: ${problems.join('; ')}`);
}
