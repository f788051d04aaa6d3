import type { PackageActivities, PackageWaits } from '../../activities/packages/index.js';
import type { SharedActivities } from '../../activities/runner/shared.js';
import {
  dependencyStepId,
  type OwnershipRequest,
  type PackagePlan,
  type PackageRef,
  stepIds,
  type Target,
} from '../../operations/packages/rules/types.js';
import { workflowFor } from '../runner/run.js';
import { blocked, inOrder, type Operation, type Step } from '../runner/step.js';

type Activities = PackageActivities & SharedActivities;
type PackageStep = Step<Activities, PackageWaits>;

/** Past this the step fails, so that its Deployment is applied again and the delay shows as an error. */
const startTimeoutMs = 10 * 60_000;

/** Each dependency waits for its own, so unrelated ones install side by side. */
const installing = (ref: PackageRef, { dependencies = [] }: Target): PackageStep[] =>
  dependencies.map((dependency) => {
    const { kind, name, image, isNew, needs } = dependency;
    return {
      id: dependencyStepId(`${kind}/${name}`),
      name: `${isNew ? 'Install' : 'Wait for'} ${kind}/${name}`,
      key: image,
      after: [stepIds.revision, stepIds.unpack, ...needs.map(dependencyStepId)],
      async run({ work, until }) {
        if (isNew) await work.createDependency(ref, dependency);
        await until((waits) => waits.waitForDependency(dependency), { timeoutMs: startTimeoutMs });
      },
    };
  });

/** Checks the new revision before it releases the old one, so a bad upgrade fails before anything stops. */
function handover(ref: PackageRef, target: Target): PackageStep[] {
  const { revision, active, establish } = target;
  const mustBeInstallable = active || target.incumbents.length > 0;
  const runs = ref.kind !== 'configuration';
  const step = (id: keyof typeof stepIds, name: string, run: PackageStep['run']): PackageStep => ({
    id,
    name,
    run,
    key: revision,
    milestone: id === stepIds.revision || id === stepIds.claim,
  });
  const ownership =
    (stage: OwnershipRequest['stage'], control: boolean): PackageStep['run'] =>
    ({ work }) =>
      work.establishOwnership(ref, { revision, stage, control } satisfies OwnershipRequest);

  const opening = inOrder(
    step('revision', `Record revision ${revision}`, ({ work }) => work.recordRevision(ref, target)),
    establish && step('unpack', 'Unpack the package', ({ work }) => work.unpackRevision(ref, revision)),
  );
  const rest = inOrder(
    mustBeInstallable &&
      step('dependencies', 'Check dependencies', ({ work }) => work.checkPackageDependencies(ref, revision)),
    mustBeInstallable &&
      runs &&
      step('certificates', 'Issue certificates', ({ work }) => work.issueProviderCertificates(ref, revision)),
    establish && step('check', 'Check every object', ownership('check', mustBeInstallable)),
    step('release', 'Release inactive revisions', ({ work }) => work.releaseRevisions(ref, target)),
    establish && step('claim', active ? 'Take control' : 'Own what exists', ownership('claim', active)),
    active &&
      runs &&
      step('runtime', `Run the ${ref.kind}`, async ({ work, until }) => {
        if (target.moved)
          await until((waits) => waits.waitForCrds(ref, revision), { timeoutMs: startTimeoutMs });
        const deployment = await work.applyProviderRuntime(ref, revision);
        await until((waits) => waits.waitForProvider(deployment), { timeoutMs: startTimeoutMs });
      }),
  );
  const before = [...opening, ...installing(ref, target)];
  return [...before, ...rest.map((each) => ({ after: before.map(({ id }) => id), ...each }))];
}

/** These steps follow the handover even if it fails, so that failed upgrades do not pile up revisions. */
function housekeeping(ref: PackageRef, { revision: current, lost, prune }: Target): PackageStep[] {
  const restoring = lost.map((revision): PackageStep => ({
    id: `restore/${revision}`,
    name: `Find the objects of ${revision} again`,
    after: [stepIds.release],
    notBefore: [stepIds.claim],
    run: ({ work }) => work.establishOwnership(ref, { revision, stage: 'claim', control: false }),
  }));
  const pruning: PackageStep = {
    id: 'prune',
    name: 'Delete old revisions',
    after: [stepIds.revision],
    notBefore: [stepIds.release, stepIds.claim],
    run: ({ work }) => work.pruneRevisions(ref, current),
  };
  return prune ? [...restoring, pruning] : restoring;
}

/** Builds a step that asks for a new plan when it is done. */
const thenReplan = (id: string, name: string, run: PackageStep['run']): PackageStep => ({
  id,
  name,
  async run(context) {
    await run(context);
    context.replan();
  },
});

const pausing = (revision: string): PackageStep => ({
  id: 'paused',
  name: 'Wait for a paused revision',
  run: ({ sleepUntil }) => sleepUntil(undefined, `revision ${revision} is paused`),
});

function stepsOf(plan: PackagePlan, ref: PackageRef): PackageStep[] {
  const { target, finalize, obstacle, pausedRevision, refusal } = plan;
  if (obstacle) {
    return [
      thenReplan('resources', "Wait for users' resources to go", async ({ work, until }) => {
        await work.reportObstacle(ref, obstacle);
        await until((waits) => waits.waitForPackageResources(ref, obstacle));
      }),
    ];
  }
  if (plan.uninstall)
    return [
      thenReplan('uninstall', 'Uninstall', ({ advance }) => advance((work) => work.uninstallPackage(ref))),
    ];
  if (plan.orphan)
    return [thenReplan('orphan', 'Leave everything in place', ({ work }) => work.releasePackage(ref))];
  if (finalize)
    return [
      thenReplan('finalize', 'Let deleted revisions go', ({ work }) => work.finalizeRevisions(ref, finalize)),
    ];
  if (pausedRevision) return [pausing(pausedRevision)];
  if (plan.unresolved)
    return [thenReplan('resolve', 'Resolve the package', ({ work }) => work.resolvePackage(ref))];
  if (refusal) return [blocked('resolve', 'Resolve the package', refusal)];
  return target ? [...handover(ref, target), ...housekeeping(ref, target)] : [];
}

const operation: Operation<PackagePlan, Activities, PackageWaits> = {
  idParts: ['name'],
  // Replanning repeats the earlier steps and rereads the tag, either of which may fix a failing step.
  replanAfterFailures: 3,
  steps(plan, objectRef) {
    const ref = objectRef as PackageRef;
    const { protect, repair } = plan;
    const [first, ...rest] = stepsOf(plan, ref);
    // The repair runs before all other steps, so it cannot restart a revision that they have stopped.
    const opening = inOrder<Activities, PackageWaits>(
      protect && {
        id: stepIds.protect,
        name: 'Shield from the garbage collector',
        run: ({ work }) => work.protectPackage(ref),
      },
      !!repair && {
        id: 'repair',
        name: `Repair ${repair}`,
        run: ({ work }) => work.repairRevision(ref, repair),
      },
      first,
    );
    return [...opening, ...rest];
  },
};

export const provider = workflowFor(operation);
export const configuration = workflowFor(operation);
export const compositionFunction = workflowFor(operation);
