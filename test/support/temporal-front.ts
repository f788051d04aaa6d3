import { once } from 'node:events';
import { connect, createSecureServer } from 'node:http2';
import { close } from '../../src/sandbox/host/listen.js';
import { loopback } from '../../src/sandbox/host/ports.js';
import { createAuthority, issue } from '../../src/lib/pki/index.js';

const lifetimeMs = 86_400_000;
export const frontName = 'temporal.test';

export async function frontCredentials(clientName = 'pawl') {
  const authority = await createAuthority({ commonName: 'front', lifetimeMs });
  const clientCalled = (commonName) => issue(authority, { commonName, lifetimeMs, usages: ['client'] });
  return {
    ca: authority.certificate,
    server: await issue(authority, { dnsNames: [frontName], lifetimeMs, usages: ['server'] }),
    client: await clientCalled(clientName),
    clientCalled,
  };
}

const answer = (stream, code, message) =>
  stream.respond(
    { 'content-type': 'application/grpc', 'grpc-status': code, 'grpc-message': encodeURI(message) },
    { endStream: true },
  );

function forward(stream, headers, backend) {
  const call = backend.request({ ...headers, ':scheme': 'http' });
  let trailers;
  call.on('error', () => stream.destroy()).on('trailers', (received) => (trailers = received));
  call.on('response', (response) => {
    if (stream.destroyed) return;
    if ('grpc-status' in response) return stream.respond(response, { endStream: true });
    stream.respond(response, { waitForTrailers: true });
    stream.on('wantTrailers', () => stream.sendTrailers(trailers ?? {}));
    call.pipe(stream);
  });
  stream.on('close', () => call.destroy()).pipe(call);
}

/**
 * A stand-in for what secures a Temporal: it ends TLS, and demands the `apiKey` if there is one, or else a client
 * certificate. It passes calls on to `target`, or without one has no namespace.
 */
export async function startFront(credentials, { apiKey = '', target = '' } = {}) {
  const contextOf = ({ ca, server }) => ({ ca, cert: server.certificate, key: server.key });
  const tls = { ...contextOf(credentials), requestCert: !apiKey, rejectUnauthorized: !apiKey };
  const keys = new Map([[apiKey, 'write']]);
  const callers = new Set<string>();
  const server = createSecureServer(tls);
  const sockets = new Set();
  const passed = new Set<string>();
  let backend;
  server.on('connection', (socket) => sockets.add(socket));
  server.on('stream', (stream, headers) => {
    stream.on('error', () => {});
    const method = headers[':path'].split('/').at(-1);
    const key = apiKey && headers.authorization?.replace('Bearer ', '');
    // It quotes what it refuses, as a careless proxy would.
    if (!keys.has(key)) return answer(stream, 16, `invalid token: ${headers.authorization ?? 'none'}`);
    if (keys.get(key) === 'read' && !method.startsWith('Describe')) return answer(stream, 7, 'read only');
    if (!target) return answer(stream, 5, 'no such namespace');
    // Temporal closes a connection that is idle or old.
    if (!backend || backend.closed || backend.destroyed)
      backend = connect(`http://${target}`).on('error', () => {});
    passed.add(method);
    callers.add(`${key || stream.session.socket.getPeerCertificate().subject.CN} ${method}`);
    forward(stream, headers, backend);
  });
  await once(server.listen(0, loopback), 'listening');
  return {
    address: `${loopback}:${server.address().port}`,
    /** The names of the methods that got through. */
    passed,
    /** The same, each after the key or the certificate's name that it came with. */
    callers,
    /** The keys that it accepts, and whether each may `read` or `write`. */
    keys,
    /** Moves to another CA at once, and hangs up on everybody. */
    replace(next) {
      server.setSecureContext(contextOf(next));
      for (const socket of sockets) socket.destroy();
    },
    async stop() {
      const closed = close(server);
      for (const socket of sockets) socket.destroy();
      backend?.destroy();
      await closed;
    },
  };
}
