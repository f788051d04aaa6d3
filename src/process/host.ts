import type { Registry } from 'prom-client';
import type { ReadWriteFreeze } from '../activities/runner/freeze.js';
import type { Environment, Wiring } from '../engine/definition.js';
import type { ClientOptions, KubeClient } from '../lib/kube/types.js';
import type { Flags } from './flags/index.js';
import type { ProcessLogger } from './logging.js';
import type { Temporal } from '../engine/temporal/connection.js';

/** What a process gives its roles. */
export interface Host {
  flags: Flags;
  log: ProcessLogger;
  metrics: Registry;
  temporal: Temporal;
  /** Tells this control plane from any other. */
  controlPlaneId: string;
  /** Says at `/readyz` what a role that has not started yet is waiting for. */
  notReady(reason: string): void;
  /** Of the operations that are on. */
  wirings: Wiring<Flags>[];
  /** Aborts when the process begins to stop. */
  signal: AbortSignal;
  /** With a client of the control plane whose requests end when `signal` says so. */
  environment(signal?: ClientOptions['signal']): Required<Environment<Flags>>;
  writeFreeze: ReadWriteFreeze;
  /** With a client of its own, so that neither the freeze nor a backlog of other requests delays a renewal. */
  lease: { client: KubeClient; namespace: string; shard: string };
}

export interface Running {
  /** Resolves after the host's signal, once the work has stopped. A rejection ends the process. */
  stopped: Promise<void>;
  /** Called on a clean stop, after the work of every role has stopped. */
  release?(): Promise<void>;
}

/** The worker or the starter. It resolves once it is ready. */
export type Role = (host: Host) => Promise<Running>;
