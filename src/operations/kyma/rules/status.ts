// Derives the status of a Kyma and its Manifests from a plan and the progress of its steps.
import type { Condition } from '../../../lib/kube/types.js';
import { digestOf } from '../../../lib/digest.js';
import { isDeleting, stampCondition, timestamp } from '../../../lib/kube/objects.js';
import { holdOf } from '../../../engine/annotations.js';
import { planStepId, type Progress, type Report, type StepProgress } from '../../../engine/operation.js';
import { isLeftAlone } from './inputs.js';
import { isSkipped } from './manifest.js';
import {
  allDone,
  failedAmong,
  heldNote,
  manifestStatus,
  manifestVerdict,
  moduleStatus,
  stepsOf,
  type Verdict,
} from './module-status.js';
import { type KymaPlan, problemStepId } from './plan.js';
import { restCondition, restNotes } from './rest.js';
import type {
  Kyma,
  KymaStatus,
  LastOperation,
  Manifest,
  ManifestStatus,
  ModuleStatus,
  Rest,
  State,
} from './types.js';

const outOfSync = 'out of sync and needs to be resynchronized';

/** Each condition follows one branch of steps. Its messages are for True, False and Unknown. */
const conditionTable: Record<string, { branch?: string; messages: [string, string, string?] }> = {
  CRDsSync: {
    branch: 'crds',
    messages: [
      'CRDs are synchronized to the SKR',
      'CRDs are not synchronized to the SKR',
      'CRDs synchronization state is unknown',
    ],
  },
  Modules: {
    messages: [
      'all modules are in ready state',
      'not all modules are in ready state',
      'modules state is unknown',
    ],
  },
  ModuleCatalog: {
    branch: 'catalog',
    messages: [
      'module templates are synchronized',
      'module templates are out of sync and need to be resynchronized',
      'module templates synchronization state is unknown',
    ],
  },
  SKRWebhook: { branch: 'watcher', messages: ['skrwebhook is synchronized', `skrwebhook is ${outOfSync}`] },
  SKRImagePullSecretSync: {
    branch: 'pullSecret',
    messages: ['skr image pull secret is synchronized', `skr image pull secret is ${outOfSync}`],
  },
};

export const deletingNote = 'waiting for modules to be deleted';

function conditionOf(kyma: Kyma, type: string, status: Condition['status'], now: Date): Condition {
  const [whenTrue, whenFalse, whenUnknown] = conditionTable[type]?.messages ?? [];
  const message = { True: whenTrue, False: whenFalse, Unknown: whenUnknown ?? whenFalse }[status] ?? '';
  const condition = { type, status, reason: 'Ready', message, observedGeneration: kyma.metadata.generation };
  return stampCondition(condition, kyma.status?.conditions, now);
}

function branchStatus(steps: StepProgress[], before: Condition | undefined): Condition['status'] {
  if (allDone(steps)) return 'True';
  const stuck = failedAmong(steps) ?? steps.find(({ waitingFor }) => waitingFor);
  // Keep the previous status while the steps run, so that a routine update leaves the Kyma Ready.
  return stuck ? 'False' : (before?.status ?? 'Unknown');
}

export function aggregate(modules: ModuleStatus[], conditions: Condition[]): State {
  const worst = (['Error', 'Warning', 'Processing'] as const).find((state) =>
    modules.some((module) => module.state === state),
  );
  return worst ?? (conditions.every(({ status }) => status === 'True') ? 'Ready' : 'Processing');
}

/** Keeps the time of the stored operation if nothing but the time would change. */
function stamped<S extends { state?: State; lastOperation?: LastOperation }>(
  status: S,
  stored: S | undefined,
  now: Date,
): S {
  const operation = status.lastOperation?.operation ?? '';
  const same = stored?.state === status.state && stored?.lastOperation?.operation === operation;
  const lastUpdateTime = (same && stored?.lastOperation?.lastUpdateTime) || timestamp(now);
  return { ...status, lastOperation: { operation, lastUpdateTime } };
}

