import type { MandatoryActivities, MandatoryPlan, MandatoryWaits } from '../../activities/mandatory/index.js';
import { workflowFor } from '../runner/run.js';
import { inOrder } from '../runner/step.js';

export const mandatory = workflowFor<MandatoryPlan, MandatoryActivities, MandatoryWaits>({
  steps: ({ protect, withdraw }, ref) =>
    inOrder(
      !!protect && {
        id: 'protect',
        name: 'Add the finalizer',
        run: ({ work }) => work.protectMandatoryModule(ref),
      },
      !!withdraw && {
        id: 'await',
        name: `Wait for every Kyma to remove ${withdraw}`,
        run: ({ until }) => until((waits) => waits.awaitMandatoryModuleGone(withdraw)),
      },
      !!withdraw && {
        id: 'release',
        name: 'Remove the finalizer',
        run: ({ work }) => work.releaseMandatoryModule(ref),
      },
    ),
});
