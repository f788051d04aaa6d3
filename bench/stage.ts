import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { scheduleIdOf } from '../src/engine/temporal/schedules.js';
import { loopback } from '../src/sandbox/host/ports.js';
import { type PawlProcess, startPawl } from '../src/sandbox/pawl-process.js';
import { type SandboxOptions, startSandbox } from '../src/sandbox/sandbox.js';
import { standIns } from '../src/sandbox/stand-ins.js';
import type { RunFlags } from '../src/sandbox/types.js';
import type { SweepResult } from '../src/workflows/runner/sweep.js';
import {
  installLifecycleManagerCrds,
  startLifecycleManager,
} from '../test/e2e/peers/lifecycle-manager-process.js';
import type { Options } from './report.js';
import { cpuSecondsOf, cpuSecondsOfAll, peakMiBOf, totalOf } from './usage.js';

export type Stage = Awaited<ReturnType<typeof startStage>>;
type Layout = Partial<Pick<SandboxOptions, 'runtimes' | 'simulated' | 'audit'>> & {
  packages?: boolean;
  shoots?: boolean;
  /** The control plane gets Lifecycle Manager's CRDs. */
  lifecycleManager?: boolean;
};

/** Releases are not spread over time. The sweep runs on its default schedule. */
const benchFlags: RunFlags = { 'module-upgrade-rollout-max-delay': '0' };

/** So that none of Lifecycle Manager's own limits holds it back. */
const unlimited: RunFlags = Object.fromEntries(
  [
    ...['k8s-client-qps', 'k8s-client-burst', 'k8s-skr-client-qps', 'k8s-skr-client-burst'],
    ...['rate-limiter-frequency', 'rate-limiter-burst'],
  ].map((flag) => [flag, 10_000]),
);

