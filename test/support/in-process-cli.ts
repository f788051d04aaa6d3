// A start of the CLI costs more than a second of CPU, so most cases run its commands here, one at a time.
import { Command } from 'commander';
import { vi } from 'vitest';
import { commands } from '../../src/cli/commands.js';
import { envOf, isolatedEnv } from '../../src/sandbox/pawl-process.js';
import type { World } from './index.js';

/** Runs `work` with the environment that a process of this world would have. */
export async function inWorld<T>(world: World, env: NodeJS.ProcessEnv, work: () => Promise<T>): Promise<T> {
  const wanted = { ...isolatedEnv(), ...envOf(world), ...env };
  for (const name of Object.keys({ ...process.env, ...wanted })) vi.stubEnv(name, wanted[name]);
  try {
    return await work();
  } finally {
    vi.unstubAllEnvs();
  }
}

/** What a command prints, and the message of its failure if it fails. */
export async function runCommand(world: World, [name, ...args]: string[]) {
  const command = new Command(name).exitOverride();
  (await commands.find((entry) => entry.name === name).load()).define(command);
  const printed = { stdout: '', stderr: '' };
  const spies = [
    vi.spyOn(console, 'log').mockImplementation((text) => void (printed.stdout += `${text}\n`)),
    vi.spyOn(console, 'error').mockImplementation((text) => void (printed.stderr += `${text}\n`)),
  ];
  const failure = await inWorld(world, {}, () => command.parseAsync(args, { from: 'user' })).then(
    () => undefined,
    (error) => error.message,
  );
  for (const spy of spies) spy.mockRestore();
  return { ...printed, failure };
}
