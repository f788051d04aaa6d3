import { once } from 'node:events';
import { connect, createSecureServer } from 'node:http2';
import { close } from '../../src/sandbox/host/listen.js';
import { loopback } from '../../src/sandbox/host/ports.js';
import { createAuthority, issue } from '../../src/pki/index.js';

const lifetimeMs = 86_400_000;
export const frontName = 'temporal.test';

export async function frontCredentials() {
  const authority = await createAuthority({ commonName: 'front', lifetimeMs });
  return {
    ca: authority.certificate,
    server: await issue(authority, { dnsNames: [frontName], lifetimeMs, usages: ['server'] }),
    client: await issue(authority, { commonName: 'pawl', lifetimeMs, usages: ['client'] }),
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
export async function startFront({ ca, server: own }, { apiKey = '', target = '' } = {}) {
  const tls = { ca, cert: own.certificate, key: own.key, requestCert: !apiKey, rejectUnauthorized: !apiKey };
  const server = createSecureServer(tls);
  const sockets = new Set();
  const passed = new Set<string>();
  const backend = target ? connect(`http://${target}`).on('error', () => {}) : undefined;
  server.on('connection', (socket) => sockets.add(socket));
  server.on('stream', (stream, headers) => {
    stream.on('error', () => {});
    // It quotes what it refuses, as a careless proxy would.
    if (apiKey && headers.authorization !== `Bearer ${apiKey}`)
      return answer(stream, 16, `invalid token: ${headers.authorization ?? 'none'}`);
    if (!backend) return answer(stream, 5, 'no such namespace');
    passed.add(headers[':path'].split('/').at(-1));
    forward(stream, headers, backend);
  });
  await once(server.listen(0, loopback), 'listening');
  return {
    address: `${loopback}:${server.address().port}`,
    /** The names of the methods that got through. */
    passed,
    async stop() {
      const closed = close(server);
      for (const socket of sockets) socket.destroy();
      backend?.destroy();
      await closed;
    },
  };
}
