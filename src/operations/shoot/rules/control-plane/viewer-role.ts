// What a viewer's kubeconfig may read. RBAC cannot say "all but", so the role lists the shoot's resources.
import { idOf } from '../../../../lib/kube/objects.js';
import type { KubeObject } from '../../../../lib/kube/types.js';
import { roleKinds } from '../project-roles.js';

export const viewerGroups = {
  project: 'gardener.cloud:project:viewers',
  system: 'gardener.cloud:system:viewers',
} as const;

export const viewerRoleId = idOf(roleKinds.ClusterRole, 'gardener.cloud:system:read-only');

export interface ViewerRole extends KubeObject {
  rules?: { apiGroups?: string[]; resources?: string[]; verbs: string[] }[];
}

export interface Resource {
  group: string;
  plural: string;
}

/** Finds nothing in a wildcard or a subresource, which only the shoot's own admins can have put there. */
export const resourcesIn = (role: ViewerRole | undefined): Resource[] =>
  (role?.rules ?? [])
    .flatMap(({ apiGroups = [], resources = [] }) =>
      apiGroups.flatMap((group) => resources.map((plural) => ({ group, plural }))),
    )
    .filter(({ group, plural }) => !/[*/]/.test(group + plural));

/** Of the subresources it allows only logs, because a GET of `exec` or `proxy` runs commands. */
export function viewerRoleOf(served: Resource[], encrypted: string[]): ViewerRole {
  const hidden = ['secrets', ...encrypted];
  const readable = served.filter(
    ({ group, plural }) => !hidden.includes(group ? `${plural}.${group}` : plural),
  );
  const groups = [...new Set(readable.map(({ group }) => group))].sort();
  const rules = groups.map((name) => {
    const resources = readable.filter(({ group }) => group === name).map(({ plural }) => plural);
    if (name === '' && resources.includes('pods')) resources.push('pods/log');
    return { apiGroups: [name], resources: [...new Set(resources)].sort(), verbs: ['get', 'list', 'watch'] };
  });
  return { ...viewerRoleId, rules };
}
