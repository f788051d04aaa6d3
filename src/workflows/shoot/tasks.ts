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
import type { deleteNames, reconcileNames } from './names.js';

export type ShootStep = Step<ShootActivities, ShootWaits>;
export type Action = (context: StepContext<ShootActivities, ShootWaits>) => Promise<unknown>;

export type TaskId = keyof typeof reconcileNames | keyof typeof deleteNames;

export interface Task {
  id: TaskId;
  after: TaskId[];
  run: Action;
  skip: boolean;
}

export function task(id: TaskId, after: TaskId[], run: Action, skip = false): Task {
  return { id, after, run, skip };
}

/** What is left changes as a deletion goes on. Such tasks stay in the graph, so that progress cannot fall. */
export const onlyIf = (needed: boolean | undefined, tasks: Task[]): Task[] =>
  needed ? tasks : tasks.map((each) => ({ ...each, run: () => Promise.resolve() }));

export const skipping = (skip: boolean, tasks: Task[]): Task[] =>
  tasks.map((each) => ({ ...each, skip: skip || each.skip }));

/** Besides these, a wait that takes more than a moment is reported, and so is every error. */
const milestones: TaskId[] = [
  'secrets',
  'apiServerReady',
  'connection',
  'systemsReady',
  'cleaned',
  'apiServerGone',
  'allExtensionsGone',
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
    // An old error is cleared as soon as its task succeeds, and `Failed` waits for the last branch to end.
    const milestone = milestones.includes(id) || run.tasksInError?.includes(name) || 'besideBlocked';
    // When an operation is taken up again, its start is repeated, and comes before every unfinished step.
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
