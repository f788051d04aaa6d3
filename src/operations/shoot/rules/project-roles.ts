// The roles and bindings that give a Project's members their rights in the garden.
import type { Kind, KubeObject } from '../../../lib/kube/types.js';
import { namespaceOfProject } from './names.js';
import { gardenKinds, type Project, type Subject } from './types.js';

const apiGroup = 'rbac.authorization.k8s.io';
const rbac = (kind: string): Kind => ({ apiVersion: `${apiGroup}/v1`, kind });

export const roleKinds = {
  RoleBinding: rbac('RoleBinding'),
  ClusterRoleBinding: rbac('ClusterRoleBinding'),
  ClusterRole: rbac('ClusterRole'),
};

/** Pawl deletes no role or binding without this label, whose value is the Project's name. */
export const projectLabel = 'pawl.dev/project';

/** `pawl install` creates a ClusterRole for each of these. */
const namespacedRoles = ['admin', 'viewer', 'serviceaccountmanager'];
export const sharedRoleOf = (role: string): string => `pawl:project-${role}`;

const ownerRoles = ['admin', 'uam', 'serviceaccountmanager'];

/** A subject that RBAC would refuse is left out, or it would keep its binding from losing removed members. */
function subjectOf({ kind, name, namespace }: Subject, home: string): Subject[] {
  if (kind === 'User' || kind === 'Group') return name ? [{ apiGroup, kind, name }] : [];
  const isName = name.length <= 253 && /^[a-z0-9]+(-+[a-z0-9]+|\.[a-z0-9]+)*$/.test(name);
  return kind === 'ServiceAccount' && isName ? [{ kind, name, namespace: namespace || home }] : [];
}

function holdersOf(project: Project, wanted: string[]): Subject[] {
  const { owner, members = [] } = project.spec ?? {};
  const holders = [...(owner ? [{ ...owner, role: 'owner', roles: [] }] : []), ...members]
    .filter(({ role = '', roles = [] }) =>
      [role, ...roles]
        .flatMap((each) => (each === 'owner' ? ownerRoles : each))
        .some((each) => wanted.includes(each)),
    )
    .flatMap((member) => subjectOf(member, namespaceOfProject(project)));
  return [...new Map(holders.map((subject) => [JSON.stringify(subject), subject])).values()];
}

/** `hasNamespace`: the namespace names the Project too. Without that, a Project could name any namespace. */
export function roleObjectsOf(project: Project, hasNamespace: boolean): KubeObject[] {
  const { name, uid = '' } = project.metadata;
  const namespace = namespaceOfProject(project);
  const marks = {
    labels: { [projectLabel]: name },
    ownerReferences: [{ ...gardenKinds.Project, name, uid }],
  };
  const binding = (
    id: { name: string; namespace?: string },
    role: string,
    subjects: Subject[],
  ): KubeObject[] => {
    const kind = id.namespace ? roleKinds.RoleBinding : roleKinds.ClusterRoleBinding;
    const roleRef = { apiGroup, kind: 'ClusterRole', name: role };
    return subjects.length > 0 ? [{ ...kind, metadata: { ...id, ...marks }, roleRef, subjects }] : [];
  };
  const idFor = (role: string): { name: string } => ({ name: `pawl:project:${name}:${role}` });
  const ownRole = (role: string, rules: object[], subjects: Subject[]): KubeObject[] =>
    binding(idFor(role), idFor(role).name, subjects).flatMap((bound) => [
      { ...roleKinds.ClusterRole, metadata: { ...idFor(role), ...marks }, rules },
      bound,
    ]);

  const core = { apiGroups: ['core.gardener.cloud'] };
  const itself = { ...core, resources: ['projects'], resourceNames: [name] };
  const reading = [
    { ...itself, verbs: ['get'] },
    { ...core, resources: ['cloudprofiles'], verbs: ['get', 'list', 'watch'] },
    ...(hasNamespace
      ? [{ apiGroups: [''], resources: ['namespaces'], resourceNames: [namespace], verbs: ['get'] }]
      : []),
  ];
  return [
    ...(hasNamespace ? namespacedRoles : []).flatMap((role) =>
      binding({ name: sharedRoleOf(role), namespace }, sharedRoleOf(role), holdersOf(project, [role])),
    ),
    ...ownRole('member', reading, holdersOf(project, [...namespacedRoles, 'uam'])),
    ...ownRole('uam', [{ ...itself, verbs: ['update', 'patch'] }], holdersOf(project, ['uam'])),
    ...binding(
      idFor('kubeconfig-requester'),
      'pawl:kubeconfig-requester',
      holdersOf(project, ['admin', 'viewer']),
    ),
  ];
}
