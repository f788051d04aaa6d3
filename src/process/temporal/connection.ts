import {
  Client,
  Connection,
  defaultGrpcRetryOptions,
  isGrpcServiceError,
  makeGrpcRetryInterceptor,
} from '@temporalio/client';
import { loadClientConnectConfig, type ClientConnectConfig } from '@temporalio/envconfig';
import { messageOf, PawlError } from '../../support/errors.js';
import type { Logger } from '../../support/log.js';
import { sleepUnlessAborted, within } from '../../support/timing.js';

export interface Temporal {
  address: string;
  namespace: string;
  /** For a worker, which needs a connection of its own. */
  connectionOptions: ClientConnectConfig['connectionOptions'];
  connection: Connection;
  client: Client;
  /** Throws unless the server answers, and knows the namespace, in time. */
  check(timeoutMs: number): Promise<void>;
}

export const grpcCodes = {
  invalidArgument: 3,
  notFound: 5,
  alreadyExists: 6,
  permissionDenied: 7,
  unimplemented: 12,
  unauthenticated: 16,
} as const;

/** The client wraps gRPC's error in some calls and not in others. */
export function grpcErrorOf(error: unknown): { code: number; details: string } | undefined {
  if (isGrpcServiceError(error)) return error;
  return error instanceof Error ? grpcErrorOf(error.cause) : undefined;
}

export const temporalMessageOf = (error: unknown): string => grpcErrorOf(error)?.details ?? messageOf(error);

export function isRefusal(error: unknown): boolean {
  const code = grpcErrorOf(error)?.code;
  return code === grpcCodes.permissionDenied || code === grpcCodes.unimplemented;
}

/** Reads the standard `TEMPORAL_*` settings. Nothing is dialled until the first call. */
export function openTemporal(retries: { maxAttempts?: number } = {}): Temporal {
  const { connectionOptions, namespace = 'default' } = loadClientConnectConfig();
  const { address = 'localhost:7233', tls, apiKey, metadata } = connectionOptions;
  // gRPC would otherwise back off for up to two minutes, and notice that late that Temporal is back.
  const channelArgs = { 'grpc.max_reconnect_backoff_ms': 2000 };
  const interceptors = [makeGrpcRetryInterceptor(defaultGrpcRetryOptions(retries))];
  const connection = Connection.lazy({ address, tls, apiKey, metadata, channelArgs, interceptors });

  async function check(timeoutMs: number): Promise<void> {
    const answer = connection.withDeadline(Date.now() + timeoutMs, () =>
      connection.workflowService.describeNamespace({ namespace }),
    );
    try {
      await within<unknown>(timeoutMs, answer, () => {
        throw new Error('no answer');
      });
    } catch (error) {
      const code = grpcErrorOf(error)?.code;
      const reason = temporalMessageOf(error);
      if (code === grpcCodes.unauthenticated || code === grpcCodes.permissionDenied) {
        throw new PawlError('Unauthorized', `Temporal at ${address} refused the credentials: ${reason}`, {
          retryable: false,
        });
      }
      throw code === grpcCodes.notFound
        ? new PawlError(
            'NotFound',
            `Temporal at ${address} has no namespace ${namespace} (TEMPORAL_NAMESPACE)`,
          )
        : new PawlError('Unreachable', `cannot reach Temporal at ${address} (TEMPORAL_ADDRESS): ${reason}`);
    }
  }

  const client = new Client({ connection, namespace });
  return { address, namespace, connectionOptions, connection, client, check };
}

/** Repeats `attempt` for as long as Temporal is down. Throws once trying again cannot help, or on abort. */
export async function onceTemporalIsUp<T>(
  { temporal, log, signal }: { temporal: Temporal; log: Logger; signal: AbortSignal },
  attempt: () => Promise<T>,
): Promise<T> {
  for (let failures = 0; ; failures++) {
    signal.throwIfAborted();
    try {
      await temporal.check(5000);
      return await attempt();
    } catch (error) {
      if (error instanceof PawlError && !error.retryable) throw error;
      if (failures % 10 === 0) log.warn({ error: temporalMessageOf(error) }, 'waiting for Temporal');
      await sleepUnlessAborted(1000, signal);
    }
  }
}
