import type { OperationDefinition } from '../../engine/definition.js';
import { pacingFlags } from '../../engine/flags/pacing.js';
import { processFlags } from '../../engine/flags/process.js';
import type { Flag, FlagTable } from '../../lib/flags.js';
import { operations } from '../../operations/index.js';

/** Each is parsed, shown by `--help` and checked against docs/reference/flags.md. */
export const tables: FlagTable[] = [
  processFlags,
  pacingFlags,
  ...operations.flatMap(({ flags }) => flags ?? []),
];

type Merged<List> = List extends readonly [OperationDefinition<infer F>, ...infer Rest]
  ? F & Merged<Rest>
  : unknown;

export type FlagName = Exclude<keyof Merged<typeof operations>, 'given'>;

/** The flags of all operations. */
export type Flags = Merged<typeof operations> & { given(name: FlagName): boolean };

export const flagsByName: ReadonlyMap<string, Flag> = new Map(
  tables.flatMap(({ flags }) => Object.entries(flags)),
);
