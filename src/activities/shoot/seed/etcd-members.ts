// Grows a highly available etcd to three members, and replaces one whose data is gone.
import type { WaitResult } from '../../../engine/operation.js';
import { classOf, messageOf } from '../../../lib/errors.js';
import type { EtcdClient } from '../../../lib/etcd/client.js';
import {
  addLearner,
  listMembers,
  promoteLearner,
  removeMember,
  setPeerUrl,
} from '../../../lib/etcd/members.js';
import { isServing, troubleOf } from '../../../lib/kube/health/pod.js';
import { isDeleting } from '../../../lib/kube/objects.js';
import type { KubeClient } from '../../../lib/kube/types.js';
import type { Service } from '../../../operations/shoot/rules/control-plane/addresses.js';
import { quorumSize } from '../../../operations/shoot/rules/control-plane/availability.js';
import {
  memberNames,
  memberService,
  nextChange,
  peerUrlOf,
  rosterOf,
  sizeOf,
  type Change,
  type Roster,
  type Seat,
} from '../../../operations/shoot/rules/control-plane/etcd-members.js';
import { claimIdOf, etcdClientPort } from '../../../operations/shoot/rules/control-plane/etcd.js';
import { done, waitingFor } from '../../runner/waits.js';
import { asPawl, type SeedContext } from './common.js';
import { withEtcd } from './etcd-access.js';
import type { ControlPlane, ShootDescription, ShootNames } from './types.js';
import { readPods } from './workloads.js';

/** Only a sandbox has Services on loopback, and it has no DNS. */
const hostOf = ({ metadata, spec }: Service): string =>
  spec.clusterIP?.startsWith('127.') ? spec.clusterIP : metadata.name;

/** If the roster is gone, the claims tell how far etcd had grown. */
async function readSize(seed: KubeClient, namespace: string): Promise<number> {
  const size = sizeOf(await seed.get<Roster>(rosterOf(namespace, 1)));
  if (size) return size;
  const claims = await Promise.all(memberNames.map((name) => seed.get(claimIdOf(name, namespace))));
  return Math.max(1, claims.findLastIndex((claim) => claim && !isDeleting(claim)) + 1);
}

export interface Membership {
  size: number;
  /** By ordinal. */
  hosts: string[];
}

/** Writes what the members' pods need before they start. */
export async function prepareMembers(seed: KubeClient, { technicalId }: ShootNames): Promise<Membership> {
  const size = await readSize(seed, technicalId);
  await seed.apply(rosterOf(technicalId, size), asPawl);
  const services = await Promise.all(
    memberNames.map((name) => seed.apply<Service>(memberService(name, technicalId, etcdClientPort), asPawl)),
  );
  return { size, hosts: services.map(hostOf) };
}

/** For a restore, which founds a new cluster. */
export async function forgetOtherMembers(seed: KubeClient, shoot: ShootDescription): Promise<void> {
  if (shoot.failureTolerance) await seed.apply(rosterOf(shoot.technicalId, 1), asPawl);
}

async function readSeats(seed: KubeClient, shoot: ShootNames, hosts: string[]): Promise<Seat[]> {
  const pods = await readPods(seed, shoot, 'etcd-main');
  return Promise.all(
    memberNames.map(async (name, ordinal) => ({
      name,
      peerUrl: peerUrlOf(hosts[ordinal] ?? name),
      pod: pods.find(({ metadata }) => metadata.name === name),
      claim: await seed.get(claimIdOf(name, shoot.technicalId)),
    })),
  );
}

/** Takes one step. With `grows` false it fills only the seats that etcd has had before. */
export async function tendMembers(
  context: SeedContext,
  controlPlane: ControlPlane,
  shoot: ShootDescription,
  { grows }: { grows: boolean },
): Promise<WaitResult> {
  const { seed } = context;
  const { size, hosts } = await prepareMembers(seed, shoot);
  if (!grows && size === 1) return done;
  const seats = await readSeats(seed, shoot, hosts);

  async function make(etcd: EtcdClient, change: Change): Promise<unknown> {
    const { pod, claim, peerUrl } = change.seat;
    switch (change.verb) {
      case 'readdress':
        return setPeerUrl(etcd, change.id, peerUrl);
      case 'add':
        return addLearner(etcd, peerUrl);
      case 'resize':
        await seed.apply(rosterOf(shoot.technicalId, change.size), asPawl);
        return controlPlane.deploy(shoot, 'etcd-main');
      case 'promote':
        return promoteLearner(etcd, change.id);
      case 'discardClaim':
        return claim && seed.delete(claim, { uid: claim.metadata.uid });
      case 'remove':
        return removeMember(etcd, change.id);
      case 'deletePod':
        return pod && seed.delete(pod, { uid: pod.metadata.uid });
    }
  }

  let awaited = 'a member of etcd to be ready';
  const step = async (etcd: EtcdClient): Promise<WaitResult> => {
    // Only a voting member that has a quorum answers this.
    await etcd.revision();
    const change = nextChange(seats, await listMembers(etcd), { size, wanted: grows ? quorumSize : size });
    if (!change) return done;
    const { name, pod } = change.seat;
    const doing = ['discardClaim', 'remove', 'deletePod', 'wait'].includes(change.verb)
      ? 'be replaced'
      : 'join';
    awaited = [`${name} to ${doing}`, pod && troubleOf(pod)?.message].filter(Boolean).join(': ');
    await make(etcd, change).catch((error: unknown) => (awaited += ` (${etcdRefusal(error)})`));
    return { done: false, waitingFor: awaited, pauseMs: 1000 };
  };
  for (const { name } of seats.filter(({ pod }) => pod && isServing(pod))) {
    try {
      return await withEtcd(context, shoot, step, name);
    } catch (error) {
      awaited = `a quorum of etcd: ${etcdRefusal(error)}`;
    }
  }
  return waitingFor(awaited);
}

/** etcd refuses a change while its members settle, which is a reason to wait. */
function etcdRefusal(error: unknown): string {
  if (!['ServerError', 'Unreachable'].includes(classOf(error))) throw error;
  return messageOf(error);
}
