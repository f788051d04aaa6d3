// How Pawl tells that a shoot has lost its data or its keys.
import { digestOf } from '../../../../lib/digest.js';
import { PawlError } from '../../../../lib/errors.js';
import type { Pod } from '../../../../lib/kube/health/types.js';
import { holds, isDeleting } from '../../../../lib/kube/objects.js';
import type { Secret } from '../../../../lib/kube/types.js';
import { authoritiesOf } from '../control-plane/authorities.js';
import type { Shoot } from '../types.js';

/** What etcd says when it has no data, may not found a cluster, and has none to join. */
const refusal = 'cannot fetch cluster info from peer urls';

/** The last words of a pod's etcd, if it has exited and is not running again. */
export function exitMessageOf(pod: Pod): string | undefined {
  const { state, lastState } = pod.status?.containerStatuses?.[0] ?? {};
  const exit = state?.terminated ?? (state?.waiting && lastState?.terminated);
  return exit && !holds(pod, 'Ready') && !isDeleting(pod) ? (exit.message ?? '') : undefined;
}

/** True only if every member has said so itself. */
export const isVolumeLost = (pods: Pod[], replicas: number): boolean =>
  replicas > 0 && pods.length === replicas && pods.every((pod) => exitMessageOf(pod)?.includes(refusal));

export const persisted = { persist: 'true' };
export const encryptionKey = 'kube-apiserver-etcd-encryption-key';

/** A generated Secret's name is its logical name and a hash. */
export const logicalNameOf = (secretName: string): string => secretName.replace(/-[0-9a-f]{8}$/, '');

export const inventoryOf = (secrets: Secret[]): Record<string, string> =>
  Object.fromEntries(secrets.map(({ metadata, data }) => [metadata.name, digestOf(data)]));

export interface LostKey {
  name: string;
  /** Absent if only the logical name is known. */
  digest?: string;
}

/** Finds what the status lists and the seed lacks, and also the keys that every shoot with data has had. */
export function lostKeys({ spec, status }: Shoot, present: Secret[]): LostKey[] {
  const [listed, found] = [status?.backup?.keys ?? {}, inventoryOf(present)];
  const known = new Set(Object.keys({ ...listed, ...found }).map(logicalNameOf));
  const essential = [
    ...authoritiesOf({ workers: spec.provider.workers ?? [] }),
    'service-account-key',
    encryptionKey,
  ];
  return [
    ...Object.entries(listed).flatMap(([name, digest]) => (found[name] === digest ? [] : [{ name, digest }])),
    ...essential.filter((name) => !known.has(name)).map((name) => ({ name })),
  ];
}

export const isCopyOf = ({ name, digest }: LostKey, { metadata, data }: Secret): boolean =>
  digest ? metadata.name === name && digestOf(data) === digest : logicalNameOf(metadata.name) === name;

/** Fails the operation until a person decides. Its code also permits a forced deletion. */
export const dataLost = (message: string): PawlError =>
  new PawlError('DataLost', message, { retryable: false, codes: ['ERR_CONFIGURATION_PROBLEM'] });

/**
 * The revision at which a restored etcd starts. The clock makes it higher than any that clients have seen,
 * even after an earlier restore, as long as etcd takes fewer than a million writes a second.
 */
export const revisionAfter = (snapshotRevision: number, now: Date): number =>
  Math.max(now.getTime() * 1000, snapshotRevision + 1e9);
