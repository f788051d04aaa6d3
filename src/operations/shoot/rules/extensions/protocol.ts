// What an extension object's annotations and status say about the request that Pawl last made of it.
import type { Condition, KubeObject } from '../../../../lib/kube/types.js';
import { annotations } from '../names.js';
import type { ObjectReference } from '../types.js';

/** Digest of what the last trigger asked for, including what the extension reads from the Cluster. */
export const inputsKey = 'pawl.dev/inputs';

export interface ExtensionObject extends KubeObject {
  spec: { type: string; [field: string]: unknown };
  status?: {
    observedGeneration?: number;
    lastOperation?: { type: string; state: string; description?: string; lastUpdateTime: string };
    lastError?: { description: string; codes?: string[]; lastUpdateTime?: string };
    conditions?: (Condition & { codes?: string[] })[];
    providerStatus?: unknown;
    state?: unknown;
    resources?: { name: string; resourceRef: ObjectReference }[];
    nodesCIDR?: string;
    egressCIDRs?: string[];
    networking?: { nodes?: string[]; pods?: string[]; services?: string[] };
    cloudConfig?: { secretRef: { name: string } };
    machineDeploymentsLastUpdateTime?: string;
  };
}

/** NaN if the annotation is missing or garbled, so that no comparison with it holds. */
export const triggerTimeOf = ({ metadata }: ExtensionObject): number =>
  Date.parse(metadata.annotations?.[annotations.timestamp] ?? '');

/** A status keeps whole seconds, so the trigger's fractions are cut off. */
export const isSinceTrigger = (object: ExtensionObject, time: string | undefined): boolean =>
  Date.parse(time ?? '') >= Math.floor(triggerTimeOf(object) / 1000) * 1000;

const isPending = ({ metadata }: ExtensionObject): boolean =>
  metadata.annotations?.[annotations.operation] !== undefined;

export function whyNotReady(object: ExtensionObject): string | undefined {
  const { lastError, lastOperation, observedGeneration } = object.status ?? {};
  if (lastError) return `error during reconciliation: ${lastError.description}`;
  if (isPending(object)) return 'its extension has not picked up the request';
  if (observedGeneration !== object.metadata.generation) return 'its extension has not observed the new spec';
  if (!lastOperation) return 'its extension has not reported yet';
  if (lastOperation.state !== 'Succeeded') return `its last operation is in state ${lastOperation.state}`;
  if (lastOperation.type === 'Migrate') return 'its extension has not restored it';
  if (!isSinceTrigger(object, lastOperation.lastUpdateTime))
    return 'its extension has not answered the request';
  return undefined;
}

export interface TriggerQuestion {
  inputs: string;
  /** Whether an object that is ready and unchanged is reconciled once more. */
  refresh: boolean;
  /** An extension that has been silent for this long is taken to have lost its work. */
  timeoutMs: number;
  now: Date;
}

export function needsTrigger(
  live: ExtensionObject | undefined,
  { inputs, refresh, timeoutMs, now }: TriggerQuestion,
): boolean {
  if (live?.metadata.annotations?.[inputsKey] !== inputs) return true;
  if (whyNotReady(live) === undefined) return refresh;
  const last = live.status?.lastOperation;
  const working =
    !isPending(live) &&
    last?.state === 'Processing' &&
    isSinceTrigger(live, last.lastUpdateTime) &&
    now.getTime() - Date.parse(last.lastUpdateTime) < timeoutMs;
  return !working;
}

/** Returns the extension's last error, but only once `severeAfterMs` has passed since the trigger. */
export function severeErrorOf(
  object: ExtensionObject,
  severeAfterMs: number,
  now: Date,
): { description: string; codes?: string[] } | undefined {
  return now.getTime() - triggerTimeOf(object) < severeAfterMs ? undefined : object.status?.lastError;
}

/** Whether the deletion itself is failing. An error left by an earlier reconcile does not count. */
export function isFailingToDelete(object: ExtensionObject): boolean {
  const { lastError, lastOperation } = object.status ?? {};
  if (!lastError || lastOperation?.type !== 'Delete') return false;
  return lastOperation.state !== 'Processing' || isSinceTrigger(object, lastError.lastUpdateTime);
}
