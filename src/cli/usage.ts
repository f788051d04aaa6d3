import { type Command, InvalidArgumentError } from 'commander';
import { flagHelp, HelpRequested, UsageError } from '../process/flags/index.js';

/** For a command that takes the flags of `pawl run` after its own: prints their help, or a usage error. */
export function withUsage<T>(command: Command, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    if (error instanceof HelpRequested) command.addHelpText('after', `\n${flagHelp()}`).help();
    if (error instanceof UsageError || error instanceof InvalidArgumentError)
      command.error(`error: ${error.message}`);
    throw error;
  }
}
