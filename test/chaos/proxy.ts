// Stands between Pawl and every cluster and the registry. It records each write and springs the traps.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { buffer } from 'node:stream/consumers';
import { pipeline } from 'node:stream/promises';
import { createSecureContext } from 'node:tls';
import { dump } from 'js-yaml';
import { Agent } from 'undici';
import { accessFromText } from '../../src/lib/kube/access.js';
import { leaseName } from '../../src/process/lease.js';
import type { World } from '../support/index.js';
import type { Write, Writer } from './evidence.js';
import type { Claim } from './leadership.js';

export interface Exchange {
  /** A cluster's name, or `registry`. */
  server: string;
  /** Known only for the control plane, of which each process has its own kubeconfig. */
  process?: string;
  method: string;
  path: string;
  body: Buffer;
  isWrite: boolean;
  /** It reads or writes the Lease of the leader election. A watch of it does not count. */
  onLease: boolean;
  writer?: Writer;
}

export type Verdict = 'pass' | 'throttle' | 'fail' | 'reset' | 'hang';

export interface Trap {
  /** `reply`: once the server has done what was asked, and before Pawl hears of it. */
  stage: 'request' | 'reply';
  matches(exchange: Exchange): boolean;
  spring(exchange: Exchange): Verdict | Promise<Verdict>;
}

export type FaultProxy = Awaited<ReturnType<typeof startProxy>>;

function writerOf(userAgent = ''): Writer | undefined {
  const [, workflowId, runId, activityId, attempt] =
    /\((.+); run (.+); activity (.+); attempt (\d+)\)/.exec(userAgent) ?? [];
  return runId ? { workflowId: decodeURI(workflowId), runId, activityId, attempt: +attempt } : undefined;
}

/** What a write is about. The path is the object's own, for a creation and for a write to its status too. */
function targetOf({ method, path, body }: Exchange): Pick<Write, 'object' | 'annotations'> {
  const [bare] = path.split('?');
  const { metadata, ...rest } = JSON.parse(body.toString() || '{}');
  const name = method === 'POST' && metadata?.name;
  return {
    object: decodeURIComponent(name ? `${bare}/${name}` : bare.replace(/\/(status|scale)$/, '')),
    annotations:
      metadata?.annotations && Object.keys(rest).length === 0 ? Object.keys(metadata.annotations) : undefined,
  };
}

function refuse(response: ServerResponse, code: number, reason: string, message: string) {
  response.writeHead(code, { 'content-type': 'application/json', 'retry-after': '1' });
  response.end(JSON.stringify({ kind: 'Status', status: 'Failure', code, reason, message }));
}

function carryOut(verdict: Verdict, { body }: Exchange, response: ServerResponse) {
  if (verdict === 'throttle') refuse(response, 429, 'TooManyRequests', 'too many requests');
  // Servers and webhooks do echo what they refuse.
  if (verdict === 'fail') refuse(response, 500, 'InternalError', `could not store ${body}`);
  if (verdict === 'reset') response.socket?.resetAndDestroy();
}

