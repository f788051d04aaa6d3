import type { Duplex } from 'node:stream';
import pLimit, { type LimitFunction } from 'p-limit';
import type { Dispatcher } from 'undici';
import { messageOf, PawlError, withContext } from '../../errors.js';
import { systemLookup } from '../../lookup.js';
import { codeOf, UnreachableError } from '../errors.js';
import type { ClientOptions, ClusterAccess, Credentials } from '../types.js';
import { onAbort, pause, unlessAborted } from '../../timing.js';
import { Bodies, encode } from './bodies.js';
import { Breaker } from './breaker.js';
import { Budget, budgets, type Limits } from './budget.js';
import { fixedDeadline, WriteDeadlines } from './deadline.js';
import { RateLimit } from './rate-limit.js';
import { errorOf, retryAfterMsOf, type Call, type Reply } from './replies.js';
import { clip } from '../../text.js';
import { Sockets, type Lane } from './sockets.js';

export const clientDefaults = {
  timeoutMs: 15_000,
  /** An API server queues a request for up to 15 s, and then gives a write and its webhooks 34 s. */
  writeTimeoutMs: 50_000,
  connections: 16,
  maxResponseBytes: 128 * 1024 * 1024,
  watchSilenceMs: 30_000,
} as const;

const maxThrottledRetries = 5;
const maxStaleSocketRetries = 2;
const staleSocketCodes = ['UND_ERR_SOCKET', 'ECONNRESET', 'EPIPE'];
/** Unlike /version, this path reads from etcd, so a server whose storage hangs fails the probe. */
const probePath = '/api/v1/namespaces/default';

const isRead = ({ method = 'GET' }: Call): boolean => method === 'GET';

/** HTTP to one API server: credentials, deadlines, limits and the retries that are always safe. */
export class Transport {
  readonly limits: Limits;
  readonly budget: Budget;
  private readonly server: URL;
  private readonly timeoutMs: number;
  private readonly writeTimeoutMs: number;
  private readonly writeDeadlines: WriteDeadlines;
  private readonly bodies: Bodies;
  private readonly sockets: Sockets;
  private readonly slots: LimitFunction;
  /** Writes get only some of the slots, so that those waiting on webhooks cannot make reads time out. */
  private readonly writeSlots: LimitFunction;
  private readonly rate: RateLimit | undefined;
  private readonly breaker: Breaker | undefined;
  private readonly underWay = new Set<Promise<unknown>>();

  constructor(
    private readonly access: ClusterAccess,
    private readonly options: ClientOptions,
  ) {
    const { connections = clientDefaults.connections, qps = 0, burst, lookup = systemLookup } = options;
    this.server = new URL(access.server);
    this.timeoutMs = options.timeoutMs ?? clientDefaults.timeoutMs;
    this.writeTimeoutMs = options.writeTimeoutMs ?? options.timeoutMs ?? clientDefaults.writeTimeoutMs;
    this.writeDeadlines = new WriteDeadlines((ms) => this.probe(ms), this.timeoutMs);
    this.limits = options.budget ?? budgets.own;
    this.budget = new Budget(this.limits.bytes);
    this.bodies = new Bodies(this.budget, options.maxResponseBytes ?? clientDefaults.maxResponseBytes);
    this.sockets = new Sockets(access, { connections, timeoutMs: this.timeoutMs, lookup });
    this.slots = pLimit(connections);
    this.writeSlots = pLimit(Math.ceil(connections * 0.75));
    this.rate = qps > 0 ? new RateLimit(qps, Math.max(1, burst ?? qps)) : undefined;
    this.breaker = options.circuitBreaker ? new Breaker((ms) => this.probe(ms), this.timeoutMs) : undefined;
  }

