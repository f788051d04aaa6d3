import type { CommonFlags } from '../../engine/flags/index.js';
import { between, bool, duration, float, int, positive, table, text, type FlagsOf } from '../../lib/flags.js';

export const shootFlags = table(
  'Shoots',
  {
    'enable-shoots': bool(false, "Run the Shoots of one seed, in place of Gardener's gardenlet"),
    'seed-name': text('', 'The Seed that Pawl looks after, required with --enable-shoots'),
    'seed-kubeconfig': text(
      '',
      'Kubeconfig of the seed cluster, unless the control plane is garden and seed',
    ),
    'shoots-only': bool(false, 'Run nothing but shoots, under a Lease of the seed: for each further seed'),
    'seed-capacity': int(250, "The number of shoots that the Seed's status declares it can host"),
    'shoot-sync-period': duration('1h', 'Time from one successful operation to the next reconciliation'),
    'shoot-retry-duration': duration('12h', 'How long an operation is retried before the Shoot is Failed'),
    'shoot-respect-sync-period-overwrite': bool(
      false,
      'Honour the ignore and sync-period annotations outside the namespace garden too',
    ),
    'shoot-reconcile-in-maintenance-only': bool(
      false,
      'Keep periodic reconciliations to maintenance windows',
    ),
    'shoot-health-interval': duration('30s', "Period of the sweep that checks shoots' health and the Seed's"),
    'shoot-condition-threshold': duration(
      '1m',
      'How long a failing condition is Progressing before it is False',
    ),
    'shoot-node-condition-threshold': duration('5m', 'The same for EveryNodeReady'),
    'shoot-monitoring': bool(true, "Gardener's monitoring.shoot.enabled; decides which hosts a shoot shows"),
    'shoot-vali': bool(true, "Gardener's logging.vali.enabled; decides which hosts a shoot shows"),
    'shoot-api-server-port': int(443, "Port of each API server's Service and advertised addresses"),
    'shoot-api-server-replicas': int(2, 'Replicas of a new API server'),
    'shoot-image-repository': text('registry.k8s.io', "Where the control plane's images come from"),
    'shoot-bypass-dns': bool(false, "Kubeconfigs name the load balancer instead of the shoot's domains"),
    'shoot-certificate-validity': duration('87600h', "Lifetime of a control plane's certificates"),
    'shoot-extension-severe-after': duration('0', "If given, how long any extension's error is tolerated"),
    'shoot-wait-timeout': duration('0', 'If given, how long any step waits before it is tried again'),
    'shoot-finalize-after': duration('0', 'If given, when the clean-up of a shoot strips finalizers'),
    'shoot-backup-interval': duration('1h', "Time between scheduled snapshots of a shoot's etcd"),
    'shoot-backup-keep': int(24, "How many of a shoot's newest snapshots are kept, whatever their age"),
    'shoot-backup-retention': duration(
      '168h',
      "How long each day's last snapshot, and unscheduled ones, are kept",
    ),
    'shoot-restore-image': text('', "Pawl's own image, as the seed pulls it. A restore needs it"),
    'kyma-kubeconfig-validity': duration('24h', "Lifetime of the kubeconfig in a Kyma's access Secret"),
    'kyma-kubeconfig-rotation-ratio': float(0.6, 'Its rotation period, as a share of that lifetime'),
  },
  [
    (flags) => flags['enable-shoots'] && !flags['seed-name'] && '--enable-shoots needs --seed-name',
    (flags) => flags['shoots-only'] && !flags['enable-shoots'] && '--shoots-only needs --enable-shoots',
    positive('shoot-sync-period'),
    positive('shoot-health-interval'),
    positive('shoot-api-server-replicas'),
    positive('shoot-certificate-validity'),
    between('shoot-api-server-port', 1, 65535),
    positive('shoot-backup-interval'),
    positive('shoot-backup-keep'),
    positive('kyma-kubeconfig-validity'),
    between('kyma-kubeconfig-rotation-ratio', 0.01, 1),
  ],
);

export type ShootFlags = CommonFlags & FlagsOf<typeof shootFlags>;
