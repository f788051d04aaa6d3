// The commands in a sandbox's `tools` folder, which people put on their PATH.
import { closeSync, existsSync, openSync, readSync, realpathSync } from 'node:fs';
import { mkdir, rename, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { stateFileName } from './folder.js';

/** Every release begins its tools like this, which is how a copy of one is known. */
const preamble = `#!/bin/sh\nunset $(env | sed -n 's/^\\(TEMPORAL_[A-Z0-9_]*\\)=.*/\\1/p')\n`;

export const toolPath = ({ dir }: { dir: string }, name: string): string => join(dir, 'tools', name);

/** Replaces the file, so that it writes neither through a link nor into a script that is running. */
export async function writeTool(file: string, lines: string[]): Promise<void> {
  await mkdir(dirname(file), { recursive: true });
  await writeFile(`${file}.new`, `${preamble}${lines.join('\n')}\n`, { mode: 0o700 });
  await rename(`${file}.new`, file);
}

const isToolsFolder = (dir: string): boolean =>
  basename(dir) === 'tools' && existsSync(join(dir, '..', stateFileName));

function beginsLikeTool(file: string): boolean {
  const start = Buffer.alloc(preamble.length);
  const descriptor = openSync(file, 'r');
  try {
    readSync(descriptor, start);
  } finally {
    closeSync(descriptor);
  }
  return start.toString() === preamble;
}

/** Of any sandbox, by whatever path or link it is reached. */
export const isSandboxTool = (file: string): boolean =>
  [realpathSync(dirname(file)), dirname(realpathSync(file))].some(isToolsFolder) || beginsLikeTool(file);
