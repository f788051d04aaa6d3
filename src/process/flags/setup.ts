import { buildId } from '../../engine/build-id.js';
import { digestOf } from '../../lib/digest.js';
import { pacingFlags } from '../../engine/flags/pacing.js';
import { processFlags } from '../../engine/flags/process.js';
import { type FlagName, type Flags, flagsByName } from './tables.js';

/** These say where a process listens and how fast it goes, and not what it does. */
const mayDiffer = (name: string): boolean =>
  name in processFlags.flags || name in pacingFlags.flags || name.endsWith('-bind-address');

/** Names the build and the flags that a starter and its workers must share. */
export const setupOf = (flags: Flags): string =>
  digestOf([
    buildId,
    [...flagsByName.keys()].filter((name) => !mayDiffer(name)).map((name) => flags[name as FlagName]),
  ]);
