// The phases of a CA rotation. They move only when an operation starts or succeeds.
import { timestamp } from '../../../lib/kube/objects.js';
import type { Start } from './plan.js';
import type { CaRotation, Shoot, ShootStatus } from './types.js';

export const rotationOf = ({ status }: Shoot): CaRotation | undefined =>
  status?.credentials?.rotation?.certificateAuthorities;

/** Advances the phase on request. One that does not fit the phase is ignored, so repeating is harmless. */
export function rotationAtStart(shoot: Shoot, { type, requests }: Start, now: Date): CaRotation | undefined {
  const rotation = rotationOf(shoot);
  if (type !== 'Reconcile') return rotation;
  if (requests.includes('rotate-ca-start') && (!rotation || rotation.phase === 'Completed'))
    return { ...rotation, phase: 'Preparing', lastInitiationTime: timestamp(now) };
  if (requests.includes('rotate-ca-complete') && rotation?.phase === 'Prepared')
    return { ...rotation, phase: 'Completing', lastCompletionTriggeredTime: timestamp(now) };
  return rotation;
}

export function rotationOnSuccess(shoot: Shoot, now: Date): CaRotation | undefined {
  const rotation = rotationOf(shoot);
  if (rotation?.phase === 'Preparing')
    return { ...rotation, phase: 'Prepared', lastInitiationFinishedTime: timestamp(now) };
  if (rotation?.phase !== 'Completing') return rotation;
  const { lastInitiationTime } = rotation;
  return { phase: 'Completed', lastInitiationTime, lastCompletionTime: timestamp(now) };
}

export const credentialsWith = (
  { status }: Shoot,
  certificateAuthorities: CaRotation | undefined,
): ShootStatus['credentials'] =>
  certificateAuthorities
    ? { ...status?.credentials, rotation: { ...status?.credentials?.rotation, certificateAuthorities } }
    : status?.credentials;
