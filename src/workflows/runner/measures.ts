// A sink hands figures to the worker that runs the workflow task, and leaves nothing in history.
import { proxySinks, workflowInfo } from '@temporalio/workflow';
import type { Measure } from '../../engine/operation.js';

const sinks = proxySinks<{ metrics: { record(measure: Measure): void } }>();

/** What a replay goes through was counted when it happened. */
export function measure(what: Measure): void {
  if (!workflowInfo().unsafe.isReplaying) sinks.metrics.record(what);
}

export const secondsSince = (time: string | undefined): number =>
  time ? (Date.now() - Date.parse(time)) / 1000 : 0;
