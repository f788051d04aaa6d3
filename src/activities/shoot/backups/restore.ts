// Replaces etcd's data with a snapshot. Each call takes the next safe step from what `status.backup.restore`
// says. The API server is down from the first phase to the last, so repeating a step loses no write.
import { randomBytes } from 'node:crypto';
import type { TLSSocket } from 'node:tls';
import type { WaitResult } from '../../../engine/operation.js';
import { messageOf, PawlError } from '../../../lib/errors.js';
import { emptySnapshot } from '../../../lib/etcd/database.js';
import { probeReceiver, sendSnapshot, type Upload } from '../../../lib/etcd/transfer.js';
import { isServing, troubleOf } from '../../../lib/kube/health/pod.js';
import { isDeleting, timestamp } from '../../../lib/kube/objects.js';
import { exitMessageOf, revisionAfter } from '../../../operations/shoot/rules/backups/loss.js';
import { backupAnnotations, orders, skipsSnapshots } from '../../../operations/shoot/rules/backups/orders.js';
import {
  asOneMember,
  asRestoring,
  restoreIdKey,
} from '../../../operations/shoot/rules/backups/restoring-pod.js';
import { noStore } from '../../../operations/shoot/rules/backups/store.js';
import type { Restore, RestoreOrder } from '../../../operations/shoot/rules/backups/types.js';
import { otherClaimIds } from '../../../operations/shoot/rules/control-plane/etcd.js';
import { workloadIdOf } from '../../../operations/shoot/rules/control-plane/pod.js';
import { replicasOf } from '../../../operations/shoot/rules/control-plane/rollout.js';
import type { ShootRef } from '../../../operations/shoot/rules/plan.js';
import type { Shoot } from '../../../operations/shoot/rules/types.js';
import { done, waitingFor } from '../../runner/waits.js';
import type { ShootDependencies } from '../dependencies.js';
import { asPawl } from '../seed/common.js';
import { withEtcdSocket } from '../seed/etcd-access.js';
import { forgetOtherMembers } from '../seed/etcd-members.js';
import { stop } from '../seed/hibernation.js';
import { readWithSavedKeys } from '../seed/saved-keyring.js';
import type { Component } from '../seed/types.js';
import { checkRolledOut, readPods, readWorkload } from '../seed/workloads.js';
import type { Described } from '../step-scope.js';
import type { Archive } from './archive.js';
import { listKeys } from './keys.js';
import { openArchive } from './open.js';
import { editBackup, removeOrder } from './status.js';
import { safeguard } from './take.js';

/** The controllers restart too, so that none acts on what it has cached. */
const clients: Component[] = ['kube-scheduler', 'kube-controller-manager', 'kube-apiserver'];

/** Is called until it is done. */
type Phase = (deps: ShootDependencies, scope: Described, restore: Restore) => Promise<WaitResult>;

/** Only records the intent. The next operation on the shoot carries it out. */
export const orderRestore = (
  deps: ShootDependencies,
  ref: ShootRef,
  order: RestoreOrder & Partial<Restore>,
): Promise<Shoot> =>
  editBackup(deps, ref, { restore: { ...order, id: randomBytes(4).toString('hex'), phase: 'Stopping' } });

async function sourceOf(deps: ShootDependencies, live: Shoot, { seed }: Restore): Promise<Archive> {
  const archive = await openArchive(deps, live, seed);
  if (!archive) throw new PawlError('Misconfigured', noStore(seed ?? deps.settings.seedName));
  return archive;
}

export function restoreImageOf({ settings }: ShootDependencies): string {
  if (settings.restoreImage) return settings.restoreImage;
  throw new PawlError('Misconfigured', "a restore runs Pawl's image in the seed: give --shoot-restore-image");
}

/** An etcd that does not run gives no snapshot, but its files stay on the volume. */
async function keepReplaced(deps: ShootDependencies, scope: Described): Promise<WaitResult> {
  const { live, shoot } = scope;
  const pods = await readPods(deps.seed, shoot, 'etcd-main');
  if (pods.some(isServing)) return safeguard(deps, scope, 'replaced').then(() => done);
  const asleep = replicasOf(await readWorkload(deps.seed, shoot, 'etcd-main')) === 0;
  const down = pods.some(
    (pod) => exitMessageOf(pod) !== undefined || pod.metadata.annotations?.[restoreIdKey],
  );
  if (asleep || down || skipsSnapshots(live)) return done;
  return waitingFor(
    `etcd to start, for a snapshot of what is replaced (or set ${backupAnnotations.skip}=true)`,
  );
}

const stopping: Phase = async (deps, scope, restore) => {
  const { ref, shoot } = scope;
  restoreImageOf(deps);
  if (!restore.replicas) {
    restore.replicas = {};
    for (const client of clients)
      restore.replicas[client] = replicasOf(await readWorkload(deps.seed, shoot, client));
    await editBackup(deps, ref, { restore });
  }
  const stopped = await stop(deps.seed, shoot, clients);
  return stopped.done && restore.cause === 'order' ? keepReplaced(deps, scope) : stopped;
};

