import { setMaxListeners } from 'node:events';
import { classOf, messageOf } from '../lib/errors.js';
import type { Logger } from '../lib/log.js';

export const exitCodes = { stopped: 0, startFailed: 1, secondSignal: 1, usage: 2, failed: 2 } as const;

export function exitWith(log: Logger, code: number, message: string, error: unknown): never {
  const errorClass = classOf(error);
  const stack = errorClass === 'Internal' && error instanceof Error ? error.stack : undefined;
  log.error({ error: messageOf(error), errorClass, stack }, message);
  process.exit(code);
}

/** Aborts on SIGTERM or SIGINT. A second one, or an error that nothing caught, ends the process at once. */
export function stopSignal(log: Logger): AbortSignal {
  const stopping = new AbortController();
  setMaxListeners(0, stopping.signal);
  const onSignal = (signal: NodeJS.Signals): void => {
    if (stopping.signal.aborted) {
      log.warn({ signal }, 'second signal: exiting at once');
      process.exit(exitCodes.secondSignal);
    }
    log.info({ signal }, 'stopping');
    stopping.abort();
  };
  process.on('SIGTERM', onSignal).on('SIGINT', onSignal);
  process.on('uncaughtException', (error) => {
    if (error !== stopping.signal.reason) exitWith(log, exitCodes.failed, 'failed while running', error);
  });
  return stopping.signal;
}
