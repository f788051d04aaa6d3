import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http2';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { openTemporal } from '../../../src/engine/temporal/connection.js';
import { loopback } from '../../../src/sandbox/host/ports.js';
import { frontCredentials, frontName, startFront } from '../../support/temporal-front.js';

const apiKey = 'right-secret';
const [ours, theirs] = [await frontCredentials(), await frontCredentials()];
const [byKey, byCertificate] = [await startFront(ours, { apiKey }), await startFront(ours)];
const plain = createServer();
await once(plain.listen(0, loopback), 'listening');
const dir = mkdtempSync(join(tmpdir(), 'pawl-test-'));
afterAll(async () => {
  plain.close();
  await Promise.all([byKey.stop(), byCertificate.stop()]);
  rmSync(dir, { recursive: true });
});

function file(text) {
  const path = join(dir, crypto.randomUUID());
  writeFileSync(path, text);
  return path;
}
const fromNotepad = (text) => file(`\uFEFF${text.replaceAll('\n', '\r\n')}`);

const tls = { TLS_SERVER_NAME: frontName, TLS_SERVER_CA_CERT_PATH: file(ours.ca) };
const pair = ({ certificate, key }, save = file) => ({
  TLS_CLIENT_CERT_PATH: save(certificate),
  TLS_CLIENT_KEY_PATH: save(key),
});
const keyed = { ...tls, ADDRESS: byKey.address, API_KEY: apiKey };
const mutual = { ...tls, ADDRESS: byCertificate.address, ...pair(ours.client) };

async function failureWith(settings) {
  const env = Object.fromEntries(
    Object.entries({ NAMESPACE: 'fleet', ...settings }).map(([name, value]) => [`TEMPORAL_${name}`, value]),
  );
  let temporal;
  try {
    temporal = openTemporal({}, env);
    await temporal.check(20_000);
  } catch (error) {
    return error;
  } finally {
    await temporal?.connection.close();
  }
}

// These fronts have no Temporal behind them, so to be told of the namespace is to have got in.
test.concurrent.each([
  ['an API key', keyed],
  ['a key that ends in a line break', { ...keyed, API_KEY: `${apiKey}\r\n` }],
  ['a key in a file', { ...keyed, API_KEY: '', API_KEY_PATH: fromNotepad(`${apiKey}\n`) }],
  ['TEMPORAL_TLS in capitals', { ...keyed, TLS: 'True' }],
  [
    'a key from a profile',
    { ...keyed, API_KEY: '', CONFIG_FILE: file(`[profile.default]\napi_key="${apiKey}"`) },
  ],
  ['an empty file of profiles', { ...keyed, CONFIG_FILE: file('') }],
  ['a client certificate', mutual],
  ['variables left empty', { ...mutual, API_KEY: '', TLS: '', TLS_CLIENT_KEY_DATA: '' }],
  ['a key as text', { ...mutual, TLS_CLIENT_KEY_PATH: '', TLS_CLIENT_KEY_DATA: ours.client.key }],
  [
    'files with CRLF and a byte order mark',
    { ...mutual, ...pair(ours.client, fromNotepad), TLS_SERVER_CA_CERT_PATH: fromNotepad(ours.ca) },
  ],
])('it gets in with %s', async (_how, settings) => {
  expect((await failureWith(settings)).message).toMatch(/has no namespace fleet \(TEMPORAL_NAMESPACE\)$/);
});

