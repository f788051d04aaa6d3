import type { Command } from 'commander';

export interface CommandEntry {
  name: string;
  summary: string;
  /** Only the command that was asked for is loaded. `define` adds its arguments, options and action. */
  load(): Promise<{ define(command: Command): void }>;
}

export const commands: CommandEntry[] = [];
