import type { Command } from 'commander';
import { defineProcess } from './process-command.js';

export const define = (command: Command): void =>
  defineProcess(command, async () => [(await import('../worker.js')).worker]);
