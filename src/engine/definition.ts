import type { Registry } from 'prom-client';
import type { OperationHandler } from './handler.js';
import type { OperationKind } from './operation.js';
import type { ClientOptions, Kind, KubeClient } from '../lib/kube/types.js';
import type { Flags } from '../process/flags/index.js';
import type { Logger } from '../lib/log.js';
import type { Dispatcher } from './dispatcher/types.js';

/** What both processes have. */
export interface Environment {
  flags: Flags;
  /** The control plane. In a worker its requests end with the activity that made them. */
  controlPlane: KubeClient;
  /** For clients of other clusters: counts their requests and, in a worker, ends them likewise. */
  clientOptions: Pick<ClientOptions, 'signal' | 'observe'>;
  log: Logger;
  metrics: Registry;
}

export interface WorkerParts {
  handlers: Partial<Record<OperationKind, OperationHandler>>;
  /** Short effects, on the main task queue. */
  activities: object;
  /** Bounded waits, on the wait queue. */
  waits?: object;
}

export interface StarterEnvironment extends Environment {
  dispatcher: Dispatcher;
  /** Aborts when the process stops. */
  signal: AbortSignal;
}

/** One capability, as wiring only: it turns flags into settings and hands over its parts. */
export interface Feature {
  name: string;
  enabled(flags: Flags): boolean;
  /** Kinds that the control plane must serve, or the process does not start. */
  requires?(flags: Flags): Kind[];
  worker?(environment: Environment): WorkerParts | Promise<WorkerParts>;
  /** Runs in every starter, leader or not: listeners and admission servers. Resolves once serving. */
  serve?(environment: StarterEnvironment): Promise<void>;
  /** Runs in the leading starter only: watches. Resolves once they have synced. */
  lead?(environment: StarterEnvironment): Promise<void>;
}
