// How the tasks of a shoot flow become steps, and how a graph leaves tasks out.
import type { ShootActivities } from '../../activities/shoot/activities.js';
import type { ShootWaits } from '../../activities/shoot/waits.js';
import {
  initializeTask,
  type ShootOperation,
  type ShootRef,
  type Start,
} from '../../operations/shoot/rules/plan.js';
import type { Step, StepContext } from '../runner/step.js';
import type { deleteNames, migrateNames, reconcileNames } from './names.js';

export type ShootStep = Step<ShootActivities, ShootWaits>;
export type Action = (context: StepContext<ShootActivities, ShootWaits>) => Promise<unknown>;

export type TaskId = keyof typeof reconcileNames | keyof typeof deleteNames | keyof typeof migrateNames;

export interface Task {
  id: TaskId;
  after: TaskId[];
  run: Action;
  skip: boolean;
}

export function task(id: TaskId, after: TaskId[], run: Action, skip = false): Task {
  return { id, after, run, skip };
}

/** Turns unneeded tasks into no-ops. They stay in the graph, so a deletion's progress never falls. */
export const onlyIf = (needed: boolean | undefined, tasks: Task[]): Task[] =>
  needed ? tasks : tasks.map((each) => ({ ...each, run: () => Promise.resolve() }));

export const skipping = (skip: boolean, tasks: Task[]): Task[] =>
  tasks.map((each) => ({ ...each, skip: skip || each.skip }));

/** The status is written after these tasks, and also for every error and every long wait. */
const milestones: TaskId[] = [
  'secrets',
  'apiServerReady',
  'connection',
  'systemsReady',
  'cleaned',
  'apiServerGone',
  'allExtensionsGone',
  'leave',
  'apiServerStopped',
];

/**
 * The steps of a flow, between the one that starts the operation and the one that ends it. Order passes
 * through a skipped task: whatever follows it still waits for what it would have waited for.
 */
export function graphOf(
  shoot: ShootRef,
  run: ShootOperation,
  tasks: Task[],
  names: Record<string, string>,
  finish: Action,
): ShootStep[] {
  const start: ShootStep = {
    id: initializeTask,
    name: 'Initializing the operation',
    key: run.startedAt,
    async run({ work, replan, sleepUntil }) {
      const outcome = await work.startShootOperation(shoot, startOf(run));
      if (outcome !== 'started') replan();
      if (outcome === 'outdated') await sleepUntil(undefined, 'a plan for the newer spec');
    },
  };
  const standsFor = new Map<string, string[]>();
  const steps: ShootStep[] = [];
  for (const { id, after, run: action, skip } of tasks) {
    const before = after.flatMap((other) => standsFor.get(other) ?? unknownTask(other));
    standsFor.set(id, skip ? before : [id]);
    if (skip) continue;
    const name = names[id] ?? id;
    // Report at once when a task clears an old error, or may be the last that `Failed` is waiting for.
    const milestone = milestones.includes(id) || run.tasksInError?.includes(name) || 'besideBlocked';
    // Every step follows the start, so that a restarted operation repeats it before any unfinished step.
    steps.push({
      id,
      name,
      after: [...new Set([start.id, ...before])],
      milestone,
      run: action,
    });
  }
  const all = [start, ...steps];
  return [
    ...all,
    { id: 'finish', name: 'Finishing the operation', after: all.map(({ id }) => id), run: finish },
  ];
}

function unknownTask(id: string): never {
  throw new Error(`task ${id} must be listed before the tasks that follow it`);
}

export const startOf = ({ id, startedAt, resumes, flow, type, generation, requests }: Start): Start => ({
  id,
  startedAt,
  resumes,
  flow,
  type,
  generation,
  requests,
});
