import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { eventually, type PawlProcess, type World } from '../support/index.js';
import type { Journal } from './journal.js';
import { election, type Starter } from './leadership.js';
import type { FaultProxy } from './proxy.js';

const commands = ['worker', 'worker', 'starter', 'starter'] as const;

export type Processes = Awaited<ReturnType<typeof startProcesses>>;

const hasLogged = (process: PawlProcess, message: string) => process.logs().includes(`"msg":"${message}"`);
const isAtWork = (process?: PawlProcess) => !!process?.isRunning() && hasLogged(process, 'started');
const hasLed = (process: PawlProcess) => hasLogged(process, 'became the leader');

/** Two workers and two starters. As a kubelet would, this replaces each that ends, under a new name. */
export async function startProcesses(world: World, proxy: FaultProxy, journal: Journal) {
  const flags = {
    'log-level': 2,
    'oci-registry-host': `http://${proxy.host}`,
    'package-default-registry': proxy.host,
    'skr-request-timeout': '5s',
    'kyma-requeue-success-interval': '15s',
    'shoot-health-interval': '30s',
    'webhook-wiring-sync-period': '30s',
    'leader-elect': true,
    'leader-election-lease-duration': `${election.leaseMs}ms`,
    'leader-election-renew-deadline': `${election.renewDeadlineMs}ms`,
    'leader-election-retry-period': `${election.retryMs}ms`,
  };
  const all = new Map<string, PawlProcess>();
  const starters: Starter[] = [];
  const thawedAt = new Map<string, number>();
  const crashes: string[] = [];
  const launched = { worker: 0, starter: 0 };
  let stopping = false;

  function crashed(message: string) {
    crashes.push(message);
    journal.tell(message.split('\n')[0]);
  }

  async function launch(command: (typeof commands)[number]) {
    const name = `${command}-${++launched[command]}`;
    const KUBECONFIG = join(world.dir, `${name}.kubeconfig`);
    await writeFile(KUBECONFIG, proxy.kubeconfigFor(world.controlPlane.name, name));
    const process = await world.startPawl({ command, name, flags, env: { KUBECONFIG } });
    if (stopping) return void (await process.stop('SIGKILL'));
    all.set(name, process);
    journal.log(`${name} starts as process ${process.pid}`);
    void process.exited.then(async ({ code, signal }) => {
      const endedAt = Date.now();
      journal.log(`${name} ended with ${signal ?? code}`);
      const resigned = process.logs().includes('"errorClass":"LeadershipLost"');
      if (command === 'starter') {
        const { pid } = process;
        starters.push({ name, pid, led: hasLed(process), resigned, thawedAt: thawedAt.get(name), endedAt });
      }
      if (signal !== 'SIGKILL' && !resigned) {
        // One that cannot read the control plane as it starts is meant to exit.
        if (hasLogged(process, 'started') || !hasLogged(process, 'could not start'))
          crashed(process.failure('ended by itself').message);
        await sleep(2000);
      }
      if (!stopping) await launch(command).catch((error) => crashed(error.message));
    });
  }

  /** The name of the starter that holds the Lease, if it is alive and knows. */
  function leader() {
    const name = proxy.claims.at(-1)?.process;
    return isAtWork(all.get(name)) && hasLed(all.get(name)) ? name : undefined;
  }

  function expectAllAtWork() {
    expect([...all.values()].filter(isAtWork).length, 'processes at work').toBe(commands.length);
    expect(leader(), 'a starter leads').toBeDefined();
  }

  await Promise.all(commands.map(launch));
  await eventually(async () => expectAllAtWork());

  return {
    ...{ crashes, leader, expectAllAtWork },
    /** Those that have ended, which after `stop` is all. */
    starters,
    logs: () => [...all.values()].map((process): [string, string] => [process.logFile, process.logs()]),
    /** False if there was nothing at work to kill. */
    async kill(name?: string) {
      if (!isAtWork(all.get(name))) return false;
      await all.get(name).stop('SIGKILL');
      return true;
    },
    /** Answers the function that thaws it. */
    freeze(name: string) {
      all.get(name).signal('SIGSTOP');
      journal.log(`${name} is frozen`);
      return () => {
        thawedAt.set(name, Date.now());
        all.get(name).signal('SIGCONT');
      };
    },
    async stop() {
      stopping = true;
      await Promise.all([...all.values()].map((process) => process.stop('SIGKILL')));
    },
  };
}
