import type { Client } from '@temporalio/client';
import { type Command, InvalidArgumentError } from 'commander';
import pLimit from 'p-limit';
import { type ObjectRef, workflowIdOf } from '../engine/operation.js';
import { grpcCodes, grpcErrorOf } from '../engine/temporal/connection.js';
import { type ClusterOptions, kubeconfigOption } from './control-plane.js';
import { findObject, noSuchObject } from './fleet/objects.js';
import type { Sources } from './fleet/read.js';
import { latestRun, type Run } from './fleet/runs.js';
import { readEvents } from './history/events.js';
import { chainsOf, changesOf, operationOf, type RunEvents } from './history/operations.js';
import { ordersIn, readOrders, renderOrders } from './history/orders.js';
import { renderHistory } from './history/render.js';
import { listRuns, parseTime, type Span } from './history/runs.js';
import { takeObject } from './object-name.js';
import { outputOption, type OutputOptions } from './output.js';
import { withTemporal } from './temporal.js';
import { printableJson } from './terminal.js';

interface HistoryOptions extends ClusterOptions, OutputOptions, Span {
  limit?: number;
  changes?: boolean;
  module?: string;
}

const defaultLimit = 20;

function parseLimit(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('Give a whole number above 0.');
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
  ref: ObjectRef | undefined,
  options: HistoryOptions,
): Promise<void> {
  const { since, until, module, limit = since ? Infinity : defaultLimit } = options;
  const runs = await listRuns(client, ref, options);
  const isNarrowed = !!(since ?? until ?? module ?? options.changes);
  const isUnknown = ref && runs.length === 0 && !(isNarrowed && (await latestRun(client, ref)));
  if (isUnknown && !(await findObject(await controlPlane(), ref))) throw noSuchObject(ref);
  const all = chainsOf(runs);
  const orders = await readOrders({ controlPlane }, ref, options);
  const chains = all.filter((chain) =>
    module !== undefined || options.changes
      ? changesOf(chain).some((change) => change.module === (module ?? change.module))
      : true,
  );
  const limited = pLimit(8);
  const now = Date.now();
  const operations = await Promise.all(
    chains.slice(0, limit).map(async (chain) => {
      const events = ref && (await Promise.all(chain.map((run) => limited(eventsOf, client, run))));
      return { ...operationOf(chain, events, now), orders: orders && ordersIn(chain, all, orders) };
    }),
  );
  if (options.output === 'json') console.log(printableJson(operations));
  else if (operations.length > 0) console.log(renderHistory(operations, now, { withObjects: !ref }));
  else if (isNarrowed || !ref) console.log('No run matches, of those that Temporal still keeps.');
  else console.log(`${workflowIdOf(ref)} has had no run for as long as Temporal keeps them.`);
  if (options.output !== 'json' && orders?.length) console.log(renderOrders(orders));
  const older = chains.length - operations.length;
  if (older > 0) console.error(`… and ${older} older. Raise --limit to see them.`);
}

export function define(command: Command): void {
  const time = (text: string): Date => parseTime(text);
  takeObject(command, '[object]')
    .option('--since <time>', 'an age such as 2h, or a time. With no object, it lists the whole fleet', time)
    .option('--until <time>', 'the end of that span (default: now)', time)
    .option('--changes', 'only operations that change a version')
    .option('--module <name>', "only operations that change this module's version")
    .option(
      '--limit <n>',
      `how many of the latest (default: ${defaultLimit}, or all with --since)`,
      parseLimit,
    )
    .addOption(outputOption())
    .addOption(kubeconfigOption())
    .action((ref: ObjectRef | undefined, options: HistoryOptions) => {
      const { since, until } = options;
      if (!ref && !since) command.error('error: name an object, or give --since for the whole fleet');
      if (since && until && since > until) command.error('error: --since must be earlier than --until');
      return withTemporal(options, (sources) => history(sources, ref, options));
    });
}
