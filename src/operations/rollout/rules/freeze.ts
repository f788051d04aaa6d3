import type { KubeObject } from '../../../lib/kube/types.js';

export interface Freeze {
  by?: string;
  reason?: string;
  since?: string;
  /** It stops every write, and not only changes of version. */
  allWrites: boolean;
}

/** Reads the freeze's ConfigMap. Any value of `allWrites` but `false` counts, since a typo must not let writes by. */
export function freezeOf({ metadata, data }: KubeObject): Freeze {
  const { by, reason, since, allWrites = 'false' } = (data ?? {}) as Record<string, string | undefined>;
  return { by, reason, since: since ?? metadata.creationTimestamp, allWrites: allWrites !== 'false' };
}

/** What a run says that it waits for. */
export const describeWriteFreeze = ({ by = 'someone', reason }: Freeze): string =>
  `waiting for "pawl unfreeze": all writes are frozen by ${by}${reason ? ` (${reason})` : ''}`;
