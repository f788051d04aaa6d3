// Derives the rights that Pawl needs from its shipped roles, narrowed to what the flags turn on.
import { readFile } from 'node:fs/promises';
import { controlPlaneNamespace, group as kymaGroup } from '../../operations/kyma/rules/names.js';
import { authorityNamespace } from '../../operations/watcher/rules/names.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { parseManifests } from '../../lib/kube/yaml.js';
import type { CheckContext } from './checks.js';

/** As an access review's `resourceAttributes`. No namespace means all of them. */
export interface Right {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  name?: string;
  namespace?: string;
}

export interface NeededRight {
  right: Right;
  /** The shipped file and role that grant it. */
  file: string;
  role: string;
}

interface Rule {
  apiGroups?: string[];
  resources?: string[];
  resourceNames?: string[];
  verbs: string[];
}

type Settings = Pick<CheckContext, 'flags' | 'leaseNamespace'>;

export const rbacFiles = {
  core: 'deploy/rbac/pawl.yaml',
  rollouts: 'deploy/rbac/rollouts.yaml',
  wiring: 'deploy/rbac/webhook-wiring/roles.yaml',
  shoots: 'deploy/rbac/shoots.yaml',
  packages: 'deploy/rbac/packages.yaml',
};

function rightsOf({ apiGroups = [], resources = [], resourceNames, verbs }: Rule): Right[] {
  return apiGroups.flatMap((group) =>
    resources.flatMap((path) => {
      const [resource = '', subresource] = path.split('/');
      const names = resourceNames ?? [undefined];
      return names.flatMap((name) => verbs.map((verb) => ({ verb, group, resource, subresource, name })));
    }),
  );
}

async function grantedBy(file: string): Promise<NeededRight[]> {
  const objects = parseManifests(await readFile(new URL(`../../../${file}`, import.meta.url), 'utf8'));
  return objects.flatMap((binding: KubeObject) => {
    const { kind, name: role = '' } = (binding.roleRef ?? {}) as { kind?: string; name?: string };
    const found = objects.find((object) => object.kind === kind && object.metadata.name === role);
    const { namespace } = binding.metadata;
    return ((found?.rules ?? []) as Rule[])
      .flatMap(rightsOf)
      .map((right) => ({ right: { ...right, namespace }, file, role }));
  });
}

/** Whether the core role has a right only because Lifecycle Manager does. Pawl and its chart need none. */
function isInherited({ right: { verb, resource, subresource, namespace }, file }: NeededRight): boolean {
  if (file !== rbacFiles.core || namespace !== controlPlaneNamespace) return false;
  if (subresource === 'finalizers') return resource !== 'kymas';
  return resource === 'services' || (resource === 'secrets' && ['create', 'update', 'delete'].includes(verb));
}

/** Returns the namespaces in which these flags need a right. Undefined stands for cluster-wide. */
function namespacesOf(
  { right, file }: NeededRight,
  { flags, leaseNamespace }: Settings,
): (string | undefined)[] {
  const { group, namespace } = right;
  const watching = flags['in-kcp-mode'] && flags['enable-kcp-watcher'];
  if (namespace === undefined) return [undefined];
  if (file === rbacFiles.packages) return [flags['package-namespace']];
  if (file === rbacFiles.wiring) return [flags['webhook-namespace']];
  if (group === 'coordination.k8s.io') return flags['leader-elect'] ? [leaseNamespace] : [];
  if (group === 'networking.istio.io') {
    if (!watching || flags['listener-address']) return [];
    return [right.resource === 'gateways' ? flags['istio-gateway-namespace'] : namespace];
  }
  if (namespace === authorityNamespace) {
    if (!watching) return [];
    if (group === '') return [...new Set([namespace, flags['istio-namespace']])];
    return flags['cert-management'].startsWith(`${group}/`) ? [flags['istio-namespace']] : [];
  }
  if (!watching && right.resource === 'watchers') return [];
  return group === kymaGroup && !flags['is-kyma-managed'] ? [undefined] : [namespace];
}

export async function neededRights(settings: Settings): Promise<NeededRight[]> {
  const { flags } = settings;
  const files = [
    rbacFiles.core,
    rbacFiles.rollouts,
    ...(flags['enable-webhook-wiring'] ? [rbacFiles.wiring] : []),
    ...(flags['enable-shoots'] ? [rbacFiles.shoots] : []),
    ...(flags['enable-packages'] ? [rbacFiles.packages] : []),
  ];
  return (await Promise.all(files.map(grantedBy)))
    .flat()
    .filter((needed) => !isInherited(needed))
    .flatMap((needed) =>
      namespacesOf(needed, settings).map((namespace) => ({
        ...needed,
        right: { ...needed.right, namespace },
      })),
    );
}

/** One entry for each resource and namespace, such as `get/list secrets in kcp-system`. */
export function describeRights(rights: Right[]): string[] {
  const verbs = new Map<string, Set<string>>();
  for (const { verb, group, resource, subresource, namespace } of rights) {
    const path = `${resource}${group && `.${group}`}${subresource ? `/${subresource}` : ''}`;
    const what = `${path} ${namespace ? `in ${namespace}` : 'cluster-wide'}`;
    verbs.set(what, (verbs.get(what) ?? new Set<string>()).add(verb));
  }
  return [...verbs].map(([what, each]) => `${[...each].join('/')} ${what}`);
}
