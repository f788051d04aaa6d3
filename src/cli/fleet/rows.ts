// Joins Temporal's runs with the control plane's objects. An open run knows best; without one, the marks do.
import { convergedOf, holdOf } from '../../domain/marks.js';
import {
  workflowIdOf,
  type ObjectRef,
  type OperationKind,
  type OperationState,
} from '../../domain/operation.js';
import type { KubeObject } from '../../kube/types.js';
import { homes } from './homes.js';
import type { Stored } from './objects.js';
import type { Run } from './runs.js';

/** `Pending` needs a run that no worker has begun. `Skipped` is left alone at its owner's wish. */
export type RowState = OperationState | 'Pending' | 'Skipped';

export interface Row {
  object: string;
  kind: OperationKind;
  state: RowState;
  /** What the object's own status says, such as `Ready`. */
  status?: string;
  operation?: string;
  step?: string;
  errorClass?: string;
  since?: string;
}

interface CommonStatus {
  state?: string;
  lastOperation?: { state?: string; lastUpdateTime?: string };
}

const statusOf = (object: KubeObject | undefined): CommonStatus => object?.status ?? {};

function restingState(ref: ObjectRef, object: KubeObject): Pick<Row, 'state' | 'since'> {
  const hold = holdOf(object);
  if (hold) return { state: 'Held', since: hold.since || undefined };
  if (homes[ref.kind]?.skipped?.(object)) return { state: 'Skipped' };
  if (!convergedOf(object)) return { state: 'Pending' };
  return { state: 'Succeeded', since: statusOf(object).lastOperation?.lastUpdateTime };
}

export function rowOf(ref: ObjectRef, object: KubeObject | undefined, run: Run | undefined): Row {
  const { state, lastOperation } = statusOf(object);
  const status = state || (lastOperation?.state ?? (object && homes[ref.kind]?.status?.(object)));
  const row = { object: workflowIdOf(ref), kind: ref.kind, status };
  if (object && !run?.open) return { ...row, ...restingState(ref, object) };
  const { operation, step, errorClass } = run ?? {};
  return {
    ...row,
    state: run?.state ?? 'Pending',
    operation,
    step,
    errorClass,
    since: run?.since ?? run?.startedAt,
  };
}

/** What needs a person comes first. */
const urgency: RowState[] = [
  'Blocked',
  'Retrying',
  'Held',
  'Pending',
  'Waiting',
  'Running',
  'Skipped',
  'Succeeded',
];

export function joinRows(stored: Stored[], openRuns: Run[]): Row[] {
  const objects = new Map(stored.map(({ ref, object }) => [workflowIdOf(ref), object]));
  const runs = new Map(openRuns.map((run) => [workflowIdOf(run.ref), run]));
  const refs = new Map([...stored, ...openRuns].map(({ ref }) => [workflowIdOf(ref), ref]));
  return [...refs]
    .map(([id, ref]) => rowOf(ref, objects.get(id), runs.get(id)))
    .sort((a, b) => urgency.indexOf(a.state) - urgency.indexOf(b.state) || (a.object < b.object ? -1 : 1));
}
