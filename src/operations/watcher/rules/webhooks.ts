import type { KubeObject } from '../../../lib/kube/types.js';
import { group, labels, managedBy } from '../../kyma/rules/names.js';
import type { Watcher } from '../../kyma/rules/types.js';
import { idOf, kinds } from '../../../lib/kube/objects.js';
import { webhookName } from './names.js';
import type { RuntimeSettings } from './settings.js';

/** The component that a Watcher's events are for. */
export const managerOf = ({ spec, metadata }: Watcher): string =>
  spec.manager || (metadata.labels?.[labels.managedBy] ?? '');

/** The name in the path of a Watcher's events. Those for Lifecycle Manager go to the Kyma's shard, if it has one. */
export const recipientOf = (watcher: Watcher, shard = ''): string =>
  shard && managerOf(watcher) === managedBy.controlPlane ? `pawl-${shard}` : managerOf(watcher);

const entryNameOf = ({ metadata }: Watcher): string => `${metadata.namespace}.${metadata.name}.${group}`;

const isSubdomain = (text: string): boolean =>
  text.length <= 253 && text.split('.').every((part) => /^[a-z\d]([a-z\d-]*[a-z\d])?$/.test(part));
const isLabelWord = (text: string): boolean => /^[a-z\d]([\w.-]{0,61}[a-z\d])?$/i.test(text);

function isLabel([key, value]: [string, string]): boolean {
  const slash = key.indexOf('/');
  const hasGoodPrefix = slash < 0 || isSubdomain(key.slice(0, slash));
  return hasGoodPrefix && isLabelWord(key.slice(slash + 1)) && (value === '' || isLabelWord(value));
}

/**
 * Why a runtime's API server would refuse this Watcher's entry. All Watchers share one configuration, so
 * such an entry is left out: one mistyped Watcher must not put every Kyma into Error.
 */
export function whyNoWebhook(watcher: Watcher): string | undefined {
  const { resourceToWatch, labelsToWatch = {} } = watcher.spec;
  const manager = managerOf(watcher);
  const badLabel = Object.entries(labelsToWatch).find((label) => !isLabel(label));
  if (manager && !isSubdomain(manager)) return 'spec.manager must be a lower-case DNS name';
  if (!resourceToWatch.version || !resourceToWatch.resource) {
    return 'spec.resourceToWatch needs a version and a resource';
  }
  if (badLabel)
    return `spec.labelsToWatch has an invalid label, ${JSON.stringify(badLabel[0].slice(0, 100))}`;
  return isSubdomain(entryNameOf(watcher)) ? undefined : 'its name is too long for a webhook';
}

export function webhookConfiguration(
  watchers: Watcher[],
  caBundle: string,
  { syncNamespace, servicePort, shard }: Pick<RuntimeSettings, 'syncNamespace' | 'servicePort' | 'shard'>,
): KubeObject {
  const entries = watchers
    .filter((watcher) => !whyNoWebhook(watcher))
    .map((watcher) => {
      const { resourceToWatch, labelsToWatch, field } = watcher.spec;
      const path = `/validate/${recipientOf(watcher, shard)}`;
      const rule = {
        apiGroups: [resourceToWatch.group],
        apiVersions: [resourceToWatch.version],
        resources: [field === 'status' ? `${resourceToWatch.resource}/status` : resourceToWatch.resource],
        operations: ['CREATE', 'UPDATE', 'DELETE'],
      };
      return {
        name: entryNameOf(watcher),
        clientConfig: {
          caBundle,
          service: { name: webhookName, namespace: syncNamespace, port: servicePort, path },
        },
        objectSelector: { matchLabels: labelsToWatch },
        rules: [rule],
        failurePolicy: 'Ignore',
        sideEffects: 'NoneOnDryRun',
        timeoutSeconds: 15,
        admissionReviewVersions: ['v1'],
      };
    });
  const webhooks = entries.sort((a, b) => (a.name < b.name ? -1 : 1));
  return { ...idOf(kinds.ValidatingWebhookConfiguration, webhookName), webhooks };
}
