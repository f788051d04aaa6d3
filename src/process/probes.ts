import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { parseAddress } from '../lib/address.js';
import { messageOf, PawlError } from '../lib/errors.js';

export interface ProbeSettings {
  bindAddress: string;
  /** How long the main thread may leave a probe's question unanswered before the process counts as hung. */
  hungAfterMs: number;
}

/**
 * Serves the probes from a thread of their own, because Lifecycle Manager's Deployment gives them one second
 * and the main thread can be busy for longer. `whyNotReady` answers nothing when the process is ready.
 */
export async function serveProbes(
  bindAddress: string,
  whyNotReady: () => Promise<string | undefined>,
  hungAfterMs = 60_000,
): Promise<void> {
  if (!parseAddress(bindAddress)) return;
  const workerData: ProbeSettings = { bindAddress, hungAfterMs };
  const thread = new Worker(new URL('probe-thread.js', import.meta.url), { workerData });
  await once(thread, 'message').catch((error: unknown) => {
    throw new PawlError('InvalidFlag', messageOf(error));
  });
  thread.on('message', () => void whyNotReady().then((problem) => thread.postMessage(problem)));
}
