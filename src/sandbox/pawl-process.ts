import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { startChild, type Child } from './host/child.js';
import { loopback } from './host/ports.js';
import { noCloud } from './no-cloud.js';
import { answersOk, flagsOf } from './servers/server.js';
import type { RunFlags, Sandbox } from './types.js';

/** The built CLI, whether this file runs from `src` or from `dist`. */
export const pawlBin = fileURLToPath(new URL('../../dist/cli/main.js', import.meta.url));

/** Nothing can listen on port 0. Temporal's default address could be somebody's real server. */
export const nowhere = `${loopback}:0`;

export interface PawlOptions {
  command?: 'run' | 'worker' | 'starter';
  /** Names the log file. */
  name?: string;
  /** Laid over the sandbox's own. */
  flags?: RunFlags;
  /** As typed. They come last, so they win. */
  args?: string[];
  env?: NodeJS.ProcessEnv;
  /** For Node itself, which refuses some of its options in NODE_OPTIONS. */
  nodeArgs?: string[];
}

export interface PawlProcess extends Child {
  /** Resolves once `/readyz` answers, and rejects with the end of the log if the process ends first. */
  ready: Promise<void>;
  metricsUrl: string;
  probeUrl: string;
  logFile: string;
}

/** This process's environment, without whatever would lead Pawl to a real cluster, Temporal, cloud or proxy. */
export const isolatedEnv = (): NodeJS.ProcessEnv => ({
  ...Object.fromEntries(
    Object.entries(process.env).filter(([name]) => !/^(TEMPORAL_|KUBE|(https?|all|grpc)_proxy$)/i.test(name)),
  ),
  ...noCloud,
});

/** Points Pawl, kubectl and Temporal's CLI at a sandbox. */
export const envOf = ({ dir, controlPlane, temporal }: Sandbox): NodeJS.ProcessEnv => ({
  ...noCloud,
  KUBECONFIG: controlPlane.pawlKubeconfigPath,
  // There is no such file. The user's own could add TLS or an API key.
  TEMPORAL_CONFIG_FILE: join(dir, 'temporal.toml'),
  TEMPORAL_ADDRESS: temporal?.address ?? nowhere,
  TEMPORAL_NAMESPACE: temporal?.namespace,
  PAWL_TEMPORAL_UI: temporal?.ui,
});

/** The last value given for a flag, in either spelling. */
function valueIn(args: string[], flag: string): string | undefined {
  const words = args.flatMap((arg) => /^(-[^=]+)=(.*)$/.exec(arg)?.slice(1) ?? arg);
  const index = words.findLastIndex((word) => word === `--${flag}` || word === `-${flag}`);
  return index < 0 ? undefined : words[index + 1];
}

/** Starts Pawl as its users do: a process of its own, told nothing but flags and environment. */
export async function startPawl(sandbox: Sandbox, options: PawlOptions = {}): Promise<PawlProcess> {
  const { command = 'run', name = 'pawl', args: typed = [] } = options;
  const flags: RunFlags = {
    'metrics-bind-address': `${loopback}:${await sandbox.ports.any()}`,
    'health-probe-bind-address': `${loopback}:${await sandbox.ports.any()}`,
    ...sandbox.runFlags,
    // Pawl refuses both ways of naming a registry at once.
    ...(valueIn(typed, 'oci-registry-cred-secret') && { 'oci-registry-host': undefined }),
    ...options.flags,
  };
  const args = [...flagsOf(flags), ...typed];
  const urlOf = (flag: string): string => `http://${loopback}:${valueIn(args, flag)?.split(':').pop()}`;
  const probeUrl = urlOf('health-probe-bind-address');

  sandbox.signal.throwIfAborted();
  const logFile = sandbox.logFile(name);
  const child = startChild({
    name: `pawl ${command}`,
    command: process.execPath,
    args: [...(options.nodeArgs ?? []), pawlBin, command, ...args],
    env: { ...isolatedEnv(), ...envOf(sandbox), ...options.env },
    logFile,
  });
  sandbox.onStop(() => child.stop());

  const hasProbe = valueIn(args, 'health-probe-bind-address') !== '0';
  const ready = child.waitUntil(async () => !hasProbe || answersOk(`${probeUrl}/readyz`), sandbox);
  // A caller may expect it to exit, and look at `exited` alone.
  ready.catch(() => {});
  return { ...child, ready, logFile, probeUrl, metricsUrl: `${urlOf('metrics-bind-address')}/metrics` };
}
