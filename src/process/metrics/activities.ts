// controller-runtime's series, for the dashboards that use them. An activity is what takes a worker's slot
// here, as a pass does there, so each activity counts as one reconcile.
import type { ActivityInterceptorsFactory } from '@temporalio/worker';
import type { Histogram, Registry } from 'prom-client';
import { counter, gauge, histogram } from '../../lib/metrics.js';

const controllerNames: Record<string, string> = {
  ca: 'istio-controller',
  mandatory: 'mandatory-module-deletion',
};

const buckets = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60];

export function measureActivities(registry: Registry, slots: number): ActivityInterceptorsFactory {
  const labelNames = ['controller'];
  const durations = (name: string, help: string, labels: string[]): Histogram =>
    histogram(registry, name, help, labels, buckets);
  const total = counter(registry, 'controller_runtime_reconcile_total', 'Activities ended', [
    ...labelNames,
    'result',
  ]);
  const errors = counter(
    registry,
    'controller_runtime_reconcile_errors_total',
    'Activities failed',
    labelNames,
  );
  const time = durations('controller_runtime_reconcile_time_seconds', 'Length of activities', labelNames);
  const active = gauge(registry, 'controller_runtime_active_workers', 'Activities running', labelNames);
  const most = gauge(
    registry,
    'controller_runtime_max_concurrent_reconciles',
    "The worker's activity slots, which all controllers share",
    labelNames,
  );
  const queued = durations('workqueue_queue_duration_seconds', 'Time that activities waited for a slot', [
    ...labelNames,
    'name',
  ]);

  return ({ info, cancellationSignal }) => ({
    inbound: {
      async execute(input, next) {
        const kind = info.workflowType ?? '';
        const controller = controllerNames[kind] ?? kind;
        const waitedMs = Math.max(0, Date.now() - info.currentAttemptScheduledTimestampMs);
        queued.observe({ controller, name: controller }, waitedMs / 1000);
        most.set({ controller }, slots);
        active.inc({ controller });
        const stopTimer = time.startTimer({ controller });
        let result = 'success';
        try {
          return await next(input);
        } catch (error) {
          result = cancellationSignal.aborted ? 'requeue' : 'error';
          throw error;
        } finally {
          stopTimer();
          active.dec({ controller });
          total.inc({ controller, result });
          errors.inc({ controller }, result === 'error' ? 1 : 0);
        }
      },
    },
  });
}
