import { gzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { findFile, unpack, tarOf } from '../../../../src/lib/oci/archive.js';
import { MiB } from '../../../../src/lib/oci/errors.js';

const search = { what: 'the layer', limitBytes: MiB, wanted: (path) => path === 'b.yaml' };
const big = Buffer.alloc(4 * MiB);

test.each(['b.yaml', './b.yaml', '/b.yaml'])('%s is found in a tar, gzipped or not', async (name) => {
  const tar = await tarOf({ 'a/b.yaml': 'other', [name]: 'wanted' });
  for (const blob of [tar, gzipSync(tar)])
    expect(String((await findFile(blob, search)).content)).toBe('wanted');
  expect(await findFile(tar, { ...search, wanted: () => false })).toBeUndefined();
});

test('content that unpacks past the limit is refused, wanted or not', async () => {
  const refused = { errorClass: 'LimitExceeded', message: expect.stringContaining('limit of 1 MiB') };
  await expect(unpack(gzipSync(big), search)).rejects.toMatchObject(refused);
  for (const name of ['b.yaml', 'skipped']) {
    await expect(findFile(gzipSync(await tarOf({ [name]: big })), search)).rejects.toMatchObject(refused);
  }
});

test.each([
  ['a cut-off gzip', async () => gzipSync(await tarOf({ 'b.yaml': 'x' })).subarray(0, 30), /unexpected end/],
  [
    'a cut-off tar',
    async () => (await tarOf({ 'b.yaml': 'x'.repeat(900) })).subarray(0, 700),
    /cannot unpack/,
  ],
  ['text that is no tar', async () => Buffer.from('kind: Pod\n'.repeat(200)), /cannot unpack the layer/],
  ['zstd', async () => Buffer.from('28b52ffd00', 'hex'), /zstd/],
])('%s is named as the cause', async (_what, blob, message) => {
  await expect(findFile(await blob(), search)).rejects.toMatchObject({
    errorClass: 'InvalidArtifact',
    message: expect.stringMatching(message),
  });
});
