// What processes have used, from Linux's /proc and their own metrics.
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const ticksPerSecond = 100;
/** Above what a dozen idle clusters use. */
const quietCores = 0.7;

/** Its own, and that of its children that have ended. */
function ticksOf(pid: number | string) {
  const stat = readFileSync(`/proc/${pid}/stat`, 'utf8');
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return { own: Number(fields[11]) + Number(fields[12]), ended: Number(fields[13]) + Number(fields[14]) };
}

export const cpuSecondsOf = (pid: number | undefined): number =>
  pid ? ticksOf(pid).own / ticksPerSecond : 0;

/** This process and every one that it has started, whether or not that still runs. */
export function cpuSecondsOfAll(): number {
  const children = readFileSync(`/proc/self/task/${process.pid}/children`, 'utf8').match(/\d+/g) ?? [];
  const ticks = [process.pid, ...children].map(ticksOf);
  return ticks.reduce((sum, { own, ended }) => sum + own + ended, 0) / ticksPerSecond;
}

export async function coresUsedOver(seconds: number): Promise<number> {
  const before = cpuSecondsOfAll();
  const passed = await secondsFor(() => sleep(1000 * seconds));
  return (cpuSecondsOfAll() - before) / passed;
}

/** Servers work on after their last answer, most of all on a changed CRD. */
export async function untilQuiet(): Promise<void> {
  for (let waited = 0; (await coresUsedOver(1)) > quietCores; waited++) {
    if (waited > 180) throw new Error(`the servers still use more than ${quietCores} cores`);
  }
}

/** The most that the process has held at any one time. */
export const peakMiBOf = (pid: number | undefined): number =>
  Number(/VmHWM:\s+(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;

/** Adds up the series that match, in Prometheus's text format. */
export const totalOf = (metrics: string, series: RegExp): number =>
  metrics
    .split('\n')
    .filter((line) => series.test(line))
    .reduce((sum, line) => sum + Number(line.slice(line.lastIndexOf(' '))), 0);

export async function secondsFor(work: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await work();
  return (performance.now() - startedAt) / 1000;
}

/** What each counter has gained. */
export const gainOf = (
  before: Record<string, number>,
  after: Record<string, number>,
): Record<string, number> =>
  Object.fromEntries(Object.entries(after).map(([name, value]) => [name, value - (before[name] ?? 0)]));
