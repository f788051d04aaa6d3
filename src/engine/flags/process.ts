import { bindAddress, bool, duration, int, list, positive, table, text } from '../../lib/flags.js';
import { isShardName, shardNameAdvice } from '../shards.js';

export const processFlags = table(
  'Process',
  {
    kubeconfig: text('', 'The control plane. Otherwise KUBECONFIG, the pod, then ~/.kube/config'),
    'task-queue': text(
      'pawl',
      'Temporal task queue. The same name followed by -waits and -dispatch is used too',
    ),
    shard: text(
      '',
      'Serve the Kymas labelled pawl.dev/shard with this name. Otherwise those with no such label',
    ),
    'metrics-bind-address': text(':8080', 'Serves /metrics; 0 turns it off'),
    'health-probe-bind-address': text(':8081', 'Serves /healthz and /readyz; 0 turns them off'),
    pprof: bool(false, 'Serve CPU and heap profiles under /debug/pprof/'),
    'pprof-bind-address': text(':8084', 'Where profiles are served'),
    'pprof-server-timeout': duration('90s', 'Longest CPU profile that can be asked for'),
    'log-level': int(0, 'Verbosity, by absolute value: 0 least, 2 debug, 3 trace'),
    'leader-elect': bool(true, "Work only while Pawl holds Lifecycle Manager's Lease, or its shard's"),
    'leader-election-namespace': text(
      '',
      "Where the Lease is. Otherwise the pod's namespace, then kcp-system",
    ),
    'leader-election-lease-duration': duration('180s', 'How long a Lease that is not renewed stays valid'),
    'leader-election-renew-deadline': duration('120s', 'The leader exits if it cannot renew for this long'),
    'leader-election-retry-period': duration('3s', 'Pause between attempts to take, renew or read the Lease'),
    'cache-sync-timeout': duration('60m', 'The starter exits if its watches take longer to fill'),
    'drop-crd-stored-version-map': list(
      'Manifest:v1beta1,Watcher:v1beta1,ModuleTemplate:v1beta1,Kyma:v1beta1',
      "Kind:version pairs to remove from the CRDs' stored versions at start",
    ),
    'metrics-cleanup-interval': int(15, "Minutes between removals of a worker's series for deleted objects"),
    'stuck-after': duration('15m', 'A run counts as stuck in the metrics after this long in one state'),
    'open-runs-interval': duration('30s', 'Pause between readings of the open runs, for the metrics'),
    'allow-local-kubeconfig-access': bool(
      false,
      'Let kubeconfigs from Secrets run exec plugins and refer to local files',
    ),
    'enable-google-credentials': bool(true, "Log in to Google's registries with its ambient credentials"),
  },
  [
    (flags) =>
      flags['leader-election-renew-deadline'] >= flags['leader-election-lease-duration'] &&
      '--leader-election-renew-deadline must be less than --leader-election-lease-duration',
    positive('leader-election-retry-period'),
    (flags) =>
      flags['leader-elect'] &&
      flags['leader-election-retry-period'] >= flags['leader-election-renew-deadline'] &&
      '--leader-election-retry-period must be less than --leader-election-renew-deadline',
    positive('metrics-cleanup-interval'),
    positive('open-runs-interval'),
    (flags) => flags['task-queue'] === '' && '--task-queue must not be empty',
    ({ shard }) => shard !== '' && !isShardName(shard) && `--shard must be ${shardNameAdvice}`,
    bindAddress('metrics-bind-address'),
    bindAddress('health-probe-bind-address'),
    bindAddress('pprof-bind-address'),
  ],
);
