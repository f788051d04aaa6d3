// A highly available etcd always begins as one member: new, restored or moved. It grows by one learner at a
// time, and a member that has lost its data is removed and joins again in the same way.
import type { Member } from '../../../../lib/etcd/members.js';
import { isServing } from '../../../../lib/kube/health/pod.js';
import type { Pod } from '../../../../lib/kube/health/types.js';
import { idOf, isDeleting, kinds } from '../../../../lib/kube/objects.js';
import type { KubeObject } from '../../../../lib/kube/types.js';
import { quorumSize } from './availability.js';

export const peerPort = 2380;
export const podNameLabel = 'statefulset.kubernetes.io/pod-name';

/** Of the pods, the members and their Services. */
export const memberNames = Array.from({ length: quorumSize }, (_, ordinal) => `etcd-main-${ordinal}`);

export const peerUrlOf = (host: string): string => `https://${host}:${peerPort}`;

/** A member's address must outlive its pod, and be reachable before the member is ready. */
export const memberService = (name: string, namespace: string, clientPort: number): KubeObject => ({
  ...idOf(kinds.Service, name, namespace),
  spec: {
    selector: { [podNameLabel]: name },
    publishNotReadyAddresses: true,
    ports: Object.entries({ client: clientPort, peer: peerPort }).map(([name, port]) => ({
      name,
      port,
      targetPort: port,
      protocol: 'TCP',
    })),
  },
});

/** A container reads this at each start, so that growing restarts no member. It also fixes the replicas. */
export const rosterRef = { name: 'etcd-main-members', key: 'initial-cluster' };

export type Roster = KubeObject & { data?: Record<string, string> };

export const rosterOf = (namespace: string, size: number): Roster => ({
  ...idOf(kinds.ConfigMap, rosterRef.name, namespace),
  data: {
    [rosterRef.key]: memberNames
      .slice(0, size)
      .map((name) => `${name}=${peerUrlOf(name)}`)
      .join(','),
  },
});

export const sizeOf = (roster: Roster | undefined): number | undefined =>
  roster?.data?.[rosterRef.key]?.split(',').length;

/** One of the three places in the cluster. */
export interface Seat {
  name: string;
  peerUrl: string;
  pod?: Pod;
  claim?: KubeObject;
}

const revisionOf = ({ metadata }: Pod): unknown => metadata.labels?.['controller-revision-hash'];
const lostItsLog = /tocommit|raft\.\(\*/;

/** Whether a pod keeps crashing for a cause in its volume. Beside one that serves, it cannot be the template. */
export function hasBadData(pod: Pod, pods: Pod[]): boolean {
  const { state, lastState, restartCount = 0 } = pod.status?.containerStatuses?.[0] ?? {};
  const { reason, message = '' } = lastState?.terminated ?? {};
  if (isDeleting(pod) || state?.waiting?.reason !== 'CrashLoopBackOff' || reason === 'OOMKilled')
    return false;
  const twinServes = pods.some((other) => isServing(other) && revisionOf(other) === revisionOf(pod));
  return lostItsLog.test(message) || (twinServes && restartCount > 1);
}

export const hasReplaceableMember = (pods: Pod[]): boolean =>
  pods.filter(isServing).length >= quorumSize - 1 && pods.some((pod) => hasBadData(pod, pods));

export type Change =
  | { verb: 'readdress' | 'remove' | 'promote'; seat: Seat; id: bigint }
  | { verb: 'add' | 'discardClaim' | 'deletePod' | 'wait'; seat: Seat }
  | { verb: 'resize'; seat: Seat; size: number };

/**
 * The next step towards `wanted` voting members, if any is left. A claim is deleted first and stays until its
 * pod goes, so it records across a crash that its member is being replaced.
 */
export function nextChange(
  seats: Seat[],
  members: Member[],
  { size, wanted }: { size: number; wanted: number },
): Change | undefined {
  const [founder, only] = [seats[0] as Seat, members.length === 1 ? members[0] : undefined];
  const memberIn = ({ name, peerUrl }: Seat): Member | undefined =>
    members.find((member) => member.peerUrl === peerUrl || member.name === name);
  if (only && only.peerUrl !== founder.peerUrl) return { verb: 'readdress', seat: founder, id: only.id };

  const pods = seats.flatMap(({ pod }) => pod ?? []);
  const votes = (seat: Seat): boolean => memberIn(seat)?.isLearner === false;
  const isSpare = (seat: Seat): boolean =>
    seats.filter((other) => other !== seat && votes(other) && other.pod && isServing(other.pod)).length >=
    (votes(seat) ? quorumSize - 1 : 1);

  for (const seat of seats) {
    const [member, { pod, claim }] = [memberIn(seat), seat];
    if (claim && isDeleting(claim)) {
      if (!isSpare(seat)) return { verb: 'wait', seat };
      if (member) return { verb: 'remove', seat, id: member.id };
      return { verb: pod?.spec?.nodeName && !isDeleting(pod) ? 'deletePod' : 'wait', seat };
    }
    // A learner's pod may have crashed only because it started before it was added.
    if (claim && pod && votes(seat) && isSpare(seat) && hasBadData(pod, pods))
      return { verb: 'discardClaim', seat };
  }
  const last = seats.findLast(memberIn);
  if (last && seats.indexOf(last) >= size)
    return { verb: 'resize', seat: last, size: seats.indexOf(last) + 1 };
  for (const seat of seats) {
    const member = memberIn(seat);
    if (member?.isLearner) return { verb: 'promote', seat, id: member.id };
  }
  const vacant = seats.slice(0, wanted).find((seat) => !memberIn(seat));
  return vacant && { verb: 'add', seat: vacant };
}
