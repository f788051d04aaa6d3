// Each size limit that the docs state, met by input far past it in a process with little memory.
import { once } from 'node:events';
import { createServer } from 'node:http';
import { Readable } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { gzipSync } from 'node:zlib';
import { pack } from 'tar-stream';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { contentDigest } from '../../../src/lib/oci/digest.js';
import { KiB, MiB } from '../../../src/lib/oci/errors.js';
import { tarOf } from '../../../src/lib/oci/archive.js';
import { buildIfStale } from '../../support/build.js';
import { run } from '../../support/cli.js';

const GiB = 1024 * MiB;
const reader = fileURLToPath(new URL('reader.js', import.meta.url));

function* spaces() {
  const chunk = Buffer.alloc(64 * KiB, ' ');
  for (let sent = 0; sent < 4 * GiB; sent += chunk.length) yield chunk;
}

/** By how a request's address ends. Whatever else is asked for is 4 GiB long, and does not say so. */
const served = new Map<string, Buffer | string>();
const server = createServer((request, response) => {
  response.setHeader('content-type', 'application/json');
  const known = [...served].find(([end]) => request.url.endsWith(end));
  if (known) response.end(known[1]);
  else Readable.from(spaces()).pipe(response);
});
await once(server.listen(0, '127.0.0.1'), 'listening');
const url = `http://127.0.0.1:${server.address().port}`;
beforeAll(buildIfStale, 120_000);
afterAll(() => server.close().closeAllConnections());

function blob(content: Buffer | string) {
  served.set(`/blobs/${contentDigest(content)}`, content);
  return { digest: contentDigest(content) };
}
const endless = { digest: contentDigest('never served') };

function image(layers: object[], config = endless) {
  const manifest = JSON.stringify({ config, layers });
  for (const name of ['v1', '1.0.0', contentDigest(manifest)]) served.set(`/manifests/${name}`, manifest);
  // The same server is the cluster that is asked for ImageConfigs.
  served.set('/apis', JSON.stringify({ kind: 'APIGroupList', groups: [] }));
  served.set('/apis/pkg.crossplane.io/v1beta1', JSON.stringify({ kind: 'APIResourceList', resources: [] }));
  return [url];
}

/** Gzip members may follow one another, so a bomb is one small member many times. */
const bomb = (bytes: number, filler = '\0', head: Buffer | string = '') =>
  Buffer.concat([gzipSync(head), ...Array(bytes / MiB).fill(gzipSync(Buffer.alloc(MiB, filler)))]);

async function tarBomb(name: string, size: number) {
  const archive = pack();
  archive.entry({ name, size });
  const [header] = await once(archive, 'data');
  return bomb(size, '\0', header);
}

const layer = (content: Buffer | string) => [url, blob(content).digest];
const descriptor = (content: Buffer) =>
  image([], blob(JSON.stringify({ componentDescriptorLayer: blob(content) })));
const packageOf = async (text: string) => image([blob(await tarOf({ 'package.yaml': text }))]);

const object = 'apiVersion: v1\nkind: A\nmetadata: {name: a}\n';
const multiplying = Array.from({ length: 40 }, (_, n) => `a${n + 1}: &a${n + 1} [*a${n}, *a${n}, *a${n}]`);
const aliasBomb = `a0: &a0 [x]\n${multiplying.join('\n')}`;

function cluster() {
  const resources = [{ name: 'pods', kind: 'Pod', namespaced: true }];
  served.set('/api/v1', JSON.stringify({ kind: 'APIResourceList', groupVersion: 'v1', resources }));
  served.set('limit=500', JSON.stringify({ kind: 'PodList', metadata: { resourceVersion: '1' }, items: [] }));
  return [url];
}

// What, how it is read, the input, the refusal, and the MiB by which the process may grow.
// prettier-ignore
const cases = [
  ["a module's layer without end", 'layer', () => [url, endless.digest], 'limit of 32 MiB', 160],
  ['a gzip bomb as a layer', 'layer', () => layer(bomb(4 * GiB)), 'limit of 32 MiB', 160],
  ['a tar bomb as a layer', 'tarLayer', async () => layer(await tarBomb('a.yaml', 4 * GiB)), 'limit of 32 MiB', 96],
  ['too many objects in a module', 'layer', () => layer(`${object}---\n`.repeat(50_000)), '5000 objects', 96],
  ['aliases that multiply', 'layer', () => layer(aliasBomb), 'aliases add', 96],
  ['a text that aliases repeat', 'layer', () => layer(`a: &a ${'x'.repeat(MiB)}\nb: [${'*a,'.repeat(9000)}]`), 'aliases add', 96],
  ['endless nesting', 'layer', () => layer('['.repeat(MiB)), '200 levels', 96],
  ['a document of nothing but lines', 'layer', () => layer(bomb(32 * MiB, '\n')), 'a document has more', 192],
  ['nothing but empty documents', 'layer', () => layer(bomb(32 * MiB, '---\n')), '100000 documents', 192],
  ['nothing but tiny values', 'layer', () => layer(`${object}a: [${'~,'.repeat(50_000)}]\n---\n`.repeat(300)), '5000000 values', 320],
  ['a long descriptor', 'descriptor', async () => descriptor(await tarOf({ 'component-descriptor.yaml': '#'.repeat(100 * KiB + 1) })), 'limit of 100 KiB', 96],
  ['a bomb before the descriptor', 'descriptor', async () => descriptor(await tarBomb('other', 512 * MiB)), 'limit of 1 MiB', 96],
  ['an OCI manifest without end', 'descriptor', () => [url], 'limit of 4 MiB', 96],
  ['too many layers', 'package', () => image(Array(257).fill(endless)), '256 layers', 96],
  ["a package's layer without end", 'package', () => image([endless]), 'limit of 256 MiB', 448],
  ['a bomb before package.yaml', 'package', async () => image([blob(await tarBomb('other', 4 * GiB))]), 'limit of 1024 MiB', 192],
  ['a bomb as package.yaml', 'package', async () => image([blob(await tarBomb('package.yaml', 201 * MiB))]), 'limit of 200 MiB', 96],
  ['too many objects in a package', 'package', () => packageOf(`${object}---\n`.repeat(50_000)), '5000 objects', 96],
  ['aliases in a package', 'package', () => packageOf(aliasBomb), 'aliases add', 96],
  ["an API server's answer without end", 'answer', cluster, 'larger than 134217728 bytes', 288],
  ['a watch event without end', 'watch', cluster, 'larger than 134217728 bytes', 320],
  ["a watcher's event without end", 'event', () => [], /^HTTP 500$/, 96],
  ['a forwarded certificate of 8 MiB', 'header', () => [], /^HPE_HEADER_OVERFLOW$/, 96],
  ['an admission review without end', 'review', () => [], /^HTTP 413$/, 96],
];

test.each(cases)('%s is refused', async (_what, how, input, refusal, mayGrowMiB) => {
  served.clear();
  const args = [`--max-old-space-size=${Math.min(mayGrowMiB, 192)}`, reader, how, ...(await input())];
  const { stdout, stderr, code } = await run(process.execPath, args);
  expect(code, stderr).toBe(0);
  const { outcome, grewMiB } = JSON.parse(stdout);
  expect(outcome).toMatch(typeof refusal === 'string' ? new RegExp(`^LimitExceeded: .*${refusal}`) : refusal);
  expect(grewMiB).toBeLessThanOrEqual(mayGrowMiB);
});
