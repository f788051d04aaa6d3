// etcd's Cluster service.
import type { EtcdClient } from './client.js';
import { encode, fieldsOf, type Value } from './protobuf.js';

export interface Member {
  id: bigint;
  /** Empty until the member has started. */
  name: string;
  peerUrl: string;
  isLearner: boolean;
}

const call = (etcd: EtcdClient, method: string, fields: Record<number, Value> = {}): Promise<Buffer> =>
  etcd.call(`/etcdserverpb.Cluster/Member${method}`, encode(fields));

export const listMembers = async (etcd: EtcdClient): Promise<Member[]> =>
  fieldsOf<Buffer>(await call(etcd, 'List'), 2).map((member) => ({
    id: fieldsOf<bigint>(member, 1)[0] ?? 0n,
    name: fieldsOf<Buffer>(member, 2).join(),
    peerUrl: fieldsOf<Buffer>(member, 3).join(),
    isLearner: fieldsOf<bigint>(member, 5)[0] === 1n,
  }));

/** A learner has no vote, so one that never starts costs the cluster nothing. */
export const addLearner = (etcd: EtcdClient, peerUrl: string): Promise<Buffer> =>
  call(etcd, 'Add', { 1: Buffer.from(peerUrl), 2: 1n });

/** etcd refuses this until the learner has caught up. */
export const promoteLearner = (etcd: EtcdClient, id: bigint): Promise<Buffer> =>
  call(etcd, 'Promote', { 1: id });

export const setPeerUrl = (etcd: EtcdClient, id: bigint, peerUrl: string): Promise<Buffer> =>
  call(etcd, 'Update', { 1: id, 2: Buffer.from(peerUrl) });

/** etcd refuses this if the others could not go on without the member. */
export const removeMember = (etcd: EtcdClient, id: bigint): Promise<Buffer> =>
  call(etcd, 'Remove', { 1: id });
