import { existsSync, renameSync, writeFileSync } from 'node:fs';
import { mkdir, readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { PawlError } from '../../lib/errors.js';
import { tryLock } from './lock.js';

/** Raise it when a folder written by an earlier release can no longer be resumed. */
const format = 1;

export const stateFileName = 'sandbox-state.json';

const stateSchema = z.object({
  format: z.literal(format),
  ports: z.record(z.string(), z.int().min(1).max(65535)),
  /** Seeding that is done, and must not undo what a user has changed since. */
  seeded: z.array(z.string()),
});

export interface Folder {
  state: z.infer<typeof stateSchema>;
  save(): void;
  release(): Promise<void>;
}

/** A reader sees the old file or the new one, never a part. */
export function writeJsonAtomically(file: string, value: unknown): void {
  writeFileSync(`${file}.new`, `${JSON.stringify(value, undefined, 2)}\n`);
  renameSync(`${file}.new`, file);
}

async function readState(dir: string, file: string): Promise<Folder['state']> {
  const refuse = (why: string): PawlError =>
    new PawlError('InvalidFolder', `${dir} ${why}. Choose another --dir.`);
  if (!existsSync(file)) {
    const clash = (await readdir(dir)).find((name) =>
      ['etcd', 'clusters', 'temporal', 'tools'].includes(name),
    );
    if (clash) throw refuse(`is not a sandbox's folder, and its "${clash}" would be overwritten`);
    return { format, ports: {}, seeded: [] };
  }
  const text = await readFile(file, 'utf8');
  try {
    return stateSchema.parse(JSON.parse(text));
  } catch {
    throw refuse(`cannot be resumed: ${file} is damaged, or not in format ${format}, which this Pawl reads`);
  }
}

/** Takes a sandbox's folder for this process, and reads what an earlier run left in it. */
export async function openFolder(dir: string): Promise<Folder> {
  await mkdir(dir, { recursive: true, mode: 0o700 });
  const lock = await tryLock(dir);
  if (!lock) {
    throw new PawlError(
      'AlreadyRunning',
      `a sandbox is already running in ${dir}. Stop it first, or choose another --dir.`,
    );
  }
  try {
    const file = join(dir, stateFileName);
    const state = await readState(dir, file);
    return { state, save: () => writeJsonAtomically(file, state), release: lock.release };
  } catch (error) {
    await lock.release();
    throw error;
  }
}
