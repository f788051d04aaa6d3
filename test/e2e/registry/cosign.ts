// The real Cosign, with keys of its own and no service of Sigstore's.
import { once } from 'node:events';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { output } from '../../support/cli.js';
import type { World } from '../../support/index.js';
import { cached, fromConda } from '../../support/node/programs.js';

export async function startCosign(world: World) {
  const installed = await cached('cosign-3', (dir) => fromConda(join(dir, 'env'), 'cosign=3'));
  const cwd = join(world.dir, 'cosign');
  await mkdir(cwd);

  /** Whatever is not for loopback ends here. */
  const outside = [];
  const proxy = createServer().on('connect', ({ url }, socket) => (outside.push(url), socket.destroy()));
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  world.onStop(() => void proxy.close());
  const env = { HOME: cwd, COSIGN_PASSWORD: '', HTTPS_PROXY: `http://127.0.0.1:${proxy.address().port}` };
  const cosign = (...args) =>
    output(join(installed, 'env/bin/cosign'), args, { cwd, env: { ...env, NO_PROXY: '', no_proxy: '' } });

  const files = {
    'services.json': { mediaType: 'application/vnd.dev.sigstore.signingconfig.v0.2+json' },
    'root.json': { mediaType: 'application/vnd.dev.sigstore.trustedroot+json;version=0.1' },
    'predicate.json': { reviewed: true },
  };
  for (const [name, content] of Object.entries(files))
    await writeFile(join(cwd, name), JSON.stringify(content));
  const formats = {
    older: ['--new-bundle-format=false', '--use-signing-config=false', '--tlog-upload=false'],
    bundle: ['--signing-config=services.json'],
  };
  const attach = (command, { image, digest }, key, format, ...more) =>
    cosign(
      command,
      '--yes',
      `--key=${key}.key`,
      '--trusted-root=root.json',
      ...formats[format],
      ...more,
      `${image}@${digest}`,
    );

  return {
    outside,
    /** Resolves with the public key. */
    async newKey(name) {
      await cosign('generate-key-pair', `--output-key-prefix=${name}`);
      return readFile(join(cwd, `${name}.pub`), 'utf8');
    },
    sign: (release, key, format) => attach('sign', release, key, format),
    attest: (release, key, format, type) =>
      attach('attest', release, key, format, '--predicate=predicate.json', `--type=${type}`),
  };
}
