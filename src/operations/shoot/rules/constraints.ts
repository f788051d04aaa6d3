// A shoot whose nodes are gone runs no webhook servers. A webhook that must answer before nodes and system
// pods can be created would then keep it from ever waking, or from getting new nodes in maintenance.
import type { KubeObject } from '../../../lib/kube/types.js';
import { type LabelSelector, matchesSelector } from '../../../lib/kube/selector.js';
import type { Fact } from './conditions.js';

interface Webhook {
  name: string;
  failurePolicy?: string;
  timeoutSeconds?: number;
  clientConfig: { service?: object };
  rules?: { apiGroups?: string[]; resources?: string[]; operations?: string[] }[];
  namespaceSelector?: LabelSelector;
  objectSelector?: LabelSelector;
}

export interface WebhookConfiguration extends KubeObject {
  webhooks?: Webhook[];
}

export const constraintTypes = ['HibernationPossible', 'MaintenancePreconditionsSatisfied'];

const systemNamespace = {
  'kubernetes.io/metadata.name': 'kube-system',
  'gardener.cloud/purpose': 'kube-system',
};

function isProblematic(webhook: Webhook): boolean {
  const { failurePolicy, timeoutSeconds = 10, clientConfig, rules = [] } = webhook;
  if (!clientConfig.service || (failurePolicy === 'Ignore' && timeoutSeconds <= 15)) return false;
  const has = (list: string[] = [], ...wanted: string[]): boolean =>
    list.some((entry) => entry === '*' || entry === '*/*' || wanted.includes(entry));
  const covers = (resource: string): boolean =>
    rules.some(
      (rule) =>
        has(rule.apiGroups, '') && has(rule.resources, resource) && has(rule.operations, 'CREATE', 'UPDATE'),
    );
  return (
    matchesSelector(webhook.objectSelector ?? {}) &&
    (covers('nodes') || (covers('pods') && matchesSelector(webhook.namespaceSelector ?? {}, systemNamespace)))
  );
}

export function constraintFacts(configurations: WebhookConfiguration[]): Fact[] {
  const [culprit] = configurations.flatMap(({ kind, metadata, webhooks = [] }) =>
    webhooks.filter(isProblematic).map(({ name }) => `webhook ${name} of ${kind} ${metadata.name}`),
  );
  const fact: Omit<Fact, 'type'> = culprit
    ? {
        status: 'False',
        reason: 'ProblematicWebhooks',
        message: `The ${culprit} runs in the shoot, yet must answer before nodes or system pods can start.`,
        codes: ['ERR_PROBLEMATIC_WEBHOOK'],
      }
    : {
        status: 'True',
        reason: 'NoProblematicWebhooks',
        message: 'No webhook stands in the way of new nodes.',
      };
  return constraintTypes.map((type) => ({ type, ...fact }));
}
