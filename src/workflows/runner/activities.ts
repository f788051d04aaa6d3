import {
  ActivityFailure,
  type ActivityOptions,
  ApplicationFailure,
  proxyActivities,
  TimeoutFailure,
  workflowInfo,
} from '@temporalio/workflow';
import { type Failure, type FailureDetails, waitMarginMs, waitQueueOf } from '../../engine/operation.js';
import type { ErrorClass } from '../../lib/error-classes.js';
import { classOf, messageOf, PawlError } from '../../lib/errors.js';
import { clip } from '../../lib/text.js';

/** Temporal allows 400 bytes. */
const longestSummary = 130;

const common = {
  heartbeatTimeout: '15s',
  // Rides out a conflict or a lost worker unseen. Anything longer is the runner's to show and retry.
  retry: { maximumAttempts: 2, initialInterval: '200ms' },
} satisfies ActivityOptions;

/** Writers: a cancellation is over only when they have stopped. */
export const workActivities = <A>(summary: string, options?: ActivityOptions): A =>
  proxyActivities({
    ...common,
    summary: clip(summary, longestSummary),
    startToCloseTimeout: '30m',
    cancellationType: 'WAIT_CANCELLATION_COMPLETED',
    ...options,
  }) as A;

/** Readers, on their own queue: nobody needs to see them stop. */
export const waitActivities = <W>(summary: string, lingerMs: number): W =>
  proxyActivities({
    ...common,
    summary: clip(summary, longestSummary),
    taskQueue: waitQueueOf(workflowInfo().taskQueue),
    startToCloseTimeout: lingerMs + waitMarginMs,
    cancellationType: 'TRY_CANCEL',
  }) as W;

export function failureOf(error: unknown): Failure & Partial<FailureDetails> & { retryable: boolean } {
  const cause = error instanceof ActivityFailure ? error.cause : error;
  if (cause instanceof ApplicationFailure) {
    const details = cause.details?.[0] as FailureDetails | undefined;
    const errorClass = (cause.type ?? 'Internal') as ErrorClass;
    return { errorClass, message: cause.message, retryable: !cause.nonRetryable, ...details };
  }
  if (cause instanceof TimeoutFailure && cause.timeoutType === 'HEARTBEAT') {
    return { errorClass: 'WorkerLost', message: 'the worker stopped answering', retryable: true };
  }
  if (error instanceof ActivityFailure) {
    return { errorClass: 'TimedOut', message: messageOf(cause), retryable: true };
  }
  // A fault in workflow code would otherwise stall the run where nobody sees it.
  const { retryable, codes } = error instanceof PawlError ? error : { retryable: false, codes: [] };
  return { errorClass: classOf(error), message: messageOf(error), retryable, codes };
}
