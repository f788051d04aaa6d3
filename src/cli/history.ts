import type { Client } from '@temporalio/client';
import { type Command, InvalidArgumentError } from 'commander';
import pLimit from 'p-limit';
import { type ObjectRef, workflowIdOf } from '../engine/operation.js';
import { grpcCodes, grpcErrorOf } from '../engine/temporal/connection.js';
import { type ClusterOptions, kubeconfigOption } from './control-plane.js';
import { findObject, noSuchObject } from './fleet/objects.js';
import type { Sources } from './fleet/read.js';
import { latestRun, type Run, runOf } from './fleet/runs.js';
import { readEvents } from './history/events.js';
import { chainsOf, operationOf, type RunEvents } from './history/operations.js';
import { renderHistory } from './history/render.js';
import { takeObject } from './object-name.js';
import { outputOption, type OutputOptions } from './output.js';
import { withTemporal } from './temporal.js';
import { printableJson } from './terminal.js';

interface HistoryOptions extends ClusterOptions, OutputOptions {
  limit: number;
}

const mostRuns = 1000;

function parseLimit(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= mostRuns) return Number(text);
  throw new InvalidArgumentError(`Give a whole number from 1 to ${mostRuns}.`);
}

async function listRuns(client: Client, ref: ObjectRef): Promise<Run[]> {
  const runs = new Map<string, Run>();
  // No escaping is needed, because an object's name has no character that is special in a query.
  const query = `WorkflowId = "${workflowIdOf(ref)}"`;
  for await (const info of client.workflow.list({ query, pageSize: mostRuns })) {
    if (runs.set(info.runId, runOf(ref, info)).size >= mostRuns) break;
  }
  // Temporal's list lags behind, so also fetch the latest run, which the user may have just started.
  const latest = await latestRun(client, ref);
  if (latest) runs.set(latest.runId, latest);
  return [...runs.values()];
}

async function eventsOf(client: Client, { ref, runId }: Run): Promise<RunEvents> {
  try {
    const { events } = await client.workflow.getHandle(workflowIdOf(ref), runId).fetchHistory();
    return readEvents(events ?? []);
  } catch (error) {
    // The run's retention period has ended since it was listed.
    if (grpcErrorOf(error)?.code === grpcCodes.notFound) return { requests: [] };
    throw error;
  }
}

async function history(
  { client, controlPlane }: Sources,
  ref: ObjectRef,
  options: HistoryOptions,
): Promise<void> {
  const chains = chainsOf(await listRuns(client, ref));
  if (chains.length === 0 && !(await findObject(await controlPlane(), ref))) throw noSuchObject(ref);
  const limited = pLimit(8);
  const now = Date.now();
  const operations = await Promise.all(
    chains.slice(0, options.limit).map(async (chain) => {
      const events = await Promise.all(chain.map((run) => limited(eventsOf, client, run)));
      return operationOf(chain, events, now);
    }),
  );
  if (options.output === 'json') console.log(printableJson(operations));
  else if (operations.length > 0) console.log(renderHistory(operations, now));
  else console.log(`${workflowIdOf(ref)} has had no run for as long as Temporal keeps them.`);
  const older = chains.length - operations.length;
  if (older > 0) console.error(`… and ${older} older. Raise --limit to see them.`);
}

export function define(command: Command): void {
  takeObject(command, '<object>')
    .option('--limit <n>', 'how many of the latest operations', parseLimit, 20)
    .addOption(outputOption())
    .addOption(kubeconfigOption())
    .action((ref: ObjectRef, options: HistoryOptions) =>
      withTemporal(options, (sources) => history(sources, ref, options)),
    );
}
