#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { messageOf } from '../lib/errors.js';
import { description, version } from '../lib/about.js';
import { addCommands } from './command-entry.js';
import { commands } from './commands.js';
import { printableLines } from './terminal.js';

const program = new Command('pawl')
  .description(description)
  .version(version)
  .enablePositionalOptions()
  .showHelpAfterError('(add --help for usage)')
  .configureOutput({ outputError: (text, write) => write(printableLines(text)) })
  .exitOverride();

const [first, second] = process.argv.slice(2);
const asked = first === 'help' ? second : first;

// A reader such as `head` may leave before the output ends.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
});

try {
  await addCommands(program, commands, asked);
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else {
    console.error(`pawl: ${printableLines(messageOf(error))}`);
    process.exitCode = 1;
  }
}
