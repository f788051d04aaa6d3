// A shard is a named slice of a control plane's objects, with a Lease, task queues and schedules of its own.
// The default shard's name is empty. It serves the objects that have no label, and has the fleet-wide duties.
import type { KubeObject, ListOptions } from '../lib/kube/types.js';

export const shardLabel = 'pawl.dev/shard';

/** Stands for Lifecycle Manager where a shard's name could. */
export const lifecycleManager = 'lifecycle-manager';

export const shardNameAdvice = `at most 20 lower-case letters, digits and inner hyphens, and not "default" or "${lifecycleManager}"`;

/** Short enough to be part of a Deployment's name. */
export const isShardName = (name: string): boolean =>
  /^[a-z\d]([a-z\d-]{0,18}[a-z\d])?$/.test(name) && name !== 'default' && name !== lifecycleManager;

export const shardOf = ({ metadata }: KubeObject): string => metadata.labels?.[shardLabel] ?? '';

export const inShard = (shard: string): Pick<ListOptions, 'labels' | 'lacksLabels'> =>
  shard ? { labels: { [shardLabel]: shard } } : { lacksLabels: [shardLabel] };

/** The shard comes first, because other queues' names add suffixes to this. */
export const shardQueueOf = (taskQueue: string, shard: string): string =>
  shard ? `${shard}.${taskQueue}` : taskQueue;

export const taskQueueOf = (flags: { 'task-queue': string; shard: string }): string =>
  shardQueueOf(flags['task-queue'], flags.shard);
