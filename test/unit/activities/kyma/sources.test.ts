import { gzipSync } from 'node:zlib';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { moduleLimits, RegistryModuleSources } from '../../../../src/activities/kyma/sources/sources.js';
import { OciClient } from '../../../../src/lib/oci/client.js';
import { publishModule, startRegistry } from '../../../../src/sandbox/registry/index.js';
import { tarOf } from '../../../../src/lib/oci/archive.js';
import { pusherFor } from '../../../../src/sandbox/registry/push.js';

const configMap = (name) => `apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: ${name}\n`;
const names = (objects) => objects.map(({ metadata }) => metadata.name);

let registry;
beforeAll(async () => (registry = await startRegistry()));
afterEach(() => registry.heal());
afterAll(() => registry.stop());

const newSources = (settings = { host: registry.url, subpath: '/modules/' }) =>
  new RegistryModuleSources({ client: new OciClient({ ambient: async () => [] }), registry: settings });

const publish = (name, options = {}) =>
  publishModule(`${registry.url}/modules`, {
    componentName: `acme.test/${name}`,
    version: '1.0.0',
    manifest: configMap(name),
    ...options,
  });

const install = async (name, sources = newSources()) =>
  sources.load((await sources.describe(`acme.test/${name}`, '1.0.0')).source);

test.each([
  ['yaml', false, 'oci-ref'],
  ['yaml', true, 'oci-ref'],
  ['tar', false, 'oci-dir'],
  ['tar', true, 'oci-dir'],
])('a module in %s (gzip: %s) is described and loaded', async (format, gzip, type) => {
  const manifest = `\uFEFF# saved on Windows\n---\n${configMap('a')}---\n---\n${configMap('b')}`.replaceAll(
    '\n',
    '\r\n',
  );
  const { digest } = await publish('dns', { format, gzip, manifest, images: ['mirror.test/dns:1'] });
  const sources = newSources();
  const release = await sources.describe('acme.test/dns', '1.0.0');
  expect(release).toEqual({
    version: '1.0.0',
    source: { repo: `${registry.host}/modules`, name: 'acme.test/dns', ref: digest, type },
    localizedImages: ['mirror.test/dns:1'],
  });
  expect(names(await sources.load(release.source))).toEqual(['a', 'b']);
});

test('a version with build metadata is found under the tag that OCM gives it', async () => {
  await publish('built', { version: '1.0.0+5' });
  expect((await newSources().describe('acme.test/built', '1.0.0+5')).version).toBe('1.0.0+5');
});

test("a tar's macOS attribute files are passed over", async () => {
  const tar = await tarOf({ 'out/._all.yaml': '\0\0', 'out/all.yaml': configMap('real') });
  const { digest } = await pusherFor(registry.url, 'component-descriptors/mac').blob('', tar);
  const source = { repo: registry.host, name: 'mac', ref: digest, type: 'oci-dir' };
  expect(names(await newSources().load(source))).toEqual(['real']);
});

test('with no registry set, legacy templates work and others say which flag is missing', async () => {
  const { descriptor } = await publish('old');
  const sources = newSources({});
  expect(names(await sources.load(sources.describeLegacy({ spec: { descriptor } }).source))).toEqual(['old']);
  await expect(sources.describe('acme.test/old', '1.0.0')).rejects.toThrow('--oci-registry-host');
});

test('a hundred clusters cost the registry one pull', async () => {
  await publish('popular');
  const before = registry.requests('popular');
  const sources = newSources();
  await Promise.all(Array.from({ length: 100 }, () => install('popular', sources)));
  await install('popular', sources);
  expect(registry.requests('popular') - before).toBe(4);
});

test('a mended tag is seen by a fresh look', async () => {
  const sources = newSources();
  await publish('mended', { manifest: `${configMap('a')}data:\n  a: b\n c: d\n` });
  await expect(install('mended', sources)).rejects.toMatchObject({
    errorClass: 'InvalidYaml',
    message: expect.stringContaining('line 7'),
  });
  await publish('mended');
  await sources.describe('acme.test/mended', '1.0.0', { fresh: true });
  expect(names(await install('mended', sources))).toEqual(['mended']);
});

test('a corrupt layer harms no other module, and is not remembered', async () => {
  const [{ digest }] = await Promise.all([publish('corrupt'), publish('sound')]);
  const sources = newSources();
  const cure = registry.fail('corrupt', digest);
  await expect(install('corrupt', sources)).rejects.toMatchObject({ errorClass: 'DigestMismatch' });
  expect(names(await install('sound', sources))).toEqual(['sound']);
  cure();
  expect(names(await install('corrupt', sources))).toEqual(['corrupt']);
});

test.each([
  ['unpacked layer', () => ({ manifest: gzipSync(Buffer.alloc(moduleLimits.unpackedBytes + 1)) }), '32 MiB'],
  ['descriptor', () => ({ images: ['x'.repeat(moduleLimits.descriptorBytes)] }), '100 KiB'],
])('an oversized %s is refused, and the limit is stated', async (_what, options, limit) => {
  await publish('big', options());
  await expect(install('big')).rejects.toMatchObject({
    errorClass: 'LimitExceeded',
    message: expect.stringContaining(limit),
  });
});
