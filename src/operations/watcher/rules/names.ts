// Lifecycle Manager's names for the watcher's parts. Installations and dashboards rely on them.
import type { Kind, KubeObject } from '../../../lib/kube/types.js';
import { group, labels, managedBy } from '../../kyma/rules/names.js';
import { idOf, kinds } from '../../../lib/kube/objects.js';
import type { ObjectRef } from '../../../engine/operation.js';

export const istioKinds = {
  Gateway: { apiVersion: 'networking.istio.io/v1beta1', kind: 'Gateway' },
  VirtualService: { apiVersion: 'networking.istio.io/v1beta1', kind: 'VirtualService' },
} as const satisfies Record<string, Kind>;

/** Both Secrets and their namespace are fixed, whatever the flags say. */
export const authorityNamespace = 'istio-system';
export const rootSecretId: KubeObject = idOf(kinds.Secret, 'klm-watcher', authorityNamespace);
export const gatewaySecretId: KubeObject = idOf(kinds.Secret, 'klm-istio-gateway', authorityNamespace);
export const authorityRef: ObjectRef = { kind: 'ca', namespace: authorityNamespace, name: 'klm-watcher' };
export const authorityCommonName = 'klm-watcher-selfsigned-ca';
export const bundledAtAnnotation = 'caAddedToBundleAt';

const certificateSuffix = '-webhook-tls';

/** The name of a Kyma's Certificate and of its Secret. */
export const certificateNameOf = (kymaName: string): string => kymaName + certificateSuffix;

export const kymaNameOfCertificate = (name: string): string | undefined =>
  name.endsWith(certificateSuffix) ? name.slice(0, -certificateSuffix.length) : undefined;

export const certificateLabels = {
  [labels.purpose]: 'klm-watcher-cert-manager',
  [labels.managedBy]: managedBy.controlPlane,
};

/** On a runtime: the Deployment, its Service and the webhook configuration. */
export const webhookName = 'skr-webhook';
export const webhookSecretName = 'skr-webhook-tls';
export const webhookPodLabels = { app: webhookName };
export const gatewayPolicyName = 'kyma-project.io--watcher-to-apiserver';
export const restartLabel = `${group}/pod-restart-trigger`;
