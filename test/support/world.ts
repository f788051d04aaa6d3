import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { progressQuery, type Progress } from '../../src/engine/operation.js';
import type { KubeClient } from '../../src/lib/kube/types.js';
import { installCrds } from '../../src/process/install.js';
import { tailOf } from '../../src/sandbox/host/child.js';
import { loopback } from '../../src/sandbox/host/ports.js';
import { addKyma, setAccess, type KymaOptions } from '../../src/sandbox/kymas.js';
import { addModule, releaseModule, type ModuleOptions } from '../../src/sandbox/modules/catalog.js';
import { envOf, startPawl, type PawlOptions, type PawlProcess } from '../../src/sandbox/pawl-process.js';
import { startSandbox } from '../../src/sandbox/sandbox.js';
import type { Cluster } from '../../src/sandbox/servers/cluster.js';
import { standIns } from '../../src/sandbox/stand-ins.js';
import type { RunFlags, Sandbox, StandIn } from '../../src/sandbox/types.js';
import { pawl, run, type RunOptions } from './cli.js';
import { failures } from './failures.js';
import { histories } from './histories.js';
import { upstream } from './upstream.js';

export interface WorldOptions {
  /** Default 1. */
  runtimes?: number;
  /** In-memory runtimes. Default none. */
  simulated?: number;
  /** Default true. */
  temporal?: boolean;
  /** Starts the controllers at once. By default a cluster gets them with its first workload or volume claim. */
  garbageCollector?: boolean;
  /** With false no controller or kubelet ever runs, so every status is the test's to write. */
  controllers?: boolean;
  /** `upstream` installs Lifecycle Manager's CRDs, and ours for the other kinds. Default `ours`. */
  crds?: 'ours' | 'upstream' | 'none' | ((client: KubeClient) => Promise<unknown>);
  /** Optional stand-ins by name, and any of the test's own. */
  standIns?: (string | StandIn)[];
  apiServerArgs?: string[];
  temporalSettings?: Record<string, number | boolean>;
}

export interface TestPawlOptions extends Omit<PawlOptions, 'flags' | 'args'> {
  flags?: RunFlags | string[];
}

export type World = Awaited<ReturnType<typeof startWorld>>;

const impatientFlags: RunFlags = {
  'failure-base-delay': '200ms',
  'failure-max-delay': '2s',
  'module-upgrade-rollout-max-delay': '0',
  'workload-failure-after': '1s',
};

const installers = {
  ours: (client: KubeClient) => installCrds(client),
  upstream: (client: KubeClient) =>
    installCrds(client, upstream('kyma/crds')).then(() => installCrds(client)),
  none: async () => {},
};

function chooseStandIns({ standIns: asked = [], crds }: WorldOptions): StandIn[] {
  const unknown = asked.find(
    (each) => typeof each === 'string' && !standIns.some(({ name }) => name === each),
  );
  if (unknown) throw new Error(`there is no stand-in named ${unknown}`);
  const listed = standIns
    .filter(({ name, optional }) => !optional || asked.includes(name))
    .map((standIn) => (crds === 'none' ? { ...standIn, seed: undefined } : standIn));
  return [...asked.filter((each) => typeof each !== 'string'), ...listed];
}

async function connectTemporal({ temporal, onStop }: Sandbox) {
  if (!temporal) return undefined;
  const { Client, Connection } = await import('@temporalio/client');
  const connection = await Connection.connect({ address: temporal.address, connectTimeout: 60_000 });
  onStop(() => connection.close());
  return { ...temporal, client: new Client({ connection, namespace: temporal.namespace }) };
}

