import { once } from 'node:events';
import { createServer, type RequestListener, type Server } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { describe, kinds, secretText } from '../../../lib/kube/objects.js';
import type { KubeClient, ObjectId, Secret } from '../../../lib/kube/types.js';
import { joinBundle } from '../../../lib/pki/index.js';
import type { Address } from '../../../lib/address.js';
import { messageOf, PawlError } from '../../../lib/errors.js';
import type { Logger } from '../../../lib/log.js';
import { maxForwardedBytes } from './forwarded-certificate.js';

export interface ServerOptions {
  address: Address;
  /** End mutual TLS here, with this Secret's certificate and CAs. */
  tls?: { controlPlane: KubeClient; secret: ObjectId };
  signal: AbortSignal;
  log: Logger;
}

// Node's own limit on headers is below the protocol's, which has a status code of its own.
const limits = { maxHeaderSize: 4 * maxForwardedBytes, requestTimeout: 60_000 };

/** Until the Secret exists, every handshake fails. If it is damaged or deleted later, the last good one stays. */
async function mutualTlsServer(
  handler: RequestListener,
  { controlPlane, secret: { metadata } }: NonNullable<ServerOptions['tls']>,
  { signal, log }: ServerOptions,
): Promise<Server> {
  const server = createTlsServer({ ...limits, requestCert: true, rejectUnauthorized: true }, handler);
  server.on('tlsClientError', (error) => log.debug({ error: error.message }, 'a TLS handshake failed'));
  await controlPlane.watch<Secret>(kinds.Secret, {
    ...metadata,
    signal,
    changed(secret) {
      const [cert, key, bundle] = ['tls.crt', 'tls.key', 'ca.crt'].map((name) => secretText(secret, name));
      const ca = joinBundle([bundle ?? '']);
      // Given no CA, Node would trust every public one.
      if (!cert || !key || !ca) throw new Error(`${describe(secret)} needs tls.crt, tls.key and ca.crt`);
      const context = { cert, key, ca, minVersion: 'TLSv1.3' } as const;
      server.setSecureContext(context);
    },
    failed: (error) => log.warn({ error: error.message }, "could not load the listener's certificate"),
  }).synced;
  return server;
}

/** Resolves once it is listening. It closes when the signal aborts. */
export async function startListener(handler: RequestListener, options: ServerOptions): Promise<Server> {
  const { address, tls, signal } = options;
  const server = tls ? await mutualTlsServer(handler, tls, options) : createServer(limits, handler);
  try {
    await once(server.listen(address), 'listening');
  } catch (error) {
    throw new PawlError('InvalidFlag', `the watcher's listener cannot start: ${messageOf(error)}`);
  }
  signal.addEventListener('abort', () => server.close().closeAllConnections(), { once: true });
  return server;
}