async function startStage(dir: string, options: Options, layout: Layout) {
  const sandbox = await startSandbox({
    ...{ dir, runtimes: 0, controllers: 'on-demand', temporal: 'free-ports', ...layout },
    install: layout.lifecycleManager ? installLifecycleManagerCrds : undefined,
    standIns: standIns.filter(({ name, optional }) => !optional || layout[name as 'packages' | 'shoots']),
    crashed(_name, error) {
      throw error;
    },
  });
  const connection = await Connection.connect({ address: sandbox.temporal!.address });
  sandbox.onStop(() => connection.close());
  const client = new Client({ connection });
  /** Pawl's two processes, or Lifecycle Manager's one. */
  let manager: Record<string, Pick<PawlProcess, 'pid' | 'stop'>> = {};

  async function stopManager(signal?: NodeJS.Signals) {
    await Promise.all(Object.values(manager).map((each) => each.stop(signal)));
    manager = {};
  }

  return {
    ...sandbox,
    client,
    stopManager,
    runsPawl: () => Object.keys(manager).some((name) => name.startsWith('worker')),
    peakMiB: () => Object.values(manager).reduce((sum, { pid }) => sum + peakMiBOf(pid), 0),

    /** A starter and one worker for each shard, as they are deployed. */
    async startPawl(more: RunFlags = {}, env: NodeJS.ProcessEnv = {}, shards = ['']) {
      const flags = { ...benchFlags, ...more, ...options.flags };
      const start = async (command: 'starter' | 'worker', shard: string) => {
        const nodeArgs = options.profile
          ? ['--cpu-prof', `--cpu-prof-dir=${join(options.profile, command)}`]
          : [];
        // Runtimes dial the first.
        const listener = shard !== shards[0] && {
          'kyma-skr-listener-bind-address': `${loopback}:${await sandbox.ports.any()}`,
        };
        const own = { ...flags, ...(shard && { shard }), ...listener };
        return startPawl(sandbox, { command, name: command + shard, flags: own, env, nodeArgs });
      };
      await stopManager();
      const pawl: Record<string, PawlProcess> = {};
      for (const shard of shards)
        for (const command of ['starter', 'worker'] as const)
          pawl[command + shard] = await start(command, shard);
      manager = pawl;
      await Promise.all(Object.values(pawl).map(({ ready }) => ready));
    },

    /** A Pawl that is started later takes over, with the same issuer and gateway. */
    async startLifecycleManager(atOnce: number, more: RunFlags = {}) {
      await stopManager();
      const widths = {
        'max-concurrent-kyma-reconciles': atOnce,
        'max-concurrent-manifest-reconciles': atOnce,
      };
      const started = await startLifecycleManager(sandbox, {
        ...benchFlags,
        ...unlimited,
        ...widths,
        ...more,
      });
      Object.assign(sandbox.runFlags, started.flags);
      manager = { lifecycleManager: started };
    },

    /** Temporal's CPU is Pawl's alone, so it is off while others are measured. */
    async withoutTemporal(work: () => Promise<unknown>) {
      await sandbox.temporal!.stop();
      await work();
      await stopManager();
      await sandbox.temporal!.start();
    },

    /** Seconds so far. The benchmark's own process plays the simulated runtimes and the kubelets. */
    cpu: (): Record<string, number> => ({
      all: cpuSecondsOfAll(),
      ...Object.fromEntries(Object.entries(manager).map(([name, { pid }]) => [name, cpuSecondsOf(pid)])),
      ...(sandbox.temporal!.pid() && { temporal: cpuSecondsOf(sandbox.temporal!.pid()) }),
      controlPlane: cpuSecondsOf(sandbox.controlPlane.pid()),
      ...(sandbox.runtimes.length > 0 && {
        runtimes: sandbox.runtimes.reduce((sum, { pid }) => sum + cpuSecondsOf(pid()), 0),
      }),
      etcd: cpuSecondsOf(sandbox.etcd.pid()),
      standIns: cpuSecondsOf(process.pid),
    }),

    /** So far, as the servers count them. Heartbeats are actions too. */
    async counts(): Promise<Record<string, number>> {
      const temporal = await (await fetch(sandbox.temporal!.metrics)).text();
      const api = await sandbox.controlPlane.client.request<string>({ path: '/metrics' });
      return {
        actions: totalOf(temporal, /^action\{.*namespace="default"/),
        heartbeats: totalOf(temporal, /^action\{.*Heartbeat.*namespace="default"/),
        reads: totalOf(api, /^apiserver_request_total\{.*verb="(GET|LIST)"/),
        writes: totalOf(api, /^apiserver_request_total\{.*verb="(APPLY|PATCH|POST|PUT|DELETE)"/),
      };
    },

    async sweep(taskQueue = 'pawl') {
      const { failedBatches, signalled } = (await client.workflow.execute('sweep', {
        taskQueue,
        workflowId: `bench-sweep-${crypto.randomUUID()}`,
        args: [{ kind: 'kyma' }],
      })) as SweepResult;
      if (failedBatches > 0) throw new Error(`${failedBatches} of a sweep's batches failed`);
      return { signalled };
    },

    async pauseSchedules() {
      for (const kind of ['kyma', 'rollout'])
        while (
          !(await client.schedule
            .getHandle(scheduleIdOf(kind))
            .pause()
            .then(
              () => true,
              () => false,
            ))
        )
          await sleep(250);
      const query = 'WorkflowType = "sweep" AND ExecutionStatus = "Running"';
      for await (const { workflowId } of client.workflow.list({ query }))
        await client.workflow
          .getHandle(workflowId)
          .terminate()
          .catch(() => undefined);
    },

    /** For measuring one sweep alone. */
    async withoutSchedule<T>(work: () => Promise<T>): Promise<T> {
      const schedule = client.schedule.getHandle(scheduleIdOf('kyma'));
      await schedule.pause();
      await this.settled('sweep');
      return work().finally(() => schedule.unpause());
    },

    /** Resolves once no run of that kind is open. */
    async settled(kind = 'kyma') {
      const query = `WorkflowType = "${kind}" AND ExecutionStatus = "Running"`;
      while ((await client.workflow.count(query)).count > 0) await sleep(250);
    },

    /** How many scheduled sweeps of Kymas have been open since then. */
    async sweepsSince(since: Date) {
      const open = `ExecutionStatus = "Running" OR CloseTime >= "${since.toISOString()}"`;
      const query = `WorkflowId STARTS_WITH "${scheduleIdOf('kyma')}" AND (${open})`;
      return (await client.workflow.count(query)).count;
    },

    /** Kyma runs begun since then, and the events in their histories. */
    async historySince(since: Date) {
      const total = { runs: 0, events: 0 };
      const query = `WorkflowType = "kyma" AND StartTime >= "${since.toISOString()}"`;
      for await (const { historyLength } of client.workflow.list({ query })) {
        total.runs += 1;
        total.events += historyLength;
      }
      return total;
    },
  };
}

/** Real servers and the stand-ins, for as long as `work` takes. After a failure the logs are kept. */
export async function onStage<T>(
  options: Options,
  layout: Layout,
  work: (stage: Stage) => Promise<T>,
): Promise<T> {
  const dir = await mkdtemp(join(tmpdir(), 'pawl-bench-'));
  const stage = await startStage(dir, options, layout);
  const result = await work(stage)
    .catch((cause: unknown) => Promise.reject(new Error(`the logs are in ${join(dir, 'logs')}`, { cause })))
    .finally(stage.stop);
  if (!process.env.PAWL_KEEP_LOGS) await rm(dir, { recursive: true, force: true });
  return result;
}
