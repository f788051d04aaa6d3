import { between, duration, float, int, positive, table } from '../../lib/flags.js';

const noEffect = 'Accepted, with no effect';

export const pacingFlags = table(
  'Pacing',
  {
    'kyma-requeue-success-interval': duration('5m', 'Period of the drift sweep over Kymas'),
    'kyma-requeue-busy-interval': duration('5s', noEffect),
    'kyma-requeue-warning-interval': duration('30s', noEffect),
    'kyma-requeue-error-interval': duration('2s', noEffect),
    'manifest-requeue-success-interval': duration('5m', 'The same; if both are given, the shorter counts'),
    'manifest-requeue-busy-interval': duration('5s', noEffect),
    'manifest-requeue-warning-interval': duration('30s', noEffect),
    'manifest-requeue-error-interval': duration('2s', noEffect),
    'manifest-requeue-jitter-probability': float(0.02, 'Must be within 0 and 1; no other effect'),
    'manifest-requeue-jitter-percentage': float(
      0.02,
      'Sweeps start late by up to this fraction of their period',
    ),
    'mandatory-module-requeue-success-interval': duration('30s', noEffect),
    'mandatory-module-deletion-requeue-success-interval': duration('30s', noEffect),
    'watcher-requeue-success-interval': duration('1m', 'Period of the sweep over Watchers'),
    'istio-gateway-secret-requeue-success-interval': duration(
      '5m',
      "Period of the sweep over the gateway's CA",
    ),
    'istio-gateway-secret-requeue-error-interval': duration('2s', noEffect),
    'module-upgrade-rollout-max-delay': duration(
      '5m',
      'Longest random delay of a Kyma after a ModuleReleaseMeta changes; 0 turns it off',
    ),
    'workload-failure-after': duration('20s', 'How long a pod must fail to run before its module has failed'),
    'failure-base-delay': duration('5s', "A failed step's first backoff, which doubles with each failure"),
    'failure-max-delay': duration(
      '30s',
      "The longest backoff, and the period of an unreachable runtime's probe",
    ),
    'rate-limiter-frequency': int(1000, noEffect),
    'rate-limiter-burst': int(2000, noEffect),
    'max-concurrent-fleet-runs': int(
      10,
      'Runs at work at once for fleet-wide changes, sweeps and new objects. Other edits do not wait for them',
    ),
    'max-concurrent-activities': int(200, 'Activities that one worker runs at once'),
    'max-concurrent-waits': int(1000, 'Waits that one worker holds at once, on a queue of their own'),
    'max-concurrent-kyma-reconciles': int(1, "If given, counts towards a worker's activity slots"),
    'max-concurrent-manifest-reconciles': int(1, "If given, counts towards a worker's activity slots"),
    'max-concurrent-mandatory-modules-reconciles': int(1, 'If given, is added to slots set by the two above'),
    'max-concurrent-watcher-reconciles': int(
      1,
      "If given, limits a worker's activities for Watchers and the CA",
    ),
    'max-concurrent-mandatory-modules-deletion-reconciles': int(
      1,
      "If given, limits a worker's activities for mandatory modules' own workflows",
    ),
    'k8s-client-qps': float(1000, 'Requests a second to the control plane; 0 or less means no limit'),
    'k8s-client-burst': int(2000, 'Burst of requests to the control plane'),
    'skr-request-timeout': duration(
      '15s',
      'Deadline of a request to a runtime. Unless it is given, a write may take 50 s',
    ),
    'k8s-skr-client-qps': float(50, 'Requests a second to each runtime'),
    'k8s-skr-client-burst': int(100, 'Burst of requests to each runtime'),
  },
  [
    between('manifest-requeue-jitter-percentage', 0, 1),
    between('manifest-requeue-jitter-probability', 0, 1),
    positive('max-concurrent-fleet-runs'),
    positive('max-concurrent-activities'),
    positive('max-concurrent-waits'),
  ],
);
