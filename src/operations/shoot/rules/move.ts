// Moving a shoot between seeds. The two seeds' Pawls share only the Shoot, so each change of phase is one
// conditional write of its status, and at every moment one seed owns it.
import { digestOf } from '../../../lib/digest.js';
import { isDeleting } from '../../../lib/kube/objects.js';
import { orderOf } from './backups/orders.js';
import { noStore, storeSpecOf } from './backups/store.js';
import type { BackupStatus } from './backups/types.js';
import { wantsHibernation } from './names.js';
import { isUnderWay, rotationsOf } from './rotation.js';
import type { AdvertisedAddress, Move, MoveDuty, MovePhase, OperationType, Seed, Shoot } from './types.js';

export const moveOf = ({ status }: Shoot): Move | undefined => status?.move;

export const isInPhase = (shoot: Shoot, ...phases: MovePhase[]): boolean =>
  phases.some((phase) => moveOf(shoot)?.phase === phase);

/** The seed that may act on the shoot. While it runs nowhere, that is whichever seed the spec names. */
export const ownerOf = (shoot: Shoot): string | undefined =>
  (shoot.status?.uid && !isInPhase(shoot, 'HandedOver') && shoot.status.seedName) || shoot.spec.seedName;

/** The move has touched the shoot, and no seed has finished bringing it back up. */
export const isInTransit = (shoot: Shoot): boolean =>
  isInPhase(shoot, 'Leaving', 'HandedOver', 'Restoring', 'Serving', 'Returning');

/** What the source must finish first, because half of it would be left behind. */
export function whyMoveWaits(shoot: Shoot): string | undefined {
  const { lastOperation: last, hibernated = false } = shoot.status ?? {};
  if (
    shoot.spec.seedName === ownerOf(shoot) ||
    isInPhase(shoot, 'Checking', 'Leaving', 'Restoring', 'Serving')
  )
    return undefined;
  if (moveOf(shoot)) return 'the last move to end';
  if (last?.type === 'Create' && last.state !== 'Succeeded') return 'the shoot to be created';
  if (wantsHibernation(shoot) !== hibernated) return `the shoot to ${hibernated ? 'wake up' : 'hibernate'}`;
  if (shoot.status?.backup?.restore ?? orderOf(shoot)) return 'a restore to end';
  const rotating = Object.values(rotationsOf(shoot)).find(isUnderWay);
  return rotating && `a rotation to leave phase ${rotating.phase}`;
}

/** The half of a move that the owner has to carry out now. */
export function moveTypeOf(shoot: Shoot): 'Migrate' | 'Restore' | undefined {
  if (isDeleting(shoot) && !isInTransit(shoot)) return undefined;
  if (shoot.spec.seedName !== ownerOf(shoot) && !whyMoveWaits(shoot)) return 'Migrate';
  return isInTransit(shoot) ? 'Restore' : undefined;
}

export function moveAtStart(shoot: Shoot, type: OperationType): Move | undefined {
  const [move, owner = '', to = ''] = [moveOf(shoot), ownerOf(shoot), shoot.spec.seedName];
  if (!move || move.phase === 'Checking') {
    if (type !== 'Migrate') return undefined;
    return move?.to === to ? move : { from: owner, to, phase: 'Checking' };
  }
  // The destination may have accepted writes, so the way back is a move of its own. Both ends are proven.
  if (type === 'Migrate' && move.phase === 'Serving')
    return { from: owner, to, phase: 'Leaving', arrived: true };
  if (type !== 'Restore') return move;
  if (owner === move.from) return { ...move, phase: 'Returning' };
  return move.phase === 'HandedOver' ? { ...move, phase: 'Restoring', arrived: true } : move;
}

/** The destination orders the restore in the write that takes the shoot, so it can never start without it. */
export function backupAtStart(shoot: Shoot, type: OperationType, now: Date): BackupStatus | undefined {
  const [backup, move] = [shoot.status?.backup, moveAtStart(shoot, type)];
  if (move?.phase === 'Returning' && backup?.restore?.cause === 'move')
    return { ...backup, restore: undefined };
  if (move?.phase !== 'Restoring' || !isInPhase(shoot, 'HandedOver')) return backup;
  const { snapshot = '', from: seed } = move;
  const id = digestOf([snapshot, now.toISOString()], 8);
  return { ...backup, restore: { id, snapshot, seed, cause: 'move', phase: 'Stopping' } };
}

/** After a Restore the other seed has something to remove, unless the shoot never got there. */
export function moveOnSuccess(shoot: Shoot, type: OperationType): Move | undefined {
  const move = moveOf(shoot);
  if (!move || (type !== 'Migrate' && type !== 'Restore')) return move;
  if (type === 'Migrate') return { ...move, phase: 'HandedOver' };
  return move.arrived ? { ...move, phase: 'Releasing' } : undefined;
}

export function moveDutyOf(shoot: Shoot, seedName: string): MoveDuty | undefined {
  const move = moveOf(shoot);
  if (!move || ownerOf(shoot) === seedName) return undefined;
  if (move.phase === 'Releasing') return [move.from, move.to].includes(seedName) ? 'release' : undefined;
  const asked = move.phase === 'Checking' && move.to === seedName && shoot.spec.seedName === seedName;
  return asked && move.snapshot && !move.answer ? 'answer' : undefined;
}

/** What the two Seeds alone say against a move. */
export function seedsProblem(source: Seed, destination: Seed): string | undefined {
  const storeless = [source, destination].find((seed) => !storeSpecOf(seed));
  if (storeless) return noStore(storeless.metadata.name);
  const [own, other] = [source, destination].map(({ status }) => status?.gardener?.version);
  const { name } = destination.metadata;
  if (!other) return `no Pawl has ever run for Seed ${name}`;
  return own === other ? undefined : `Seed ${name} runs Pawl ${other}, and this one runs ${own}`;
}

/** Kubeconfigs, nodes and tokens hold these addresses. Only a bare load balancer's cannot be kept. */
export function addressProblem(
  now: AdvertisedAddress[] = [],
  then: AdvertisedAddress[] = [],
): string | undefined {
  const urlThen = (name: string): string => then.find((other) => other.name === name)?.url ?? 'nothing';
  const changed = now.find(({ name, url }) => name !== 'unmanaged' && urlThen(name) !== url);
  return (
    changed && `its ${changed.name} address would change from ${changed.url} to ${urlThen(changed.name)}`
  );
}

export function describeMove(shoot: Shoot): string | undefined {
  const [move, waitsFor] = [moveOf(shoot), whyMoveWaits(shoot)];
  if (move) return `${move.phase}, from ${move.from} to ${move.to}`;
  return waitsFor && `to ${shoot.spec.seedName}, waiting for ${waitsFor}`;
}
