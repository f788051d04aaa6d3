import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { runPath } from '../engine/links.js';
import { PawlError } from '../lib/errors.js';
import { kymaKinds } from '../operations/kyma/rules/names.js';
import { kubeconfigOption } from './control-plane.js';
import { following } from './dashboard/following.js';
import { fleetPicture, modulesPicture, rolloutsPicture, type UrlOf } from './dashboard/pictures.js';
import { host, serve } from './dashboard/server.js';
import { sharedRead } from './dashboard/shared-read.js';
import { listObjects } from './fleet/objects.js';
import { readFleet, type Sources, type StatusReport } from './fleet/read.js';
import { readModules } from './modules/query.js';
import { namespaceOption, type RolloutOptions } from './rollout/records.js';
import { readOverview } from './rollout/status.js';
import { withFreshDeadline, withTemporal } from './temporal.js';

interface DashboardOptions extends RolloutOptions {
  port: number;
  temporalUi: string;
}

function parsePort(text: string): number {
  if (/^\d+$/.test(text) && Number(text) <= 65535) return Number(text);
  throw new InvalidArgumentError('Give a whole number from 0 to 65535.');
}

function parseUiAddress(text: string): string {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol) && url.href === url.origin + url.pathname)
    return url.href.replace(/\/$/, '');
  throw new InvalidArgumentError('Write it like https://temporal.example.com, with no user or query.');
}

/** Throws unless the Kymas were listed, because open runs alone would look like a small fleet. */
async function readWholeFleet(sources: Sources): Promise<StatusReport> {
  // Filling the watches can take longer than Temporal's deadline, so that begins afterwards.
  await listObjects(await sources.controlPlane(), undefined, () => Promise.resolve(false));
  const report = await withFreshDeadline(sources.client, () => readFleet(sources, {}));
  // Only a Kyma that was listed has a server.
  if (!report.unreadable || report.rows.some(({ servedBy }) => servedBy)) return report;
  throw new PawlError('Unreachable', report.unreadable);
}

async function dashboard(live: Sources, { port, namespace, temporalUi }: DashboardOptions): Promise<void> {
  const { client } = live;
  const cluster = following(await live.controlPlane(), [kymaKinds.Kyma, kymaKinds.Manifest]);
  const sources = { client, controlPlane: () => Promise.resolve(cluster) };
  const urlOf: UrlOf = (workflowId) => `${temporalUi}/${runPath(client.options.namespace, { workflowId })}`;

  // Read apart, so that rollouts and versions stay live while Temporal is down.
  const server = await serve(port, {
    fleet: sharedRead(async () => fleetPicture(await readWholeFleet(sources), urlOf, Date.now())),
    modules: sharedRead(async () => modulesPicture(await readModules(cluster), namespace, urlOf)),
    rollouts: sharedRead(async () => rolloutsPicture(await readOverview(cluster, { namespace }), urlOf)),
  });
  console.log(`The dashboard is at http://${host}:${(server.address() as AddressInfo).port}`);
  console.log(`Its links lead to the Temporal UI at ${temporalUi} (--temporal-ui). Ctrl-C ends it.`);
  await once(server, 'close');
}

export function define(command: Command): void {
  command
    .option('--port <number>', `on ${host}; 0 takes a free one`, parsePort, 8234)
    .addOption(
      new Option('--temporal-ui <url>', 'where links to runs lead')
        .env('PAWL_TEMPORAL_UI')
        .default('http://localhost:8233')
        .argParser(parseUiAddress),
    )
    .addOption(namespaceOption())
    .addOption(kubeconfigOption())
    .action((options: DashboardOptions) => withTemporal(options, (sources) => dashboard(sources, options)));
}
