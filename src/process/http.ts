import { once } from 'node:events';
import { createServer } from 'node:http';
import { parseAddress } from '../lib/address.js';
import { messageOf, PawlError } from '../lib/errors.js';

export interface Answer {
  status?: number;
  contentType?: string;
  body: string;
}

export type Routes = Record<string, (query: URLSearchParams) => Answer | Promise<Answer>>;

async function answer(routes: Routes, target: string): Promise<Answer> {
  const [path = '', query] = target.split('?');
  const route = Object.hasOwn(routes, path) ? routes[path] : undefined;
  try {
    return (await route?.(new URLSearchParams(query))) ?? { status: 404, body: 'not found\n' };
  } catch (error) {
    return { status: 500, body: `${messageOf(error)}\n` };
  }
}

/** Serves until the process exits. An address that is empty or `0` serves nothing. */
export async function serveRoutes(flag: string, bindAddress: string, routes: Routes): Promise<void> {
  const address = parseAddress(bindAddress);
  if (!address) return;
  const server = createServer((request, response) => {
    void answer(routes, request.url ?? '').then(({ status = 200, contentType, body }) =>
      response.writeHead(status, { 'content-type': contentType ?? 'text/plain; charset=utf-8' }).end(body),
    );
  });
  await once(server.listen(address), 'listening').catch((error: unknown) => {
    throw new PawlError('InvalidFlag', `cannot listen on --${flag}=${bindAddress}: ${messageOf(error)}`);
  });
}
