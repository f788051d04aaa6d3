import { workflowFor } from '../runner/run.js';
import { shootSteps } from './steps.js';

/** A step may fail because of what its plan assumed, such as a namespace that has since been deleted. */
export const shoot = workflowFor({ steps: shootSteps, replanAfterFailures: 5 });