test.concurrent.each([
  ['a wrong key', { ...keyed, API_KEY: 'wrong-secret' }, 'Unauthorized', /check TEMPORAL_API_KEY.*<key>/],
  ['no key', { ...keyed, API_KEY: '' }, 'Unauthorized', /TEMPORAL_API_KEY is not set/],
  ['no TLS', { ADDRESS: byKey.address }, 'Unreachable', /set TEMPORAL_TLS=true$/],
  [
    'TLS to a plain server',
    { ...keyed, ADDRESS: `${loopback}:${plain.address().port}` },
    'Unreachable',
    /not speak TLS$/,
  ],
  ['another CA', { ...keyed, TLS_SERVER_CA_CERT_PATH: file(theirs.ca) }, 'Unreachable', /Give its CA/],
  [
    'another name',
    { ...keyed, TLS_SERVER_NAME: 'other.test' },
    'Unreachable',
    /Set TEMPORAL_TLS_SERVER_NAME/,
  ],
  [
    'no client certificate',
    { ...tls, ADDRESS: byCertificate.address },
    'Unreachable',
    /expects a client certificate/,
  ],
  [
    "another CA's client certificate",
    { ...mutual, ...pair(theirs.client) },
    'Unreachable',
    /not accept the certificate/,
  ],
  [
    'two lines for a key',
    { ...keyed, API_KEY: 'a-secret\nand more' },
    'InvalidSettings',
    /API_KEY holds a line break/,
  ],
  [
    'two lines for a header',
    { ...tls, ADDRESS: byKey.address, GRPC_META_AUTHORIZATION: 'a-secret\nb' },
    'InvalidSettings',
    /authorization holds/,
  ],
  ['two keys', { ...keyed, API_KEY_PATH: file(apiKey) }, 'InvalidSettings', /only one of/],
  [
    'an API key in place of its path',
    { ...keyed, API_KEY: '', API_KEY_PATH: apiKey },
    'InvalidSettings',
    /cannot read .*API_KEY_PATH/,
  ],
  ['an unclear TEMPORAL_TLS', { ...keyed, TLS: 'yes' }, 'InvalidSettings', /must be true or false/],
  ['a port with a letter', { ...keyed, ADDRESS: `${byKey.address}x` }, 'InvalidSettings', /host:port/],
  ['a URL', { ...keyed, ADDRESS: `https://${byKey.address}` }, 'InvalidSettings', /host:port/],
  ['a certificate alone', { ...mutual, TLS_CLIENT_KEY_PATH: '' }, 'InvalidSettings', /given together/],
  [
    "another certificate's key",
    { ...mutual, TLS_CLIENT_KEY_PATH: file(theirs.client.key) },
    'InvalidSettings',
    /MISMATCH/,
  ],
  [
    'a key in place of its path',
    { ...mutual, TLS_CLIENT_KEY_PATH: ours.client.key },
    'InvalidSettings',
    /cannot read .*CLIENT_KEY_PATH/,
  ],
  [
    'a key in place of the CA',
    { ...mutual, TLS_SERVER_CA_CERT_PATH: file(ours.client.key) },
    'InvalidSettings',
    /no PEM certificate/,
  ],
  [
    'a broken profile',
    { ...keyed, CONFIG_FILE: file('[profile.default]\napi_key = a-secret') },
    'InvalidSettings',
    /not TOML, at line 2/,
  ],
  [
    'a file without the profile',
    { ...keyed, PROFILE: 'prod', CONFIG_FILE: file('api_key = "a-secret"') },
    'InvalidSettings',
    /no \[profile/,
  ],
])('with %s it names the cause, and no secret', async (_what, settings, errorClass, cause) => {
  const failure = await failureWith(settings);
  expect(failure).toMatchObject({ errorClass, message: expect.stringMatching(cause) });
  expect(failure.message).not.toMatch(/-secret|PRIVATE KEY/);
  // Only a server's fault can mend itself.
  expect(failure.retryable).toBe(errorClass === 'Unreachable');
});

test('a profile that is rewritten cannot move a running process, nor send its key without TLS', async () => {
  const profile = (more) => `[profile.default]\naddress="${byKey.address}"\napi_key="${apiKey}"\n${more}`;
  const path = file(profile(''));
  const temporal = openTemporal({}, { TEMPORAL_CONFIG_FILE: path });
  expect(await temporal.renew()).toBe(false);
  for (const more of ['namespace="other"', '[profile.default.tls]\ndisabled=true']) {
    writeFileSync(path, profile(more));
    await expect(temporal.renew()).rejects.toThrow('it takes a restart');
  }
  await temporal.connection.close();
});
