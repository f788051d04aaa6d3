import { PawlError } from '../../lib/errors.js';
import { type FlagName, type Flags, flagsByName, tables } from './tables.js';

/** Throws for the first rule that is broken. The process then exits with 1. */
export function validateFlags(flags: Flags): void {
  const negative = [...flagsByName]
    .filter(([name, { type }]) => type === 'duration' && Number(flags[name as FlagName]) < 0)
    .map(([name]) => `--${name} must not be negative`);
  const problem = [...negative, ...tables.map((table) => table.check(flags))].find(Boolean);
  if (problem) throw new PawlError('InvalidFlag', problem, { retryable: false });
}
