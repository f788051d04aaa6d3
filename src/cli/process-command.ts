import type { Command } from 'commander';
import { flagHelp, HelpRequested, parseFlags, UsageError, validateFlags } from '../process/flags/index.js';
import type { Role } from '../process/host.js';
import { hinted } from './completion/hints.js';

const syntax = `Flags are written as in Go: -name or --name, --name=value or --name value, --boolean=false, 1h30m.
Temporal is found through TEMPORAL_ADDRESS, TEMPORAL_NAMESPACE and the other standard TEMPORAL_* settings.`;

export function readArguments<T>(command: Command, read: (args: string[]) => T): T {
  try {
    return read(process.argv.slice(3));
  } catch (error) {
    if (error instanceof HelpRequested) command.help();
    if (error instanceof UsageError) command.error(`error: ${error.message}`);
    throw error;
  }
}

/** Makes Commander pass Go-style flags through unparsed. */
export const takeGoFlags = (command: Command, ownFlags: string[] = []): Command =>
  hinted(command, { goFlags: ownFlags })
    .usage('[flags]')
    .helpOption(false)
    .allowUnknownOption()
    .allowExcessArguments();

export function defineProcess(command: Command, loadRoles: () => Promise<Role[]>): void {
  takeGoFlags(command)
    .addHelpText('after', () => `\n${syntax}\n\n${flagHelp()}`)
    .action(async () => {
      const flags = readArguments(command, parseFlags);
      const { createLogger } = await import('../process/logging.js');
      const { exitCodes, exitWith, stopSignal } = await import('../process/lifetime.js');
      const log = createLogger(flags['log-level']);
      const signal = stopSignal(log);
      try {
        validateFlags(flags);
      } catch (error) {
        exitWith(log, exitCodes.startFailed, 'invalid flags', error);
      }
      const { runRoles } = await import('../process/run.js');
      await runRoles(await loadRoles(), flags, log, signal);
    });
}