export const sameStatus = (a: KymaStatus | undefined, b: KymaStatus | undefined): boolean =>
  digestOf({ ...a, modules: a?.modules ?? [] }) === digestOf({ ...b, modules: b?.modules ?? [] });

export interface Statuses {
  /** Absent if the Kyma is to be left alone. */
  kyma?: KymaStatus;
  /** Only those that differ from what is stored. */
  manifests: { manifest: Manifest; status: ManifestStatus }[];
}

function changedStatus(manifest: Manifest, verdict: Verdict | undefined, now: Date): Statuses['manifests'] {
  if (!verdict) return [];
  const status = stamped(manifestStatus(manifest, verdict, now), manifest.status, now);
  return digestOf({ ...manifest.status, ...status }) === digestOf(manifest.status)
    ? []
    : [{ manifest, status }];
}

const lastErrorLead = '. Last error: ';

/** The stored status, saying that the Kyma is held and until when. Undefined if the Kyma is to be left alone. */
export function heldStatus(kyma: Kyma, now: Date): KymaStatus | undefined {
  if (isLeftAlone(kyma)) return undefined;
  const [stored, until] = [kyma.status, holdOf(kyma)?.until];
  const [, ...lastError] = stored?.lastOperation?.operation?.split(lastErrorLead) ?? [];
  const operation = [until ? `${heldNote} at ${timestamp(new Date(until))}` : heldNote, ...lastError].join(
    lastErrorLead,
  );
  const state = isDeleting(kyma) ? 'Deleting' : stored?.state === 'Error' ? 'Error' : 'Warning';
  return stamped<KymaStatus>({ ...stored, state, lastOperation: { operation } }, stored, now);
}

const withoutRest = (conditions: Condition[] | undefined): Condition[] | undefined =>
  conditions?.filter(({ type }) => type !== restCondition);

/** A runtime that will come back keeps what was last seen of it. One that is gone has nothing Ready. */
function resting(kyma: Kyma, manifests: Manifest[], reason: Rest, now: Date): Statuses {
  const [stored, message, gone] = [kyma.status, restNotes[reason], reason === 'ShootDeleted'];
  const { generation: observedGeneration } = kyma.metadata;
  const rest: Condition = { type: restCondition, status: 'False', reason, message, observedGeneration };
  const conditions = [
    ...(withoutRest(stored?.conditions) ?? []).map((condition) =>
      gone ? conditionOf(kyma, condition.type, 'Unknown', now) : condition,
    ),
    stampCondition(rest, stored?.conditions, now),
  ];
  // A run that found the runtime away, before Pawl knew why, gave every module the Kyma's error.
  const isVoid = (said: string | undefined): boolean =>
    gone || (stored?.state === 'Error' && said === stored.lastOperation?.operation);
  const modules = stored?.modules?.map((module) =>
    isVoid(module.message) && module.state !== 'Unmanaged'
      ? { ...module, state: 'Warning' as const, message }
      : module,
  );
  const state = isDeleting(kyma) ? 'Deleting' : 'Warning';
  const status = { ...stored, state, modules, conditions, lastOperation: { operation: message } } as const;
  return {
    kyma: stamped<KymaStatus>(status, stored, now),
    manifests: manifests
      .filter((manifest) => isVoid(manifest.status?.lastOperation?.operation) && !isSkipped(manifest))
      .flatMap((manifest) => changedStatus(manifest, { state: 'Warning', operation: message }, now)),
  };
}

