import { asyncLocalStorage, type Context } from '@temporalio/activity';
import { ApplicationFailure, CancelledFailure, defaultPayloadConverter } from '@temporalio/common';
import type { ActivityInterceptorsFactory } from '@temporalio/worker';
import { buildHeader, type FailureDetails, plannedByHeader, stalePlan } from '../../engine/operation.js';
import { checkResult, longestText } from '../../engine/payloads.js';
import { buildId } from '../../engine/build-id.js';
import { classOf, messageOf, PawlError } from '../../lib/errors.js';
import { clip } from '../../lib/text.js';
import { frozenOut, metFreeze } from './freeze.js';
import { heartbeat } from './heartbeat.js';
import { currentRunId } from './ownership.js';

/** Each is a write to Temporal's database, and most activities end sooner. */
const heartbeatMs = 1000;
const maxCodes = 10;

/** The running activity's cancellation, for clients that serve many activities. */
export const activitySignal = (): AbortSignal | undefined => asyncLocalStorage.getStore()?.cancellationSignal;

/** For a short request that records what has already happened, which a cancellation cannot undo. */
export const despiteCancellation = <T>(request: () => T): T => asyncLocalStorage.exit(request);

/** Only the class and the message enter history: a cause may quote a request, and so a secret. */
export function toFailure(error: unknown, more?: Omit<FailureDetails, 'codes'>): ApplicationFailure {
  const { retryable, codes } = error instanceof PawlError ? error : { retryable: true, codes: [] };
  const details: FailureDetails = { codes: codes.slice(0, maxCodes).map((code) => clip(code, 64)), ...more };
  const failure = ApplicationFailure.create({
    type: classOf(error),
    message: clip(messageOf(error), longestText),
    nonRetryable: !retryable,
    details: [details],
  });
  // A classified failure says all that there is to say; only a fault of Pawl's own needs its stack.
  failure.stack =
    error instanceof PawlError || !(error instanceof Error) ? '' : clip(error.stack ?? '', 2 * longestText);
  return failure;
}

/** Makes every activity heartbeat, so that it notices a cancellation, fail with a class, and fit in history. */
export const activityInterceptor: ActivityInterceptorsFactory = (context: Context) => ({
  inbound: {
    async execute(input, next) {
      const beating = setInterval(() => heartbeat(context), heartbeatMs);
      try {
        const build = input.headers[buildHeader];
        // Not a failure, which during a rolling upgrade could halt a rollout. Another worker may take the retry.
        if (!build || defaultPayloadConverter.fromPayload(build) !== buildId)
          throw new PawlError('StalePlan', 'a worker of another build of Pawl took this activity');
        const plannedBy = input.headers[plannedByHeader];
        if (plannedBy && defaultPayloadConverter.fromPayload(plannedBy) !== currentRunId()) {
          throw stalePlan('the run was reset, so it plans again');
        }
        const result = await next(input);
        checkResult(context.info.activityType, result);
        return result;
      } catch (error) {
        if (context.cancellationSignal.aborted) throw new CancelledFailure('cancelled');
        if (metFreeze(context)) throw toFailure(frozenOut());
        throw error instanceof ApplicationFailure ? error : toFailure(error);
      } finally {
        clearInterval(beating);
      }
    },
  },
});
