// The images of a shoot, assembled from the sandbox's binaries. Like the official ones, they have no shell.
import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { digestOf } from '../../../src/lib/digest.js';
import {
  findBinaries,
  findKubernetesBinary,
  kubernetesVersionOf,
} from '../../../src/sandbox/host/binaries.js';
import { output } from '../cli.js';
import { pauseImage, pushBusybox, pushImage, startImageRegistry } from './images.js';
import { cache, cached, type Programs } from './programs.js';

/** A module's stand-in: busybox and kubectl. */
export const toolsImage = 'stand-in.invalid/tools:1';

interface Recipe {
  image: string;
  /** Files of this machine, by their paths in the image. The first is the entry point. */
  files: Record<string, string>;
  /** Further files, with their content. */
  texts?: Record<string, string>;
  user?: string;
}

/** The shared libraries of these programs, where the loader looks for them. */
export async function librariesOf({ debian, env }: Programs, ...programs: string[]) {
  const listed = await output('ldd', programs, { env });
  const files = [...listed.matchAll(/(\/\S+) \(0x/g)].map(([, file]) => file);
  return Object.fromEntries(files.map((file) => [file.replace(debian, '').slice(1), file]));
}

/** Debian's iptables and nft, which kube-proxy calls. */
async function packetFilters(programs: Programs) {
  const [nft, iptables] = ['nft', 'xtables-nft-multi'].map((name) => join(programs.debian, 'usr/sbin', name));
  const names = ['iptables', 'ip6tables'].flatMap((name) => [name, `${name}-save`, `${name}-restore`]);
  const extensions = (await output('find', [programs.debian, '-path', '*/xtables/lib*.so'])).split('\n');
  return {
    'usr/sbin/nft': nft,
    ...Object.fromEntries(names.map((name) => [`usr/sbin/${name}`, iptables])),
    ...Object.fromEntries(extensions.map((file) => [file.slice(programs.debian.length + 1), file])),
    ...(await librariesOf(programs, nft, iptables, ...extensions)),
  };
}

async function kubernetesRecipes(programs: Programs, minor: string): Promise<Recipe[]> {
  // conda-forge's builds need no library, but do name the loader.
  const loader = await librariesOf(programs, '/bin/true');
  const filters = await packetFilters(programs);
  const names = ['kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kube-proxy'] as const;
  const version = await kubernetesVersionOf(await findKubernetesBinary(names[0], minor));
  return Promise.all(
    names.map(async (name) => ({
      image: `registry.k8s.io/${name}:v${version}`,
      files: {
        [`usr/local/bin/${name}`]: await findKubernetesBinary(name, minor),
        ...(name === 'kube-proxy' ? filters : loader),
      },
      // Without it nft lists protocols by number, and a restarted kube-proxy takes its own rules for stale ones.
      texts: { 'etc/protocols': 'tcp 6 TCP\nudp 17 UDP\n' },
      user: '0',
    })),
  );
}

async function recipesFor(programs: Programs, minors: string[]): Promise<Recipe[]> {
  const { etcd, kubectl } = await findBinaries();
  return [
    ...(await Promise.all(minors.map((minor) => kubernetesRecipes(programs, minor)))).flat(),
    {
      image: 'registry.k8s.io/etcd:3.5.21-0',
      files: { 'usr/local/bin/etcd': etcd, 'usr/local/bin/etcdctl': join(dirname(etcd), 'etcdctl') },
    },
    {
      image: 'registry.k8s.io/coredns/coredns:v1.12.1',
      files: { coredns: join(cache, 'node-coredns/env/bin/coredns') },
    },
    {
      image: toolsImage,
      files: { busybox: join(programs.debian, 'bin/busybox'), 'usr/local/bin/kubectl': kubectl },
    },
  ];
}

/** As much of Pawl's image as a restore needs. */
export const pawlImage = 'images.test/pawl:1';

async function push(registryUrl: string, { image, files, texts, user }: Recipe) {
  const contents = Object.entries(files).map(async ([name, file]) => [name, await readFile(file)]);
  const all = { ...Object.fromEntries(await Promise.all(contents)), ...texts, 'tmp/': '' };
  await pushImage(registryUrl, image, all, [`/${Object.keys(files)[0]}`], user);
}

async function pushPawl(programs: Programs, registryUrl: string) {
  const own = await output('find', ['package.json', 'dist', 'node_modules/commander/', '-type', 'f']);
  const files = {
    'usr/local/bin/node': process.execPath,
    ...(await librariesOf(programs, process.execPath)),
    ...Object.fromEntries(own.split('\n').map((file) => [join('opt/pawl', file), file])),
  };
  const command = "#!/usr/local/bin/node\nimport('/opt/pawl/dist/cli/main.js');";
  await push(registryUrl, { image: pawlImage, files, texts: { 'usr/local/bin/pawl': command } });
}

/** A registry with every image that a shoot of these minor versions runs. All but Pawl's are assembled once. */
export async function startShootRegistry(programs: Programs, minors: string[]) {
  const recipes = await recipesFor(programs, minors);
  const stocked = await cached(`shoot-images-${digestOf(recipes)}`, async (dir) => {
    const registry = await startImageRegistry(programs);
    try {
      await pushBusybox(programs, registry.url, pauseImage);
      for (const recipe of recipes) await push(registry.url, recipe);
      await output('mv', [join(registry.dir, 'docker'), dir]);
    } finally {
      await registry.stop();
    }
  });
  const registry = await startImageRegistry(programs, stocked);
  await pushPawl(programs, registry.url);
  return registry;
}
