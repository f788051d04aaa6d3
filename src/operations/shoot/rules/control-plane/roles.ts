import type { KubeObject } from '../../../../lib/kube/types.js';
import { idOf, kinds } from '../../../../lib/kube/objects.js';
import { adminGroups, kubeletClient } from './certificates.js';
import { isWorkerless, type ShootDescription } from './description.js';
import { viewerGroups, viewerRoleId } from './viewer-role.js';

const apiGroup = 'rbac.authorization.k8s.io';

const binding = (name: string, role: string, kind: 'Group' | 'User', subject: string): KubeObject => ({
  ...idOf({ apiVersion: `${apiGroup}/v1`, kind: 'ClusterRoleBinding' }, name),
  roleRef: { apiGroup, kind: 'ClusterRole', name: role },
  subjects: [{ apiGroup, kind, name: subject }],
});

/** What Pawl keeps inside every shoot. */
export function accessObjectsOf(shoot: ShootDescription): KubeObject[] {
  const objects = Object.values(adminGroups).map((group) => binding(group, 'cluster-admin', 'Group', group));
  for (const group of Object.values(viewerGroups))
    objects.push(binding(group, viewerRoleId.metadata.name, 'Group', group));
  if (!isWorkerless(shoot)) {
    const user = kubeletClient.request.commonName;
    objects.push(
      binding('gardener.cloud:system:apiserver:kubelet', 'system:kubelet-api-admin', 'User', user),
    );
  }
  if (shoot.clusterIdentity) {
    const data = { 'cluster-identity': shoot.clusterIdentity };
    objects.push({ ...idOf(kinds.ConfigMap, 'cluster-identity', 'kube-system'), data });
  }
  return objects;
}