  /** Resolves with any HTTP answer. One deadline covers queueing, retries and the body. */
  async send(call: Call): Promise<Reply> {
    call.signal?.throwIfAborted();
    if (!isRead(call) && this.options.beforeWrite)
      await unlessAborted(this.options.beforeWrite(call.path), call.signal);
    if (this.breaker && !(await unlessAborted(this.breaker.admits(), call.signal))) {
      throw this.unreachable(call, 'it missed a deadline and has not answered since');
    }
    const timeoutMs = call.timeoutMs ?? (isRead(call) ? this.timeoutMs : this.writeTimeoutMs);
    const stop = new AbortController();
    const startedAt = performance.now();
    const expire = (why: string): void => {
      this.breaker?.trip();
      this.sockets.distrust(startedAt);
      stop.abort(this.unreachable(call, why));
    };
    const isSlowWrite = !isRead(call) && timeoutMs > this.timeoutMs;
    const deadline = isSlowWrite
      ? this.writeDeadlines.start(timeoutMs, expire)
      : fixedDeadline(timeoutMs, expire);
    const retryUntil = Date.now() + (isSlowWrite ? this.timeoutMs : timeoutMs);
    const sending = this.sendWithRetries(call, stop, retryUntil, () => deadline.sent());
    const answer = unlessAborted(sending, stop.signal);
    this.underWay.add(answer);
    try {
      return await answer;
    } catch (error) {
      throw stop.signal.aborted ? stop.signal.reason : this.classify(call, error);
    } finally {
      deadline.clear();
      this.underWay.delete(answer);
    }
  }

  /** Calls `onLine` for each line of a streamed response until it ends. Throws if the server goes silent. */
  async stream(call: Call, silenceMs: number, onLine: (line: string) => void): Promise<void> {
    const stop = new AbortController();
    const unsubscribe = onAbort(call.signal, (reason) => stop.abort(reason));
    const startedAt = performance.now();
    const timer = setTimeout(() => {
      this.sockets.distrust(startedAt);
      stop.abort(this.unreachable(call, `the watch was silent for ${silenceMs / 1000} s`));
    }, silenceMs);
    try {
      const response = await unlessAborted(this.open('streams', call, stop.signal), stop.signal);
      if (response.statusCode !== 200) throw errorOf(call, await this.bodies.read(call, response));
      await this.bodies.readLines(call, response, { data: () => void timer.refresh(), line: onLine });
    } catch (error) {
      throw stop.signal.aborted ? stop.signal.reason : this.classify(call, error);
    } finally {
      clearTimeout(timer);
      unsubscribe();
    }
  }

  /** Opens a WebSocket, and resolves with its bare connection. */
  async upgrade(call: Call, headers: Record<string, string>): Promise<Duplex> {
    try {
      const credentials = await unlessAborted(this.access.credentials(), call.signal);
      const request = {
        origin: this.server.origin,
        path: this.server.pathname.replace(/\/$/, '') + call.path,
        headers: { ...credentials.headers, ...headers },
        protocol: 'websocket',
        signal: AbortSignal.timeout(this.timeoutMs),
      };
      return (await this.sockets.for('streams', credentials).upgrade(request)).socket;
    } catch (error) {
      // undici drops the answer to a refused upgrade. A plain request gets the same one if a right is missing.
      const reply = messageOf(error) === 'bad upgrade' ? await this.send(call) : undefined;
      throw reply ? errorOf(call, reply) : this.classify(call, error);
    }
  }

  /** Lets the requests under way finish. */
  async close(): Promise<void> {
    await Promise.allSettled(this.underWay);
    await this.sockets.destroy();
  }

  private async sendWithRetries(
    call: Call,
    stop: AbortController,
    deadline: number,
    onSent: () => void,
  ): Promise<Reply> {
    const reads = isRead(call);
    let writing = false;
    const heedCaller = (): void => {
      if (call.signal?.aborted && !writing) stop.abort(call.signal.reason);
    };
    const exchange = async (): Promise<Reply> => {
      stop.signal.throwIfAborted();
      onSent();
      const response = await this.open('requests', call, stop.signal, () => (writing = !reads));
      if (!reads) this.writeDeadlines.noteAnswer();
      return this.bodies.read(call, response);
    };

    const unsubscribe = onAbort(call.signal, heedCaller);
    try {
      for (let throttled = 0, stale = 0; ;) {
        await this.waitForTurn(call, deadline, stop.signal);
        let reply: Reply;
        try {
          reply = await (reads ? this.slots(exchange) : this.writeSlots(() => this.slots(exchange)));
        } catch (error) {
          if (reads && staleSocketCodes.includes(codeOf(error)) && stale++ < maxStaleSocketRetries) continue;
          throw error;
        }
        // A 504 with Retry-After means that the server's cache has not reached the requested version yet.
        const tooSoon =
          reply.status === 429 || (reads && reply.status === 504 && reply.headers['retry-after']);
        if (!tooSoon || throttled++ === maxThrottledRetries) return reply;
        const waitMs = (retryAfterMsOf(reply) ?? 1000) + Math.random() * 100;
        if (Date.now() + waitMs >= deadline) return reply;
        writing = false;
        heedCaller();
        await pause(waitMs, stop.signal);
      }
    } finally {
      unsubscribe();
    }
  }