export async function startProxy(world: World) {
  const upstreams = new Map([['registry', { url: world.registry.url, agent: new Agent() }]]);
  for (const { name, url, pawlKubeconfig } of [world.controlPlane, ...world.runtimes, ...world.simulated]) {
    const { ca, cert, key } = await accessFromText(pawlKubeconfig).credentials();
    // Handshakes are costly, so the keys are parsed once and connections are kept.
    const connect = { secureContext: createSecureContext({ ca, cert, key }) };
    upstreams.set(name, { url, agent: new Agent({ connect, bodyTimeout: 0, keepAliveTimeout: 60_000 }) });
  }
  const traps = new Set<Trap>();
  const writes: Write[] = [];
  const claims: Claim[] = [];
  const secrets = new Set<string>();
  const pausedWatches = new Map<string, Promise<void>>();

  function ask(server: string, path: string, options = {}) {
    const { url, agent } = upstreams.get(server)!;
    const { origin, pathname } = new URL(url);
    return agent.request({ origin, path: pathname.replace(/\/$/, '') + path, method: 'GET', ...options });
  }

  /** Asks the server itself, past every trap. */
  async function read({ server, object }: Pick<Write, 'server' | 'object'>) {
    const { statusCode, body } = await ask(server, encodeURI(object));
    const text = await body.text();
    if (statusCode !== 200 && statusCode !== 404) throw new Error(`${server}${object}: HTTP ${statusCode}`);
    return statusCode === 200 ? JSON.parse(text) : undefined;
  }

  async function stoppedAt(stage: Trap['stage'], exchange: Exchange, response: ServerResponse) {
    const trap = [...traps].find((each) => each.stage === stage && each.matches(exchange));
    const verdict = (await trap?.spring(exchange)) ?? 'pass';
    carryOut(verdict, exchange, response);
    return verdict !== 'pass';
  }

  async function serve(request: IncomingMessage, response: ServerResponse) {
    const at = Date.now();
    const url = request.url!.startsWith('/v2/') ? `/registry${request.url}` : request.url!;
    const [, server, process, path] = /^\/([^/@]+)(?:@([^/]+))?(.*)$/.exec(url)!;
    const { method = 'GET', headers } = request;
    const body = await buffer(request);
    const isWrite = !['GET', 'HEAD'].includes(method) && !/[?&]dryRun=|\/events\b/.test(path);
    const writer = writerOf(headers['user-agent']);
    const onLease = path.includes(`/leases/${leaseName}`) || (isWrite && /\/leases\b/.test(path));
    const exchange = { server, process, method, path, body, isWrite, onLease, writer };
    if (isWrite && /\/secrets\b/.test(path) && body.length > 0) {
      for (const value of Object.values<string>(JSON.parse(body.toString()).data ?? {}))
        secrets.add(Buffer.from(value ?? '', 'base64').toString());
    }
    if (await stoppedAt('request', exchange, response)) return;

    const { accept, 'content-type': contentType, 'user-agent': userAgent } = headers;
    const reply = await ask(server, path, {
      method,
      headers: { accept, 'content-type': contentType, 'user-agent': userAgent },
      body: body.length > 0 ? body : undefined,
    });
    reply.body.on('error', () => {});
    if (reply.statusCode < 300) {
      if (isWrite && onLease) claims.push({ at, process });
      else if (isWrite) writes.push({ at, server, method, ...targetOf(exchange), writer });
      if (await stoppedAt('reply', exchange, response)) return void reply.body.destroy();
    }
    const { connection: _own, 'keep-alive': _ownToo, ...passedOn } = reply.headers;
    response.writeHead(reply.statusCode, passedOn);
    if (!/[?&]watch=/.test(path)) return void response.end(await reply.body.bytes());
    response.flushHeaders();
    async function* unlessPaused(chunks) {
      for await (const chunk of chunks) {
        await pausedWatches.get(process);
        yield chunk;
      }
    }
    await pipeline(reply.body, unlessPaused, response);
  }

  const listener = createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
    serve(request, response).catch(() => response.destroy());
  });
  const host = `127.0.0.1:${await world.ports.any()}`;
  await once(listener.listen(Number(host.split(':')[1]), '127.0.0.1'), 'listening');
  world.onStop(async () => {
    listener.close().closeAllConnections();
    await Promise.all([...upstreams.values()].map(({ agent }) => agent.destroy()));
  });

  return {
    ...{ host, traps, writes, claims, secrets, read },
    exists: async (write: Write) => (await read(write)) !== undefined,

    /** Holds back every event of a process's watches, until the returned function is called. */
    pauseWatches(process: string) {
      let resume;
      pausedWatches.set(process, new Promise((resolve) => (resume = resolve)));
      return () => resume();
    },

    /** Its token is asked for nowhere. It is there to be looked for in histories and logs. */
    kubeconfigFor(server: string, process?: string) {
      const token = crypto.randomUUID();
      secrets.add(token);
      return dump({
        ...{ apiVersion: 'v1', kind: 'Config', 'current-context': server },
        clusters: [
          { name: server, cluster: { server: `http://${host}/${server}${process ? `@${process}` : ''}` } },
        ],
        users: [{ name: server, user: { token } }],
        contexts: [{ name: server, context: { cluster: server, user: server } }],
      });
    },
  };
}
