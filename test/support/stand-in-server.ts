import http from 'node:http';
import https from 'node:https';
import type { AddressInfo, Socket } from 'node:net';
import { onTestFinished } from 'vitest';
import { accessFromText } from '../../src/lib/kube/access.js';
import { connect } from '../../src/lib/kube/client.js';
import type { ClientOptions } from '../../src/lib/kube/types.js';

export type Handler = (request: http.IncomingMessage, response: http.ServerResponse, url: URL) => unknown;

export const ConfigMap = { apiVersion: 'v1', kind: 'ConfigMap' };

export const configMap = (name: string, metadata = {}) => ({
  ...ConfigMap,
  metadata: { name, namespace: 'default', ...metadata },
});

export const json = (response: http.ServerResponse, body: unknown, code = 200, headers = {}) =>
  response.writeHead(code, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body));

export const status = (code: number, fields = {}) => ({ kind: 'Status', apiVersion: 'v1', code, ...fields });

export const kubeconfig = (cluster: object, user: object = {}) =>
  JSON.stringify({
    'current-context': 'main',
    contexts: [{ name: 'main', context: { cluster: 'main', user: 'main' } }],
    clusters: [{ name: 'main', cluster }],
    users: [{ name: 'main', user }],
  });

const coreKinds = {
  kind: 'APIResourceList',
  resources: [
    { name: 'configmaps', kind: 'ConfigMap', namespaced: true },
    { name: 'secrets', kind: 'Secret', namespaced: true },
  ],
};

/** A stand-in for an API server that misbehaves. It knows two kinds; the handler answers all else. */
export async function standInServer(handler: Handler, tls?: https.ServerOptions) {
  const seen = { paths: [] as string[], discoveries: 0, sockets: [] as Socket[] };
  const listener: http.RequestListener = (request, response) => {
    const url = new URL(request.url!, 'http://stand-in');
    if (url.pathname.endsWith('/api/v1')) {
      seen.discoveries += 1;
      return json(response, coreKinds);
    }
    seen.paths.push(request.url!);
    handler(request, response, url);
  };
  const server = tls ? https.createServer(tls, listener) : http.createServer(listener);
  server.keepAliveTimeout = 60_000;
  server.on('connection', (socket: Socket) => seen.sockets.push(socket));
  await new Promise<void>((resolve) => server.listen(0, '127.0.0.1', resolve));
  const stop = () => {
    server.close();
    for (const socket of seen.sockets) socket.destroy();
  };
  onTestFinished(stop);
  const { port } = server.address() as AddressInfo;
  return { server, seen, stop, port, url: `${tls ? 'https' : 'http'}://127.0.0.1:${port}` };
}

export function closedAfterTest<T extends { close(): Promise<void> }>(client: T) {
  onTestFinished(() => client.close());
  return client;
}

export async function clientOf(handler: Handler, options?: ClientOptions) {
  const server = await standInServer(handler);
  const client = closedAfterTest(connect(accessFromText(kubeconfig({ server: server.url })), options));
  return { ...server, client };
}

/** The error that a call ends in. */
export const failureOf = (call: Promise<unknown> | (() => unknown)) =>
  Promise.resolve()
    .then(() => (typeof call === 'function' ? call() : call))
    .then(
      () => Promise.reject(new Error('expected a failure')),
      (error) => error,
    );
