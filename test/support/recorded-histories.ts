import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { gunzipSync, gzipSync } from 'node:zlib';
import type { Client } from '@temporalio/client';
import { historyToJSON } from '@temporalio/common/proto-utils';
import packageJson from '../../package.json' with { type: 'json' };
import { histories } from './histories.js';

const root = fileURLToPath(new URL('../histories', import.meta.url));
const maxEvents = 800;
const closing = /workflowExecution(Completed|Failed|TimedOut|Canceled|Terminated|ContinuedAsNew)Event/;
const read = (file: string) => JSON.parse(gunzipSync(readFileSync(file)).toString());

/** Every release's recordings. A workflow reads its object's name from its ID, so that is kept too. */
export const recordedHistories = () =>
  readdirSync(root, { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.json.gz'))
    .map((name) => ({ name, ...read(join(root, name)) }));

/** Keeps, for this version, the longest run of each workflow type, operation and outcome. */
export async function recordHistories(client: Client) {
  const dir = join(root, packageJson.version);
  mkdirSync(dir, { recursive: true });
  // Some tests end with Temporal stopped.
  for (const { workflowId, type, status, raw, events, activities } of await histories(client).catch(
    () => [],
  )) {
    // The list lags, so a run that it calls open may have ended.
    if (status === 'RUNNING' && closing.test(Object.keys(events.at(-1)).join())) continue;
    const operation = activities.find(({ result }) => result?.plan)?.result.plan.operation ?? 'unplanned';
    const file = join(dir, `${type}-${operation}-${status}.json.gz`.toLowerCase().replace(/[^\w.-]/g, '-'));
    if (events.length > maxEvents || (existsSync(file) && read(file).history.events.length >= events.length))
      continue;
    const history = JSON.parse(historyToJSON(raw).replaceAll(`@${hostname()}`, '@worker'));
    writeFileSync(file, gzipSync(JSON.stringify({ workflowId, history })));
  }
}
