// Serves the page and its pictures on loopback. It holds the caller's credentials, so it answers no other site.
import { once } from 'node:events';
import { readdir, readFile } from 'node:fs/promises';
import { createServer, type IncomingMessage, type Server } from 'node:http';
import { extname } from 'node:path';
import { messageOf, PawlError } from '../../lib/errors.js';
import type { Answer } from '../../process/http.js';
import { printable } from '../terminal.js';
import type { SharedRead } from './shared-read.js';

export const host = '127.0.0.1';

const pageFolder = new URL('./page/', import.meta.url);

const contentTypes: Record<string, string | undefined> = {
  '.html': 'text/html',
  '.css': 'text/css',
  '.js': 'text/javascript',
  '.svg': 'image/svg+xml',
};

const headers = {
  'content-security-policy': [
    ...['default-src', 'base-uri', 'form-action', 'frame-ancestors'].map((name) => `${name} 'none'`),
    ...['script-src', 'style-src', 'img-src', 'connect-src'].map((name) => `${name} 'self'`),
    // The browser then refuses to parse any string as HTML.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join('; '),
  'cross-origin-resource-policy': 'same-origin',
  'x-content-type-options': 'nosniff',
  'referrer-policy': 'no-referrer',
  'cache-control': 'no-store',
  allow: 'GET',
};

/** Another site can point its own name at loopback, but cannot send these. A tunnel may change the port. */
const ownHost = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/i;

async function readPage(): Promise<Map<string, Answer>> {
  const files = new Map<string, Answer>();
  for (const name of await readdir(pageFolder)) {
    const contentType = contentTypes[extname(name)];
    if (!contentType) continue;
    const body = await readFile(new URL(name, pageFolder), 'utf8');
    files.set(name === 'index.html' ? '/' : `/${name}`, { contentType, body });
  }
  return files;
}

/** As in a terminal, a tenant's text must not reorder the text around it. */
const asShown = (_key: string, value: unknown): unknown =>
  typeof value === 'string' ? printable(value) : value;

/** Each of `reads` is served at `/<name>.json`. Port 0 takes a free one. */
export async function serve(port: number, reads: Record<string, SharedRead<unknown>>): Promise<Server> {
  const files = await readPage();
  const routes = new Map(Object.entries(reads).map(([name, read]) => [`/${name}.json`, read]));

  async function answer({
    method,
    url = '',
    headers: { host: asked = '' },
  }: IncomingMessage): Promise<Answer> {
    if (!ownHost.test(asked)) return { status: 403, body: `Open the dashboard as ${host} or localhost.\n` };
    if (method !== 'GET') return { status: 405, body: 'The dashboard is read-only.\n' };
    const [path = '', query] = url.split('?');
    const reading = await routes.get(path)?.(new URLSearchParams(query).get('known') ?? undefined);
    if (reading) return { contentType: 'application/json', body: JSON.stringify(reading, asShown) };
    return files.get(path) ?? { status: 404, body: 'Not found.\n' };
  }

  const server = createServer((request, response) => {
    void answer(request).then(({ status = 200, contentType = 'text/plain', body }) =>
      response.writeHead(status, { ...headers, 'content-type': `${contentType}; charset=utf-8` }).end(body),
    );
  });
  await once(server.listen({ host, port }), 'listening').catch((error: unknown) => {
    throw new PawlError('PortTaken', `${messageOf(error)}. Choose another --port, or 0 for a free one`);
  });
  return server;
}
