// A reset replays an old plan in a new run, and acting on it could undo whatever has happened since.
// Workflow code cannot tell that it was reset, so each activity is told which run made its plan.
import { defaultPayloadConverter, type WorkflowInterceptorsFactory } from '@temporalio/workflow';
import { buildHeader, plannedByHeader } from '../../engine/operation.js';
import { checkInput } from '../../engine/payloads.js';
import { buildId } from '../../engine/build-id.js';
import { claimForThisBuild } from './build.js';
import { checklistOnDemand } from './display.js';
import { noteSenders } from './senders.js';

let plannedBy: string | undefined;

/** Undefined while activities act on no plan. */
export function actOnPlanOf(runId: string | undefined): void {
  plannedBy = runId;
}

export const interceptors: WorkflowInterceptorsFactory = () => ({
  internals: [noteSenders, checklistOnDemand],
  inbound: [
    {
      execute(input, next) {
        claimForThisBuild();
        return next(input);
      },
    },
  ],
  outbound: [
    {
      async scheduleActivity(input, next) {
        checkInput(input.activityType, input.args);
        const headers = { ...input.headers, [buildHeader]: defaultPayloadConverter.toPayload(buildId) };
        const planned = plannedBy && { [plannedByHeader]: defaultPayloadConverter.toPayload(plannedBy) };
        return next({ ...input, headers: { ...headers, ...planned } });
      },
    },
  ],
});
