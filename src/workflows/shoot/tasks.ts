// The vocabulary of the shoot flows: what their tasks do, and how a graph leaves tasks out.
import type { ShootActivities } from '../../activities/shoot/activities.js';
import type { ShootWaits } from '../../activities/shoot/waits.js';
import type { WaitResult } from '../../domain/operation.js';
import type { Component } from '../../domain/shoot/control-plane/description.js';
import { extensionTargets, type ExtensionTarget } from '../../domain/shoot/extensions/targets.js';
import { initializeTask, type ShootOperation, type ShootRef, type Start } from '../../domain/shoot/plan.js';
import type { Step, StepContext } from '../runner/step.js';
import type { deleteNames, reconcileNames } from './names.js';

export type ShootStep = Step<ShootActivities, ShootWaits>;
export type Action = (context: StepContext<ShootActivities, ShootWaits>) => Promise<unknown>;

type TaskId = keyof typeof reconcileNames | keyof typeof deleteNames;

export interface Task {
  id: TaskId;
  after: TaskId[];
  run: Action;
  skip: boolean;
}

export function task(id: TaskId, after: TaskId[], run: Action, skip = false): Task {
  return { id, after, run, skip };
}

export const skipping = (skip: boolean, tasks: Task[]): Task[] =>
  tasks.map((each) => ({ ...each, skip: skip || each.skip }));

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
    milestone: true,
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
    // A request and its wait are reported as one, which keeps the history short.
    const isWait = name.startsWith('Waiting') && after.length === 1;
    const request = isWait && steps.find((step) => step.id === after[0]);
    if (request) request.milestone = false;
    // When an operation is taken up again, its start is repeated, and comes before every unfinished step.
    steps.push({
      id,
      name,
      after: [...new Set([start.id, ...before])],
      milestone: true,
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

type Waiting = (waits: ShootWaits) => Promise<WaitResult<unknown>>;
type Working<T = unknown> = (work: ShootActivities) => Promise<T>;

export interface Actions {
  write(working: Working): Action;
  /** A wait that failed or was interrupted first repeats `ask`: its request may have been lost. */
  wait(minutes: number, waiting: Waiting, ask?: Working): Action;
  advance(minutes: number, working: Working<WaitResult>): Action;
  deploy(component: Component): Action;
  rolledOut(component: Component, minutes?: number): Action;
  trigger(target: ExtensionTarget): Action;
  ready(target: ExtensionTarget, waiting?: Waiting): Action;
  destroy(target: ExtensionTarget): Action;
  destroyed(target: ExtensionTarget): Action;
}

/** One step that is retried from its first action, so its waits have nothing to ask for again. */
export const inTurn =
  (...actions: (Action | false)[]): Action =>
  async (context) => {
    for (const action of actions) if (action) await action({ ...context, again: false });
  };

export function actionsFor(shoot: ShootRef, { waitTimeoutMs }: ShootOperation): Actions {
  const limit = (minutes: number): { timeoutMs: number } => ({
    timeoutMs: waitTimeoutMs ?? minutes * 60_000,
  });
  const minutesFor = (target: ExtensionTarget): number => extensionTargets[target].timeoutMs / 60_000;
  const write: Actions['write'] =
    (working) =>
    ({ work }) =>
      working(work);
  const wait: Actions['wait'] =
    (minutes, waiting, ask) =>
    async ({ work, until, again }) => {
      if (again) await ask?.(work);
      await until(waiting, limit(minutes));
    };
  return {
    write,
    wait,
    advance:
      (minutes, working) =>
      ({ advance }) =>
        advance(working, limit(minutes)),
    deploy: (component) => write((work) => work.deployShootComponent(shoot, component)),
    rolledOut: (component, minutes = 5) =>
      wait(
        minutes,
        (waits) => waits.awaitShootComponent(shoot, component),
        (work) => work.deployShootComponent(shoot, component),
      ),
    trigger: (target) => write((work) => work.triggerShootExtension(shoot, target)),
    ready: (target, waiting = (waits) => waits.awaitShootExtension(shoot, target)) =>
      wait(minutesFor(target), waiting, (work) => work.retriggerShootExtension(shoot, target)),
    destroy: (target) => write((work) => work.deleteShootExtension(shoot, target)),
    destroyed: (target) =>
      wait(
        minutesFor(target),
        (waits) => waits.awaitShootExtensionGone(shoot, target),
        (work) => work.deleteShootExtension(shoot, target),
      ),
  };
}
