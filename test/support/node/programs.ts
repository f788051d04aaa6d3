// The programs that a real node needs besides the sandbox's. They are fetched once, into Pawl's cache.
import { existsSync } from 'node:fs';
import { mkdir, readdir, rename, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { cacheDir, findBinaries, findTool } from '../../../src/sandbox/host/binaries.js';
import { output } from '../cli.js';

export const cache = cacheDir(process.env);

const debianPackages = [
  ...['containerd', 'runc', 'containernetworking-plugins', 'nftables', 'conntrack', 'iproute2', 'procps'],
  ...['busybox-static', 'buildah', 'debootstrap', 'docker-registry'],
];

/** A folder in the cache, which `fill` makes if it is not there. */
export async function cached(name: string, fill: (dir: string) => Promise<unknown>) {
  const dir = join(cache, name);
  if (existsSync(dir)) return dir;
  const partial = `${dir}.partial`;
  await rm(partial, { recursive: true, force: true });
  await mkdir(partial, { recursive: true });
  await fill(partial);
  await rename(partial, dir);
  return dir;
}

export const fromConda = (prefix: string, spec: string) =>
  output('micromamba', ['create', '-qy', '-p', prefix, '--override-channels', '-c', 'conda-forge', spec]);

/** With the libraries that this machine lacks. Unpacked, because installing them would start services. */
export const unpackDebian = (name: string, packages: string[]) =>
  cached(name, async (dir) => {
    const debs = join(dir, 'debs');
    await mkdir(join(debs, 'partial'), { recursive: true });
    await output('apt-get', ['update', '-qq']);
    await output('apt-get', [
      ...['install', '-qqy', '--download-only', '--reinstall', '--no-install-recommends'],
      ...['-o', `Dir::Cache::archives=${debs}`, ...packages],
    ]);
    for (const file of await readdir(debs))
      if (file.endsWith('.deb')) await output('dpkg-deb', ['-x', join(debs, file), dir]);
    await rm(debs, { recursive: true });
  });

export const librariesIn = (root: string) =>
  ['usr/lib', 'lib'].flatMap((lib) => ['x86_64', 'aarch64'].map((cpu) => `${root}/${lib}/${cpu}-linux-gnu`));

export async function nodePrograms() {
  const [debian, coredns, binaries, ...tools] = await Promise.all([
    unpackDebian('node-debian', debianPackages),
    cached('node-coredns', (dir) => fromConda(join(dir, 'env'), 'coredns')),
    findBinaries(),
    ...['helm', 'kubelet', 'kube-proxy'].map((name) => findTool(name)),
  ]);
  const path = [
    ...['usr/bin', 'usr/sbin', 'bin', 'sbin'].map((each) => join(debian, each)),
    join(coredns, 'env/bin'),
    ...new Set([...Object.values(binaries), ...tools].map(dirname)),
    process.env.PATH,
  ];
  return { debian, env: { PATH: path.join(':'), LD_LIBRARY_PATH: librariesIn(debian).join(':') } };
}

export type Programs = Awaited<ReturnType<typeof nodePrograms>>;
