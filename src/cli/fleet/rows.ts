// Joins Temporal's runs with the control plane's objects. The state comes from an open run, else annotations.
import { convergedOf, holdOf, termsOf } from '../../engine/annotations.js';
import { workflowIdOf, type ObjectRef } from '../../engine/operation.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { modulePinsOn } from '../../operations/kyma/rules/module-pins.js';
import { causeIdOf } from './causes.js';
import { locationOf, isUnclaimed } from './locations.js';
import type { Stored } from './objects.js';
import type { Run } from './runs.js';
import { type Servers, withServer } from './servers.js';
import type { Row, RowState } from './types.js';

interface CommonStatus {
  state?: string;
  lastOperation?: { state?: string; lastUpdateTime?: string };
}

const statusOf = (object: KubeObject | undefined): CommonStatus => object?.status ?? {};

function idleState(ref: ObjectRef, object: KubeObject): Pick<Row, 'state' | 'since'> {
  const hold = holdOf(object);
  if (hold) return { state: 'Held', since: hold.since || undefined };
  if (locationOf(ref.kind)?.skipped?.(object)) return { state: 'Skipped' };
  if (!convergedOf(object)) return { state: 'Pending' };
  return { state: 'Succeeded', since: statusOf(object).lastOperation?.lastUpdateTime };
}

export function failureOf(
  ref: ObjectRef,
  { errorClass, error, step }: Pick<Row, 'errorClass' | 'error' | 'step'>,
): Pick<Row, 'errorClass' | 'error' | 'cause'> {
  return { errorClass, error, cause: errorClass && causeIdOf(errorClass, error ?? step, ref.name) };
}

function runningState(ref: ObjectRef, run: Run | undefined): Omit<Row, 'object' | 'kind'> {
  const { state = 'Pending', operation, step, errorClass, lastError } = run ?? {};
  const { message: error, codes: errorCodes } =
    (errorClass && lastError?.errorClass === errorClass && lastError) || {};
  const [states, errorClasses] = [run?.states?.slice(1) ?? [], run?.errorClasses?.slice(1) ?? []];
  const also = states.length + errorClasses.length > 0 ? { states, errorClasses } : undefined;
  const since = run?.since ?? run?.startedAt;
  return { state, operation, step, ...failureOf(ref, { errorClass, error, step }), errorCodes, also, since };
}

export function rowOf(ref: ObjectRef, object: KubeObject | undefined, run: Run | undefined): Row {
  const { state, lastOperation } = statusOf(object);
  const status = state || (lastOperation?.state ?? (object && locationOf(ref.kind)?.status?.(object)));
  const hold = object && holdOf(object);
  // A held object's parked run starts as Running like any other, which must not make it look busy.
  const parking = hold && (run?.state ?? 'Running') === 'Running';
  const work = object && (parking || !run?.open) ? idleState(ref, object) : runningState(ref, run);
  const pinned = object && ref.kind === 'kyma' ? modulePinsOn(object).map(({ module }) => module) : [];
  return {
    ...{ object: workflowIdOf(ref), kind: ref.kind, status, ...work },
    cancelled: hold && (hold.by || hold.reason || hold.explicit) ? termsOf(hold) : undefined,
    pinned: pinned.length > 0 ? pinned : undefined,
    watcherSilentSince: object && locationOf(ref.kind)?.watcherSilentSince?.(object),
  };
}

/** In display order: the states that need a person come first. */
export const rowStates: RowState[] = [
  'Blocked',
  'Retrying',
  'Held',
  'Pending',
  'Waiting',
  'Running',
  'Skipped',
  'Succeeded',
];

const rankOf = (row: Row): number =>
  2 * rowStates.indexOf(row.state) + (row.watcherSilentSince || row.unserved ? 0 : 1);

export function joinRows(stored: Stored[], openRuns: Run[], servers?: Servers): Row[] {
  const objects = new Map(stored.map(({ ref, object }) => [workflowIdOf(ref), object]));
  const runs = new Map(openRuns.map((run) => [workflowIdOf(run.ref), run]));
  const claimed = stored.filter(({ ref, object }) => !isUnclaimed(ref.kind, object));
  const refs = new Map([...claimed, ...openRuns].map(({ ref }) => [workflowIdOf(ref), ref]));
  return [...refs]
    .map(([id, ref]) => withServer(rowOf(ref, objects.get(id), runs.get(id)), objects.get(id), servers))
    .sort((a, b) => rankOf(a) - rankOf(b) || (a.object < b.object ? -1 : 1));
}
