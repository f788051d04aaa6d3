import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Client, Connection } from '@temporalio/client';
import { type PawlProcess, startPawl } from '../src/sandbox/pawl-process.js';
import { type SandboxOptions, startSandbox } from '../src/sandbox/sandbox.js';
import { standIns } from '../src/sandbox/stand-ins.js';
import type { RunFlags } from '../src/sandbox/types.js';
import type { SweepResult } from '../src/workflows/runner/sweep.js';
import { cpuSecondsOf, peakMiBOf, totalOf } from './usage.js';

export type Stage = Awaited<ReturnType<typeof startStage>>;
type StageOptions = Partial<Pick<SandboxOptions, 'runtimes' | 'simulated' | 'audit'>> & {
  packages?: boolean;
};

/** Releases are not spread over time. The sweep runs on its default schedule. */
const benchFlags: RunFlags = { 'module-upgrade-rollout-max-delay': '0' };

async function startStage(dir: string, options: StageOptions) {
  const sandbox = await startSandbox({
    ...{ dir, runtimes: 0, controllers: 'on-demand', temporal: 'free-ports', ...options },
    standIns: standIns.filter(({ name, optional }) => !optional || (name === 'packages' && options.packages)),
    crashed(_name, error) {
      throw error;
    },
  });
  const connection = await Connection.connect({ address: sandbox.temporal!.address });
  sandbox.onStop(() => connection.close());
  const client = new Client({ connection });
  let pawl: Record<string, PawlProcess> = {};

  return {
    ...sandbox,
    client,

    /** A starter and one worker, as they are deployed. */
    async startPawl(flags: RunFlags = {}, env: NodeJS.ProcessEnv = {}) {
      const start = (command: 'starter' | 'worker') =>
        startPawl(sandbox, { command, name: command, flags: { ...benchFlags, ...flags }, env });
      pawl = { starter: await start('starter'), worker: await start('worker') };
      await Promise.all(Object.values(pawl).map(({ ready }) => ready));
    },
    killPawl: () => Promise.all(Object.values(pawl).map((each) => each.stop('SIGKILL'))),
    pawlPeakMiB: () => Object.values(pawl).reduce((sum, { pid }) => sum + peakMiBOf(pid), 0),

    /** Seconds so far. The benchmark's own process plays the simulated runtimes and the kubelets. */
    cpu: (): Record<string, number> => ({
      ...Object.fromEntries(Object.entries(pawl).map(([name, { pid }]) => [name, cpuSecondsOf(pid)])),
      temporal: cpuSecondsOf(sandbox.temporal!.pid()),
      controlPlane: cpuSecondsOf(sandbox.controlPlane.pid()),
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

    async sweep() {
      const { failedBatches } = (await client.workflow.execute('sweep', {
        taskQueue: 'pawl',
        workflowId: `bench-sweep-${crypto.randomUUID()}`,
        args: [{ kind: 'kyma' }],
      })) as SweepResult;
      if (failedBatches > 0) throw new Error(`${failedBatches} of a sweep's batches failed`);
    },

    /** For measuring one sweep alone. */
    async withoutSchedule<T>(work: () => Promise<T>): Promise<T> {
      const schedule = client.schedule.getHandle('pawl-sweep-kyma');
      await schedule.pause();
      await this.settled('sweep');
      return work().finally(() => schedule.unpause());
    },

    /** Resolves once no run of that kind is open. */
    async settled(kind = 'kyma') {
      const query = `WorkflowType = "${kind}" AND ExecutionStatus = "Running"`;
      while ((await client.workflow.count(query)).count > 0) await sleep(250);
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
export async function onStage<T>(options: StageOptions, work: (stage: Stage) => Promise<T>): Promise<T> {
  const dir = await mkdtemp(join(tmpdir(), 'pawl-bench-'));
  const stage = await startStage(dir, options);
  const result = await work(stage)
    .catch((cause: unknown) => Promise.reject(new Error(`the logs are in ${join(dir, 'logs')}`, { cause })))
    .finally(stage.stop);
  if (!process.env.PAWL_KEEP_LOGS) await rm(dir, { recursive: true, force: true });
  return result;
}
