import type { Client } from '@temporalio/client';
import { Option, type Command } from 'commander';
import type { ObjectRef } from '../domain/operation.js';
import { messageOf } from '../support/errors.js';
import { kubeconfigOption, openControlPlane, type ClusterOptions } from './control-plane.js';
import { detailOf, type Detail } from './fleet/detail.js';
import { findObject, listObjects, noSuchObject, type Stored } from './fleet/objects.js';
import { renderDetail, renderRows } from './fleet/render.js';
import { joinRows, type Row } from './fleet/rows.js';
import { latestRun, listOpenRuns, progressOf } from './fleet/runs.js';
import { objectHelp, parseObjectName } from './object-name.js';
import { withTemporal } from './temporal.js';
import { printable, printableJson } from './terminal.js';

interface StatusOptions extends ClusterOptions {
  output: 'table' | 'json';
}

/** The control plane may be the very thing that is down, so what Temporal knows is shown regardless. */
function warnIncomplete(failure: unknown): undefined {
  console.error(
    `pawl: warning: only runs are shown for what cannot be read: ${printable(messageOf(failure))}`,
  );
}

async function readFleet(client: Client, options: ClusterOptions): Promise<Row[]> {
  const readObjects = async (): Promise<Stored[]> => {
    const { stored, failures } = await listObjects(openControlPlane(options));
    if (failures.length > 0) warnIncomplete(failures[0]);
    return stored;
  };
  const [stored = [], runs] = await Promise.all([readObjects().catch(warnIncomplete), listOpenRuns(client)]);
  return joinRows(stored, runs);
}

async function readOne(client: Client, ref: ObjectRef, options: ClusterOptions): Promise<Detail> {
  const run = await latestRun(client, ref);
  const found = Promise.resolve().then(() => findObject(openControlPlane(options), ref));
  const [object, progress] = await Promise.all([
    run ? found.catch(warnIncomplete) : found,
    run && progressOf(client, run),
  ]);
  if (!object && !run) throw noSuchObject(ref);
  return detailOf(ref, object, run, progress);
}

export function define(command: Command): void {
  command
    .argument('[object]', `show this one's steps; ${objectHelp}`, parseObjectName)
    .addOption(
      new Option('-o, --output <format>', 'how to print').choices(['table', 'json']).default('table'),
    )
    .addOption(kubeconfigOption())
    .action((ref: ObjectRef | undefined, options: StatusOptions) =>
      withTemporal(async (client) => {
        const found = await (ref ? readOne(client, ref, options) : readFleet(client, options));
        if (options.output === 'json') console.log(printableJson(found));
        else if (!Array.isArray(found)) console.log(renderDetail(found, Date.now()));
        else console.log(found.length > 0 ? renderRows(found, Date.now()) : 'No objects and no open runs.');
      }),
    );
}
