import type { Flag } from '../../lib/flags.js';
import { flagsByName, type Flags } from './tables.js';

/** The command line cannot be read. The process exits with 2. */
export class UsageError extends Error {}

/** `-h` or `-help` came before anything malformed. */
export class HelpRequested extends Error {}

const expected: Partial<Record<Flag['type'], string>> = {
  bool: 'true or false',
  int: 'a whole number',
  float: 'a number',
  duration: 'a duration such as 1h30m or 100ms',
};

function readGiven(args: readonly string[]): Map<string, unknown> {
  const given = new Map<string, unknown>();
  const rest = [...args];
  for (let arg = rest.shift(); arg !== undefined; arg = rest.shift()) {
    if (arg === '--' && rest.length === 0) break;
    const [, name, inline] = /^--?([^-=][^=]*)(?:=(.*))?$/s.exec(arg) ?? [];
    // Go would stop here and silently ignore every later flag.
    if (name === undefined) {
      throw new UsageError(`unexpected argument ${JSON.stringify(arg)} (a boolean is set as --flag=false)`);
    }
    if (name === 'h' || name === 'help') throw new HelpRequested();
    const flag = flagsByName.get(name);
    if (!flag) throw new UsageError(`flag provided but not defined: -${name}`);
    const text = inline ?? (flag.type === 'bool' ? 'true' : rest.shift());
    if (text === undefined) throw new UsageError(`flag needs an argument: -${name}`);
    const value = flag.parse(text);
    if (value === undefined) {
      throw new UsageError(
        `invalid value ${JSON.stringify(text)} for flag -${name}: expected ${expected[flag.type]}`,
      );
    }
    given.set(name, value);
  }
  return given;
}

/** Reads a command line in Go's syntax. `validateFlags` says whether the values make sense together. */
export function parseFlags(args: readonly string[]): Flags {
  const given = readGiven(args);
  const valueOf = (name: string): unknown => {
    const flag = flagsByName.get(name);
    return given.get(name) ?? (flag?.sameAs ? valueOf(flag.sameAs) : flag?.parse(flag.default));
  };
  const values = Object.fromEntries([...flagsByName.keys()].map((name) => [name, valueOf(name)]));
  return { ...values, given: (name: string) => given.has(name) } as Flags;
}
