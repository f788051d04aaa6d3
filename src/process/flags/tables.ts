import type { Flag, FlagTable, ValuesOf } from '../../lib/flags.js';
import { moduleFlags } from '../../operations/kyma/flags.js';
import { pacingFlags } from './pacing.js';
import { packageFlags } from '../../operations/packages/flags.js';
import { processFlags } from './process.js';
import { shootFlags } from '../../operations/shoot/flags.js';
import { watcherFlags } from '../../operations/watcher/flags.js';
import { webhookFlags } from '../../operations/webhook/flags.js';

/** A table listed here is parsed, typed, shown by `--help` and checked against docs/reference/flags.md. */
export const tables = [
  processFlags,
  pacingFlags,
  moduleFlags,
  watcherFlags,
  shootFlags,
  packageFlags,
  webhookFlags,
] as const satisfies readonly FlagTable[];

type Merged<Tables> = Tables extends readonly [FlagTable<infer F>, ...infer Rest]
  ? ValuesOf<F> & Merged<Rest>
  : unknown;

export type FlagValues = Merged<typeof tables>;
export type FlagName = keyof FlagValues;

/** Values by flag name. Durations are milliseconds. */
export type Flags = FlagValues & {
  /** Whether the command line set it, even to its default. */
  given(name: FlagName): boolean;
};

export const flagsByName: ReadonlyMap<string, Flag> = new Map(
  tables.flatMap(({ flags }: FlagTable) => Object.entries(flags)),
);
