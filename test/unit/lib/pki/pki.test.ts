import { createPrivateKey } from 'node:crypto';
import { once } from 'node:events';
import { connect, createServer } from 'node:tls';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  createAuthority,
  describeCertificate,
  dropExpired,
  issue,
  isSignedBy,
  joinBundle,
  renewalTime,
  splitBundle,
  whyReissue,
} from '../../../../src/lib/pki/index.js';

const DAY = 86_400_000;
const inDays = (days) => new Date(Date.now() + days * DAY);
const ca = await createAuthority({ commonName: 'ca', lifetimeMs: 90 * DAY });
const twin = await createAuthority({ commonName: 'ca', lifetimeMs: 10 * DAY });
const wanted = { commonName: 'a', dnsNames: ['a.test'], ips: ['127.0.0.1', '0::1'], lifetimeMs: 30 * DAY };
const pair = await issue(ca, wanted);

describe('issuing', () => {
  test('peers signed by two CAs of one name complete mutual TLS on one bundle', async () => {
    const bundle = joinBundle([twin.certificate, ca.certificate]);
    const client = await issue(twin, { commonName: 'client', usages: ['client'], lifetimeMs: DAY });
    const server = createServer({ cert: pair.certificate, key: pair.key, ca: bundle, requestCert: true });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const { port } = server.address();
    const socket = connect({
      host: '127.0.0.1',
      port,
      ca: bundle,
      cert: client.certificate,
      key: client.key,
    });
    const [[accepted]] = await Promise.all([once(server, 'secureConnection'), once(socket, 'secureConnect')]);
    expect(accepted.getPeerCertificate().subject.CN).toBe('client');
    socket.destroy();
    server.close();
  });

  test('a CA that serves TLS is found behind others of its name', async () => {
    const serving = await createAuthority({ commonName: 'ca', ips: ['127.0.0.1'], lifetimeMs: DAY });
    const server = createServer({ cert: serving.certificate, key: serving.key });
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const bundle = joinBundle([ca.certificate, serving.certificate, twin.certificate]);
    const socket = connect({ host: '127.0.0.1', port: server.address().port, ca: bundle });
    await once(socket, 'secureConnect');
    expect(socket.authorized).toBe(true);
    socket.destroy();
    server.close();
  });

  test.each([
    ['RSA-2048', 'pkcs1'],
    ['RSA-2048', 'pkcs8'],
    ['P-256', 'pkcs8'],
  ])('a %s authority in %s signs', async (keyType, type) => {
    const authority = await createAuthority({ commonName: 'other', lifetimeMs: DAY, keyType });
    const key = createPrivateKey(authority.key).export({ type, format: 'pem' });
    const { certificate } = await issue({ ...authority, key }, wanted);
    expect(isSignedBy(certificate, authority.certificate)).toBe(true);
  });

  test('a certificate is backdated and never outlives its CA', async () => {
    const { notBefore, notAfter } = describeCertificate((await issue(twin, wanted)).certificate);
    expect(notBefore.getTime()).toBeLessThan(Date.now() - 60_000);
    expect(notAfter).toEqual(describeCertificate(twin.certificate).notAfter);
  });

  test('any text in a subject comes back as it went in', async () => {
    const examples = [['#0c01'], ['a,O=system:masters'], ['"quoted"'], ['back\\slash'], ['Württemberg']];
    const comesBack = fc.asyncProperty(fc.string({ minLength: 1 }), async (text) => {
      const { certificate } = await issue(ca, { commonName: text, organizations: [text], lifetimeMs: DAY });
      expect(describeCertificate(certificate)).toMatchObject({ commonName: text, organizations: [text] });
    });
    await fc.assert(comesBack, { seed: 1, numRuns: 15, examples });
  });

  test('a comma in a name does not make two names', async () => {
    const { certificate } = await issue(ca, { dnsNames: ['a,DNS:b'], lifetimeMs: DAY });
    expect(describeCertificate(certificate)).toMatchObject({ commonName: undefined, dnsNames: ['a,DNS:b'] });
  });

  test.each([
    { why: 'a leaf as the CA', authority: pair, message: /not a CA/ },
    { why: "another CA's key", authority: { ...ca, key: twin.key }, message: /does not belong/ },
    { why: 'a broken key', authority: { ...ca, key: 'x' }, message: /private key/ },
    { why: 'a CA that has expired', request: { notBefore: inDays(91) }, message: /expired/ },
    { why: 'a name with a space', request: { dnsNames: ['a b'] }, message: /cannot name "a b"/ },
  ])('$why is refused', async ({ authority = ca, request, message }) => {
    await expect(issue(authority, { ...wanted, ...request })).rejects.toThrow(message);
  });
});

describe('bundles', () => {
  const bundle = joinBundle([ca.certificate, twin.certificate]);

  test('CRLF, a byte order mark, comments and duplicates make no difference', () => {
    const saved = `\uFEFF# roots\n${ca.certificate}\n# next\n${twin.certificate}`.replaceAll('\n', '\r\n');
    expect(joinBundle([saved, ca.certificate])).toBe(bundle);
  });

  test('only expired members are dropped', () => {
    expect(dropExpired(bundle, inDays(11))).toBe(ca.certificate);
  });

  test.each(['junk', bundle.slice(0, -100), ca.key])('a damaged bundle is an error (%#)', (text) => {
    expect(() => splitBundle(text)).toThrow(expect.objectContaining({ errorClass: 'InvalidCertificate' }));
  });
});

describe('whyReissue', () => {
  const both = { certificate: twin.certificate + ca.certificate };
  test.each([
    { why: 'a fresh pair stays', want: undefined },
    { why: 'any member of a bundle will do', authority: both, want: undefined },
    { why: 'no key', stored: { certificate: pair.certificate }, want: 'missing' },
    { why: 'not PEM', stored: { ...pair, certificate: 'x' }, want: 'unreadable' },
    { why: 'a foreign key', stored: { ...pair, key: ca.key }, want: 'wrong-key' },
    { why: 'a new CA of the same name', authority: twin, want: 'wrong-authority' },
    { why: 'a name was added', change: { dnsNames: ['a.test', 'b.test'] }, want: 'wrong-names' },
    { why: 'an address was removed', change: { ips: ['::1'] }, want: 'wrong-names' },
    { why: 'before the last third', day: 19, want: undefined },
    { why: 'in the last third', day: 21, want: 'due' },
    { why: 'a given margin counts', change: { renewBeforeMs: 20 * DAY }, day: 11, want: 'due' },
    { why: 'a margin past the lifetime is ignored', change: { renewBeforeMs: 40 * DAY }, want: undefined },
  ])('$why', ({ stored = pair, change, authority = ca, day = 0, want }) => {
    expect(whyReissue(stored, { ...wanted, ...change }, authority, inDays(day))).toBe(want);
  });

  test('a certificate cut short by its CA is not renewed in a loop', async () => {
    const short = await issue(twin, wanted);
    expect(whyReissue(short, wanted, twin, inDays(9))).toBeUndefined();
    expect(renewalTime(short.certificate, wanted, twin)).toEqual(
      describeCertificate(twin.certificate).notAfter,
    );
  });

  test('a CA is checked against itself', () => {
    const request = { commonName: 'ca', lifetimeMs: 90 * DAY };
    expect([0, 61].map((day) => whyReissue(ca, request, undefined, inDays(day)))).toEqual([undefined, 'due']);
  });
});
