import { keptIn } from '../../operations/kyma/rules/kept.js';
import { describe } from '../../lib/kube/objects.js';
import type { ObjectRef, Progress, StepProgress } from '../../engine/operation.js';
import { termsOf } from '../../engine/annotations.js';
import { nextActionOf, nextActions } from '../../engine/progress.js';
import type { KubeObject } from '../../lib/kube/types.js';
import type { Freeze } from '../../operations/rollout/rules/freeze.js';
import type { ClusterModule } from '../modules/query.js';
import { locationOf, isUnclaimed } from './locations.js';
import { failureOf, rowOf } from './rows.js';
import type { Row, RowState } from './types.js';
import type { Run } from './runs.js';

export interface Detail extends Row, Pick<Progress, 'triggers' | 'changes' | 'ignored'> {
  percent?: number;
  nextAction?: string;
  details?: Record<string, string>;
  /** What the deletion guard keeps on a Kyma's runtime. */
  kept?: { module: string; object: string; reason: string }[];
  modules?: ClusterModule[];
  /** The fleet's freeze, if it concerns this object. */
  freeze?: Freeze;
  /** The open run, or else the last one. */
  run?: Pick<Run, 'runId' | 'status' | 'startedAt' | 'closedAt'>;
  /** Empty if there is no run, or no worker answered. */
  steps: StepProgress[];
}

const advice: Record<RowState, string | undefined> = {
  ...nextActions,
  Pending: 'It needs a run and has none. Check that a starter is leading, or send retry to start one.',
  Skipped: 'Its owner asked for it to be left alone. Remove the skip label to resume.',
};

const unclaimed =
  'Pawl may not look after it: it may belong to another seed, or its feature may be off. If neither is so, check that a starter is leading, or send retry.';

const noWorker =
  'No worker answered, so its steps are unknown. Check that one is running and that Pawl holds the Lease. Just after an upgrade, the run may be waiting to be replaced.';

export function detailOf(
  ref: ObjectRef,
  object: KubeObject | undefined,
  run: Run | undefined,
  progress: Progress | undefined,
): Detail {
  const row = rowOf(ref, object, run);
  const { runId = '', status = '', startedAt = '', closedAt } = run ?? {};
  const kept = keptIn(object).map(({ module, id, reason }) => ({ module, object: describe(id), reason }));
  const known = {
    ...row,
    kept: kept.length > 0 ? kept : undefined,
    run: run && { runId, status, startedAt, closedAt },
    steps: progress?.steps ?? [],
  };
  if (!run?.open) {
    const isInDoubt = object && row.state === 'Pending' && isUnclaimed(ref.kind, object);
    const nextAction =
      row.state === 'Held' ? nextActionOf('Held', row.cancelled) : isInDoubt ? unclaimed : advice[row.state];
    const objects = object && locationOf(ref.kind)?.objectsNote?.(object);
    const details = objects ? { ...progress?.details, objects } : object && progress?.details;
    return { ...known, nextAction: object && nextAction, details };
  }
  if (!progress) return { ...known, nextAction: noWorker };
  const {
    operation,
    state,
    since,
    step,
    percent,
    nextAction,
    details,
    errorCodes,
    triggers,
    changes,
    ignored,
  } = progress;
  const terms = termsOf(row.cancelled ?? progress.cancelled ?? {});
  const cancelled = Object.values(terms).some(Boolean) ? terms : undefined;
  return {
    ...{ ...known, operation, state, since, step, ...failureOf(ref, progress) },
    ...{ cancelled, percent, nextAction, details, errorCodes, triggers, changes, ignored },
  };
}
