import { execFile } from 'node:child_process';
import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { PawlError } from '../../lib/errors.js';
import { startChild } from './child.js';
import { download } from './download.js';
import { tryLock } from './lock.js';
import { fromMirror, noDownload, releaseOf } from './releases.js';
import { isSandboxTool } from './tools.js';

const kubernetesMinor = '1.34';

const packageOf = {
  etcd: 'etcd=3.4',
  temporal: 'temporalio-cli=1.7',
  'kube-apiserver': `kubernetes-server=${kubernetesMinor}`,
  'kube-controller-manager': `kubernetes-server=${kubernetesMinor}`,
  'kube-scheduler': `kubernetes-server=${kubernetesMinor}`,
  kubectl: `kubernetes-client=${kubernetesMinor}`,
};

/** For slow suites and benchmarks. The sandbox needs none of them, so each is fetched only when asked for. */
const toolPackageOf = {
  etcdctl: packageOf.etcd,
  weed: 'seaweedfs=4.18',
  helm: 'kubernetes-helm=4.2',
  kubelet: `kubernetes-server=${kubernetesMinor}`,
  'kube-proxy': `kubernetes-server=${kubernetesMinor}`,
};

/** etcd 3.4 refuses to start on arm64 without this. */
export const etcdEnv: NodeJS.ProcessEnv = process.arch === 'arm64' ? { ETCD_UNSUPPORTED_ARCH: 'arm64' } : {};

export type Program = keyof typeof packageOf;
export type Binaries = Record<Program, string>;

export interface FindOptions {
  /** Gives PATH, the cache folder and the mirror. Default: this process's. */
  env?: NodeJS.ProcessEnv;
  signal?: AbortSignal;
  /** Called before and during a download, which can take minutes. */
  progress?: (message: string) => void;
}

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile() && !isSandboxTool(file);
  } catch {
    return false;
  }
}

/** Never a sandbox's own command of that name: it only calls the real one, and is written again on resuming. */
export const onPath = (name: string, env = process.env): string | undefined =>
  (env.PATH ?? '')
    .split(delimiter)
    .filter(Boolean)
    .map((dir) => resolve(dir, name))
    .find(isProgram);

export const cacheDir = (env: NodeJS.ProcessEnv): string =>
  resolve(env.PAWL_CACHE_DIR || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'pawl'));

/** Calls `make` unless `file` exists, and in one process at a time, so that each thing is fetched once. */
async function ensure(file: string, options: FindOptions, make: () => Promise<void>): Promise<void> {
  const dir = dirname(file);
  await mkdir(dir, { recursive: true });
  for (let attempt = 0; !existsSync(file); attempt++) {
    const lock = await tryLock(dir);
    if (!lock) {
      if (attempt === 0) options.progress?.(`Waiting for another process to fill ${dir}`);
      await sleep(250, undefined, { signal: options.signal });
      continue;
    }
    try {
      if (!existsSync(file)) await make();
    } finally {
      await lock.release();
    }
  }
}

async function installPackage(
  command: string,
  spec: string,
  dir: string,
  options: FindOptions,
): Promise<void> {
  const { env = process.env, signal, progress } = options;
  const prefix = join(dir, 'env');
  progress?.(`Fetching ${spec} from conda-forge into ${dir} (once)`);
  await rm(prefix, { recursive: true, force: true });
  const args = ['create', '--yes', '--prefix', prefix, '--override-channels', '-c', 'conda-forge', spec];
  const install = startChild({ command, args, env, logFile: join(dir, 'install.log') });
  await install.waitUntil(async () => !install.isRunning(), { signal, ms: 30 * 60_000 });
  if ((await install.exited).code !== 0) throw install.failure(`could not install ${spec}`);
  // Written last, so an interrupted install is never taken for a whole one.
  await writeFile(join(dir, 'complete'), '');
}

/** From the cache, else from conda-forge, else, with no installer on PATH, from the program's makers. */
async function fetchProgram(name: string, spec: string, options: FindOptions): Promise<string> {
  const { env = process.env, signal, progress } = options;
  const packageDir = join(cacheDir(env), spec.replace('=', '-'));
  const [complete, installed] = [join(packageDir, 'complete'), join(packageDir, 'env', 'bin', name)];
  if (existsSync(complete)) return installed;

  const release = releaseOf(name, spec.replace(/.*=/, ''));
  const downloaded = release && join(cacheDir(env), 'downloads', `${name}-${release.version}`, name);
  if (downloaded && existsSync(downloaded)) return downloaded;

  const installer = ['micromamba', 'mamba', 'conda'].map((each) => onPath(each, env)).find(Boolean);
  if (installer) {
    await ensure(complete, options, () => installPackage(installer, spec, packageDir, options));
    return installed;
  }

  if (!downloaded) throw noDownload(name, spec);
  await ensure(downloaded, options, () => {
    const source = fromMirror(release, env.PAWL_DOWNLOAD_MIRROR);
    progress?.(`Downloading ${source.url} into ${dirname(downloaded)} (once)`);
    return download(source, downloaded, { signal, progress });
  });
  return downloaded;
}

/** Each program from PATH, or else fetched. */
export async function findBinaries(options: FindOptions = {}): Promise<Binaries> {
  const found: Record<string, string> = {};
  for (const [name, spec] of Object.entries(packageOf)) {
    found[name] = onPath(name, options.env) ?? (await fetchProgram(name, spec, options));
  }
  return found as Binaries;
}

/** From PATH, or else fetched. */
export async function findTool(name: keyof typeof toolPackageOf, options: FindOptions = {}): Promise<string> {
  return onPath(name, options.env) ?? fetchProgram(name, toolPackageOf[name], options);
}

/** Such as `1.34.3`. */
export async function kubernetesVersionOf(binary: string): Promise<string> {
  const { stdout } = await promisify(execFile)(binary, ['--version']);
  return /\d+\.\d+\.\d+/.exec(stdout)?.[0] ?? stdout.trim();
}

/** A Kubernetes server program of one particular minor version, such as `1.33`. */
export async function findKubernetesBinary(
  name: (Program & `kube-${string}`) | 'kubelet' | 'kube-proxy',
  minor: string,
  options: FindOptions = {},
): Promise<string> {
  if (!/^\d+\.\d+$/.test(minor)) {
    throw new PawlError('InvalidVersion', `"${minor}" is not a minor version, such as ${kubernetesMinor}`);
  }
  const local = onPath(name, options.env);
  if (local && (await kubernetesVersionOf(local)).startsWith(`${minor}.`)) return local;
  return fetchProgram(name, `kubernetes-server=${minor}`, options);
}
