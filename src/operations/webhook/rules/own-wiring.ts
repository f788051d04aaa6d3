// The wiring that Pawl keeps for its own ModuleTemplate validator.
import { digestOf } from '../../../lib/digest.js';
import { group, kymaKinds } from '../../kyma/rules/names.js';
import { versionOf } from '../../../lib/kube/objects.js';
import { wiringKind, type WebhookWiring, type WiringSpec } from './types.js';

export interface OwnWiringSettings {
  namespace: string;
  /** If set, the API server calls this URL instead of a Service. */
  url?: string;
  service: NonNullable<WiringSpec['service']>;
  /** A ValidatingWebhookConfiguration that the installation removes along with Pawl. */
  owner?: string;
}

const ownWiringName = 'pawl-webhook';
export const validatorPath = '/validate-operator-kyma-project-io-v1beta2-moduletemplate';

/** Distinguishes the wiring that Pawl created from one of the same name that a person did. */
const ownLabel = 'pawl.dev/own-validator';

export const isOwnWiring = ({ metadata }: WebhookWiring): boolean => metadata.labels?.[ownLabel] === 'true';

export const ownWiring = ({ namespace, url, service, owner }: OwnWiringSettings): WebhookWiring => ({
  ...wiringKind,
  metadata: { name: ownWiringName, namespace, labels: { [ownLabel]: 'true' } },
  spec: {
    url,
    service: url ? undefined : service,
    webhookName: 'v1beta2.vmoduletemplate.kb.io',
    path: validatorPath,
    failurePolicy: 'Fail',
    timeoutSeconds: 10,
    rules: [
      {
        apiGroups: [group],
        apiVersions: [versionOf(kymaKinds.ModuleTemplate)],
        resources: ['moduletemplates'],
        operations: ['CREATE', 'UPDATE'],
      },
    ],
    // Only spec changes are validated, so finalizers and annotations get through while the validator is down.
    matchConditions: [
      {
        name: 'spec-changes',
        expression:
          "request.operation == 'CREATE' || !has(object.spec) || !has(oldObject.spec) || object.spec != oldObject.spec",
      },
    ],
    owners: owner
      ? { validatingWebhookConfiguration: owner }
      : { customResourceDefinition: `moduletemplates.${group}` },
  },
});

/** Fields that Pawl does not set, such as `certificates`, are a person's to choose. */
export const isUpToDate = (wanted: WebhookWiring, live: WebhookWiring): boolean =>
  Object.entries(wanted.spec).every(
    ([field, value]) => digestOf(value) === digestOf(live.spec[field as keyof WiringSpec]),
  );