function pawlStarter(sandbox: Sandbox, started: PawlProcess[]) {
  let count = 0;
  let listening: Promise<PawlProcess> | undefined;

  return async function start({ flags = {}, ...options }: TestPawlOptions = {}): Promise<PawlProcess> {
    const name = `pawl-${++count}`;
    const launch = async (own: RunFlags = {}) => {
      const [given, args] = Array.isArray(flags) ? [{}, flags] : [flags, []];
      const all = { ...impatientFlags, ...own, ...given };
      const process = await startPawl(sandbox, { name, ...options, flags: all, args });
      started.push(process);
      return process;
    };
    if (options.command === 'worker') return launch();

    // Runtimes dial one address. A second starter gets another, as if the first took all the traffic.
    const holder = listening;
    const next = (async () => {
      if (!(await holder)?.isRunning()) return launch();
      return launch({ 'kyma-skr-listener-bind-address': `${loopback}:${await sandbox.ports.any()}` });
    })();
    listening = next.then(async (process) => ((await holder)?.isRunning() ? holder! : process));
    return next;
  };
}

/** Real servers and the stand-ins, without Pawl. Start one in `beforeAll`, and `stop` it in `afterAll`. */
export async function startWorld(options: WorldOptions = {}) {
  const { runtimes = 1, garbageCollector, crds = 'ours', apiServerArgs } = options;
  const dir = await mkdtemp(join(tmpdir(), 'pawl-test-'));
  const sandbox = await startSandbox({
    ...{ dir, runtimes, apiServerArgs, audit: true },
    controllers: options.controllers === false ? 'none' : garbageCollector ? 'at-once' : 'on-demand',
    simulated: options.simulated,
    temporalSettings: options.temporalSettings,
    temporal: options.temporal === false ? 'none' : 'free-ports',
    standIns: chooseStandIns(options),
    install: typeof crds === 'function' ? crds : installers[crds],
    crashed: (_name, error) => console.error(error.message),
  });
  const { client } = sandbox.controlPlane;
  const temporal = (await connectTemporal(sandbox))!;

  const started: PawlProcess[] = [];
  const explain = () =>
    [
      `The logs are kept in ${join(dir, 'logs')}`,
      ...started.slice(-2).map((each) => `The end of ${each.logFile}:\n${tailOf(each.logs(), 25)}`),
    ].join('\n');
  failures.explainers.add(explain);

  return {
    ...sandbox,
    temporal,

    /** With no runtime there is no access Secret; text is used as the kubeconfig. */
    async addKyma(name: string, runtime?: Pick<Cluster, 'pawlKubeconfig'> | string, kyma?: KymaOptions) {
      const kubeconfig = typeof runtime === 'string' ? runtime : runtime?.pawlKubeconfig;
      if (kubeconfig !== undefined) await setAccess(client, name, kubeconfig);
      return addKyma(client, name, kyma);
    },
    setAccess: (kymaName: string, kubeconfig: string) => setAccess(client, kymaName, kubeconfig),
    addModule: (module: ModuleOptions) => addModule(client, sandbox.registry.url, module),
    releaseModule: (module: ModuleOptions) => releaseModule(client, module),

    /** Resolves once the process exists. Await its `ready` if the test needs more. */
    startPawl: pawlStarter(sandbox, started),
    pawl: (args: string[], given: RunOptions = {}) =>
      pawl(args, { ...given, env: { ...envOf(sandbox), ...given.env } }),
    kubectl: (cluster: { kubeconfigPath: string }, args: string[], given?: RunOptions) =>
      run(
        sandbox.binaries.kubectl,
        ['--kubeconfig', cluster.kubeconfigPath, '--cache-dir', join(dir, 'kubectl-cache'), ...args],
        given,
      ),

    progress: (workflowId: string) =>
      temporal.client.workflow.getHandle(workflowId).query<Progress>(progressQuery),
    histories: (workflowId?: string) => histories(temporal.client, workflowId),

    async stop() {
      failures.explainers.delete(explain);
      await Promise.all(started.map((each) => each.stop('SIGKILL')));
      await sandbox.stop();
      if (!failures.seen && !process.env.PAWL_KEEP_LOGS) await rm(dir, { recursive: true, force: true });
    },
  };
}
