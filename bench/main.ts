import { writeFileSync } from 'node:fs';
import { availableParallelism, cpus, loadavg } from 'node:os';
import { resolve } from 'node:path';
import { Argument, Command, InvalidArgumentError } from 'commander';
import type { RunFlags } from '../src/sandbox/types.js';
import { crds } from './comparisons/crds.js';
import { dashboard } from './comparisons/dashboard.js';
import { edit } from './comparisons/edit.js';
import { hanging } from './comparisons/hanging.js';
import { idle } from './comparisons/idle.js';
import { objects } from './comparisons/objects.js';
import { scale } from './comparisons/scale.js';
import { shards } from './comparisons/shards.js';
import { snapshots } from './comparisons/snapshots.js';
import { temporal } from './comparisons/temporal.js';
import { unreachable } from './comparisons/unreachable.js';
import { upgrade } from './comparisons/upgrade.js';
import { fiveModules } from './fleet.js';
import { type Options, render, type Result } from './report.js';

const comparisons = {
  upgrade,
  idle,
  crds,
  objects,
  hanging,
  edit,
  unreachable,
  scale,
  shards,
  temporal,
  dashboard,
  snapshots,
};
type Name = keyof typeof comparisons;

const full = {
  runs: 3,
  sizes: [1000, 10_000],
  modules: 1,
  slice: 500,
  periods: 10,
  minutes: 30,
  mebibytes: [128, 1024],
};
const tiny = { runs: 1, sizes: [2, 10], modules: 1, slice: 2, periods: 1, minutes: 5, mebibytes: [1, 8] };

function count(text: string): number {
  if (/^[1-9]\d*$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number above 0.');
}

function moduleCount(text: string): number {
  if (/^\d$/.test(text) && Number(text) <= fiveModules.length) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from 0 to ${fiveModules.length}.`);
}

function addFlag(text: string, flags: RunFlags = {}): RunFlags {
  const [, name, value] = /^-*([^=]+)=(.*)$/.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError('It must be name=value.');
  return { ...flags, [name]: value };
}

const command = new Command('npm run bench --')
  .description('Compares Pawl with other tools, and with itself, on local servers. Linux only.')
  .addArgument(new Argument('[comparisons...]', 'default: all').choices(Object.keys(comparisons)))
  .option('--quick', 'tiny sizes and one run, which only show that a comparison works')
  .option('--runs <n>', `how often each side is measured (default ${full.runs})`, count)
  .option('--json <file>', 'also write the results there')
  .option('--profile <folder>', 'write CPU profiles of the starter and the worker there')
  .option('--flag <name=value>', "one more of Pawl's flags; may be repeated", addFlag)
  .option('--sizes <n,n>', `scale: the fleets; dashboard: the last (default ${full.sizes})`, (text) =>
    text.split(',').map(count),
  )
  .option(
    '--modules <n>',
    `scale: for each cluster; with 0 there is no upgrade (default ${full.modules})`,
    moduleCount,
  )
  .option(
    '--slice <n>',
    `scale: time the upgrade of the first so many; shards: the fleet (default ${full.slice})`,
    count,
  )
  .option('--mebibytes <n,n>', `snapshots: the databases (default ${full.mebibytes})`, (text) =>
    text.split(',').map(count),
  )
  .option('--restart', 'scale: also kill Pawl, start it and sweep again')
  .option('--copy', 'scale: install only the slice, into a fleet of copies with no watcher')
  .option('--plan', 'scale: also time "pawl plan --all" on a quarter of the last fleet')
  .option('--periods <n>', `idle: how many to measure (default ${full.periods})`, count)
  .option('--minutes <n>', `unreachable: how long to count actions (default ${full.minutes})`, count)
  .parse();
const { json, flag, ...given } = command.opts<Partial<Options> & { json?: string; flag?: RunFlags }>();
const settings = {
  quick: false,
  restart: false,
  plan: false,
  copy: false,
  flags: flag ?? {},
  ...(given.quick ? tiny : full),
  ...given,
};
const names = (command.args.length > 0 ? command.args : Object.keys(comparisons)) as Name[];

const machine = { cores: availableParallelism(), cpu: cpus()[0]?.model, node: process.version };
const about = { ...machine, ...settings, loadAtStart: loadavg()[0], startedAt: new Date().toISOString() };
const results: Result[] = [];

function report(result: Result): void {
  results.push(result);
  console.log(render(result));
  if (json) writeFileSync(json, `${JSON.stringify({ ...about, results }, null, 2)}\n`);
}

for (const name of names) {
  const profile = settings.profile && resolve(settings.profile, name);
  await comparisons[name]({ ...settings, profile, report }).catch((error: unknown) => {
    console.error(`${name} failed:`, error);
    process.exitCode = 1;
  });
}
