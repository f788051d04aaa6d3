// Which kinds exist and have a namespace, as far as can be told without a cluster.
import type { Crd } from '../../lib/kube/apply/kinds.js';
import { groupKindOf } from '../../lib/kube/objects.js';
import type { Kind } from '../../lib/kube/types.js';

/** The kinds of Kubernetes that modules ship, by group: first those with a namespace, then the others. */
const groups: Record<string, [namespaced: string, clusterScoped?: string]> = {
  '': [
    'ConfigMap Endpoints LimitRange PersistentVolumeClaim Pod ResourceQuota Secret Service ServiceAccount',
    'Namespace PersistentVolume',
  ],
  apps: ['DaemonSet Deployment ReplicaSet StatefulSet'],
  autoscaling: ['HorizontalPodAutoscaler'],
  batch: ['CronJob Job'],
  policy: ['PodDisruptionBudget'],
  'admissionregistration.k8s.io': [
    '',
    'MutatingWebhookConfiguration ValidatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding',
  ],
  'apiextensions.k8s.io': ['', 'CustomResourceDefinition'],
  'apiregistration.k8s.io': ['', 'APIService'],
  'coordination.k8s.io': ['Lease'],
  'discovery.k8s.io': ['EndpointSlice'],
  'flowcontrol.apiserver.k8s.io': ['', 'FlowSchema PriorityLevelConfiguration'],
  'networking.k8s.io': ['Ingress NetworkPolicy', 'IngressClass'],
  'node.k8s.io': ['', 'RuntimeClass'],
  'rbac.authorization.k8s.io': ['Role RoleBinding', 'ClusterRole ClusterRoleBinding'],
  'scheduling.k8s.io': ['', 'PriorityClass'],
  'storage.k8s.io': ['', 'CSIDriver StorageClass'],
};

const builtIn = new Map(
  Object.entries(groups).flatMap(([group, lists]) =>
    lists.flatMap((kinds, index) =>
      (kinds?.match(/\w+/g) ?? []).map((kind) => [group ? `${kind}.${group}` : kind, index === 0] as const),
    ),
  ),
);

/** Undefined for a kind that is neither listed here nor defined by these CRDs. */
export function isNamespaced(kind: Kind, crds: Map<string, Crd>): boolean | undefined {
  const crd = crds.get(groupKindOf(kind));
  return crd ? crd.spec?.scope !== 'Cluster' : builtIn.get(groupKindOf(kind));
}

/** The known kind that this one differs from only in case, punctuation or the width of its letters. */
export function kindMeantBy(kind: Kind, crds: Map<string, Crd>): string | undefined {
  const plain = (text: string): string => text.normalize('NFKC').replace(/\W/g, '').toLowerCase();
  const given = plain(groupKindOf(kind));
  return [...builtIn.keys(), ...crds.keys()].find((known) => plain(known) === given);
}
