// What an operation declares about itself, and what the two processes give it.
import type { Registry } from 'prom-client';
import type { FlagTable } from '../lib/flags.js';
import type { ClientOptions, Kind, KubeClient } from '../lib/kube/types.js';
import type { Logger } from '../lib/log.js';
import type { WatchCache } from './cache/watch-cache.js';
import type { Dispatcher } from './dispatcher/types.js';
import type { CommonFlags } from './flags/index.js';
import type { OperationHandler } from './handler.js';
import type { ResourceLocation } from './location.js';
import type { OperationKind } from './operation.js';

/** What both processes have. */
export interface Environment<F = CommonFlags> {
  flags: F;
  /** The control plane. In a worker its requests end with the activity that made them. */
  controlPlane: KubeClient;
  /** The process's watches of the control plane. A command of the CLI has none. */
  cache?: WatchCache;
  /** For clients of other clusters: counts their requests, obeys the freeze and, in a worker, ends them likewise. */
  clientOptions: Pick<ClientOptions, 'signal' | 'observe' | 'beforeWrite'>;
  /** Where the shards' Leases are, and Lifecycle Manager's. A command of the CLI has none. */
  leaseNamespace?: string;
  log: Logger;
  metrics: Registry;
}

export interface StarterEnvironment<F = CommonFlags> extends Environment<F> {
  cache: WatchCache;
  dispatcher: Dispatcher;
  /** Aborts when the process stops. */
  signal: AbortSignal;
}

export interface WorkerParts {
  handlers: Record<OperationKind, OperationHandler>;
  /** Short effects, on the main task queue. */
  activities: object;
  /** Bounded waits, on the wait queue. */
  waits?: object;
}

/** Turns flags into settings, and hands an operation's parts to the processes. */
export interface Wiring<F = CommonFlags> {
  worker?(environment: Environment<F>): WorkerParts | Promise<WorkerParts>;
  /** Runs in every starter, leader or not: listeners and admission servers. Resolves once serving. */
  serve?(environment: StarterEnvironment<F>): Promise<void>;
  /** Runs in the leading starter only: watches. Resolves once they have synced. */
  lead?(environment: StarterEnvironment<F>): Promise<void>;
}

export interface KindDefinition<F = CommonFlags> {
  /** What follows the kind in a workflow ID. Default: a namespace and a name. */
  idParts?: string[];
  location?: ResourceLocation;
  /** Whether each shard serves its own objects, or any one shard serves all. Absent: only the default shard does. */
  shards?: 'each' | 'one';
  /** Absent or 0: the kind has no sweep. */
  sweepPeriodMs?(flags: F): number;
}

/** The CLI loads every definition, so all that only a process needs stays behind `load`. */
export interface OperationDefinition<F = CommonFlags> {
  name: string;
  /** By the name under which `src/workflows/index.ts` exports the kind's workflow. */
  kinds: Record<OperationKind, KindDefinition<F>>;
  flags?: FlagTable;
  /** Its wiring is needed in named shards too, though none of its kinds is served there. */
  inEveryShard?: boolean;
  enabled(flags: F): boolean;
  /** Kinds that the control plane must serve, or the process does not start. */
  requires?(flags: F): Kind[];
  load(): Promise<Wiring<F>>;
}

export const runsIn = (shard: string, { kinds, inEveryShard }: OperationDefinition<never>): boolean =>
  !shard || !!inEveryShard || Object.values(kinds).some(({ shards }) => shards);

/** The period of each kind that these operations sweep. */
export const sweepPeriodsOf = <F>(
  enabled: OperationDefinition<F>[],
  flags: F,
): Record<OperationKind, number> =>
  Object.fromEntries(
    enabled
      .flatMap(({ kinds }) => Object.entries(kinds))
      .map(([kind, definition]) => [kind, definition.sweepPeriodMs?.(flags) ?? 0] as const)
      .filter(([, periodMs]) => periodMs > 0),
  );
