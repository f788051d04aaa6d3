// The match conditions that keep a webhook out of the way of what mends it. They are always in place, since
// the API server never sends a change of a webhook configuration to a webhook, but may send anything else.
import type { KubeObject } from '../../../lib/kube/types.js';
import { type AdmissionSpec, wiringKeys, wiringManager, type WebhookWiring } from './types.js';
import { admissionOf, roles } from './wiring.js';

type Condition = NonNullable<AdmissionSpec['matchConditions']>[number];

const names = { mending: 'pawl.dev/mending', backends: 'pawl.dev/backends' };

const wirings = 'pawl.dev/webhookwirings';
const leases = 'coordination.k8s.io/leases';
const written = [
  ...['/secrets', '/services', '/namespaces'],
  ...['discovery.k8s.io/endpointslices', 'apiextensions.k8s.io/customresourcedefinitions'],
];
const workloads = ['/pods', 'apps/replicasets', 'apps/deployments', 'apps/statefulsets', 'apps/daemonsets'];
const endpoints = ['/endpoints', 'discovery.k8s.io/endpointslices'];
const revisions = 'apps/controllerrevisions';
const accounts = '/serviceaccounts';

/** Each target is `<group>/<resource>`, and counts with its subresources. */
const covers = ({ rules }: AdmissionSpec, targets: string[]): boolean =>
  rules.some(({ apiGroups, resources }) =>
    targets.some((target) => {
      const [group = '', resource] = target.split('/');
      return (
        (apiGroups.includes('*') || apiGroups.includes(group)) &&
        resources.some((each) => ['*', resource].includes(each.split('/')[0]))
      );
    }),
  );

/** Whether a backend could not start while this webhook is down. */
export const blocksPods = (admission: AdmissionSpec | undefined): boolean =>
  admission?.failurePolicy === 'Fail' && covers(admission, [...workloads, ...endpoints, revisions, accounts]);

// CEL. A request lacks the fields that would be empty, and reading one is an error.
const text = JSON.stringify;
const any = (...terms: string[]): string => `(${terms.join(' || ')})`;
const all = (...terms: string[]): string => `(${terms.join(' && ')})`;
const isOf = (...targets: string[]): string =>
  `request.resource.group + '/' + request.resource.resource in ${text(targets)}`;
const isIn = (...namespaces: string[]): string =>
  `has(request.namespace) && request.namespace in ${text(namespaces)}`;
const isPart = (...parts: string[]): string =>
  `(has(request.subResource) ? request.subResource : '') in ${text(parts)}`;
const objects = '[object, oldObject].filter(o, o != null)';
const templates = `${objects}.map(o, has(o.spec) && has(o.spec.template) ? o.spec.template : o)`;

function someHas(list: string, labels: Record<string, string>): string {
  const matches = Object.entries(labels)
    .sort()
    .map(
      ([key, value]) =>
        `${text(key)} in o.metadata.labels && o.metadata.labels[${text(key)}] == ${text(value)}`,
    );
  return `${list}.exists(o, ${all('has(o.metadata)', 'has(o.metadata.labels)', ...matches)})`;
}

const isWired = someHas(objects, { [wiringKeys.wired]: 'true' });

/** Only those pass who could as well remove the webhook, so this needs no name of Pawl's and grants nothing. */
function mending({ kind, metadata }: KubeObject): string {
  const resource = `authorizer.group('admissionregistration.k8s.io').resource('${kind.toLowerCase()}s')`;
  const mayRewrite = `${resource}.name(${text(metadata.name)}).check('update').allowed()`;
  const isPawls = `has(request.options.fieldManager) && request.options.fieldManager == ${text(wiringManager)}`;
  const isWiring = all(isOf(...written), "request.operation != 'CONNECT'", any(isWired, isPawls));
  return `!${any(
    isOf(wirings),
    all(isOf(leases), isIn('kube-system', 'kube-node-lease')),
    all(any(isOf(leases), isWiring), mayRewrite),
  )}`;
}

/** What Kubernetes writes to run a wiring's pods and to lead its Service to them. */
const starting = ({ metadata, spec }: WebhookWiring): string =>
  all(
    isIn(metadata.namespace ?? ''),
    any(
      all(
        isOf(...workloads, revisions),
        isPart('', 'status'),
        someHas(templates, spec.service?.selector ?? {}),
      ),
      all(isOf(...endpoints), isWired),
      // These carry no labels.
      all(isOf(...workloads), isPart('binding', 'scale')),
      all(isOf(accounts), isPart('token'), "request.userInfo.username.startsWith('system:node:')"),
    ),
  );

const isBlocker = (wiring: WebhookWiring): boolean =>
  !wiring.spec.hosted && roles.some((role) => blocksPods(admissionOf(wiring, role)));

/**
 * Webhooks that can block pods let each other's backends start, so none waits for another. Every other
 * backend stays subject to them, since they can come back without it.
 */
function exemptionsFor(
  admission: AdmissionSpec,
  configuration: KubeObject,
  wiring: WebhookWiring,
  others: WebhookWiring[],
): Condition[] {
  const blockers = blocksPods(admission) && !wiring.spec.hosted ? [wiring, ...others.filter(isBlocker)] : [];
  const backends = [...new Set(blockers.filter(({ spec }) => spec.service).map(starting))].sort();
  return [
    covers(admission, [wirings, leases, ...written]) && {
      name: names.mending,
      expression: mending(configuration),
    },
    backends.length > 0 && { name: names.backends, expression: `!${any(...backends)}` },
  ].filter((condition) => !!condition);
}

/** The entry with the exemptions that its rules call for, and no others. Most rules need none. */
export function withExemptions<T extends AdmissionSpec>(
  entry: T,
  configuration: KubeObject,
  wiring: WebhookWiring,
  others: WebhookWiring[],
): T {
  const conditions = [
    ...(entry.matchConditions ?? []).filter(({ name }) => !Object.values(names).includes(name)),
    ...exemptionsFor({ ...entry, rules: entry.rules ?? [] }, configuration, wiring, others),
  ];
  return { ...entry, matchConditions: conditions.length > 0 ? conditions : undefined };
}
