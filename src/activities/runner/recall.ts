// What a new run takes over from the runs before it. It is only for display, so nothing here can fail a plan.
import { Context } from '@temporalio/activity';
import { defaultPayloadConverter, fromPayloadsAtIndex } from '@temporalio/common';
import { convergedOf, holdOf } from '../../engine/annotations.js';
import type { Recalled, Report } from '../../engine/operation.js';
import { bytesOf, maxBytes } from '../../engine/payloads.js';
import { grpcCodes, grpcErrorOf } from '../../engine/temporal/connection.js';
import { attributesOf } from '../../engine/temporal/runs.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { findLastEvent } from './cancellation.js';
import { currentRunId } from './ownership.js';

const deadlineMs = 3000;

/** A cancelled run gave its progress to the activity that recorded the hold. */
async function cancelledRun(runId: string): Promise<Recalled['cancelled']> {
  const recording = await findLastEvent(runId, ({ activityTaskScheduledEventAttributes: scheduled }) =>
    scheduled?.activityType?.name === 'recordHold' ? scheduled : undefined,
  );
  const report = fromPayloadsAtIndex<Report | undefined>(
    defaultPayloadConverter,
    2,
    recording?.input?.payloads,
  );
  if (!report || bytesOf(report.progress) > maxBytes.activityResult / 2) return { runId };
  const { operation, steps, doneEarlier } = report.progress;
  return { runId, work: { operation, steps, doneEarlier } };
}

/** A terminate, a reset and a replacement all terminate the run before. */
async function terminatedRun(): Promise<Recalled['terminated']> {
  const { client, info } = Context.current();
  const workflowId = info.workflowExecution?.workflowId ?? '';
  const query = `WorkflowId = ${JSON.stringify(workflowId)}`;
  for await (const { runId } of client.workflow.list({ query, pageSize: 2 })) {
    if (runId === currentRunId()) continue;
    // The list lags behind.
    const run = await client.workflow.getHandle(workflowId, runId).describe();
    const { state, since, step, errorClass } = attributesOf(run);
    return run.status.name === 'TERMINATED' && state && since
      ? { state, since: since.toISOString(), step, errorClass }
      : undefined;
  }
  return undefined;
}

/** Asks Temporal once in each run. Undefined if this run has asked, or the next plan is to ask again. */
export async function recall(
  object: KubeObject | undefined,
  recalledBy?: string,
): Promise<Recalled | undefined> {
  const runId = currentRunId();
  if (recalledBy === runId) return undefined;
  if (!object || convergedOf(object)) return { runId };
  const hold = holdOf(object);
  try {
    return await Context.current().client.withDeadline(Date.now() + deadlineMs, async () =>
      hold
        ? { runId, cancelled: hold.runId ? await cancelledRun(hold.runId) : undefined }
        : { runId, terminated: await terminatedRun() },
    );
  } catch (error) {
    // That run's retention has ended.
    return grpcErrorOf(error)?.code === grpcCodes.notFound ? { runId } : undefined;
  }
}
