import { DefaultLogger, Runtime, type LogLevel } from '@temporalio/worker';
import type { ProcessLogger } from '../logging.js';
import { sdkMetricsExporter } from '../metrics/sdk.js';

const methods = { TRACE: 'trace', DEBUG: 'debug', INFO: 'info', WARN: 'warn', ERROR: 'error' } as const;

/** Sends the SDK's and the workflows' logs through ours, and leaves signals to the process. */
export async function installTemporalRuntime(log: ProcessLogger, verbosity: number): Promise<void> {
  const level: LogLevel = Math.abs(verbosity) >= 3 ? 'DEBUG' : 'INFO';
  const logger = new DefaultLogger(level, ({ level, message, meta }) => {
    // A task token lets its bearer complete the task.
    const { taskToken, ...fields } = meta ?? {};
    log[methods[level]]({ ...fields, logger: 'temporal' }, message);
  });
  Runtime.install({
    logger,
    shutdownSignals: [],
    telemetryOptions: {
      logging: { filter: { core: 'WARN', other: 'ERROR' }, forward: {} },
      metrics: await sdkMetricsExporter(),
    },
  });
}
