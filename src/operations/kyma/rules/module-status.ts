// Derives a module's state from its steps alone. Ready means that nothing was left to do.
import type { Condition } from '../../../lib/kube/types.js';
import { isDeleting, stampCondition } from '../../../lib/kube/objects.js';
import type { StepProgress } from '../../../engine/operation.js';
import { recordOf } from './inventory.js';
import { defaultResourceOf, isSkipped } from './manifest.js';
import { annotations, kymaKinds } from './names.js';
import { type ModulePlan, resolveStep, resourceStep, stepId, usersStep, writeStep } from './plan.js';
import type { Manifest, ManifestStatus, ModuleStatus, State, TrackedObject } from './types.js';
import { resourceWasCreated } from './work.js';

export interface Verdict {
  state: State;
  operation: string;
  /** The release itself is at fault, so no cluster can take it. */
  invalid?: boolean;
}

export const isInvalidRelease = (errorClass: string | undefined): boolean =>
  ['InvalidModule', 'InvalidYaml', 'InvalidArtifact', 'InvalidDescriptor'].includes(errorClass ?? '');

/** Whether the release that the Manifest names now was refused as invalid. */
export const namesInvalidRelease = ({ metadata, status }: Manifest): boolean =>
  !!status?.conditions?.some(
    ({ type, observedGeneration }) => type === 'ReleaseInvalid' && observedGeneration === metadata.generation,
  );

export const waitingForReadiness = 'waiting for resources to become ready';
/** Tenants read this, so it names neither who holds the Kyma nor why. */
export const heldNote =
  "held by the service's operators: changes, including edits of this Kyma, wait until the hold ends";

export const pinnedNote =
  "pinned: the service's operators keep this module at its version, whatever its channel";

export const stepsOf = (branch: string, steps: StepProgress[]): StepProgress[] =>
  steps.filter(({ id }) => id.startsWith(stepId(branch, '')));

/** Finds a failed step. A step keeps its error until it succeeds, so one that is now waiting is skipped. */
export const failedAmong = (steps: StepProgress[]): StepProgress | undefined =>
  steps.find(({ error, state }) => error !== undefined && state !== 'Waiting');

/** Returns why a removal waits for users' resources. This outranks a failed update of the operator. */
export const usersWait = ({ branch }: ModulePlan, steps: StepProgress[]): string | undefined =>
  steps.find(({ id, state }) => id === stepId(branch, usersStep) && state === 'Waiting')?.waitingFor;

export const allDone = (steps: StepProgress[]): boolean => steps.every(({ state }) => state === 'Succeeded');

/** Decides a Manifest's state. Returns undefined if its status should stay as it is. */
export function manifestVerdict(
  module: ModulePlan,
  manifest: Manifest,
  allSteps: StepProgress[],
  held: boolean,
): Verdict | undefined {
  // A restored Manifest's status describes an older release than the runtime has, so replace it.
  if (module.action === 'leave' && module.problem?.errorClass === 'DowngradeRefused' && !isSkipped(manifest))
    return { state: 'Warning', operation: module.problem.message };
  if (module.action !== 'install' && module.action !== 'remove') return undefined;
  const branch = stepsOf(module.branch, allSteps);
  const write = branch.find(({ id }) => id === stepId(module.branch, writeStep));
  const steps = branch.filter((step) => step !== write && step.id !== stepId(module.branch, resolveStep));
  const failed = failedAmong(steps);
  const users = usersWait(module, steps);
  if (users && failed?.error)
    return { state: 'Deleting', operation: `${users}; its operator could not be updated: ${failed.error}` };
  if (failed?.error) {
    return {
      state: failed.errorClass === 'InventoryMismatch' ? 'Warning' : 'Error',
      operation: failed.error,
      invalid: isInvalidRelease(failed.errorClass) || undefined,
    };
  }
  // A wait that has only just begun has no reason yet, and must not hide that of a later step.
  const waitingFor = steps.find((step) => step.state === 'Waiting' && step.waitingFor)?.waitingFor;
  if (module.action === 'remove') {
    // Lifecycle Manager reports Deleting only once the default CR has been deleted, and users rely on that.
    const clearing = steps.find(({ id }) => id === stepId(module.branch, resourceStep));
    if (!held && !waitingFor && clearing && clearing.state !== 'Succeeded') return undefined;
    return {
      state: 'Deleting',
      operation: held ? heldNote : (waitingFor ?? 'waiting for resources to be deleted'),
    };
  }
  // The steps may have applied an earlier release than the Manifest now names, so compare the layer.
  const applied = recordOf(manifest)?.layer === manifest.spec.install.source.ref;
  if (allDone(steps) && applied) return { state: 'Ready', operation: 'resources are ready' };
  // The installed release keeps running until the new one is written, so its status still holds.
  if (write && write.state !== 'Succeeded' && !module.repair) return undefined;
  return held
    ? { state: 'Warning', operation: heldNote }
    : { state: 'Processing', operation: waitingFor ?? waitingForReadiness };
}

