import { Argument, type Command } from 'commander';
import type { CommandEntry } from './command-entry.js';
import { scripts } from './completion/scripts.js';
import { answerLines, suggest } from './completion/suggest.js';

const setup = `
To turn it on:
  bash  add to ~/.bashrc:                 source <(pawl completion bash)
  zsh   add to ~/.zshrc, after compinit:  source <(pawl completion zsh)
  fish  pawl completion fish > ~/.config/fish/completions/pawl.fish`;

export function define(command: Command, all: CommandEntry[]): void {
  command
    .usage('<shell>')
    .addArgument(new Argument('<shell>').choices(Object.keys(scripts)))
    .addHelpText('after', setup)
    .action((shell: keyof typeof scripts) => console.log(scripts[shell]));
  // The scripts call this, so they stay the same when a command changes.
  command
    .command('answer', { hidden: true })
    .argument('<line>', 'the command line up to the cursor')
    .argument('[tail]', 'the end of its last word, if the shell replaces only that')
    .action(async (line: string, tail: string | undefined) => {
      const text = answerLines(await suggest(all, line), tail).join('\n');
      await new Promise((resolve) => process.stdout.write(text && `${text}\n`, resolve));
      // A look-up that ran out of time may still hold a connection open.
      process.exit(0);
    });
}
