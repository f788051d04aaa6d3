import { readdirSync, readFileSync } from 'node:fs';

function statusOf(pid: number) {
  try {
    const [state, parent] = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1)!.split(' ');
    return { state, parent: Number(parent) };
  } catch {
    return undefined;
  }
}

/** A zombie has ended, and only waits for somebody to collect its exit code. */
export const isAlive = (pid: number) => (statusOf(pid)?.state ?? 'Z') !== 'Z';

export function descendantsOf(ancestor: number): number[] {
  const pids = readdirSync('/proc').map(Number).filter(Boolean);
  const parents = new Map(pids.map((pid) => [pid, statusOf(pid)?.parent]));
  const below = (parent: number): number[] =>
    pids.filter((pid) => parents.get(pid) === parent).flatMap((pid) => [pid, ...below(pid)]);
  return below(ancestor);
}
