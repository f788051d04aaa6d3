import type { Kind, KubeObject } from '../../../lib/kube/types.js';
import { definesResource, startsSafely } from './contents.js';
import type { ObjectReference, Revision } from './types.js';

const apiGroup = 'rbac.authorization.k8s.io';
export const clusterRoleKind: Kind = { apiVersion: `${apiGroup}/v1`, kind: 'ClusterRole' };
export const bindingKind: Kind = { apiVersion: `${apiGroup}/v1`, kind: 'ClusterRoleBinding' };

const reading = ['get', 'list', 'watch'];

/** A definition's name is `<plural>.<group>`. */
function resourcesByGroup(references: ObjectReference[]): Map<string, string[]> {
  const groups = new Map<string, string[]>();
  for (const name of [...new Set(references.filter(definesResource).map((each) => each.name))].sort()) {
    const [plural = '', ...group] = name.split('.');
    groups.set(group.join('.'), [...(groups.get(group.join('.')) ?? []), plural, `${plural}/status`]);
  }
  return groups;
}

/** The revision that a role or a binding was rendered for. */
export const revisionInName = (name: string): string | undefined =>
  /^crossplane:provider:([^:]+):/.exec(name)?.[1];

/** The provider's own role and binding, and the roles that let others use its resources. */
export function renderRbac(
  revision: Revision,
  definitions: ObjectReference[],
  account: { name: string; namespace: string },
): KubeObject[] {
  const groups = resourcesByGroup(definitions);
  const nameOf = (suffix: string): string => `crossplane:provider:${revision.metadata.name}:${suffix}`;
  const allowing = (verbs: string[]): object[] =>
    [...groups].map(([group, resources]) => ({ apiGroups: [group], resources, verbs }));
  const aggregated = (suffix: string, into: string[], verbs: string[]): KubeObject => ({
    ...clusterRoleKind,
    metadata: {
      name: nameOf(suffix),
      labels: Object.fromEntries(into.map((role) => [`rbac.crossplane.io/aggregate-to-${role}`, 'true'])),
    },
    rules: allowing(verbs),
  });

  const rules = [
    ...allowing([...reading, 'update', 'patch', 'create']),
    groups.size > 0 && { apiGroups: [...groups.keys()], resources: ['*/finalizers'], verbs: ['update'] },
    { apiGroups: [''], resources: ['secrets', 'configmaps', 'events'], verbs: ['*'] },
    { apiGroups: ['coordination.k8s.io'], resources: ['leases'], verbs: ['*'] },
    startsSafely(revision) && {
      apiGroups: ['apiextensions.k8s.io'],
      resources: ['customresourcedefinitions'],
      verbs: reading,
    },
  ].filter(Boolean);
  const system = nameOf('system');
  return [
    {
      ...clusterRoleKind,
      metadata: { name: system, labels: { 'rbac.crossplane.io/system': revision.metadata.name } },
      rules,
    },
    aggregated('aggregate-to-edit', ['crossplane', 'admin', 'edit'], ['*']),
    aggregated('aggregate-to-view', ['view'], reading),
    {
      ...bindingKind,
      metadata: { name: system },
      roleRef: { apiGroup, kind: clusterRoleKind.kind, name: system },
      subjects: [{ kind: 'ServiceAccount', ...account }],
    },
  ];
}
