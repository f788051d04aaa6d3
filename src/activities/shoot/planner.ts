import { hasFinalizer, isDeleting } from '../../lib/kube/objects.js';
import type { ObjectRef, SpecDigests, WaitResult } from '../../engine/operation.js';
import { dueChores, nextChoreTimes, type ChoreInputs } from '../../operations/shoot/rules/chores.js';
import { failureToleranceOf } from '../../operations/shoot/rules/control-plane/availability.js';
import { components } from '../../operations/shoot/rules/control-plane/description.js';
import {
  decide,
  flowOf,
  inputsOf,
  isResponsible,
  operationTypeOf,
  stopReasonOf,
} from '../../operations/shoot/rules/decide.js';
import { extensionTargets, type ExtensionTarget } from '../../operations/shoot/rules/extensions/targets.js';
import { kymaNameOf } from '../../operations/shoot/rules/kyma-access.js';
import { describeMove, moveAtStart, moveDutyOf } from '../../operations/shoot/rules/move.js';
import {
  annotations,
  isWorkerless,
  shootFinalizer,
  wantsHibernation,
} from '../../operations/shoot/rules/names.js';
import type { Part, Remains, ShootOperation, ShootPlan, Start } from '../../operations/shoot/rules/plan.js';
import { recordOf } from '../../operations/shoot/rules/record.js';
import { requestsOf } from '../../operations/shoot/rules/requests.js';
import { credentials, isUnderWay, rotationsAtStart } from '../../operations/shoot/rules/rotation.js';
import { gardenKinds, type Seed, type Shoot } from '../../operations/shoot/rules/types.js';
import { digestOf } from '../../lib/digest.js';
import type { PlanContext } from '../../engine/handler.js';
import { shootNamesOf } from './cluster.js';
import type { ShootDependencies } from './dependencies.js';
import { detailsOf } from './details.js';
import { findCloudProfile } from './garden.js';
import { listAccessSecrets } from './kyma-access.js';
import { readClaimRefusal } from './kyma-claim.js';
import type { ShootNames } from './seed/types.js';
import { refOf } from './store.js';

/** Besides a new spec, the `retry` annotation and force deletion release a hold. */
export const specDigestsOf = (shoot: Shoot): SpecDigests => ({
  spec: digestOf(shoot.spec),
  requests: digestOf([requestsOf(shoot).includes('retry'), flowOf(shoot)]),
});

export async function readChoreInputs(deps: ShootDependencies, shoot: Shoot): Promise<ChoreInputs> {
  const { garden, settings } = deps;
  const accessSecrets = await listAccessSecrets(garden, shoot);
  return {
    shoot,
    cloudProfile: await findCloudProfile(garden, shoot),
    accessSecrets,
    access: settings.access,
    claimRefusal: await readClaimRefusal(deps, shoot, accessSecrets),
  };
}

async function readParts({ seedSide }: ShootDependencies, place: ShootNames): Promise<Part[]> {
  const unlessGone = (part: Part, check: Promise<WaitResult>): Promise<Part[]> =>
    check.then(
      ({ done }) => (done ? [] : [part]),
      // If the check fails, assume that the part exists. Its own step will report the error.
      () => [part],
    );
  const targets = Object.keys(extensionTargets) as ExtensionTarget[];
  const parts = await Promise.all([
    ...targets.map((target) => unlessGone(target, seedSide.extensions.checkDeleted(place, target))),
    ...components.map((component) =>
      unlessGone(component, seedSide.controlPlane.checkDeleted(place, component)),
    ),
  ]);
  return parts.flat();
}

async function readRemains(deps: ShootDependencies, shoot: Shoot): Promise<Remains> {
  const place = shootNamesOf(shoot);
  const [facts, parts] = await Promise.all([deps.seedSide.namespace.inspect(place), readParts(deps, place)]);
  const { namespace, controllerManager, infrastructure } = facts;
  return {
    namespace,
    controllerManager,
    parts,
    references: !!shoot.spec.resources?.length,
    cleanable: namespace && facts.apiServer && (infrastructure || isWorkerless(shoot)),
    controlPlaneExtension: facts.controlPlaneExtension && facts.infrastructureProviderStatus,
  };
}

