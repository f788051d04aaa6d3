// The series that record what a worker did. Those that describe state are derived from the objects.
import type { Gauge, Registry } from 'prom-client';
import type { KymaCounters } from '../../../activities/kyma/deps.js';
import type { KubeObject } from '../../../lib/kube/types.js';
import { kymaLabelNames, kymaLabelsOf } from './labels.js';
import { byName, counter, gauge } from '../../../lib/metrics.js';

const slowPassSeconds = 60;

export const slowPassGauge = (registry: Registry): Gauge =>
  gauge(registry, 'reconcile_duration_seconds', "Length of a Manifest's last pass, if a minute or more", [
    'manifest_name',
  ]);

export const purgeErrorGauge = (registry: Registry): Gauge =>
  gauge(registry, 'lifecycle_mgr_purgectrl_error', 'Is 1 while a step of a purge is failing', [
    ...kymaLabelNames,
    'err_reason',
  ]);

const purgeLabels = (kyma: KubeObject, errReason: string): Record<string, string> =>
  byName({
    ...(kymaLabelsOf(kyma).labels ?? { kyma_name: kyma.metadata.name, shoot: '', instance_id: '' }),
    err_reason: errReason,
  });

export function createKymaCounters(registry: Registry): KymaCounters {
  const requeues = counter(registry, 'lifecycle_mgr_requeue_reason_total', 'Steps taken, and steps failed', [
    'requeue_reason',
    'requeue_type',
  ]);
  const slowPasses = slowPassGauge(registry);
  const purges = counter(registry, 'lifecycle_mgr_purgectrl_requests_total', 'Purges started');
  const purgeTime = gauge(registry, 'lifecycle_mgr_purgectrl_time', 'Seconds that the last purge took');
  const purgeErrors = purgeErrorGauge(registry);
  const windowPolicy = gauge(
    registry,
    'lifecycle_mgr_maintenance_window_config_read_success',
    'Is 1 if the maintenance window policy could be read',
  );

  return {
    requeued: (reason, type) => requeues.inc({ requeue_reason: reason, requeue_type: type }),
    manifestPassTook(manifestName, seconds) {
      if (seconds >= slowPassSeconds) slowPasses.set({ manifest_name: manifestName }, seconds);
      else slowPasses.remove({ manifest_name: manifestName });
    },
    purgeStarted: () => purges.inc(),
    purgeTook: (seconds) => purgeTime.set(seconds),
    purgeFailed: (kyma, errReason) => purgeErrors.set(purgeLabels(kyma, errReason), 1),
    purgeRecovered: (kyma, errReason) => purgeErrors.remove(purgeLabels(kyma, errReason)),
    windowPolicyRead: (ok) => windowPolicy.set(Number(ok)),
  };
}
