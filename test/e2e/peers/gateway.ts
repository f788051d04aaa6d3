// A stand-in for Istio's ingress gateway. It ends mutual TLS with the gateway's Secret, and routes by VirtualServices.
import { once } from 'node:events';
import { request } from 'node:http';
import { createServer } from 'node:https';
import { pipeline } from 'node:stream';
import { istioKinds } from '../../../src/operations/watcher/rules/names.js';
import { kinds } from '../../../src/lib/kube/objects.js';
import { loopback } from '../../../src/sandbox/host/ports.js';
import type { NodeCluster } from '../../support/node/cluster.js';

export async function startGateway({ client, reachService }: NodeCluster, signal: AbortSignal) {
  const services = client.watch(istioKinds.VirtualService, { signal });
  const ports = new Map<string, Promise<number>>();
  /** The status of each answer. */
  const answers: number[] = [];

  const server = createServer({ requestCert: true, minVersion: 'TLSv1.3' }, async (asked, answer) => {
    answer.on('finish', () => answers.push(answer.statusCode));
    const route = services
      .all()
      .flatMap(({ spec }) => spec.http)
      .find(({ match }) => match.some(({ uri }) => asked.url.startsWith(uri.prefix)));
    if (!route) return answer.writeHead(404).end();
    const { host, port } = route.route[0].destination;
    const [name, namespace] = host.split('.');
    if (!ports.has(host)) ports.set(host, reachService(name, namespace, port.number));
    const certificate = encodeURIComponent(asked.socket.getPeerX509Certificate().toString());
    const headers = { ...asked.headers, 'x-forwarded-client-cert': `Hash=0;Cert="${certificate}"` };
    const { method, url: path } = asked;
    const onward = request({
      host: loopback,
      port: await ports.get(host),
      method,
      path,
      headers,
      agent: false,
    });
    onward.on('response', (reply) =>
      pipeline(reply, answer.writeHead(reply.statusCode, reply.headers), () => {}),
    );
    onward.on('error', () => answer.headersSent || answer.writeHead(503).end());
    asked.pipe(onward);
  });
  client.watch(kinds.Secret, {
    ...{ namespace: 'istio-system', name: 'klm-istio-gateway', signal },
    changed({ data }) {
      const [ca, cert, key] = ['ca.crt', 'tls.crt', 'tls.key'].map((file) => atob(data[file]));
      server.setSecureContext({ ca, cert, key, minVersion: 'TLSv1.3' });
    },
  });
  await once(server.listen({ port: 0, host: loopback, signal }), 'listening');
  return { port: server.address().port, answers };
}
