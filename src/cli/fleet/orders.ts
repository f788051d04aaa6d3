// The parts that retry, cancel and hold share: choosing objects, recording who and why, confirming and reporting.
import { type Command, InvalidArgumentError } from 'commander';
import { type Author, type ObjectRef, workflowIdOf } from '../../engine/operation.js';
import { parseObjectId } from '../../operations/index.js';
import { temporalMessageOf } from '../../engine/temporal/connection.js';
import { PawlError } from '../../lib/errors.js';
import { confirm } from '../confirm.js';
import { type ClusterOptions, kubeconfigOption } from '../control-plane.js';
import { reasonOption } from '../freeze.js';
import { callerName } from '../identity.js';
import { objectHelp, takeObject } from '../object-name.js';
import { withFreshDeadline, withTemporal } from '../temporal.js';
import { aFewOf, counted, printable } from '../terminal.js';
import { addFilters, type Filter, isAboutRuns, isFiltered, refuseObjectWithFilter } from './filters.js';
import { atPace } from './pace.js';
import { readFleet, type Sources } from './read.js';
import { renderRows, tally } from './render.js';
import type { Row } from './types.js';

export interface OrderOptions extends ClusterOptions, Filter {
  reason?: string;
  yes?: boolean;
  rate: number;
}

export interface Done {
  /** Printed after a count, as in `3 cancelled and held`. */
  outcome: string;
  /** Printed when the command named a single object. */
  message: string;
}

export interface Order<Options> {
  verb: string;
  /** Throws if it was not done. `listed` is the row that a filter matched, which may be out of date. */
  give(sources: Sources, ref: ObjectRef, author: Author, options: Options, listed?: Row): Promise<Done>;
  /** Skips the matching rows on which the order would have no effect. */
  leaveOut?: { test(row: Row, hasOpenRun: boolean): boolean; why: string };
  /** A warning to show before asking for confirmation. */
  caution(rows: Row[]): string | undefined;
}

const previewRows = 10;
const defaultRate = 10;
const highestRate = 100;

function parseRate(text: string): number {
  const rate = Number(text);
  if (rate >= 0.01 && rate <= highestRate) return rate;
  throw new InvalidArgumentError(`Give a number from 0.01 to ${highestRate}.`);
}

async function choose<O>(order: Order<O>, sources: Sources, filter: Filter): Promise<Row[]> {
  const { rows, openRuns, unreadable } = await readFleet(sources, filter);
  if (unreadable && !isAboutRuns(filter)) {
    const advice = 'Narrow it with --kind, or filter by --error, which needs only Temporal';
    throw new PawlError(
      'Rejected',
      `cannot tell what matches, so nothing was done: ${unreadable}. ${advice}`,
    );
  }
  const open = new Set(openRuns.map(({ ref }) => workflowIdOf(ref)));
  const chosen = rows.filter((row) => !order.leaveOut?.test(row, open.has(row.object)));
  const leftOut = rows.length - chosen.length;
  if (leftOut > 0) console.log(`Leaving out ${counted(leftOut, 'object')}: ${order.leaveOut?.why}.`);
  return chosen;
}

async function giveToAll<O extends OrderOptions>(
  order: Order<O>,
  sources: Sources,
  author: Author,
  options: O,
): Promise<void> {
  const rows = await choose(order, sources, options);
  if (rows.length === 0) return console.log(`No object to ${order.verb}.`);
  const objects = counted(rows.length, 'object');
  const more = rows.length > previewRows ? `\n… and ${rows.length - previewRows} more` : '';
  console.log(`${renderRows(rows.slice(0, previewRows), Date.now())}${more}\n`);
  const plan = `This will ${order.verb} ${objects} (${tally(rows)}), ${options.rate} a second, as ${author.by}.`;
  console.log(printable([plan, order.caution(rows)].filter(Boolean).join(' ')));
  if (!options.yes) await confirm('Go ahead?');

  const interrupted = new AbortController();
  const interrupt = (): void => interrupted.abort();
  process.once('SIGINT', interrupt);
  const outcomes = new Map<string, number>();
  const failed: string[] = [];
  const listed = new Map(rows.map((row) => [row.object, row]));
  const refs = rows.flatMap(({ object }) => parseObjectId(object) ?? []);
  const begun = await atPace(refs, options.rate, interrupted.signal, async (ref, index) => {
    if (index > 0 && index % 100 === 0) console.error(`${index} of ${rows.length}…`);
    try {
      const give = (): Promise<Done> =>
        order.give(sources, ref, author, options, listed.get(workflowIdOf(ref)));
      const { outcome } = await withFreshDeadline(sources.client, give);
      outcomes.set(outcome, (outcomes.get(outcome) ?? 0) + 1);
    } catch (error) {
      const [name, why] = [workflowIdOf(ref), temporalMessageOf(error)];
      failed.push(name);
      console.error(printable(`pawl: ${why.startsWith(name) ? why : `${name}: ${why}`}`));
    }
  });
  process.off('SIGINT', interrupt);

  for (const [outcome, count] of outcomes) console.log(`${count} ${outcome}.`);
  const untouched = refs.slice(begun).map(workflowIdOf);
  const shortfalls = [
    failed.length > 0 && `could not ${order.verb} ${failed.length} of ${objects}: ${aFewOf(failed)}`,
    untouched.length > 0 && `interrupted, with ${untouched.length} untouched: ${aFewOf(untouched)}`,
  ].filter(Boolean);
  if (shortfalls.length > 0) throw new PawlError('Rejected', shortfalls.join('; '));
}

export function defineOrder<O extends OrderOptions>(command: Command, order: Order<O>): void {
  takeObject(command, '[object]', `${objectHelp}; or give filters`)
    .addOption(reasonOption())
    .option('-y, --yes', 'with filters: do not ask first')
    .option('--rate <n>', 'with filters: objects a second', parseRate, defaultRate)
    .addOption(kubeconfigOption());
  addFilters(command).action((ref: ObjectRef | undefined, options: O) => {
    refuseObjectWithFilter(command, ref, options);
    if (!ref && !isFiltered(options))
      command.error(`error: name the object to ${order.verb}, or give a filter such as --state Retrying`);
    return withTemporal(options, async (sources) => {
      const author = { by: await callerName(sources.controlPlane), reason: options.reason || undefined };
      if (ref) console.log((await order.give(sources, ref, author, options)).message);
      else await giveToAll(order, sources, author, options);
    });
  });
}
