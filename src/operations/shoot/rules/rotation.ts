// The phases of every credential's rotation. They move only when an operation starts or succeeds.
import { timestamp } from '../../../lib/kube/objects.js';
import type { RotationState } from './control-plane/description.js';
import { isWorkerless, wantsHibernation } from './names.js';
import type { Start } from './plan.js';
import { runningVersionOf } from './record.js';
import type { Credential, Rotation, Shoot, ShootStatus } from './types.js';

export const credentials: Credential[] = [
  'certificateAuthorities',
  'serviceAccountKey',
  'etcdEncryptionKey',
  'sshKeypair',
];

export type Rotations = Partial<Record<Credential, Rotation>>;

const wholeKeyRotation = 'rotate-etcd-encryption-key';

/** What each of Gardener's requests starts or completes. The admission policy lists the same requests. */
const effects = new Map<string, { starts?: Credential[]; completes?: Credential[] }>([
  ['rotate-credentials-start', { starts: credentials }],
  ['rotate-credentials-complete', { completes: credentials }],
  ['rotate-ca-start', { starts: ['certificateAuthorities'] }],
  ['rotate-ca-complete', { completes: ['certificateAuthorities'] }],
  ['rotate-serviceaccount-key-start', { starts: ['serviceAccountKey'] }],
  ['rotate-serviceaccount-key-complete', { completes: ['serviceAccountKey'] }],
  [wholeKeyRotation, { starts: ['etcdEncryptionKey'] }],
  ['rotate-etcd-encryption-key-start', { starts: ['etcdEncryptionKey'] }],
  ['rotate-etcd-encryption-key-complete', { completes: ['etcdEncryptionKey'] }],
  ['rotate-ssh-keypair', { starts: ['sshKeypair'] }],
]);

export const effectOf = (request: string): { starts: Credential[]; completes: Credential[] } => ({
  starts: [],
  completes: [],
  ...effects.get(request),
});

/** Rotating these writes to the shoot, so they do not move while it is hibernated. */
export const needsApiServer = (credential: Credential): boolean =>
  credential === 'serviceAccountKey' || credential === 'etcdEncryptionKey';

export const hasCredential = (shoot: Shoot, credential: Credential): boolean =>
  credential !== 'sshKeypair' ||
  (!isWorkerless(shoot) && shoot.spec.provider.workersSettings?.sshAccess?.enabled !== false);

/** From Kubernetes 1.34 on, Gardener has no pause between the phases of an encryption key rotation. */
export const rotatesKeyWhole = (version: string | undefined): boolean => Number(version?.split('.')[1]) >= 34;

export const isUnderWay = (rotation: Pick<Rotation, 'phase'> | undefined): boolean =>
  rotation?.phase === 'Preparing' || rotation?.phase === 'Completing';

export const isAtRest = (rotation: Rotation | undefined): boolean =>
  !rotation || rotation.phase === 'Completed';

/** The SSH key pair's rotation stores no phase. It is `Preparing` until its completion time has caught up. */
export function rotationsOf({ status }: Shoot): Rotations {
  const { sshKeypair, ...phased } = status?.credentials?.rotation ?? {};
  if (!sshKeypair) return phased;
  const { lastInitiationTime = '', lastCompletionTime = '' } = sshKeypair;
  const phase = lastInitiationTime > lastCompletionTime ? 'Preparing' : 'Completed';
  return { ...phased, sshKeypair: { ...sshKeypair, phase } };
}

export function credentialsWith({ status }: Shoot, rotations: Rotations): ShootStatus['credentials'] {
  if (Object.keys(rotations).length === 0) return status?.credentials;
  const { lastInitiationTime, lastCompletionTime } = rotations.sshKeypair ?? {};
  const sshKeypair = rotations.sshKeypair && { lastInitiationTime, lastCompletionTime };
  return { ...status?.credentials, rotation: { ...rotations, sshKeypair } };
}

export function rotationStateOf(shoot: Shoot, credential: Credential): RotationState | undefined {
  const rotation = rotationsOf(shoot)[credential];
  if (!rotation) return undefined;
  const { phase, lastInitiationTime = '', previousInitiationTime } = rotation;
  return {
    // Nodes may still have the previous SSH key, so it is kept until the next rotation.
    phase: credential === 'sshKeypair' && phase === 'Completed' ? 'Prepared' : phase,
    initiatedAt: lastInitiationTime,
    previouslyInitiatedAt: previousInitiationTime,
  };
}

export function completesByItself(shoot: Shoot): boolean {
  const { phase, autoCompleteAfterPrepared } = rotationsOf(shoot).etcdEncryptionKey ?? {};
  return (
    phase === 'Prepared' &&
    !wantsHibernation(shoot) &&
    (autoCompleteAfterPrepared || rotatesKeyWhole(runningVersionOf(shoot)))
  );
}

function advanced(
  shoot: Shoot,
  next: (credential: Credential, rotation: Rotation | undefined) => Rotation | undefined,
): Rotations {
  const rotations = rotationsOf(shoot);
  for (const credential of credentials) {
    const rotation = next(credential, rotations[credential]);
    if (rotation) rotations[credential] = rotation;
  }
  return rotations;
}

/** Credentials are ordered by these times, so they must not go back with a worker's clock. */
function notBefore(now: Date, earlier: string | undefined, gapMs = 0): string {
  return timestamp(new Date(Math.max(now.getTime(), Date.parse(earlier ?? '') + gapMs || 0)));
}

/** Advances the phases on request. One that does not fit its phase is ignored, so repeating is harmless. */
export function rotationsAtStart(shoot: Shoot, { type, requests }: Start, now: Date): Rotations {
  const asked = (verb: 'starts' | 'completes', credential: Credential): boolean =>
    requests.some((request) => effectOf(request)[verb].includes(credential));
  return advanced(shoot, (credential, rotation) => {
    if (type !== 'Reconcile' || (needsApiServer(credential) && wantsHibernation(shoot))) return undefined;
    const isKey = credential === 'etcdEncryptionKey';
    if (isAtRest(rotation) && asked('starts', credential) && hasCredential(shoot, credential))
      return {
        ...rotation,
        phase: 'Preparing',
        lastInitiationTime: notBefore(now, rotation?.lastCompletionTime, 1000),
        previousInitiationTime: rotation?.lastInitiationTime,
        ...(isKey && {
          autoCompleteAfterPrepared:
            requests.includes(wholeKeyRotation) || rotatesKeyWhole(shoot.spec.kubernetes?.version),
        }),
      };
    const completes = asked('completes', credential) || (isKey && completesByItself(shoot));
    return rotation?.phase === 'Prepared' && completes
      ? { ...rotation, phase: 'Completing', lastCompletionTriggeredTime: timestamp(now) }
      : undefined;
  });
}

export const rotationsOnSuccess = (shoot: Shoot, hibernated: boolean, now: Date): Rotations =>
  advanced(shoot, (credential, rotation) => {
    if (!rotation || !isUnderWay(rotation) || (needsApiServer(credential) && hibernated)) return undefined;
    if (rotation.phase === 'Preparing' && credential !== 'sshKeypair')
      return { ...rotation, phase: 'Prepared', lastInitiationFinishedTime: timestamp(now) };
    const { lastInitiationTime } = rotation;
    return { phase: 'Completed', lastInitiationTime, lastCompletionTime: notBefore(now, lastInitiationTime) };
  });
