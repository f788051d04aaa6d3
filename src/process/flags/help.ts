import type { Flag, FlagTable } from '../../lib/flags.js';
import { tables } from './tables.js';

export const defaultOf = (flag: Flag): string => (flag.sameAs ? `same as --${flag.sameAs}` : flag.default);

function describeFlag([name, flag]: [string, Flag]): string {
  const value = flag.type === 'bool' ? '' : ` ${flag.type}`;
  const fallback = defaultOf(flag) && ` (default ${defaultOf(flag)})`;
  return `  --${name}${value}\n        ${flag.help}${fallback}`;
}

export const flagHelp = (): string =>
  tables
    .map(({ title, flags }: FlagTable) =>
      [`${title}:`, ...Object.entries(flags).map(describeFlag)].join('\n'),
    )
    .join('\n\n');
