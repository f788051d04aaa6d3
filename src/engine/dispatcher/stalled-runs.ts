// Finds open runs that no worker of this build will ever move on.
import type { Client, WorkflowExecutionDescription, WorkflowExecutionInfo } from '@temporalio/client';
import { type Replaced, taskFailuresMemo } from '../operation.js';
import { buildId } from '../build-id.js';
import { mapLimited } from '../../lib/concurrency.js';
import { buildOf, thisBuildPolls } from '../temporal/builds.js';
import { hasPollers } from '../temporal/pollers.js';
import { attributesOf, describeOpenRun, isOperation } from '../temporal/runs.js';

export interface Stall extends Replaced {
  reason: string;
}

/** A worker that dies costs a task one attempt, and that must not cost the run its place. */
const failingAttempt = 3;
/** Only a description tells of a failing task, so the open runs take turns. */
const describedPerRound = 100;

function isOfAnotherBuild(run: Omit<WorkflowExecutionInfo, 'raw'>): boolean {
  const build = buildOf(run);
  return build ? build !== buildId : attributesOf(run).state !== undefined;
}

function stallOf(run: WorkflowExecutionDescription): Stall | undefined {
  const { runId } = run;
  const task = run.raw.pendingWorkflowTask;
  // Without a pending task it has begun, and this build would have marked it.
  if (isOfAnotherBuild(run) || (!buildOf(run) && !task))
    return { runId, taskFailures: 0, reason: 'another build of Pawl began its last run' };
  if ((task?.attempt ?? 0) < failingAttempt) return undefined;
  const taskFailures = Number(run.memo?.[taskFailuresMemo] ?? 0) + 1;
  return { runId, taskFailures, reason: "its last run's workflow task kept failing" };
}

export class StalledRuns {
  private readonly suspects = new Set<string>();
  private unchecked: string[] = [];

  constructor(
    private readonly client: Client,
    private readonly taskQueue: string,
  ) {}

  /** The workflow IDs whose runs are to be replaced. `serves` says which objects are this shard's. */
  async find(
    open: WorkflowExecutionInfo[],
    serves = (_workflowId: string): boolean => false,
  ): Promise<string[]> {
    const stranded = await this.stranded(
      open.filter(({ type, workflowId }) => type === 'sweep' || serves(workflowId)),
    );
    const ours = open.filter(
      (run) => run.taskQueue === this.taskQueue && (run.type === 'sweep' || isOperation(run)),
    );
    const ids = new Set(ours.map(({ workflowId }) => workflowId));
    for (const id of this.suspects) if (!ids.has(id) && !stranded.includes(id)) this.suspects.delete(id);
    // Early in a rolling upgrade only the old workers could take a replacement, and they would mark it as theirs.
    if (ours.length + stranded.length === 0 || !(await thisBuildPolls(this.client, this.taskQueue)))
      return [];

    const found = new Set([
      ...stranded,
      ...ours.filter(isOfAnotherBuild).map(({ workflowId }) => workflowId),
    ]);
    if (this.unchecked.length === 0) this.unchecked = [...ids].filter((id) => !found.has(id));
    await mapLimited(this.unchecked.splice(0, describedPerRound), 4, async (workflowId) => {
      if (await this.describe(workflowId)) found.add(workflowId);
    });
    for (const workflowId of found) this.suspects.add(workflowId);
    return [...found];
  }

  isSuspect(workflowId: string): boolean {
    return this.suspects.has(workflowId);
  }

  /** Looks again, since the list lags and an object may have waited long for its turn. */
  async confirm(workflowId: string): Promise<Stall | undefined> {
    const stall = this.isSuspect(workflowId) ? await this.describe(workflowId) : undefined;
    if (!stall) this.suspects.delete(workflowId);
    return stall;
  }

  /** Those that were left in the task queue of a shard that has no workers. */
  private async stranded(runs: Pick<WorkflowExecutionInfo, 'taskQueue' | 'workflowId'>[]): Promise<string[]> {
    const dead = new Set<string>();
    for (const queue of new Set(runs.map(({ taskQueue }) => taskQueue)))
      if (queue !== this.taskQueue && !(await hasPollers(this.client, queue))) dead.add(queue);
    return runs.filter(({ taskQueue }) => dead.has(taskQueue)).map(({ workflowId }) => workflowId);
  }

  private async describe(workflowId: string): Promise<Stall | undefined> {
    const run = await describeOpenRun(this.client, workflowId);
    if (!run || run.taskQueue === this.taskQueue) return run && stallOf(run);
    if ((await this.stranded([run])).length === 0) return undefined;
    return { runId: run.runId, taskFailures: 0, reason: 'the shard of its last run has no workers' };
  }
}
