// The Secret through which a Kyma reaches its shoot, as Kyma's infrastructure manager would write it.
import type { Secret } from '../../../lib/kube/types.js';
import { controlPlaneNamespace, group, labels as kymaLabels } from '../../kyma/rules/names.js';
import { idOf, kinds } from '../../../lib/kube/objects.js';
import { awayOf } from '../../kyma/rules/rest.js';
import { isInTransit } from './move.js';
import { recordOf } from './record.js';
import type { Shoot } from './types.js';

export const accessKeys = {
  /** A label with the UID of the Shoot that the Secret is for. Pawl touches no Secret without it. */
  owner: 'pawl.dev/shoot-uid',
  revision: 'pawl.dev/kubeconfig-revision',
  lastSync: `${group}/last-sync`,
} as const;

export interface AccessRules {
  validityMs: number;
  rotationRatio: number;
}

export const kymaNameOf = ({ metadata }: Shoot): string | undefined =>
  metadata.labels?.[kymaLabels.kymaName] || undefined;

/** The Kyma rests from the start of a hibernation or move until the shoot is back, with its nodes. */
export const absenceOf = (shoot: Shoot): ReturnType<typeof awayOf> =>
  recordOf(shoot).last?.hibernated || shoot.status?.hibernated
    ? 'Hibernated'
    : isInTransit(shoot)
      ? 'Moving'
      : undefined;

/** The wanted Secret, without its data. */
export function accessSecretOf(shoot: Shoot): Secret | undefined {
  const kymaName = kymaNameOf(shoot);
  if (!kymaName) return undefined;
  const { name, uid = '', labels = {} } = shoot.metadata;
  const runtimeId = labels[kymaLabels.runtimeId] || kymaName;
  const secret = idOf(kinds.Secret, `kubeconfig-${runtimeId}`, controlPlaneNamespace);
  secret.metadata.labels = {
    [kymaLabels.region]: shoot.spec.region,
    ...Object.fromEntries(Object.entries(labels).filter(([key]) => key.startsWith('kyma-project.io/'))),
    'kyma-project.io/shoot-name': name,
    [kymaLabels.runtimeId]: runtimeId,
    [kymaLabels.managedBy]: 'infrastructure-manager',
    [`${group}/cluster-name`]: runtimeId,
    [kymaLabels.kymaName]: kymaName,
    [kymaLabels.internal]: 'true',
    [accessKeys.owner]: uid,
  };
  return secret;
}

export function renewalOf({ metadata }: Secret, { validityMs, rotationRatio }: AccessRules): Date {
  const lastSync = Date.parse(metadata.annotations?.[accessKeys.lastSync] ?? '') || 0;
  return new Date(lastSync + 0.95 * rotationRatio * validityMs);
}

/** Whether the Secrets written for this shoot are exactly the wanted one, and not yet due for renewal. */
export function isAccessCurrent(shoot: Shoot, written: Secret[], rules: AccessRules, now: Date): boolean {
  const wanted = accessSecretOf(shoot)?.metadata;
  const [secret, surplus] = written;
  if (!wanted || !secret) return !wanted && !secret;
  return (
    !surplus &&
    secret.metadata.name === wanted.name &&
    Object.entries(wanted.labels ?? {}).every(([key, value]) => secret.metadata.labels?.[key] === value) &&
    renewalOf(secret, rules) > now
  );
}
