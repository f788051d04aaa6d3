import type { KubeObject } from '../types.js';

/** Finding one takes only reads and dry runs, which show that the apply will then succeed. */
export interface Remedy {
  /** The object as it will be, if the server could tell. */
  result?: KubeObject;
  /** The live object is deleted, and made anew. */
  replaces?: boolean;
  note?: string;
  /** Clears the way for the apply. */
  run(): Promise<unknown>;
}
