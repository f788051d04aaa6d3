// Narrows the chart's table of rules to what the flags turn on. Doctor checks these, and `rights` prints them.
import { readFile } from 'node:fs/promises';
import { controlPlaneNamespace, group as kymaGroup } from '../../operations/kyma/rules/names.js';
import { authorityNamespace } from '../../operations/watcher/rules/names.js';
import { parseYaml } from '../../lib/kube/yaml.js';
import type { Flags } from '../../process/flags/index.js';

/** As an access review's `resourceAttributes`. No namespace means all of them. */
export interface Right {
  verb: string;
  group: string;
  resource: string;
  subresource?: string;
  name?: string;
  namespace?: string;
}

export interface Rule {
  apiGroups: string[];
  resources: string[];
  resourceNames?: string[];
  verbs: string[];
}

/** A rule, its entry in the table, and where it is needed. No namespace means cluster-wide. */
export interface Grant {
  role: string;
  namespace?: string;
  rule: Rule;
}

export const rulesFile = 'deploy/chart/rules.yaml';

/** The flags that change which rights Pawl needs. */
export const rightsFlags = [
  'in-kcp-mode',
  'is-kyma-managed',
  'leader-elect',
  'shard',
  'enable-kcp-watcher',
  'listener-address',
  'cert-management',
  'istio-namespace',
  'istio-gateway-namespace',
  'enable-webhook-wiring',
  'webhook-namespace',
  'enable-shoots',
  'seed-kubeconfig',
  'enable-packages',
  'package-namespace',
] as const;

export interface RightsSettings {
  flags: Pick<Flags, (typeof rightsFlags)[number]>;
  leaseNamespace: string;
  /** Namespaces with a WebhookWiring, besides Pawl's own. */
  wiringNamespaces?: string[];
}

/** For each entry of the table, the namespaces in which it is needed. */
type Places = Record<string, false | (string | undefined)[]>;

const clusterWide = [undefined];
const local = [controlPlaneNamespace];

function placesOf({ flags, wiringNamespaces = [] }: RightsSettings): Places {
  const watching = flags['in-kcp-mode'] && flags['enable-kcp-watcher'];
  const wiring = flags['enable-webhook-wiring'] && !flags.shard;
  const issuedBy = (api: string): boolean => watching && flags['cert-management'].startsWith(`${api}/`);
  return {
    kyma: local,
    crds: clusterWide,
    rollouts: local,
    watcher: watching && local,
    certificates: watching && [authorityNamespace, flags['istio-namespace']],
    'cert-manager': issuedBy('cert-manager.io') && [flags['istio-namespace']],
    'gardener-certificates': issuedBy('cert.gardener.cloud') && [flags['istio-namespace']],
    garden: flags['enable-shoots'] && clusterWide,
    seed: flags['enable-shoots'] && !flags['seed-kubeconfig'] && clusterWide,
    packages: flags['enable-packages'] && clusterWide,
    'package-runtimes': flags['enable-packages'] && [flags['package-namespace']],
    'webhook-wiring': wiring && clusterWide,
    'wired-namespace': wiring && [flags['webhook-namespace'], ...wiringNamespaces],
  };
}

async function grantsIn(places: Places): Promise<Grant[]> {
  const text = await readFile(new URL(`../../../${rulesFile}`, import.meta.url), 'utf8');
  const [table] = parseYaml(text) as [Record<string, Rule[]>];
  return Object.entries(table).flatMap(([role, rules]) =>
    [...new Set(places[role] || [])].flatMap((namespace) => rules.map((rule) => ({ role, namespace, rule }))),
  );
}

/** Moves or drops the few rules that a flag takes out of their entry's namespace. */
function relocate(grant: Grant, { flags, leaseNamespace }: RightsSettings): Grant[] {
  const { apiGroups, resources } = grant.rule;
  const into = (namespace?: string): Grant[] => [{ ...grant, namespace }];
  if (!['kyma', 'rollouts', 'watcher'].includes(grant.role)) return [grant];
  if (resources.includes('leases')) return flags['leader-elect'] || flags.shard ? into(leaseNamespace) : [];
  if (apiGroups.includes('networking.istio.io')) {
    if (flags['listener-address']) return [];
    return resources.includes('gateways') ? into(flags['istio-gateway-namespace']) : [grant];
  }
  // Unmanaged Kymas may be in any namespace, and so may their Secrets, Events and rollouts.
  return flags['is-kyma-managed'] || resources.includes('configmaps') ? [grant] : into(undefined);
}

/** What `pawl run` needs on the control plane. */
export const grantsToRun = async (settings: RightsSettings): Promise<Grant[]> =>
  (await grantsIn(placesOf(settings))).flatMap((grant) => relocate(grant, settings));

/** What the user of `--seed-kubeconfig` needs on the seed. */
export const grantsOnSeed = (): Promise<Grant[]> => grantsIn({ seed: clusterWide });

/** What `pawl plan` needs on the control plane: to read what a worker reads for Kymas. */
export async function grantsToPlan(settings: RightsSettings): Promise<Grant[]> {
  return (await grantsIn({ kyma: local, rollouts: local, crds: clusterWide }))
    .filter(({ rule }) => rule.verbs.includes('list'))
    .flatMap((grant) => relocate(grant, settings))
    .map(({ namespace, rule }) => ({
      role: 'plan',
      namespace,
      rule: { ...rule, verbs: ['get', 'list', 'watch'] },
    }));
}

export function rightsOf({
  namespace,
  rule: { apiGroups, resources, resourceNames, verbs },
}: Grant): Right[] {
  return apiGroups.flatMap((group) =>
    resources.flatMap((path) => {
      const [resource = '', subresource] = path.split('/');
      const names = resourceNames ?? [undefined];
      return names.flatMap((name) =>
        verbs.map((verb) => ({ verb, group, resource, subresource, name, namespace })),
      );
    }),
  );
}

/** Lifecycle Manager's account lacks these two, and Pawl updates where it may not patch. */
export const isDispensable = ({ role }: Grant, { verb, group, resource }: Right): boolean =>
  verb === 'patch' && (role === 'certificates' || (group === kymaGroup && resource === 'modulereleasemetas'));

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
