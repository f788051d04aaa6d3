import type { OperationDefinition } from '../../engine/definition.js';
import { operations } from '../../operations/index.js';
import { PawlError } from '../../lib/errors.js';
import { runsHere } from '../operations.js';
import { parseFlags } from './parse.js';
import { type FlagName, type Flags, flagsByName, tables } from './tables.js';

/** Throws for the first rule that is broken. The process then exits with 1. */
export function validateFlags(flags: Flags): void {
  const negative = [...flagsByName]
    .filter(([name, { type }]) => type === 'duration' && Number(flags[name as FlagName]) < 0)
    .map(([name]) => `--${name} must not be negative`);
  const defaults = parseFlags([]);
  const isAskedFor = (operation: OperationDefinition<Flags>): boolean =>
    operation.enabled(flags) &&
    (!operation.enabled(defaults) ||
      Object.keys(operation.flags?.flags ?? {}).some(
        (name) => flags.given(name as FlagName) && flags[name as FlagName] === true,
      ));
  const narrowedBy = flags.shard ? '--shard' : '--shoots-only';
  const misplaced = operations
    .filter((operation) => !runsHere(flags, operation) && isAskedFor(operation))
    .map(
      ({ name }) => `the feature ${name} is fleet-wide, so turn it on only where there is no ${narrowedBy}`,
    );
  const problem = [...negative, ...tables.map((table) => table.check(flags)), ...misplaced].find(Boolean);
  if (problem) throw new PawlError('InvalidFlag', problem, { retryable: false });
}
