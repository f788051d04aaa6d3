import type { LookupFunction } from 'node:net';
import { createSecureContext } from 'node:tls';
import { Pool, ProxyAgent, type Dispatcher } from 'undici';
import { UnreachableError } from '../errors.js';
import type { ClusterAccess, Credentials } from '../types.js';
import { proxyFromEnvironment } from './proxy.js';

const idleMs = 10_000;

/** Watches and probes have their own lane, so that they neither wait for requests nor hold them up. */
export type Lane = 'requests' | 'streams';

/** The connections to one server. They are replaced when the certificates change. */
export class Sockets {
  private readonly lanes = new Map<Lane, Dispatcher>();
  private readonly retiring = new Set<Dispatcher>();
  private tls: Omit<Credentials, 'headers'> = {};
  private retiredAt = 0;
  private closed = false;

  constructor(
    private readonly access: ClusterAccess,
    private readonly settings: { connections: number; timeoutMs: number; lookup: LookupFunction },
  ) {}

  for(lane: Lane, { ca, cert, key }: Credentials): Dispatcher {
    if (this.closed) throw new UnreachableError('the client is closed');
    if (ca !== this.tls.ca || cert !== this.tls.cert || key !== this.tls.key) {
      this.retire();
      this.tls = { ca, cert, key };
    }
    const dispatcher = this.lanes.get(lane) ?? this.open(lane);
    this.lanes.set(lane, dispatcher);
    return dispatcher;
  }

  /**
   * Replaces the connections after a call that began at `startedAt` got no answer, because the idle ones may
   * be dead too and each would cost another timeout. Calls that hung together cause one replacement.
   */
  distrust(startedAt: number): void {
    if (startedAt > this.retiredAt) this.retire();
  }

  /** Requests in flight finish on their old connection, and later ones get a new connection. */
  private retire(): void {
    if (this.lanes.size > 0) this.retiredAt = performance.now();
    for (const dispatcher of this.lanes.values()) {
      this.retiring.add(dispatcher);
      const forget = (): boolean => this.retiring.delete(dispatcher);
      dispatcher.close().then(forget, forget);
    }
    this.lanes.clear();
  }

  async destroy(): Promise<void> {
    this.closed = true;
    await Promise.allSettled([...this.lanes.values(), ...this.retiring].map((each) => each.destroy()));
  }

  private open(lane: Lane): Dispatcher {
    const { connections, timeoutMs, lookup } = this.settings;
    const server = new URL(this.access.server);
    const connect = {
      secureContext: createSecureContext(this.tls),
      servername: this.access.tlsServerName,
      rejectUnauthorized: !this.access.skipTlsVerify,
      timeout: timeoutMs,
      lookup,
    };
    const options = {
      connections: lane === 'requests' ? connections : null,
      keepAliveTimeout: idleMs,
      keepAliveMaxTimeout: idleMs,
      // The transport enforces its own deadlines, which also cover the time spent in the queue.
      headersTimeout: 0,
      bodyTimeout: 0,
    };
    const uri = this.access.proxyUrl ?? proxyFromEnvironment(server);
    if (!uri) return new Pool(server.origin, { ...options, connect });
    return new ProxyAgent({
      ...options,
      uri,
      requestTls: connect,
      proxyTls: { timeout: timeoutMs, lookup },
      clientFactory: (origin, given) => new Pool(origin, { ...given, headersTimeout: timeoutMs }),
    });
  }
}