  private async waitForTurn(call: Call, deadline: number, signal: AbortSignal): Promise<void> {
    if (!this.rate) return;
    // Half the time is kept for the answer, so our own limit never makes a cluster look unreachable.
    const waitMs = this.rate.reserve(Math.max(0, deadline - Date.now()) / 2);
    if (waitMs === undefined) {
      throw new PawlError(
        'Throttled',
        `${call.subject}: over the client's limit of ${this.options.qps} requests a second`,
      );
    }
    if (waitMs > 0) await pause(waitMs, signal);
  }

  /** After a 401, tries once more if reloading the credentials gives different ones. */
  private async open(
    lane: Lane,
    call: Call,
    signal: AbortSignal,
    onStart?: () => void,
  ): Promise<Dispatcher.ResponseData> {
    const credentials = await unlessAborted(this.access.credentials(), signal);
    onStart?.();
    const response = await this.dispatch(lane, call, credentials, signal);
    if (response.statusCode !== 401) return response;
    const refusal = errorOf(call, await this.bodies.read(call, response));
    const renewed = await unlessAborted(this.access.credentials(credentials), signal);
    if (JSON.stringify(renewed) === JSON.stringify(credentials)) throw refusal;
    return this.dispatch(lane, call, renewed, signal);
  }

  private async dispatch(
    lane: Lane,
    call: Call,
    credentials: Credentials,
    signal: AbortSignal,
  ): Promise<Dispatcher.ResponseData> {
    const { method = 'GET', accept = 'application/json', contentType = 'application/json', body } = call;
    const headers = { ...credentials.headers, accept, 'user-agent': this.options.userAgent?.() ?? 'pawl' };
    let code = 0;
    try {
      const responding = this.sockets.for(lane, credentials).request({
        origin: this.server.origin,
        path: this.server.pathname.replace(/\/$/, '') + call.path,
        method,
        headers: body === undefined ? headers : { ...headers, 'content-type': contentType },
        body: body === undefined || typeof body === 'string' ? body : encode(body),
        signal,
      });
      // undici honours the signal only once it has a connection.
      const response = await unlessAborted(responding, signal);
      code = response.statusCode;
      return response;
    } finally {
      this.options.observe?.({ method, code, host: this.server.host });
    }
  }

  private async probe(timeoutMs: number): Promise<void> {
    const signal = AbortSignal.timeout(timeoutMs);
    const credentials = await unlessAborted(this.access.credentials(), signal);
    const { body } = await this.dispatch(
      'streams',
      { subject: 'probe', path: probePath },
      credentials,
      signal,
    );
    await body.dump();
  }

  private classify(call: Call, error: unknown): PawlError {
    if (error instanceof PawlError) return error;
    const code = codeOf(error);
    if (code === 'UND_ERR_INVALID_ARG') return withContext(call.subject, error);
    if (code === 'UND_ERR_CONNECT_TIMEOUT') this.breaker?.trip();
    const message = clip(messageOf(error).trim(), 300);
    const cause = code === 'unknown' || message.includes(code) ? message : `${message} (${code})`.trim();
    return this.unreachable(call, cause, error);
  }

  private unreachable(call: Call, why: string, cause?: unknown): UnreachableError {
    return new UnreachableError(`${call.subject}: cannot reach ${this.server.host}: ${why}`, cause);
  }
}
