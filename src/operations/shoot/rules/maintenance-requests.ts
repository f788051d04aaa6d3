// The requests that maintenance makes: those of its own annotation, and automatic rotations.
import { parseDuration } from '../../../lib/duration.js';
import { annotations, wantsHibernation } from './names.js';
import { entriesOf } from './requests.js';
import {
  effectOf,
  hasCredential,
  isAtRest,
  needsApiServer,
  rotatesKeyWhole,
  rotationsOf,
} from './rotation.js';
import type { Shoot } from './types.js';

export interface MaintenanceRequests {
  due: string[];
  /** They stay in the annotation until a maintenance finds the shoot awake. */
  postponed: string[];
  /** They were admitted in a state that the shoot has since left. */
  obsolete: string[];
}

const automatic = [
  ['etcdEncryptionKey', 'rotate-etcd-encryption-key'],
  ['sshKeypair', 'rotate-ssh-keypair'],
] as const;

export const annotatedForMaintenance = (shoot: Shoot): string[] =>
  entriesOf(shoot, annotations.maintenanceOperation, ';');

function mustWait(shoot: Shoot, request: string): boolean {
  const { starts, completes } = effectOf(request);
  const asleep = wantsHibernation(shoot) || shoot.status?.hibernated === true;
  return asleep && [...starts, ...completes].some(needsApiServer);
}

/** Mirrors the admission policy, which would refuse maintenance's whole write for one unfit request. */
function fits(shoot: Shoot, request: string): boolean {
  if (request === 'reconcile') return true;
  if (request === 'rotate-ssh-keypair') return hasCredential(shoot, 'sshKeypair');
  const whole = rotatesKeyWhole(shoot.spec.kubernetes?.version);
  if (whole && request.startsWith('rotate-etcd-encryption-key-')) return false;
  const { starts, completes } = effectOf(request);
  const rotations = rotationsOf(shoot);
  return (
    starts.length + completes.length > 0 &&
    starts.every((credential) => credential === 'sshKeypair' || isAtRest(rotations[credential])) &&
    completes
      .filter((credential) => credential !== 'sshKeypair' && !(whole && credential === 'etcdEncryptionKey'))
      .every((credential) => rotations[credential]?.phase === 'Prepared')
  );
}

function overdueRotations(shoot: Shoot, now: Date): string[] {
  const { metadata, spec } = shoot;
  return automatic.flatMap(([credential, request]) => {
    const periodMs = parseDuration(
      spec.maintenance?.autoRotation?.credentials?.[credential]?.rotationPeriod ?? '',
    );
    const since = rotationsOf(shoot)[credential]?.lastCompletionTime ?? metadata.creationTimestamp ?? '';
    return periodMs && periodMs > 0 && Date.parse(since) + periodMs <= now.getTime() ? request : [];
  });
}

export function maintenanceRequestsOf(shoot: Shoot, now: Date): MaintenanceRequests {
  const annotated = annotatedForMaintenance(shoot);
  const isPossible = (request: string): boolean => !mustWait(shoot, request) && fits(shoot, request);
  const asked = annotated.filter(isPossible);
  // A person's request for the same credential decides how it is rotated.
  const isAsked = (request: string): boolean =>
    asked.some((other) => effectOf(other).starts.some((each) => effectOf(request).starts.includes(each)));
  return {
    due: [...asked, ...overdueRotations(shoot, now).filter((each) => isPossible(each) && !isAsked(each))],
    postponed: annotated.filter((request) => mustWait(shoot, request)),
    obsolete: annotated.filter((request) => !mustWait(shoot, request) && !fits(shoot, request)),
  };
}
