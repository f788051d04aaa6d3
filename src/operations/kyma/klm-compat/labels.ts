import { annotations, labels } from '../rules/names.js';
import type { KubeObject } from '../../../lib/kube/types.js';

export type KymaLabels = Record<'kyma_name' | 'shoot' | 'instance_id', string>;

export const kymaLabelNames = ['kyma_name', 'shoot', 'instance_id'];

/** The labels that name a Kyma in a series, or why it can have none. */
export function kymaLabelsOf({ metadata }: KubeObject): { labels?: KymaLabels; problem?: string } {
  const [shoot, ...parents] = metadata.annotations?.[annotations.domain]?.split('.') ?? [];
  if (!shoot || parents.length < 2) {
    return {
      problem: `no metrics: annotation ${annotations.domain} must be a domain of at least three parts`,
    };
  }
  const instanceId = metadata.labels?.[labels.instanceId];
  if (!instanceId) return { problem: `no metrics: label ${labels.instanceId} is missing` };
  return { labels: { kyma_name: metadata.name, shoot, instance_id: instanceId } };
}
