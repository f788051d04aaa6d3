import { afterAll, beforeAll, expect, test } from 'vitest';
import { OciClient } from '../../../../src/lib/oci/client.js';
import { parseReference } from '../../../../src/lib/oci/reference.js';
import { pullPackageStream, xpkgLimits } from '../../../../src/lib/oci/xpkg.js';
import { publishPackage } from '../../../../src/sandbox/packages/publish.js';
import { startRegistry } from '../../../../src/sandbox/registry/index.js';

let registry;
beforeAll(async () => (registry = await startRegistry()));
afterAll(() => registry.stop());

const layer = (text, role) => ({ files: { 'package.yaml': text }, role });
const other = (name) => ({ files: { [name]: '' } });

async function pull(layers) {
  const { image } = await publishPackage(registry.url, 'acme/app:v1', layers);
  const limits = { ...xpkgLimits, layers: 3, streamBytes: 1024 };
  return String(
    await pullPackageStream(new OciClient({ ambient: async () => [] }), parseReference(image), [], limits),
  );
}

test.each([
  { why: 'only the base layer is read', layers: [layer('no'), layer('yes', 'base'), layer('no')] },
  { why: 'without one the topmost file wins', layers: [layer('no'), layer('yes'), other('provider')] },
  { why: 'layers with another role are skipped', layers: [layer('yes'), layer('no', 'upbound')] },
])('$why', async ({ layers }) => {
  expect(await pull(layers)).toBe('yes');
});

test.each([
  { why: 'two base layers', layers: [layer('a', 'base'), layer('b', 'base')], cause: '2 of its layers' },
  { why: 'a file below the root', layers: [other('examples/package.yaml')], cause: 'no package.yaml' },
  {
    why: 'a file that a later layer deletes',
    layers: [layer('a'), other('.wh.package.yaml')],
    cause: 'no package.yaml',
  },
  { why: 'too many layers', layers: ['a', 'b', 'c', 'd'].map(other), cause: 'limit of 3 layers' },
  {
    why: 'an oversized stream',
    layers: [layer('x'.repeat(1025), 'base')],
    cause: 'larger than the limit of 1 KiB',
  },
])('$why: refused', async ({ layers, cause }) => {
  await expect(pull(layers)).rejects.toThrow(cause);
});
