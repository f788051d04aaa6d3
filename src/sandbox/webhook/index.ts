import { controlPlaneNamespace } from '../../operations/kyma/rules/names.js';
import { idOf, kinds } from '../../lib/kube/objects.js';
import { loopback } from '../host/ports.js';
import { asSandbox, type PodSpec, type Workload } from '../kubelet/types.js';
import type { StandIn } from '../types.js';
import { pawlImage, standInPawlPod, standInWebhookPod } from './pods.js';

export function standInDeployment(
  { name, namespace }: { name: string; namespace: string },
  labels: Record<string, string>,
  pod: PodSpec,
): Workload {
  const spec = { selector: { matchLabels: labels }, template: { metadata: { labels }, spec: pod } };
  return { ...idOf(kinds.Deployment, name, namespace), spec };
}

/** Turns on Pawl's own validator. Optional, since no template can then be written while Pawl is down. */
export const webhooks: StandIn = {
  name: 'webhooks',
  optional: true,
  podRunners: () => [standInWebhookPod, standInPawlPod],

  seed({ controlPlane }) {
    const id = { name: 'pawl-stand-in', namespace: controlPlaneNamespace };
    const pod = { containers: [{ name: 'pawl', image: pawlImage }] };
    return controlPlane.client.apply(
      standInDeployment(id, { 'app.kubernetes.io/name': 'pawl' }, pod),
      asSandbox,
    );
  },

  async runFlags({ ports }) {
    const port = await ports.toListenOn('validator');
    return {
      'enable-webhooks': true,
      'webhook-bind-address': `${loopback}:${port}`,
      'webhook-service-port': port,
      'webhook-cert-dir': '',
    };
  },
};
