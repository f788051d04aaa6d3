import type { KymaActivities, KymaWaits } from '../../activities/kyma/index.js';
import type { KymaPlan } from '../../operations/kyma/rules/plan.js';
import { workflowFor } from '../runner/run.js';
import { cleanUpSteps, deletionSteps } from './deletion.js';
import { reconcileSteps } from './reconcile.js';

const stepsByOperation = {
  Reconcile: reconcileSteps,
  Skip: reconcileSteps,
  Delete: deletionSteps,
  CleanUp: cleanUpSteps,
};

export const kyma = workflowFor<KymaPlan, KymaActivities, KymaWaits>({
  steps: (plan, ref) => stepsByOperation[plan.operation](plan, ref),
  // A failure is often fixed by something that only a plan reads, such as a tag pushed again.
  replanAfterFailures: 2,
  sleepsWhileUnreachable: true,
});
