import type { Binaries } from './binaries.js';
import type { Ports } from './ports.js';

/** What this machine lends to one sandbox. */
export interface Host {
  dir: string;
  binaries: Binaries;
  ports: Ports;
  /** Aborts when the sandbox begins to stop. */
  signal: AbortSignal;
  /** Where the process of this name logs. */
  logFile(name: string): string;
  /** Runs when the sandbox stops, the last one registered first. */
  onStop(cleanUp: () => unknown): void;
  /** Reports that a process ended without being asked to. */
  crashed(name: string, error: Error): void;
}
