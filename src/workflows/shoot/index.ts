import { workflowFor } from '../runner/run.js';
import { shootSteps } from './steps.js';

/** Replans after repeated failures, because the plan may be stale, as when a namespace has been deleted. */
export const shoot = workflowFor({ steps: shootSteps, replanAfterFailures: 5 });
