import { isDeepStrictEqual } from 'node:util';
import {
  Client,
  Connection,
  type ConnectionLike,
  defaultGrpcRetryOptions,
  isGrpcServiceError,
  makeGrpcRetryInterceptor,
} from '@temporalio/client';
import { messageOf, PawlError } from '../../lib/errors.js';
import type { Logger } from '../../lib/log.js';
import { sleepUnlessAborted, within } from '../../lib/timing.js';
import { readConnectionSettings, type ConnectionSettings } from './connection-settings.js';

export interface Temporal {
  address: string;
  namespace: string;
  /** For a worker, which needs a connection of its own. After a renewal it is another object. */
  connectionOptions(): ConnectionSettings['options'];
  connection: ConnectionLike;
  client: Client;
  /** Throws unless the server answers, and knows the namespace, in time. */
  check(timeoutMs: number): Promise<void>;
  /** Reads the credentials again. True if new ones are now in use. If it throws, the old ones still are. */
  renew(): Promise<boolean>;
}

/** A connection with one set of credentials. */
interface Link extends Pick<Temporal, 'check'> {
  settings: ConnectionSettings;
  connection: Connection;
}

interface Retries {
  maxAttempts?: number;
}

/** Longer than any activity, which keeps the connection that it began with. */
export const retiredForMs = 35 * 60_000;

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
    const key = apiKey ? 'check TEMPORAL_API_KEY or its file' : 'TEMPORAL_API_KEY is not set';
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

function dial(settings: ConnectionSettings, retries: Retries): Link {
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

  return { settings, connection, check };
}

/** A key that may only read would pass the check. No workflow has this ID, so nothing is signalled. */
async function assertMayWrite({ connection, settings }: Link): Promise<void> {
  const { namespace } = settings;
  const request = { namespace, workflowExecution: { workflowId: 'pawl-credentials' }, signalName: 'check' };
  await connection
    .withDeadline(Date.now() + 5000, () => connection.workflowService.signalWorkflowExecution(request))
    .catch((error: unknown) => {
      if (grpcErrorOf(error)?.code !== grpcCodes.notFound) throw explain(error, settings);
    });
}

/** Not at once: the SDK throws from a timer if it retries a call on a closed connection. */
export const retire = (connection: Pick<ConnectionLike, 'close'>, afterMs: number): void =>
  void setTimeout(() => void connection.close().catch(() => undefined), afterMs).unref();

const shootNamesOf = ({ namespace, options }: ConnectionSettings): string =>
  `namespace ${namespace} at ${options.address}, ${options.tls ? 'with' : 'without'} TLS`;

/** Reads the standard `TEMPORAL_*` settings. Nothing is dialled until the first call. */
export function openTemporal(retries: Retries = {}, env = process.env): Temporal {
  let link = dial(readConnectionSettings(env), retries);
  const { namespace, options } = link.settings;

  async function renew(): Promise<boolean> {
    const settings = readConnectionSettings(env);
    if (isDeepStrictEqual(settings, link.settings)) return false;
    if (shootNamesOf(settings) !== shootNamesOf(link.settings))
      throw new PawlError('InvalidSettings', `it takes a restart to move to ${shootNamesOf(settings)}`);
    const next = dial(settings, retries);
    try {
      await next.check(5000);
      await assertMayWrite(next);
    } catch (error) {
      retire(next.connection, 60_000);
      throw error;
    }
    retire(link.connection, retiredForMs);
    link = next;
    return true;
  }

  // The SDK cannot give a connection other certificates, nor a client another connection.
  const connection = new Proxy({} as ConnectionLike, {
    get(_, name: keyof ConnectionLike) {
      const member = link.connection[name];
      return typeof member === 'function' ? member.bind(link.connection) : member;
    },
  });
  return {
    ...{ address: options.address, namespace, connection, renew },
    client: new Client({ connection, namespace }),
    connectionOptions: () => link.settings.options,
    check: (timeoutMs) => link.check(timeoutMs),
  };
}

/** Repeats `attempt` for as long as Temporal is down. Throws once trying again cannot help, or on abort. */
export async function onceTemporalIsUp<T>(
  { temporal, log, signal }: { temporal: Temporal; log: Logger; signal: AbortSignal },
  attempt: () => Promise<T>,
  failed?: (reason: string) => void,
): Promise<T> {
  for (let failures = 0; ; failures++) {
    signal.throwIfAborted();
    try {
      await temporal.check(5000);
      return await attempt();
    } catch (error) {
      if (error instanceof PawlError && !error.retryable) throw error;
      failed?.(temporalMessageOf(error));
      if (failures % 10 === 0) log.warn({ error: temporalMessageOf(error) }, 'waiting for Temporal');
      await sleepUnlessAborted(1000, signal);
    }
  }
}