const conditionTexts = {
  Resources: ['ResourcesAvailable', 'resources not parsed', 'resources are parsed and ready for use'],
  Installation: ['Ready', 'installation is not ready', 'installation is ready and resources can be used'],
  ModuleCR: ['ModuleCRCreated', 'module CR has not been created to SKR', 'module CR was created'],
  ReleaseInvalid: ['InvalidRelease', 'the release is valid', 'the release is refused as invalid'],
} as const;

/** Builds a Manifest's status, except for the inventory, which only the steps write. */
export function manifestStatus(
  manifest: Manifest,
  { state, operation, invalid }: Verdict,
  now: Date,
): ManifestStatus {
  const stored = manifest.status;
  const condition = (type: keyof typeof conditionTexts, holdsNow: boolean): Condition => {
    const holds = holdsNow || !!stored?.conditions?.some((old) => old.type === type && old.status === 'True');
    const [reason, whenFalse, whenTrue] = conditionTexts[type];
    const { generation: observedGeneration } = manifest.metadata;
    const message = holds ? whenTrue : whenFalse;
    return stampCondition<Condition>(
      { type, status: holds ? 'True' : 'False', reason, message, observedGeneration },
      stored?.conditions,
      now,
    );
  };
  const conditions = [
    condition('Resources', recordOf(manifest)?.checked !== undefined),
    condition('Installation', state === 'Ready'),
    ...(defaultResourceOf(manifest) ? [condition('ModuleCR', resourceWasCreated(manifest))] : []),
    ...(invalid ? [condition('ReleaseInvalid', true)] : []),
  ];
  return { state, conditions, lastOperation: { operation } };
}

function references(manifest: Manifest, clusterScoped: boolean | undefined): Partial<ModuleStatus> {
  const { name, namespace, generation, annotations: stored } = manifest.metadata;
  const componentName = stored?.[annotations.componentName] ?? stored?.[annotations.fqdn];
  const resource = defaultResourceOf(manifest);
  const tracked: TrackedObject | undefined = resource && {
    apiVersion: resource.apiVersion,
    kind: resource.kind,
    metadata: {
      name: resource.metadata.name,
      namespace: clusterScoped ? undefined : resource.metadata.namespace,
    },
  };
  return {
    version: manifest.spec.version,
    ocmComponentName: componentName,
    fqdn: componentName,
    manifest: { ...kymaKinds.Manifest, metadata: { name, namespace, generation } },
    resource: tracked,
  };
}

/** The module's entry in the Kyma's status, if it has one. `manifest` already carries its new status. */
export function moduleStatus(
  module: ModulePlan,
  manifest: Manifest | undefined,
  allSteps: StepProgress[],
  stored: ModuleStatus | undefined,
): ModuleStatus | undefined {
  const { name, entry, problem } = module;
  if (!entry || (!entry.wanted && !manifest)) return undefined;
  const steps = stepsOf(module.branch, allSteps);
  const failed = failedAmong(steps.filter(({ id }) => id !== stepId(module.branch, resolveStep)));
  // `false` is explicit, or the CRD's default would make every stored entry differ from this one.
  const { channel, template, maintenance = false } = entry;
  if (entry.unmanaged && !failed) {
    const { version, ocmComponentName, fqdn } = stored ?? {};
    return { name, state: 'Unmanaged', maintenance, channel, version, ocmComponentName, fqdn };
  }

  const base = {
    name,
    maintenance,
    channel,
    template,
    ...(manifest && references(manifest, entry.clusterScoped)),
  };
  const { state: manifestState, lastOperation } = manifest?.status ?? {};
  const troubled = manifestState === 'Error' || manifestState === 'Warning';
  if (failed?.id === stepId(module.branch, writeStep) || (failed && !troubled && !usersWait(module, steps))) {
    return { ...base, template: manifest && stored?.template, state: 'Error', message: failed.error };
  }
  if (problem && (problem.state === 'Error' || manifestState !== 'Error')) {
    return { ...base, state: problem.state, message: problem.message };
  }
  const leaving = manifest && isDeleting(manifest) && !troubled;
  // The Manifest's Ready may refer to the previous release, so it counts only once all steps are done.
  const settled = manifestState === 'Ready' ? allDone(steps) : !!manifestState;
  const state = leaving ? 'Deleting' : settled && manifestState ? manifestState : 'Processing';
  const waitingForWindow =
    entry.maintenance && 'waiting for next maintenance window to update module version';
  // Copy the cause, because a crashed operator shows only as Processing and users cannot see the Manifest.
  const hasCause =
    lastOperation && manifestState !== 'Ready' && lastOperation.operation !== waitingForReadiness;
  const message = hasCause
    ? lastOperation?.operation
    : waitingForWindow || (module.pinned ? pinnedNote : undefined);
  return { ...base, state, message };
}
