import { asyncLocalStorage } from '@temporalio/activity';
import pino, { type DestinationStream } from 'pino';
import { parseWorkflowId, workflowIdOf, type ObjectRef } from '../engine/operation.js';
import type { Logger } from '../lib/log.js';

type Level = 'trace' | 'debug' | 'info' | 'warn' | 'error';
type Fields = Record<string, unknown>;

export interface ProcessLogger extends Logger {
  trace: Logger['debug'];
}

const levelOf = (verbosity: number): Level =>
  (['info', 'info', 'debug'] as const)[Math.abs(verbosity)] ?? 'trace';

function callerOf(method: Logger['info']): string {
  const site: { stack?: string } = {};
  Error.captureStackTrace(site, method);
  return /([^/]+\/[^/]+:\d+):\d+\)?$/.exec(site.stack?.split('\n')[1] ?? '')?.[1] ?? '';
}

/** Whatever is logged for a workflow, or inside one of its activities, names it and its object. */
function identify(fields: Fields): Fields {
  const workflowId =
    (fields.workflowId as string | undefined) ??
    (fields.ref ? workflowIdOf(fields.ref as ObjectRef) : undefined) ??
    asyncLocalStorage.getStore()?.info.workflowExecution?.workflowId;
  const ref = workflowId ? parseWorkflowId(workflowId) : undefined;
  return { workflowId, object: ref && [ref.namespace, ref.name].filter(Boolean).join('/') };
}

/** An error's other properties may hold a request or a response, so only its message is logged. */
const withPlainErrors = (fields: Fields): Fields =>
  Object.fromEntries(
    Object.entries(fields).map(([key, value]) => [key, value instanceof Error ? value.message : value]),
  );

/** JSON lines with Lifecycle Manager's fields. A field named `logger` sets that one; the rest are `context`. */
export function createLogger(
  verbosity: number,
  destination: DestinationStream = pino.destination({ sync: true }),
): ProcessLogger {
  const lines = pino(
    {
      level: levelOf(verbosity),
      base: null,
      timestamp: () => `,"date":"${new Date().toISOString()}"`,
      formatters: { level: (label) => ({ level: label.toUpperCase() }) },
    },
    destination,
  );

  function loggerWith(bound: object): ProcessLogger {
    const at = (level: Level): Logger['info'] =>
      function write(given, message) {
        if (!lines.isLevelEnabled(level)) return;
        const { logger = 'pawl', ...fields }: Fields = { ...bound, ...given };
        const context = { ...identify(fields), ...withPlainErrors(fields) };
        lines[level]({ logger, caller: callerOf(write), context }, message);
      };
    return {
      trace: at('trace'),
      debug: at('debug'),
      info: at('info'),
      warn: at('warn'),
      error: at('error'),
      child: (fields) => loggerWith({ ...bound, ...fields }),
    };
  }
  return loggerWith({});
}
