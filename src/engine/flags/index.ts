import type { FlagsOf } from '../../lib/flags.js';
import type { pacingFlags } from './pacing.js';
import type { processFlags } from './process.js';
import type { Backoff } from '../operation.js';

/** The flags that every operation may read. */
export type CommonFlags = FlagsOf<typeof processFlags> & FlagsOf<typeof pacingFlags>;

export const backoffOf = (flags: CommonFlags): Backoff => ({
  baseMs: flags['failure-base-delay'],
  maxMs: flags['failure-max-delay'],
});
