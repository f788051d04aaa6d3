// A reset replays an old plan in a new run, and acting on it could undo whatever has happened since.
// Workflow code cannot tell that it was reset, so each activity is told which run made its plan.
import { defaultPayloadConverter, type WorkflowInterceptorsFactory } from '@temporalio/workflow';
import { plannedByHeader } from '../../domain/operation.js';
import { checklistOnDemand } from './display.js';

let plannedBy: string | undefined;

/** Undefined while activities act on no plan. */
export function actOnPlanOf(runId: string | undefined): void {
  plannedBy = runId;
}

export const interceptors: WorkflowInterceptorsFactory = () => ({
  internals: [checklistOnDemand],
  outbound: [
    {
      scheduleActivity(input, next) {
        if (!plannedBy) return next(input);
        const header = defaultPayloadConverter.toPayload(plannedBy);
        return next({ ...input, headers: { ...input.headers, [plannedByHeader]: header } });
      },
    },
  ],
});
