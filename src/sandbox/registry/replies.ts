import type { OutgoingHttpHeaders, ServerResponse } from 'node:http';

export function send(
  response: ServerResponse,
  status: number,
  headers: OutgoingHttpHeaders = {},
  body: Buffer | string = '',
): void {
  const length = Buffer.byteLength(body);
  response.writeHead(status, { 'content-type': 'application/json', 'content-length': length, ...headers });
  response.end(body);
}

export const refuse = (response: ServerResponse, status: number, code: string, message: string): void =>
  send(response, status, {}, JSON.stringify({ errors: [{ code, message }] }));
