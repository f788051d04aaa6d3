import { once } from 'node:events';
import { pino } from 'pino';
import { Agent, request } from 'undici';
import { afterAll, expect, test } from 'vitest';
import { createAuthority } from '../../../../src/lib/pki/index.js';
import {
  createAdmissionServer,
  maxReviewBytes,
} from '../../../../src/operations/webhook/admission-server.js';

const { certificate, key } = await createAuthority({
  commonName: 'test',
  ips: ['127.0.0.1'],
  lifetimeMs: 3_600_000,
});
const validators = { '/admit': () => undefined, '/broken': () => JSON.parse('{') };
const server = createAdmissionServer((path) => validators[path], pino({ level: 'silent' }));
server.setSecureContext({ cert: certificate, key });
await once(server.listen(0, '127.0.0.1'), 'listening');
const dispatcher = new Agent({ connect: { ca: certificate } });
afterAll(async () => {
  await dispatcher.destroy();
  server.close();
});

const review = JSON.stringify({ apiVersion: 'admission.k8s.io/v1', request: { uid: '1' } });

test.each([
  { why: "a review is answered, whatever the API server's query", path: '/admit?timeout=10s', status: 200 },
  { why: 'another path is unknown', path: '/other', status: 404 },
  { why: 'only POST is taken', method: 'PUT', status: 405 },
  { why: 'other text is refused', body: 'hello', status: 400 },
  {
    why: 'a long body is refused unread',
    body: new ReadableStream({ start: (stream) => stream.enqueue(Buffer.from('{')) }),
    headers: { 'content-length': `${maxReviewBytes + 1}` },
    status: 413,
  },
  { why: "a validator's own fault is an error, not a verdict", path: '/broken', status: 500 },
])('$why', async ({ path = '/admit', method = 'POST', body = review, headers, status }) => {
  const response = await request(`https://127.0.0.1:${server.address().port}${path}`, {
    method,
    body,
    headers,
    dispatcher,
  });
  await response.body.dump();
  expect(response.statusCode).toBe(status);
});
