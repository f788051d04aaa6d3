import { realpath } from 'node:fs/promises';
import { digestOf } from '../../lib/digest.js';
import { close, tryListen } from './listen.js';

/** Locks a folder against other processes, or answers undefined if one has it. It cannot go stale. */
export async function tryLock(dir: string): Promise<{ release(): Promise<void> } | undefined> {
  // A leading NUL names one of Linux's abstract sockets, which leave no file behind.
  const server = await tryListen({ path: `\0pawl-${digestOf(await realpath(dir), 32)}` });
  return server && { release: () => close(server) };
}
