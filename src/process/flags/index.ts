export { flagHelp } from './help.js';
export { HelpRequested, parseFlags, UsageError } from './parse.js';
export { setupOf } from './setup.js';
export type { FlagName, Flags } from './tables.js';
export { validateFlags } from './validate.js';
