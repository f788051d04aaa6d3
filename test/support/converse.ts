import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { expect } from 'vitest';
import { envOf, isolatedEnv, pawlBin } from '../../src/sandbox/pawl-process.js';
import { eventually, type World } from './index.js';

const quote = (word) => `'${word.replaceAll("'", `'\\''`)}'`;

/** A command that keeps running or asks a question. util-linux's `script` gives it a terminal. */
export function converse(world: World, args: string[], { terminal = false } = {}) {
  const line = [process.execPath, pawlBin, ...args];
  const [command, ...rest] = terminal
    ? ['script', '-qec', `stty cols 200 rows 40; exec ${line.map(quote).join(' ')}`, '/dev/null']
    : line;
  const child = spawn(command, rest, { env: { ...isolatedEnv(), ...envOf(world), SHELL: '/bin/sh' } });
  const ended = once(child, 'close').then(([code]) => code);
  const stop = () => (child.kill(), ended);
  world.onStop(stop);
  let output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text) => (output += text));
  return {
    ended,
    stop,
    output: () => output,
    type: (text) => child.stdin.write(text),
    shows: (text) => eventually(() => expect(output).toContain(text), { timeoutMs: 45_000 }),
  };
}
