import { idOf } from '../../../../lib/kube/objects.js';
import type { KubeObject } from '../../../../lib/kube/types.js';
import { components, isWorkerless, type ShootDescription } from './description.js';
import { selectorOf } from './pod.js';

export const disruptionBudgetKind = { apiVersion: 'policy/v1', kind: 'PodDisruptionBudget' };

/** A drain takes one pod of a component at a time. It may take the only one, and any that is not ready. */
export const disruptionBudgetsOf = (shoot: ShootDescription): KubeObject[] =>
  components
    .filter((component) => component !== 'kube-scheduler' || !isWorkerless(shoot))
    .map((component) => ({
      ...idOf(disruptionBudgetKind, component, shoot.technicalId),
      spec: {
        selector: { matchLabels: selectorOf(component) },
        maxUnavailable: 1,
        unhealthyPodEvictionPolicy: 'AlwaysAllow',
      },
    }));
