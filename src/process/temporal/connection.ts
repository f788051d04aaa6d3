import {
  Client,
  Connection,
  defaultGrpcRetryOptions,
  isGrpcServiceError,
  makeGrpcRetryInterceptor,
} from '@temporalio/client';
import { messageOf, PawlError } from '../../support/errors.js';
import type { Logger } from '../../support/log.js';
import { sleepUnlessAborted, within } from '../../support/timing.js';
import { readConnectionSettings, type ConnectionSettings } from './connection-settings.js';

export interface Temporal {
  address: string;
  namespace: string;
  /** For a worker, which needs a connection of its own. */
  connectionOptions: ConnectionSettings['options'];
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

/** A server that turns a handshake down may only hang up, so its reason alone does not say what to change. */
function adviceFor(reason: string, { tls }: ConnectionSettings['options']): string {
  if (/no answer|deadline|ECONNREFUSED|ETIMEDOUT|E(HOST|NET)UNREACH|resolution failed/i.test(reason))
    return '';
  if (!tls) return 'If it expects TLS, set TEMPORAL_TLS=true';
  if (/wrong version number|packet length too long/.test(reason)) return 'It does not speak TLS';
  if (/altnames/.test(reason)) return 'Set TEMPORAL_TLS_SERVER_NAME to a name in its certificate';
  if (/self.signed|unable to (verify|get)/.test(reason))
    return 'Give its CA in TEMPORAL_TLS_SERVER_CA_CERT_PATH';
  return tls !== true && tls.clientCertPair
    ? 'It may not accept the certificate in TEMPORAL_TLS_CLIENT_CERT_PATH'
    : 'If it expects a client certificate, set TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH';
}

function explain(error: unknown, { namespace, options }: ConnectionSettings): PawlError {
  const { address, apiKey } = options;
  const code = grpcErrorOf(error)?.code;
  const told = temporalMessageOf(error).replace(/\s*Resolution note:\s*$/, '');
  // A proxy may quote the token that it refuses.
  const reason = (apiKey ? told.replaceAll(apiKey, '<key>') : told)
    .replace(/\s+/g, ' ')
    .replace(/[. ]+$/, '');
  if (code === grpcCodes.unauthenticated || code === grpcCodes.permissionDenied) {
    const key = apiKey ? 'check TEMPORAL_API_KEY' : 'TEMPORAL_API_KEY is not set';
    const message = `Temporal at ${address} refused the credentials for namespace ${namespace} (${key}): ${reason}`;
    return new PawlError('Unauthorized', message, { retryable: false });
  }
  if (code === grpcCodes.notFound) {
    return new PawlError(
      'NotFound',
      `Temporal at ${address} has no namespace ${namespace} (TEMPORAL_NAMESPACE)`,
    );
  }
  const problem = `cannot reach Temporal at ${address} (TEMPORAL_ADDRESS): ${reason}`;
  return new PawlError('Unreachable', [problem, adviceFor(reason, options)].filter(Boolean).join('. '));
}

/** Reads the standard `TEMPORAL_*` settings. Nothing is dialled until the first call. */
export function openTemporal(retries: { maxAttempts?: number } = {}, env = process.env): Temporal {
  const settings = readConnectionSettings(env);
  const { namespace, options: connectionOptions } = settings;
  const { address, tls, apiKey } = connectionOptions;
  // The SDK adds this header to workflow calls only, and a proxy needs it on the operator's calls too.
  const metadata = { 'temporal-namespace': namespace, ...connectionOptions.metadata };
  // gRPC would otherwise back off for up to two minutes, and notice that late that Temporal is back.
  const channelArgs = { 'grpc.max_reconnect_backoff_ms': 2000 };
  const persistent = makeGrpcRetryInterceptor(defaultGrpcRetryOptions(retries));
  // A check that outlasted its time in retries would say "no answer" in place of the cause.
  const brief = makeGrpcRetryInterceptor(defaultGrpcRetryOptions({ maxAttempts: 3 }));
  const retry: typeof brief = (call, next) =>
    (call.method_definition.path.endsWith('/DescribeNamespace') ? brief : persistent)(call, next);
  const connection = Connection.lazy({ address, tls, apiKey, metadata, channelArgs, interceptors: [retry] });

  async function check(timeoutMs: number): Promise<void> {
    try {
      const answer = connection.withDeadline(Date.now() + timeoutMs, () =>
        connection.workflowService.describeNamespace({ namespace }),
      );
      await within<unknown>(timeoutMs, answer, () => {
        throw new Error('no answer');
      });
    } catch (error) {
      throw explain(error, settings);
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
