import type { Logger } from '../lib/log.js';
import type { Host } from './host/host.js';
import type { PodRunner } from './kubelet/types.js';
import type { StandInRegistry } from './registry/index.js';
import type { Cluster } from './servers/cluster.js';
import type { Etcd } from './servers/etcd.js';
import type { Temporal } from './servers/temporal.js';
import type { SimulatedRuntime } from './simulated/fleet.js';

/** Values by flag name. `undefined` takes a default flag away. */
export type RunFlags = Record<string, string | number | boolean | undefined>;

export interface Sandbox extends Host {
  etcd: Etcd;
  controlPlane: Cluster;
  /** The control plane, which is also the garden, and then any further seed. */
  seeds: [Cluster, ...Cluster[]];
  runtimes: Cluster[];
  simulated: SimulatedRuntime[];
  registry: StandInRegistry;
  temporal: Temporal | undefined;
  /** For stand-ins. It writes to `logs/stand-ins.log`. */
  log: Logger;
  /** Every stand-in's, for a stand-in that brings up a cluster of its own. */
  podRunners: PodRunner[];
  /** What `pawl run` needs to work in this sandbox. */
  runFlags: RunFlags;
  /** Runs `seed` once in the life of the folder, so that a resumed sandbox keeps a user's changes. */
  seedOnce(key: string, seed: () => Promise<unknown>): Promise<void>;
  /** Stops everything. Safe to call again. */
  stop(): Promise<void>;
}

/** One part of the world around Pawl. Every server is up, and the CRDs are in, before any of this is called. */
export interface StandIn {
  name: string;
  /** Always on in `pawl sandbox`, but in a test only if the test names it. */
  optional?: boolean;
  /** Offered every workload of every cluster. */
  podRunners?(sandbox: Sandbox): PodRunner[];
  /** Writes the objects that an installation would provide. Called once in the life of the folder. */
  seed?(sandbox: Sandbox): Promise<unknown>;
  /** Starts controllers, on every run. They end with `sandbox.signal` or through `sandbox.onStop`. */
  start?(sandbox: Sandbox): Promise<unknown> | void;
  runFlags?(sandbox: Sandbox): Promise<RunFlags> | RunFlags;
}
