import { InvalidArgumentError, type Command } from 'commander';
import { flagHelp, HelpRequested, parseFlags, UsageError } from '../process/flags/index.js';
import { printable } from './terminal.js';

const mostRuntimes = 32;
const mostSimulated = 100_000;

const countUpTo =
  (most: number) =>
  (text: string): number => {
    if (/^\d+$/.test(text) && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from 0 to ${most}.`);
  };

function parseDir(text: string): string {
  if (text.trim() !== '') return text;
  throw new InvalidArgumentError('Give a folder.');
}

/** A mistyped flag is refused now, not after the servers have started. */
function checkRunFlags(command: Command, runArgs: string[]): void {
  try {
    parseFlags(runArgs);
  } catch (error) {
    if (error instanceof HelpRequested) command.addHelpText('after', `\n${flagHelp()}`).help();
    if (error instanceof UsageError) command.error(printable(error.message));
    throw error;
  }
}

export function define(command: Command): void {
  command
    .usage('[options] [-- flags of pawl run]')
    .argument('[flags...]', "Passed to pawl run, where they override the sandbox's own")
    .option('--dir <folder>', 'Holds all state and logs; the same folder resumes', parseDir, '.pawl/sandbox')
    .option('--runtimes <count>', 'Runtime clusters, each a real API server', countUpTo(mostRuntimes), 2)
    .option('--simulated <count>', 'More runtimes, simulated in memory', countUpTo(mostSimulated), 0)
    .option('--second-seed', 'Add the Seed "second" and a Pawl for it, so that shoots can move')
    .option('--free-ports', 'Move Temporal, its UI and the dashboard off 7233, 8233 and 8234')
    .action(
      async (
        runArgs: string[],
        options: {
          dir: string;
          runtimes: number;
          simulated: number;
          freePorts?: boolean;
          secondSeed?: boolean;
        },
      ) => {
        checkRunFlags(command, runArgs);
        // The handlers stay installed, because under npm one Ctrl-C arrives twice.
        const interrupted = new AbortController();
        for (const name of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(name, () => interrupted.abort());

        const { runDemo } = await import('../sandbox/demo/run.js');
        const say = (text: string): void => console.log(text.split('\n').map(printable).join('\n'));
        await runDemo({ ...options, runArgs, signal: interrupted.signal, say });
      },
    );
}
