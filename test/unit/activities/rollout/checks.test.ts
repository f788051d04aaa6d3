import { expect, test } from 'vitest';
import { measurer } from '../../../../src/activities/rollout/checks.js';
import { secretData } from '../../../../src/lib/kube/objects.js';
import { createAuthority, issue } from '../../../../src/lib/pki/index.js';
import { checksSchema } from '../../../../src/operations/rollout/rules/checks/spec.js';
import { json, standInServer } from '../../../support/stand-in-server.js';

const subject = { module: 'app', channel: 'fast', version: '1.0.0', wave: 'all', clusters: [] };

/** Calls a server that repeats the headers which it was sent. */
async function measured(texts, tls?) {
  const seen = [];
  const { url } = await standInServer(({ headers }, response) => {
    seen.push(headers);
    json(response, { said: `${headers.authorization} ${headers['x-api-key']}` });
  }, tls);
  const secret = { metadata: { labels: { 'pawl.dev/check-credentials': 'true' } }, data: secretData(texts) };
  const [check] = checksSchema.parse([
    { name: 'a', secretRef: { name: 's' }, http: { url, field: 'said', equals: '' } },
  ]);
  return { ...(await measurer({ get: async () => secret }, 'kcp-system')({ check, subject })), seen };
}

test.each([
  [{ token: '\uFEFFhidden\r\n' }, { authorization: 'Bearer hidden' }],
  [{ username: 'ada', password: 'hidden' }, { authorization: `Basic ${btoa('ada:hidden')}` }],
  [{ 'header.X-Api-Key': 'hidden\n' }, { 'x-api-key': 'hidden' }],
])('%j is sent, and taken out of the answer', async (texts, headers) => {
  const { seen, message } = await measured(texts);
  expect(seen).toMatchObject([headers]);
  expect(message).toContain('***');
  expect(message).not.toMatch(new RegExp(`hidden|${btoa('ada:hidden')}`));
});

test.each([
  [{ tokn: 'hidden' }, 'has none of the keys'],
  [{ password: 'hidden' }, 'both username and password'],
  [{ token: 'hidden\nhidden' }, 'invalid authorization header'],
])('%j makes no call: %s', async (texts, why) => {
  const found = await measured(texts);
  expect(found).toEqual({ outcome: 'Unknown', message: expect.stringContaining(why), seen: [] });
  expect(found.message).not.toContain('hidden');
});

test("a server's own CA is trusted only if the Secret has it", async () => {
  const authority = await createAuthority({ commonName: 'monitoring', lifetimeMs: 3_600_000 });
  const { certificate: cert, key } = await issue(authority, { ips: ['127.0.0.1'], lifetimeMs: 600_000 });
  expect(await measured({ token: 'hidden' }, { cert, key })).toMatchObject({ outcome: 'Unknown', seen: [] });
  expect((await measured({ 'ca.crt': authority.certificate }, { cert, key })).seen).toHaveLength(1);
});
