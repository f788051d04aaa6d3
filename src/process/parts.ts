import type { WorkerParts } from '../engine/definition.js';

/** Two operations that use one name would silently run each other's code. */
function union<T extends object>(what: string, sets: (T | undefined)[]): T {
  const entries = sets.flatMap((set) => Object.entries(set ?? {}));
  const names = entries.map(([name]) => name);
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  if (repeated) throw new Error(`two operations provide the ${what} ${repeated}`);
  return Object.fromEntries(entries) as T;
}

export function mergeParts(parts: Partial<WorkerParts>[]): Required<WorkerParts> {
  const merged = <Key extends keyof WorkerParts>(key: Key, what: string): NonNullable<WorkerParts[Key]> =>
    union(
      what,
      parts.map((part) => part[key]),
    ) as NonNullable<WorkerParts[Key]>;
  return {
    handlers: merged('handlers', 'handler'),
    activities: merged('activities', 'activity'),
    waits: merged('waits', 'wait'),
  };
}
