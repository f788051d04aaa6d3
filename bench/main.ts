import { writeFile } from 'node:fs/promises';
import { availableParallelism, cpus, loadavg } from 'node:os';
import { Argument, Command } from 'commander';
import { crds } from './comparisons/crds.js';
import { edit } from './comparisons/edit.js';
import { hanging } from './comparisons/hanging.js';
import { idle } from './comparisons/idle.js';
import { scale } from './comparisons/scale.js';
import { temporal } from './comparisons/temporal.js';
import { upgrade } from './comparisons/upgrade.js';
import { render, type Result } from './report.js';

const comparisons = { upgrade, idle, crds, hanging, edit, scale, temporal };
type Name = keyof typeof comparisons;

const command = new Command('npm run bench --')
  .description('Compares Pawl with other tools, and with itself, on local servers. Linux only.')
  .addArgument(new Argument('[comparisons...]', 'default: all').choices(Object.keys(comparisons)))
  .option('--quick', 'small fleets and three runs: minutes instead of hours')
  .option('--json <file>', 'also write the results there')
  .parse();
const { quick = false, json } = command.opts<{ quick?: boolean; json?: string }>();
const names = (command.args.length > 0 ? command.args : Object.keys(comparisons)) as Name[];

const machine = { cores: availableParallelism(), cpu: cpus()[0]?.model, node: process.version };
const about = { ...machine, quick, loadAtStart: loadavg()[0], startedAt: new Date().toISOString() };
const results: Result[] = [];
for (const name of names) {
  for (const result of await comparisons[name]({ quick, runs: quick ? 3 : 5 })) {
    results.push(result);
    console.log(render(result));
  }
  // After each, so that a later failure loses nothing.
  if (json) await writeFile(json, `${JSON.stringify({ ...about, results }, null, 2)}\n`);
}
