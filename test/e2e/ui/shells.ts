// Types a line and a Tab into a real shell that has loaded Pawl's completion.
import { spawn } from 'node:child_process';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect } from 'vitest';
import { commandLine } from '../../../src/lib/shell.js';
import { writeTools } from '../../../src/sandbox/demo/welcome.js';
import { isolatedEnv } from '../../../src/sandbox/pawl-process.js';
import { eventually, type World } from '../../support/index.js';

const shells = {
  bash: { args: ['--norc', '-i'], setup: 'source <(pawl completion bash)' },
  zsh: {
    args: ['-f', '-i'],
    setup: 'bindkey -e; autoload -U compinit; compinit -uD; source <(pawl completion zsh)',
  },
  fish: {
    args: ['--no-config', '-i'],
    setup: 'set fish_autosuggestion_enabled 0; pawl completion fish | source',
  },
};

export async function openShell(world: World, name: keyof typeof shells) {
  await writeTools(world);
  await writeFile(join(world.dir, 'only-file.yaml'), '');
  const { args, setup } = shells[name];
  const PATH = `${join(world.dir, 'tools')}:${process.env.PATH}`;
  const env = { ...isolatedEnv(), PATH, HOME: world.dir, SHELL: '/bin/sh', TERM: 'xterm' };
  // util-linux's `script` gives it a terminal.
  const child = spawn(
    'script',
    ['-qec', `stty cols 200 rows 40; exec ${commandLine(name, ...args)}`, '/dev/null'],
    { env, cwd: world.dir },
  );
  world.onStop(async () => void child.kill());
  let output = '';
  child.stdout.setEncoding('utf8').on('data', (text) => (output += text));

  async function printed(keys: string) {
    output = '';
    child.stdin.write(keys);
    return eventually(
      () => {
        expect(output, JSON.stringify(output)).toMatch(/\[\[\w.*\]\]/);
        return /\[\[(\w.*)\]\]/.exec(output)[1].replaceAll(']][[', ' ');
      },
      { timeoutMs: 30_000 },
    );
  }
  const print = `printf '[[%s]]' `;
  await printed(`${setup}; ${print} ready\r`);
  return {
    /** The line as it is after the Tab. Ctrl-A then turns it into arguments of printf. */
    complete: (line: string) => printed(`${line}\t\x01${print}\r`),
    close: () => child.stdin.end('exit\r'),
  };
}
