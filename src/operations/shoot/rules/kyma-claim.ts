// Whoever may edit a Shoot can label it with any Kyma's name, so the Kyma must name the Shoot in turn.
import type { KubeObject, Secret } from '../../../lib/kube/types.js';
import { annotations, controlPlaneNamespace, labels } from '../../kyma/rules/names.js';
import { accessSecretOf, kymaNameOf } from './kyma-access.js';
import type { Shoot } from './types.js';

/** On the Kyma: `<namespace>/<name>` of its Shoot. */
export const runsOnAnnotation = 'pawl.dev/runs-on';

/** A Secret that Pawl has written for this Shoot and this Kyma is renewed without asking again. */
export const holdsClaim = (shoot: Shoot, written: Secret[]): boolean =>
  written.some(
    ({ metadata }) =>
      metadata.name === accessSecretOf(shoot)?.metadata.name &&
      metadata.labels?.[labels.kymaName] === kymaNameOf(shoot),
  );

/**
 * Why the Shoot may not become the Kyma's runtime. `reservedDomains` are its names under the default domains.
 * Any other domain proves nothing, because a Shoot may give whichever it likes.
 */
export function claimRefusal(
  shoot: Shoot,
  kyma: KubeObject | undefined,
  reservedDomains: string[],
): string | undefined {
  const subject = `Kyma ${controlPlaneNamespace}/${kymaNameOf(shoot)}`;
  if (!kyma) return `${subject} does not exist`;
  const own = `${shoot.metadata.namespace}/${shoot.metadata.name}`;
  const { [runsOnAnnotation]: runsOn, [annotations.domain]: domain = '' } = kyma.metadata.annotations ?? {};
  if (runsOn === undefined ? !reservedDomains.includes(domain) : runsOn !== own)
    return `${subject} does not name this Shoot: its owner can annotate it with ${runsOnAnnotation}=${own}`;
  // The ID names the Secret, so a foreign one would take the name that another Kyma needs.
  const runtimeId = shoot.metadata.labels?.[labels.runtimeId];
  const isOwnId = [kyma.metadata.name, kyma.metadata.labels?.[labels.runtimeId]].includes(runtimeId);
  return runtimeId && !isOwnId
    ? `${subject} does not have the label ${labels.runtimeId}=${runtimeId}`
    : undefined;
}