async function operationOf(
  deps: ShootDependencies,
  { shoot, accessSecrets }: ChoreInputs,
  start: Start,
  now: Date,
): Promise<ShootOperation> {
  const { metadata, spec, status } = shoot;
  const initialized = !!status?.uid;
  const rotations = rotationsAtStart(shoot, start, now);
  const rotating = credentials.filter((credential) => isUnderWay(rotations[credential]));
  return {
    ...start,
    workers: !isWorkerless(shoot),
    hibernate: wantsHibernation(shoot),
    highlyAvailable: !!failureToleranceOf(shoot),
    // A rotation's order rests on its waits.
    skipReadiness: rotating.length === 0 && metadata.annotations?.[annotations.skipReadiness] !== undefined,
    skipCleanup: metadata.annotations?.[annotations.skipCleanup] !== undefined,
    rotating,
    rotated: credentials.filter((credential) => rotations[credential]),
    awaitsNetworks: !spec.networking?.nodes || !status?.networking,
    kymaAccess: kymaNameOf(shoot) !== undefined || accessSecrets.length > 0,
    initialized,
    creation: recordOf(shoot).creation,
    remains: start.flow === 'delete' && initialized ? await readRemains(deps, shoot) : undefined,
    movePhase: moveAtStart(shoot, start.type)?.phase,
    tasksInError: status?.lastErrors?.flatMap(({ taskID }) => taskID ?? []),
    waitTimeoutMs: deps.settings.waitTimeoutMs,
  };
}

export async function planShoot(
  deps: ShootDependencies,
  { namespace, name }: ObjectRef,
  shoot: Shoot | undefined,
  { retried }: PlanContext,
): Promise<ShootPlan> {
  const { garden, settings } = deps;
  const now = new Date();
  const nothing = {
    shoot: { namespace, name, uid: '' },
    plannedAt: now.toISOString(),
    chores: [],
    inputs: '',
  };
  if (!shoot) return { ...nothing, operation: 'Delete', unannotated: true };

  const seeds = await garden.list<Seed>(gardenKinds.Seed);
  const seed = seeds.find(({ metadata }) => metadata.name === settings.seedName);
  const operation = operationTypeOf(shoot);
  if (!isResponsible(shoot, settings.seedName, seeds)) {
    const duty = moveDutyOf(shoot, settings.seedName);
    if (duty && !stopReasonOf(shoot, seed, settings.rules)) {
      const details = { move: describeMove(shoot) ?? '' };
      return { ...nothing, shoot: refOf(shoot), operation: 'Migrate', unannotated: true, duty, details };
    }
    const details = { idle: `the Shoot is not assigned to Seed ${settings.seedName}` };
    return { ...nothing, operation, unannotated: true, details };
  }
  const idle: ShootPlan = {
    ...nothing,
    operation,
    shoot: refOf(shoot),
    generation: shoot.metadata.generation,
    inputs: inputsOf(shoot, seed, settings.rules),
    specs: specDigestsOf(shoot),
  };
  if (isDeleting(shoot) && !hasFinalizer(shoot, shootFinalizer)) return idle;

  const decision = decide(shoot, seed, settings.rules, { now, retried });
  const choreInputs = await readChoreInputs(deps, shoot);
  const chores = dueChores(choreInputs, now);
  const times = [
    ...nextChoreTimes(choreInputs, now),
    ...(decision.verdict === 'wait' ? [decision.until] : []),
  ];
  const dueAt = times.map((time) => time.toISOString()).sort()[0];
  const planWith = async (
    fields: Partial<ShootPlan>,
    more: Record<string, string | undefined>,
  ): Promise<ShootPlan> => ({
    ...idle,
    chores,
    dueAt,
    ...fields,
    details: await detailsOf(deps, shoot, seed, { ...more, kymaRefused: choreInputs.claimRefusal }),
  });

  if (decision.verdict === 'stopped') {
    const { reason } = decision;
    return planWith({ stopped: reason, chores: [...chores, 'cluster'] }, { stopped: reason });
  }
  if (decision.verdict === 'wait') {
    const key = decision.confinedChange ? 'changeWaitsForMaintenanceAt' : 'nextReconciliation';
    return planWith({ resumeKey: recordOf(shoot).finished }, { [key]: decision.until.toISOString() });
  }
  const { start } = decision;
  const run = await operationOf(deps, choreInputs, start, now);
  if (decision.verdict === 'failed') run.failedWith = shoot.status?.lastErrors ?? [];
  const queued = requestsOf(shoot).filter((request) => !start.requests.includes(request));
  return planWith({ run, resumeKey: start.id, attemptKey: start.startedAt }, { queued: queued.join(', ') });
}
