// The two annotations that hold lists: what people ask of a Shoot, and the tasks that follow from its spec.
import { digestOf } from '../../../lib/digest.js';
import { annotations, isWorkerless, tasks, wantsHibernation, type Task } from './names.js';
import { recordOf, type ShootRecord } from './record.js';
import type { Shoot } from './types.js';

type Entries = Record<string, string | undefined>;

export const withAnnotations = (shoot: Shoot, changes: Entries): Shoot => ({
  ...shoot,
  metadata: {
    ...shoot.metadata,
    annotations: Object.fromEntries(
      Object.entries({ ...shoot.metadata.annotations, ...changes }).filter(
        ([, value]) => value !== undefined,
      ),
    ) as Record<string, string>,
  },
});

export const entriesOf = ({ metadata }: Shoot, key: string, separator: string): string[] =>
  (metadata.annotations?.[key] ?? '')
    .split(separator)
    .map((entry) => entry.trim())
    .filter(Boolean);

/** An emptied annotation is removed. */
export const listAnnotation = (key: string, entries: string[], separator: string): Entries => ({
  [key]: [...new Set(entries)].join(separator) || undefined,
});

export const requestsOf = (shoot: Shoot): string[] => entriesOf(shoot, annotations.operation, ';');

export const requestsAnnotation = (requests: string[]): Entries =>
  listAnnotation(annotations.operation, requests, ';');

export const tasksOf = (shoot: Shoot): string[] => entriesOf(shoot, annotations.tasks, ',');

export const tasksAnnotation = (entries: string[]): Entries =>
  listAnnotation(annotations.tasks, entries, ',');

export function specRecordOf(shoot: Shoot): NonNullable<ShootRecord['last']> {
  const { infrastructureConfig, workersSettings, workers = [] } = shoot.spec.provider;
  return {
    infrastructure: digestOf([infrastructureConfig, workersSettings?.sshAccess]),
    dns: digestOf(shoot.spec.dns),
    hibernated: wantsHibernation(shoot),
    images: Object.fromEntries(
      workers.flatMap(({ name, machine: { image } }) =>
        image ? [[name, { name: image.name, version: image.version }]] : [],
      ),
    ),
    machines: Object.fromEntries(
      workers.map(({ name, machine: { type }, zones = [] }) => [name, { type, zones }]),
    ),
  };
}

/** The tasks that creation, waking or a changed spec call for. */
export function newTasksOf(shoot: Shoot): Task[] {
  const before = recordOf(shoot).last;
  const now = specRecordOf(shoot);
  const all = !before || (before.hibernated && !now.hibernated);
  return [
    ...(!isWorkerless(shoot) && (all || before.infrastructure !== now.infrastructure)
      ? [tasks.infrastructure]
      : []),
    ...(all || before.dns !== now.dns ? [tasks.internalDns, tasks.externalDns] : []),
  ];
}
