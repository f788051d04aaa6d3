// No image can be pulled from the internet, so tests make theirs and serve them from a real registry.
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { pack } from 'tar-stream';
import { startChild } from '../../../src/sandbox/host/child.js';
import { loopback, Ports } from '../../../src/sandbox/host/ports.js';
import { manifestType } from '../../../src/lib/oci/push.js';
import { pusherFor } from '../../../src/sandbox/registry/push.js';
import { answersOk } from '../../../src/sandbox/servers/server.js';
import { output } from '../cli.js';
import type { Programs } from './programs.js';

export const pauseImage = 'images.test/pause:1';

/** Debian's `docker-registry` on loopback. It starts with a copy of what another left in `stocked`. */
export async function startImageRegistry({ env }: Programs, stocked?: string) {
  const dir = await mkdtemp(join(tmpdir(), 'pawl-registry-'));
  // The registry never changes a stored blob, so links will do.
  if (stocked) await output('cp', ['-rs', join(stocked, 'docker'), dir]);
  const ports = new Ports();
  const port = await ports.any();
  const config = {
    ...{ version: 0.1, log: { level: 'error', accesslog: { disabled: true } } },
    storage: { filesystem: { rootdirectory: dir } },
    http: { addr: `${loopback}:${port}`, relativeurls: true },
  };
  await writeFile(join(dir, 'config.json'), JSON.stringify(config));
  const server = startChild({
    ...{ command: 'docker-registry', args: ['serve', join(dir, 'config.json')] },
    ...{ env, logFile: join(dir, 'registry.log') },
  });
  const url = `http://${loopback}:${port}`;
  await server.waitUntil(() => answersOk(url));
  return {
    ...{ port, url, dir },
    async stop() {
      await server.stop('SIGKILL');
      await ports.release();
      await rm(dir, { recursive: true, force: true });
    },
  };
}

/** An image's name without its host, which is how the registry knows it. */
export const pathOf = (image: string) => image.slice(image.indexOf('/') + 1);

/** Pushes an image of one layer. Every file is executable, and a name that ends with `/` is a folder for all. */
export async function pushImage(
  registryUrl: string,
  image: string,
  files: Record<string, Buffer | string>,
  entrypoint: string[],
  user = '65532:65532',
) {
  const archive = pack();
  for (const [name, content] of Object.entries(files)) {
    const kind = name.endsWith('/') ? { type: 'directory', mode: 0o1777 } : { mode: 0o755 };
    archive.entry({ name, mtime: new Date(0), ...kind }, content);
  }
  archive.finalize();
  const [repository, tag] = pathOf(image).split(':');
  const pusher = pusherFor(registryUrl, repository);
  const layer = await pusher.blob('application/vnd.oci.image.layer.v1.tar', await buffer(archive));
  const config = await pusher.blob(
    'application/vnd.oci.image.config.v1+json',
    JSON.stringify({
      ...{ os: 'linux', architecture: process.arch.replace('x64', 'amd64') },
      config: { Entrypoint: entrypoint, User: user, WorkingDir: '/' },
      rootfs: { type: 'layers', diff_ids: [layer.digest] },
    }),
  );
  await pusher.manifest({ mediaType: manifestType, config, layers: [layer] }, tag);
}

/** An image that runs a line of shell. By default it waits until it is told to stop. */
export async function pushBusybox(
  { debian }: Programs,
  registryUrl: string,
  image: string,
  script = 'trap exit TERM; /busybox sleep 86400 & wait',
) {
  const busybox = await readFile(join(debian, 'bin/busybox'));
  await pushImage(registryUrl, image, { busybox }, ['/busybox', 'sh', '-c', script]);
}
