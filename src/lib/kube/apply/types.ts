import type { KubeObject } from '../types.js';

/** A way to make a refused apply succeed. It is found and verified with reads and dry runs only. */
export interface Remedy {
  /** The object as it will be, if the server could tell. */
  result?: KubeObject;
  /** True if the live object is deleted and recreated. */
  replaces?: boolean;
  note?: string;
  /** Clears the way for the apply. */
  run(): Promise<unknown>;
}
