import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../support/errors.js';
import { readEnv, readFiles } from './pod-inputs.js';
import type { Health, PodContext, PodRunner } from './types.js';

type Placement = Pick<PodContext, 'clusterName' | 'client' | 'workload' | 'services' | 'dir' | 'log'>;

const firstBackoffMs = 250;
const longestBackoffMs = 3000;

/** Keeps one runner going for one template, restarting it as a kubelet restarts a container. */
export class PodProcess {
  health: Health = { state: 'starting' };
  private readonly stopping = new AbortController();
  private readonly ended: Promise<void>;

  constructor(
    private readonly runner: PodRunner,
    private readonly placement: Placement,
    private readonly healthChanged: () => void,
  ) {
    this.ended = this.keepRunning();
  }

  stop(): Promise<void> {
    this.stopping.abort();
    return this.ended;
  }

  private report(health: Health): void {
    this.health = health;
    this.healthChanged();
  }

  private async keepRunning(): Promise<void> {
    const { signal } = this.stopping;
    const stopped = once(signal, 'abort');
    for (let backoffMs = firstBackoffMs; ; backoffMs = Math.min(backoffMs * 2, longestBackoffMs)) {
      const message = await this.runOnce(stopped).then(() => 'the container exited', messageOf);
      if (signal.aborted) return;
      this.placement.log.warn({ error: message }, 'a pod failed');
      this.report({ state: 'failing', reason: 'CrashLoopBackOff', message });
      await sleep(backoffMs, undefined, { signal }).catch(() => {});
      if (signal.aborted) return;
    }
  }

  private async runOnce(stopped: Promise<unknown>): Promise<void> {
    const { client, workload, dir } = this.placement;
    await mkdir(dir, { recursive: true });
    const context: PodContext = {
      ...this.placement,
      pod: workload.spec.template.spec,
      env: await readEnv(client, workload),
      files: await readFiles(client, workload),
      readFiles: () => readFiles(client, workload),
      signal: this.stopping.signal,
    };
    context.signal.throwIfAborted();
    const running = await this.runner.start(context);
    try {
      this.report({ state: 'ready' });
      await Promise.race([stopped, running.exited ?? stopped]);
    } finally {
      await running.stop();
    }
  }
}
