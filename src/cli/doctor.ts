import type { Command } from 'commander';
import { parseFlags } from '../process/flags/index.js';
import { describesPawl, ownHelp, splitArguments } from './doctor/arguments.js';
import { renderResults } from './doctor/render.js';
import { readArguments, takeGoFlags } from './process-command.js';
import { printableJson } from './terminal.js';

async function doctor(command: Command): Promise<void> {
  const { options, runArgs } = readArguments(command, splitArguments);
  const flags = readArguments(command, () => parseFlags(runArgs));
  if (!describesPawl(flags))
    console.error(
      'Without the flags that "pawl run" has, some checks are skipped and the rest assume the defaults.\n',
    );
  const { examine } = await import('./doctor/examine.js');
  const results = await examine(flags, options);
  const text = options.asJson
    ? printableJson(results)
    : renderResults(results, process.stdout.columns || undefined);
  await new Promise((resolve) => process.stdout.write(`${text}\n`, resolve));
  // A check that ran out of time may still hold a connection open.
  process.exit(results.some(({ status }) => status === 'failed') ? 1 : 0);
}

export function define(command: Command): void {
  takeGoFlags(command, ownHelp.match(/--[\w-]+(?= <)/g) ?? [])
    .addHelpText('after', `\n${ownHelp}`)
    .action(() => doctor(command));
}
