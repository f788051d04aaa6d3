import type { RouteActivities } from '../../activities/watcher/routes.js';
import type { RoutePlan } from '../../operations/watcher/rules/route.js';
import { workflowFor } from '../runner/run.js';
import { inOrder, type Step } from '../runner/step.js';

type RouteStep = Step<RouteActivities, never>;

const configure = ({ ref, hasFinalizer, routed, inputs }: RoutePlan): RouteStep[] =>
  inOrder<RouteActivities, never>(
    !hasFinalizer && {
      id: 'finalizer',
      name: 'Add the finalizer',
      milestone: true,
      run: ({ work }) => work.addWatcherFinalizer(ref),
    },
    {
      id: 'route',
      name: routed ? 'Configure the VirtualService' : 'Check the Watcher',
      key: inputs,
      run: ({ work }) => work.configureVirtualService(ref),
    },
  );

const remove = ({ ref, hasFinalizer }: RoutePlan): RouteStep[] =>
  inOrder<RouteActivities, never>(
    hasFinalizer && {
      id: 'delete-route',
      name: 'Delete the VirtualService',
      milestone: true,
      run: ({ work }) => work.deleteVirtualService(ref),
    },
    hasFinalizer && {
      id: 'release',
      name: 'Remove the finalizer',
      run: ({ work }) => work.removeWatcherFinalizer(ref),
    },
  );

/** Leads a Watcher's events from the gateway to the component that wants them. */
export const watcher = workflowFor<RoutePlan, RouteActivities, never>({
  steps: (plan) => (plan.operation === 'Delete' ? remove(plan) : configure(plan)),
});
