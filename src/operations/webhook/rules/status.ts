import { isDeleting, stampCondition } from '../../../lib/kube/objects.js';
import type { Report } from '../../../engine/operation.js';
import type { WebhookWiring, WiringPlan, WiringStatus } from './types.js';
import { namesOf } from './wiring.js';

interface Verdict {
  state: WiringStatus['state'];
  reason: string;
  message: string;
}

function verdictOf(wiring: WebhookWiring, { progress, plan }: Report<WiringPlan>): Verdict {
  const { state, error, errorClass = 'Internal', step = 'Plan' } = progress;
  if (state === 'Held') {
    return {
      state: 'Warning',
      reason: 'Held',
      message: 'held: nothing is renewed or repaired until the hold ends',
    };
  }
  if (error) return { state: 'Error', reason: errorClass, message: error };
  if (state === 'Succeeded' && !isDeleting(wiring)) {
    return {
      state: plan?.warnings.length ? 'Warning' : 'Ready',
      reason: 'Wired',
      message: 'the webhook is wired',
    };
  }
  const { id, waitingFor } = progress.steps.find((each) => each.state === 'Waiting') ?? {};
  if (id === 'recovery' && waitingFor) return { state: 'Error', reason: 'BackendDown', message: waitingFor };
  const working = isDeleting(wiring) ? 'Deleting' : 'Processing';
  return { state: working, reason: waitingFor ? 'Waiting' : working, message: waitingFor ?? step };
}

export function wiringStatus(wiring: WebhookWiring, report: Report<WiringPlan>, now: Date): WiringStatus {
  const { state, reason, message } = verdictOf(wiring, report);
  const observedGeneration = report.plan?.generation ?? wiring.metadata.generation;
  const status = reason === 'Wired' ? 'True' : state === 'Error' ? 'False' : 'Unknown';
  const ready = { type: 'Ready', status, reason, message, observedGeneration } as const;
  const { configuration, servingSecret } = namesOf(wiring);
  return {
    state,
    observedGeneration,
    conditions: [stampCondition(ready, wiring.status?.conditions, now)],
    warnings: report.plan?.warnings.length ? report.plan.warnings : undefined,
    configuration: wiring.spec.rules && configuration,
    servingSecret,
  };
}
