// Simulated runtimes, for fleets too large for real API servers. One listener serves all, each under its path.
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { dump } from 'js-yaml';
import { accessFromText } from '../../lib/kube/access.js';
import { connect } from '../../lib/kube/client.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { messageOf } from '../../lib/errors.js';
import type { Host } from '../host/host.js';
import { loopback } from '../host/ports.js';
import type { Server } from '../servers/server.js';
import { parseJson, toJson } from '../../lib/json.js';
import { answer } from './api.js';
import { Refusal, SimulatedCluster } from './cluster.js';

/** On the Kyma of every simulated runtime. */
export const simulatedLabel = 'sandbox.pawl.dev/simulated';

export class SimulatedRuntime implements Server {
  readonly kubeconfig: string;
  /** The same: a simulated runtime has no users. */
  readonly pawlKubeconfig: string;
  /** Requests so far that were not reads, dry runs included. */
  writeCount = 0;
  readonly cluster = new SimulatedCluster();
  private state: 'up' | 'stopped' | 'paused' = 'up';
  private connection?: KubeClient;

  constructor(
    readonly name: string,
    readonly url: string,
  ) {
    this.kubeconfig = this.pawlKubeconfig = dump({
      ...{ apiVersion: 'v1', kind: 'Config', 'current-context': name },
      clusters: [{ name, cluster: { server: url } }],
      users: [{ name, user: {} }],
      contexts: [{ name, context: { cluster: name, user: name } }],
    });
  }

  get client(): KubeClient {
    return (this.connection ??= connect(accessFromText(this.kubeconfig)));
  }

  readonly stop = async (): Promise<void> => void (this.state = 'stopped');
  readonly start = async (): Promise<void> => void (this.state = 'up');
  readonly pause = (): void => void (this.state = 'paused');
  readonly resume = (): void => void (this.state = 'up');

  async serve(
    request: IncomingMessage,
    response: ServerResponse,
    path: string,
    query: URLSearchParams,
  ): Promise<void> {
    if (this.state === 'stopped') return void request.socket.resetAndDestroy();
    if (this.state === 'paused') return;
    const { method = 'GET', headers } = request;
    if (method !== 'GET') this.writeCount += 1;
    response.setHeader('content-type', 'application/json');
    try {
      const sent = await text(request);
      const [accept, contentType] = [headers.accept ?? '', headers['content-type'] ?? ''];
      const body: unknown = sent ? parseJson(sent) : undefined;
      response.end(toJson(answer(this.cluster, { method, path, query, accept, contentType, body })));
    } catch (error) {
      const { code, reason, message, objectName } =
        error instanceof Refusal ? error : new Refusal(400, 'BadRequest', messageOf(error));
      response.statusCode = code;
      response.end(
        JSON.stringify({
          kind: 'Status',
          apiVersion: 'v1',
          status: 'Failure',
          code,
          reason,
          message,
          details: { name: objectName },
        }),
      );
    }
  }
}

export async function startSimulated(host: Host, count: number): Promise<SimulatedRuntime[]> {
  if (count === 0) return [];
  const port = await host.ports.toListenOn('simulated');
  const names = Array.from({ length: count }, (_, index) => `simulated-${index + 1}`);
  const runtimes = new Map(
    names.map((name) => [name, new SimulatedRuntime(name, `http://${loopback}:${port}/${name}`)]),
  );

  const server = createServer((request, response) => {
    const [pathname = '', query] = (request.url ?? '').split('?');
    const [, name = '', ...rest] = pathname.split('/');
    const runtime = runtimes.get(name);
    if (runtime) void runtime.serve(request, response, `/${rest.join('/')}`, new URLSearchParams(query));
    else response.writeHead(404).end();
  });
  // Longer than any client keeps an idle socket, so that none is closed under a request.
  server.keepAliveTimeout = 120_000;
  await once(server.listen({ port, host: loopback, backlog: 4096 }), 'listening');
  host.onStop(() => server.close().closeAllConnections());
  return [...runtimes.values()];
}