/** Builds the statuses when no plan could be made, usually because the runtime is unreachable. */
function unplanned(kyma: Kyma, manifests: Manifest[], progress: Progress, now: Date): Statuses {
  const failed = progress.steps.find(({ id, error }) => (id === planStepId || id === problemStepId) && error);
  const held = progress.state === 'Held';
  const operation = [held && heldNote, failed?.error].filter(Boolean).join(lastErrorLead);
  const verdict: Verdict | undefined = failed?.error
    ? { state: 'Error', operation: failed.error }
    : undefined;
  const stored = kyma.status;
  // As in Lifecycle Manager, expired credentials alone say nothing about the modules.
  const modules = stored?.modules?.map((module) =>
    !failed || failed.errorClass === 'Unauthorized' || module.state === 'Unmanaged'
      ? module
      : { ...module, state: 'Error' as const, message: failed.error },
  );
  const conditions = failed
    ? withoutRest(stored?.conditions)?.map(({ type }) => conditionOf(kyma, type, 'Unknown', now))
    : stored?.conditions;
  const state = isDeleting(kyma) ? 'Deleting' : failed || stored?.state === 'Error' ? 'Error' : 'Warning';
  return {
    kyma: stamped<KymaStatus>(
      { ...stored, state, modules, conditions, lastOperation: { operation } },
      stored,
      now,
    ),
    manifests: manifests
      .filter((manifest) => !isSkipped(manifest))
      .flatMap((manifest) => changedStatus(manifest, verdict, now)),
  };
}

function verdictOf(plan: KymaPlan, { state, steps }: Progress, aggregated: State): Verdict {
  const ofModule = ({ id }: StepProgress): boolean =>
    plan.modules.some(({ branch }) => id.startsWith(`${branch}:`));
  const warning = plan.problem?.state === 'Warning' ? plan.problem.message : undefined;
  const others = steps.filter((step) => !ofModule(step) && !(warning && step.id === problemStepId));
  const error = failedAmong(others)?.error;
  if (state === 'Held') {
    const worst = error || aggregated === 'Error' ? 'Error' : 'Warning';
    return { state: plan.deletion ? 'Deleting' : worst, operation: heldNote };
  }
  if (plan.deletion) return { state: 'Deleting', operation: error ?? deletingNote };
  if (error) return { state: 'Error', operation: error };
  if (warning) return { state: aggregated === 'Error' ? 'Error' : 'Warning', operation: warning };
  const operation = aggregated === 'Ready' ? 'kyma is ready' : 'waiting for all modules to become ready';
  return { state: aggregated, operation };
}

export function statusesOf(
  kyma: Kyma,
  manifests: Manifest[],
  { plan, progress }: Report<KymaPlan>,
  now: Date,
): Statuses {
  if (!plan || plan.disconnected) {
    const statuses =
      plan?.rest && progress.state !== 'Held'
        ? resting(kyma, manifests, plan.rest, now)
        : unplanned(kyma, manifests, progress, now);
    return isLeftAlone(kyma) ? { manifests: statuses.manifests } : statuses;
  }
  const { steps } = progress;
  const stored = kyma.status;
  const changed: Statuses['manifests'] = [];
  const modules = plan.modules.flatMap((module) => {
    const found = manifests.find(({ metadata }) => metadata.name === module.manifest);
    const [change] = found
      ? changedStatus(found, manifestVerdict(module, found, steps, progress.state === 'Held'), now)
      : [];
    if (change) changed.push(change);
    const manifest = change ? { ...change.manifest, status: change.status } : found;
    return (
      moduleStatus(
        module,
        manifest,
        steps,
        stored?.modules?.find(({ name }) => name === module.name),
      ) ?? []
    );
  });
  if (plan.operation === 'Skip') return { manifests: changed };

  const conditions = plan.conditions.map((type) => {
    const branch = conditionTable[type]?.branch;
    const before = stored?.conditions?.find((condition) => condition.type === type);
    const modulesReady = modules.every(({ state }) => state === 'Ready' || state === 'Unmanaged');
    const status = !branch
      ? modulesReady
        ? 'True'
        : 'False'
      : plan.deletion || (plan.problem && plan.problem.state !== 'Warning')
        ? 'Unknown'
        : branchStatus(stepsOf(branch, steps), before);
    return conditionOf(kyma, type, status, now);
  });
  const { state, operation } = verdictOf(plan, progress, aggregate(modules, conditions));
  const settled = (state === 'Ready' || state === 'Warning') && progress.state !== 'Held';
  const activeChannel = (settled && plan.channel) || stored?.activeChannel;
  const status = { state, conditions, modules, activeChannel, lastOperation: { operation } };
  return { kyma: stamped<KymaStatus>(status, stored, now), manifests: changed };
}
