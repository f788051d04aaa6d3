import type { WorkerOptions } from '@temporalio/worker';
import type { WorkflowInfo } from '@temporalio/workflow';
import type { Registry } from 'prom-client';
import type { Measure } from '../../engine/operation.js';
import { counter, histogram } from '../../lib/metrics.js';

const buckets = [0.1, 0.25, 0.5, 1, 2.5, 5, 15, 30, 60, 180, 600, 1800, 3600];

/** Several times the steps that all kinds have. It guards against an ID that holds a name in a new form. */
export const maxStepLabels = 500;

/** A step's ID without the name of its module, revision or wave: `module/dns:apply` is `module:apply`. */
export const stepLabelOf = (id: string): string =>
  id.startsWith('wave:') ? 'wave' : id.replace(/\/.*?(:[^:]*)?$/s, '$1');

/** Each worker counts the workflow tasks that it runs, so the fleet's figures are the sum over workers. */
export function measureSteps(registry: Registry): WorkerOptions['sinks'] {
  const byStep = ['kind', 'step'];
  const operationTime = histogram(
    registry,
    'pawl_operation_duration_seconds',
    'Time until an operation converged or was cancelled',
    ['kind', 'operation', 'outcome'],
    buckets,
  );
  const stepTime = histogram(
    registry,
    'pawl_step_duration_seconds',
    "Time from a step's first attempt to its success",
    byStep,
    buckets,
  );
  const retries = counter(registry, 'pawl_step_retries_total', 'Attempts that followed a failure', byStep);
  const failures = counter(registry, 'pawl_step_failures_total', 'Failures of steps', [
    ...byStep,
    'error_class',
  ]);

  const seen = new Set<string>();
  function bounded(label: string): string {
    if (seen.size < maxStepLabels) seen.add(label);
    return seen.has(label) ? label : 'other';
  }

  function record({ workflowType: kind }: WorkflowInfo, measure: Measure): void {
    if (measure.event === 'operationEnded') {
      const { operation, outcome, seconds } = measure;
      return operationTime.observe({ kind, operation, outcome }, seconds);
    }
    const step = bounded(stepLabelOf(measure.step));
    if (measure.event === 'stepSucceeded') stepTime.observe({ kind, step }, measure.seconds);
    else if (measure.event === 'stepRetried') retries.inc({ kind, step });
    else failures.inc({ kind, step, error_class: measure.errorClass });
  }

  return { metrics: { record: { fn: record, callDuringReplay: false } } };
}
