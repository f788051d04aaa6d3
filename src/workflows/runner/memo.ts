import { upsertMemo, workflowInfo } from '@temporalio/workflow';
import { type Failure, lastErrorMemo, longestNote, type Progress } from '../../engine/operation.js';

/** Writes only when the error is a new one, so a run that never fails pays nothing. It outlasts the error. */
export function rememberError({ errorClass, error }: Progress): void {
  if (!errorClass) return;
  const latest: Failure = { errorClass, message: error?.slice(0, 2 * longestNote) ?? '' };
  const known = workflowInfo().memo?.[lastErrorMemo] as Failure | undefined;
  if (known?.errorClass === latest.errorClass && known.message === latest.message) return;
  upsertMemo({ [lastErrorMemo]: latest });
}
