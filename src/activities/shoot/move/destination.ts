// What the seed that a shoot moves to does, besides reconciling it.
import { stalePlan } from '../../../engine/operation.js';
import { messageOf, PawlError } from '../../../lib/errors.js';
import { idOf, kinds } from '../../../lib/kube/objects.js';
import { advertisedAddressesOf } from '../../../operations/shoot/rules/describe.js';
import { addressProblem, isInPhase, moveOf } from '../../../operations/shoot/rules/move.js';
import { seedNotReady } from '../../../operations/shoot/rules/report.js';
import { seedProblem } from '../../../operations/shoot/rules/seed.js';
import type { Shoot } from '../../../operations/shoot/rules/types.js';
import { specProblem } from '../../../operations/shoot/rules/validation.js';
import { assertStillOwner } from '../../runner/ownership.js';
import { restoreImageOf } from '../backups/restore.js';
import { findCluster } from '../cluster.js';
import { buildContext } from '../context.js';
import type { ShootDependencies } from '../dependencies.js';
import { readCloudProfile, readGarden, readSeed } from '../garden.js';
import { readSettings } from '../seed/settings.js';
import { editMove } from './record.js';
import { readTrial } from './snapshots.js';

/** Tries all that a Restore needs and that can be tried without touching anything. */
async function findProblem(deps: ShootDependencies, live: Shoot): Promise<string | undefined> {
  const garden = await readGarden(deps, live);
  const cloudProfile = await readCloudProfile(deps.garden, live);
  const { description } = await buildContext(deps, live, garden, cloudProfile);
  const addresses = advertisedAddressesOf(description, 'load-balancer', deps.seedSide.access.urlOf);
  const problem =
    seedProblem(garden.seed, deps.settings.rules.identity) ??
    specProblem(live, cloudProfile, new Date()) ??
    addressProblem(live.status?.advertisedAddresses, addresses);
  if (problem) return problem;
  const { technicalId } = description;
  if ((await deps.seed.get(idOf(kinds.Namespace, technicalId))) ?? (await findCluster(deps.seed, live)))
    return `it already has a namespace or Cluster named ${technicalId}`;
  await readSettings(deps.garden, description);
  restoreImageOf(deps);
  await readTrial(deps, live);
  return undefined;
}

export async function answerTrial(deps: ShootDependencies, live: Shoot): Promise<void> {
  const seed = await readSeed(deps);
  // This passes in a moment, so it is no reason to refuse.
  if (seed.status?.observedGeneration !== seed.metadata.generation)
    throw new PawlError(seedNotReady, `Seed ${seed.metadata.name} has not been observed at its generation`);
  const refusal = await findProblem(deps, live).catch((error: unknown) => {
    if (error instanceof PawlError && error.errorClass !== 'StalePlan') return messageOf(error);
    throw error;
  });
  await assertStillOwner();
  await editMove(deps, live, (move) => ({ ...move, answer: { refusal } }));
}

/** Call before the API server is deployed. From then on the source's volume is out of date. */
export async function beginServing(deps: ShootDependencies, live: Shoot): Promise<void> {
  if (!isInPhase(live, 'Restoring')) return;
  await editMove(deps, live, (move, current) => {
    if (current.spec.seedName !== moveOf(live)?.to) throw stalePlan('the move was called off');
    if (current.status?.backup?.restore) throw stalePlan('etcd has not been restored yet');
    return { ...move, phase: 'Serving' };
  });
}
