import type { Command } from 'commander';

export interface CommandEntry {
  name: string;
  summary: string;
  /** Only the command that was asked for is loaded. `define` adds its arguments, options and action. */
  load(): Promise<{ define(command: Command, all: CommandEntry[]): void }>;
}

export async function addCommands(
  program: Command,
  all: CommandEntry[],
  asked: string | undefined,
): Promise<void> {
  for (const { name, summary, load } of all) {
    const command = program.command(name).description(summary);
    if (name === asked) (await load()).define(command, all);
  }
}
