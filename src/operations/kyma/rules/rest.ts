// A Kyma rests while its runtime is known to be away. Only the shoot's operation says so, never a failed call.
import { isDeleting } from '../../../lib/kube/objects.js';
import type { KubeObject } from '../../../lib/kube/types.js';
import type { Kyma, Rest } from './types.js';

/** A label on the access Secret, whose value is the reason. The watch cache keeps no Secret's annotations. */
export const awayLabel = 'pawl.dev/runtime-away';

/** On the Kyma: the UID of the access Secret that went with its shoot. Any other Secret voids it. */
export const shootDeletedAnnotation = 'pawl.dev/shoot-deleted';

/** Present, and False, only while the Kyma rests. */
export const restCondition = 'RuntimeAvailable';

export const restNotes: Record<Rest, string> = {
  Hibernated: 'its shoot is hibernated, and the Kyma rests until that wakes',
  Moving: 'its shoot is moving to another seed, and the Kyma rests until that is done',
  ShootDeleted: 'its shoot was deleted: delete the Kyma, or give it another runtime',
};

export const awayOf = ({ metadata }: KubeObject): Exclude<Rest, 'ShootDeleted'> | undefined =>
  (['Hibernated', 'Moving'] as const).find((reason) => reason === metadata.labels?.[awayLabel]);

export const shootDeletionOf = ({ metadata }: KubeObject): string | undefined =>
  metadata.annotations?.[shootDeletedAnnotation];

/** Why the Kyma must rest, given its access Secrets. Its deletion needs no runtime that is gone. */
export function restOf(kyma: Kyma, secrets: KubeObject[]): Rest | undefined {
  const deleted = shootDeletionOf(kyma);
  if (deleted && !isDeleting(kyma) && secrets.every(({ metadata }) => metadata.uid === deleted))
    return 'ShootDeleted';
  const [secret, rival] = secrets;
  return secret && !rival ? awayOf(secret) : undefined;
}

/** The reason that the Kyma's status gives for resting. */
export const reportedRestOf = (kyma: KubeObject): string | undefined =>
  (kyma as Kyma).status?.conditions?.find(({ type }) => type === restCondition)?.reason;
