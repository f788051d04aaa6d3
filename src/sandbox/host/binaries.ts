import { execFile } from 'node:child_process';
import { accessSync, constants, existsSync, statSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { delimiter, join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { PawlError } from '../../support/errors.js';
import { startChild } from './child.js';
import { tryLock } from './lock.js';
import { isSandboxTool } from './tools.js';

export const kubernetesMinor = '1.34';

const packageOf = {
  etcd: 'etcd=3.4',
  temporal: 'temporalio-cli=1.7',
  'kube-apiserver': `kubernetes-server=${kubernetesMinor}`,
  'kube-controller-manager': `kubernetes-server=${kubernetesMinor}`,
  'kube-scheduler': `kubernetes-server=${kubernetesMinor}`,
  kubectl: `kubernetes-client=${kubernetesMinor}`,
};

/** For slow suites and benchmarks. The sandbox needs none of them, so each is fetched only when asked for. */
const toolPackageOf = { helm: 'kubernetes-helm=4.2' };

export type Program = keyof typeof packageOf;
export type Binaries = Record<Program, string>;

export interface FindOptions {
  /** Gives PATH and the cache folder. Default: this process's. */
  env?: NodeJS.ProcessEnv;
  signal?: AbortSignal;
  /** Called before a download, which can take minutes. */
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

const cacheDir = (env: NodeJS.ProcessEnv): string =>
  resolve(env.PAWL_CACHE_DIR || join(env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'pawl'));

function findInstaller(env: NodeJS.ProcessEnv, spec: string): string {
  const installer = ['micromamba', 'mamba', 'conda'].map((name) => onPath(name, env)).find(Boolean);
  if (installer) return installer;
  const tool = Object.entries(toolPackageOf).find(([, each]) => each === spec)?.[0];
  throw new PawlError(
    'MissingBinaries',
    `${tool ? '' : 'the sandbox runs real servers, and '}${spec.replace('=', ' ')} is not installed. Either ` +
      'install micromamba (https://mamba.readthedocs.io), mamba or conda, and Pawl fetches all that it needs ' +
      `from conda-forge, or put these on PATH: ${tool ?? Object.keys(packageOf).join(', ')}.`,
  );
}

/** Installs one package once, whoever else is asking, and answers its `bin` folder. */
async function fetchPackage(spec: string, options: FindOptions): Promise<string> {
  const { env = process.env, signal, progress } = options;
  const dir = join(cacheDir(env), spec.replace('=', '-'));
  const prefix = join(dir, 'env');
  // Written last, so an interrupted install is never taken for a whole one.
  const complete = join(dir, 'complete');

  while (!existsSync(complete)) {
    const command = findInstaller(env, spec);
    await mkdir(dir, { recursive: true });
    const lock = await tryLock(dir);
    if (!lock) {
      await sleep(250, undefined, { signal });
      continue;
    }
    try {
      if (existsSync(complete)) break;
      progress?.(`Fetching ${spec} from conda-forge into ${dir} (once)`);
      await rm(prefix, { recursive: true, force: true });
      const args = ['create', '--yes', '--prefix', prefix, '--override-channels', '-c', 'conda-forge', spec];
      const install = startChild({ command, args, env, logFile: join(dir, 'install.log') });
      await install.waitUntil(async () => !install.isRunning(), { signal, ms: 30 * 60_000 });
      if ((await install.exited).code !== 0) throw install.failure(`could not install ${spec}`);
      await writeFile(complete, '');
    } finally {
      await lock.release();
    }
  }
  return join(prefix, 'bin');
}

/** Each program from PATH, else from conda-forge. */
export async function findBinaries(options: FindOptions = {}): Promise<Binaries> {
  const found: Record<string, string> = {};
  for (const [name, spec] of Object.entries(packageOf)) {
    found[name] = onPath(name, options.env) ?? join(await fetchPackage(spec, options), name);
  }
  return found as Binaries;
}

/** From PATH, else from conda-forge. */
export async function findTool(name: keyof typeof toolPackageOf, options: FindOptions = {}): Promise<string> {
  return onPath(name, options.env) ?? join(await fetchPackage(toolPackageOf[name], options), name);
}

/** Such as `1.34.3`. */
export async function kubernetesVersionOf(binary: string): Promise<string> {
  const { stdout } = await promisify(execFile)(binary, ['--version']);
  return /\d+\.\d+\.\d+/.exec(stdout)?.[0] ?? stdout.trim();
}

/** A Kubernetes server program of one particular minor version, such as `1.33`. */
export async function findKubernetesBinary(
  name: Program & `kube-${string}`,
  minor: string,
  options: FindOptions = {},
): Promise<string> {
  if (!/^\d+\.\d+$/.test(minor)) {
    throw new PawlError('InvalidVersion', `"${minor}" is not a minor version, such as ${kubernetesMinor}`);
  }
  const local = onPath(name, options.env);
  if (local && (await kubernetesVersionOf(local)).startsWith(`${minor}.`)) return local;
  return join(await fetchPackage(`kubernetes-server=${minor}`, options), name);
}
