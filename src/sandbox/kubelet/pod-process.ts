import { once } from 'node:events';
import { mkdir } from 'node:fs/promises';
import { messageOf } from '../../lib/errors.js';
import { sleepUnlessAborted } from '../../lib/timing.js';
import { readEnv, readFiles } from './pod-inputs.js';
import type { Activity, PodContext, PodRunner } from './types.js';

export type Placement = Pick<PodContext, 'clusterName' | 'client' | 'workload' | 'services' | 'dir' | 'log'>;

const firstBackoffMs = 250;
const longestBackoffMs = 3000;
/** For a pod whose every try interrupts the old one. */
const displacingBackoffMs = 10_000;

/** One runner for one template. It gets ready to run by itself, and again after a failure, but runs when told. */
export class PodProcess {
  activity: Activity = { is: 'waiting', reason: 'ContainerCreating' };
  canRun = false;
  private readonly stopping = new AbortController();
  private current?: { halting: AbortController; ended: Promise<void> };
  private backoffMs = firstBackoffMs;

  constructor(
    private readonly runner: PodRunner,
    private readonly placement: Placement,
    private readonly changed: () => void,
  ) {
    void this.prepare(0);
  }

  /** `displaces` says that an older template would run in its place. */
  run({ displaces }: { displaces: boolean }): void {
    if (this.current || this.stopping.signal.aborted) return;
    const halting = new AbortController();
    const ended = this.runOnce(halting.signal)
      .then(() => 'the container exited', messageOf)
      .then((message) => {
        this.current = undefined;
        if (halting.signal.aborted) return;
        halting.abort();
        this.canRun = false;
        this.fail(message);
        void this.prepare(displaces ? displacingBackoffMs : this.nextBackoffMs());
      });
    this.current = { halting, ended };
  }

  /** Frees its addresses. It can be run again. */
  async halt(): Promise<void> {
    this.current?.halting.abort();
    await this.current?.ended;
  }

  stop(): Promise<void> {
    this.stopping.abort();
    return this.halt();
  }

  private report(activity: Activity): void {
    this.activity = activity;
    this.changed();
  }

  private fail(message: string): void {
    this.placement.log.warn({ error: message }, 'a pod failed');
    this.report({ is: 'crashing', message });
  }

  private nextBackoffMs(): number {
    const { backoffMs } = this;
    this.backoffMs = Math.min(backoffMs * 2, longestBackoffMs);
    return backoffMs;
  }

  private async prepare(afterMs: number): Promise<void> {
    const { signal } = this.stopping;
    for (let waitMs = afterMs; !this.canRun; waitMs = this.canRun ? 0 : this.nextBackoffMs()) {
      await sleepUnlessAborted(waitMs, signal);
      if (signal.aborted) return;
      // A kubelet creates no container while a Secret or ConfigMap of it is missing.
      const context = await this.contextOf(signal).catch((error: unknown) =>
        this.placement.log.warn({ error: messageOf(error) }, 'a pod lacks an input'),
      );
      if (!context) continue;
      if (this.activity.is === 'waiting') this.report({ is: 'starting' });
      try {
        await this.runner.prepare?.(context);
        this.canRun = true;
        this.changed();
      } catch (error) {
        if (!signal.aborted) this.fail(messageOf(error));
      }
    }
  }

  private async contextOf(signal: AbortSignal): Promise<PodContext> {
    const { client, workload, dir } = this.placement;
    await mkdir(dir, { recursive: true });
    return {
      ...this.placement,
      pod: workload.spec.template.spec,
      env: await readEnv(client, workload),
      files: await readFiles(client, workload),
      readFiles: () => readFiles(client, workload),
      signal,
    };
  }

  private async runOnce(signal: AbortSignal): Promise<void> {
    const halted = once(signal, 'abort');
    const context = await this.contextOf(signal);
    signal.throwIfAborted();
    const running = await this.runner.start(context);
    try {
      if (!signal.aborted) this.report({ is: 'ready' });
      await Promise.race([halted, running.exited ?? halted]);
    } finally {
      await running.stop();
    }
  }
}
