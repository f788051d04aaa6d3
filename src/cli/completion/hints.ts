import type { Argument, Command, Option } from 'commander';
import type { OperationKind } from '../../engine/operation.js';

/** What completion cannot tell from an option or argument itself. */
export interface Hint {
  /** It takes a comma-separated list of these. */
  list?: readonly string[];
  /** It takes an object, of any kind or of these. */
  objects?: 'any' | OperationKind[];
  /** The command takes the flags of `pawl run`, and these, without Commander parsing them. */
  goFlags?: string[];
}

const hints = new WeakMap<object, Hint>();

export function hinted<T extends Argument | Option | Command>(target: T, hint: Hint): T {
  hints.set(target, hint);
  return target;
}

export const hintFor = (target: Argument | Option | Command): Hint => hints.get(target) ?? {};