async function uploadOf(deps: ShootDependencies, { live }: Described, restore: Restore): Promise<Upload> {
  if (restore.snapshot === orders.empty)
    return { snapshot: [emptySnapshot()], revision: revisionAfter(0, new Date()) };
  const archive = await sourceOf(deps, live, restore);
  const manifest = await archive.manifest(restore.snapshot);
  return {
    snapshot: archive.read(manifest),
    revision: revisionAfter(manifest.snapshot.revision, new Date()),
  };
}

const loading: Phase = async (deps, scope, restore) => {
  const { seed, seedSide } = deps;
  const { shoot } = scope;
  await forgetOtherMembers(seed, shoot);
  await seedSide.controlPlane.deploy(shoot, 'etcd-main', (plain) =>
    asRestoring(plain, restore.id, restoreImageOf(deps)),
  );
  const [pod, ...others] = await readPods(seed, shoot, 'etcd-main');
  if (!pod || others.length > 0 || isDeleting(pod) || pod.metadata.annotations?.[restoreIdKey] !== restore.id)
    return waitingFor("etcd's pod to be replaced by one that takes the snapshot");
  if (isServing(pod)) return done;

  const failed = pod.status?.initContainerStatuses?.find(({ lastState }) => lastState?.terminated?.exitCode);
  if (failed) {
    // etcdctl cannot repeat its work on what it has left, so both containers must run again.
    await seed.delete(pod, { uid: pod.metadata.uid });
    const why = failed.lastState?.terminated?.message?.slice(-500) ?? '';
    throw new PawlError('ProcessFailed', `container ${failed.name} of etcd's pod failed: ${why}`);
  }
  const target = { pod: pod.metadata.name, protocol: 'http/1.1' } as const;
  const withSocket = (use: (socket: TLSSocket) => Promise<void>): Promise<void> =>
    withEtcdSocket(seedSide.context, shoot, target, use);
  const problem = await withSocket((socket) => probeReceiver(socket, restore.id)).catch(messageOf);
  if (problem) return waitingFor(`etcd to start from the snapshot: ${troubleOf(pod)?.message ?? problem}`);
  const upload = await uploadOf(deps, scope, restore);
  await withSocket((socket) => sendSnapshot(socket, restore.id, upload));
  return waitingFor('etcd to start from the snapshot');
};

const starting: Phase = async (deps, scope, restore) => {
  const { seed, seedSide } = deps;
  const { shoot } = scope;
  for (const claim of otherClaimIds(shoot.technicalId)) await seed.delete(claim);
  await seedSide.controlPlane.deploy(shoot, 'etcd-main', asOneMember);
  const ready = await checkRolledOut(seed, shoot, 'etcd-main');
  if (!ready.done) return ready;
  // Without it, the next loss would bring back what this restore has replaced.
  await safeguard(deps, scope, 'restored');
  for (const client of clients) {
    const replicas = restore.replicas?.[client];
    if (replicas && (await readWorkload(seed, shoot, client)))
      await seed.patch(workloadIdOf(client, shoot.technicalId), { spec: { replicas } }, asPawl);
  }
  return done;
};

/** The snapshot may be from before a rotation of the encryption key. */
const preparing: Phase = async (deps, scope, restore) => {
  const stopped = await stopping(deps, scope, restore);
  if (!stopped.done || restore.snapshot === orders.empty) return stopped;
  const { secrets } = await (await sourceOf(deps, scope.live, restore)).manifest(restore.snapshot);
  await readWithSavedKeys(deps.seed, scope.shoot, secrets);
  await listKeys(deps, scope);
  return done;
};

const phases: [Restore['phase'], Phase][] = [
  ['Stopping', preparing],
  ['Loading', loading],
  ['Starting', starting],
];

export async function advanceRestore(
  deps: ShootDependencies,
  scope: Described,
  restore: Restore,
): Promise<WaitResult> {
  const { ref, live } = scope;
  if (restore.order) await removeOrder(deps, ref, restore.order);
  for (const [phase, run] of phases.slice(phases.findIndex(([name]) => name === restore.phase))) {
    if (phase !== restore.phase) await editBackup(deps, ref, { restore: { ...restore, phase } });
    const result = await run(deps, scope, restore);
    if (!result.done) return { ...result, pauseMs: 1000 };
  }
  const { snapshot, cause } = restore;
  await editBackup(deps, ref, {
    restore: undefined,
    lastRestore: { snapshot, cause, finishedAt: timestamp(new Date()) },
  });
  const outcome =
    snapshot === orders.empty ? 'etcd started empty' : `etcd was restored from snapshot ${snapshot}`;
  if (cause === 'loss') await deps.events.warning(live, 'VolumeLost', `Its volume was lost, so ${outcome}`);
  else await deps.events.normal(live, 'Restored', outcome);
  return done;
}
