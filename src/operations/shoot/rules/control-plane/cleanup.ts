// What is removed from a shoot before it is deleted, so that its load balancers and disks are released.
import type { Kind, KubeObject } from '../../../../lib/kube/types.js';
import { kinds } from '../../../../lib/kube/objects.js';
import { labels } from '../names.js';

export type CleanupStage = 'webhooks' | 'extendedApis' | 'resources';

export interface CleanedKind {
  kind: Kind;
  /** How long finalizers get to do their work. */
  finalizeAfterMs: number;
}

const minutes = 60_000;
const kindsIn = (apiVersion: string, names: string[], finalizeAfterMs = 5 * minutes): CleanedKind[] =>
  names.map((kind) => ({ kind: { apiVersion, kind }, finalizeAfterMs }));

const cloudResources = [
  ...kindsIn('v1', ['Service', 'PersistentVolumeClaim']),
  ...kindsIn('snapshot.storage.k8s.io/v1', ['VolumeSnapshot', 'VolumeSnapshotContent'], 60 * minutes),
];

const stages: Record<CleanupStage, CleanedKind[]> = {
  webhooks: kindsIn('admissionregistration.k8s.io/v1', [
    'MutatingWebhookConfiguration',
    'ValidatingWebhookConfiguration',
  ]),
  extendedApis: [
    ...kindsIn('apiregistration.k8s.io/v1', ['APIService'], 60 * minutes),
    { kind: kinds.CustomResourceDefinition, finalizeAfterMs: 60 * minutes },
  ],
  // Owners are deleted before their dependents, or they would recreate them.
  resources: [
    ...kindsIn('batch/v1', ['CronJob', 'Job']),
    ...kindsIn('apps/v1', ['DaemonSet', 'Deployment', 'StatefulSet', 'ReplicaSet']),
    ...kindsIn('v1', ['ReplicationController', 'Pod']),
    ...kindsIn('networking.k8s.io/v1', ['Ingress']),
    ...cloudResources,
  ],
};

export function cleanedKindsOf(stage: CleanupStage, skipCleanup: boolean): CleanedKind[] {
  if (!skipCleanup || stage === 'webhooks') return stages[stage];
  return stage === 'resources' ? cloudResources : [];
}

export function isSpared({ kind, metadata }: KubeObject): boolean {
  const ownLabels = metadata.labels ?? {};
  return (
    ownLabels[labels.role] === 'system-component' ||
    ownLabels[labels.noCleanup] === 'true' ||
    (kind === 'APIService' && 'kube-aggregator.kubernetes.io/automanaged' in ownLabels) ||
    (kind === 'Service' && metadata.namespace === 'default' && metadata.name === 'kubernetes')
  );
}

export function cleanupActionFor(
  { metadata }: KubeObject,
  finalizeAfterMs: number,
  now: Date,
): 'delete' | 'wait' | 'finalize' | 'give-up' {
  if (!metadata.deletionTimestamp) return 'delete';
  const overdueMs = now.getTime() - Date.parse(metadata.deletionTimestamp) - finalizeAfterMs;
  if (overdueMs < 0) return 'wait';
  return overdueMs < 5 * minutes ? 'finalize' : 'give-up';
}
