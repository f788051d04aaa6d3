// The filters of status, retry and cancel. They run in the CLI, so user input never enters a Temporal query.
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { ObjectRef, OperationKind } from '../../engine/operation.js';
import { operationKinds } from '../../operations/index.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { parseDurationWithDays } from '../../lib/duration.js';
import { errorClasses } from '../../lib/error-classes.js';
import { hinted } from '../completion/hints.js';
import { matchesLabels, parseLabelSelector, type Requirement } from './label-selector.js';
import { rowStates } from './rows.js';
import type { Row, RowState } from './types.js';

/** An object must pass every filter. Within a list of kinds, states, errors or causes, any will do. */
export interface Filter {
  kind?: OperationKind[];
  state?: RowState[];
  error?: string[];
  cause?: string[];
  selector?: Requirement[];
  olderThan?: number;
  newerThan?: number;
  silentWatcher?: boolean;
  servedBy?: string[];
}

const same = (a: string, b: string | undefined): boolean => a.toLowerCase() === b?.toLowerCase();

const listOf =
  <T>(read: (item: string) => T | undefined, advice: string) =>
  (text: string, earlier: T[] = []): T[] => [
    ...earlier,
    ...text.split(',').map((item) => {
      const value = read(item.trim());
      if (value === undefined) throw new InvalidArgumentError(advice);
      return value;
    }),
  ];

const among = <T extends string>(choices: T[]): ((text: string, earlier?: T[]) => T[]) =>
  listOf((item) => choices.find((choice) => same(choice, item)), `Choose from ${choices.join(', ')}.`);

const like = (pattern: RegExp, advice: string): ((text: string, earlier?: string[]) => string[]) =>
  listOf((item) => pattern.exec(item)?.[0], advice);

export function parseAge(text: string): number {
  const ms = parseDurationWithDays(text);
  if (ms === undefined || ms < 0) throw new InvalidArgumentError('Write it like 90s, 10m, 1h30m or 2d.');
  return ms;
}

const choicesOption = (flags: string, choices: string[]): Option =>
  hinted(new Option(flags, choices.join(', ')).argParser(among(choices)), { list: choices });

const filterOptions = (moreStates: string[] = []): Option[] => [
  choicesOption('--kind <kinds>', operationKinds),
  choicesOption('--state <states>', [...rowStates, ...moreStates]),
  hinted(new Option('--error <classes>', 'classes of error, such as Unreachable'), {
    list: errorClasses,
  }).argParser(like(/^\w+$/, 'A class is one word from the ERROR column, such as Unreachable.')),
  new Option('--cause <ids>', 'as "pawl status --by-cause" shows them').argParser(
    like(/^[\da-f]{6}$/i, 'Take it from "pawl status --by-cause".'),
  ),
  new Option('-l, --selector <labels>', 'as for kubectl: "region=eu,tier in (a,b),!legacy"').argParser(
    (text, earlier: Requirement[] = []) => [...earlier, ...parseLabelSelector(text)],
  ),
  new Option('--older-than <age>', 'in its state for at least this long, such as 10m or 2d').argParser(
    parseAge,
  ),
  new Option('--newer-than <age>', 'in its state for less than this').argParser(parseAge),
  new Option('--served-by <names>', 'pawl, pawl/<shard>, lifecycle-manager or nobody').argParser(
    like(/^(pawl(\/[a-z\d-]+)?|lifecycle-manager|nobody)$/, 'Take it from the SERVED BY column.'),
  ),
  new Option('--silent-watcher', "Kymas whose runtime's watcher has stopped reporting"),
];

export function addFilters(command: Command, moreStates?: string[]): Command {
  for (const option of filterOptions(moreStates)) command.addOption(option.helpGroup('Filters:'));
  return command;
}

export const isFiltered = (filter: Filter): boolean =>
  filterOptions().some((option) => filter[option.attributeName() as keyof Filter] !== undefined);

export function refuseObjectWithFilter(command: Command, ref: ObjectRef | undefined, filter: Filter): void {
  if (ref && isFiltered(filter)) command.error('error: give an object or filters, not both');
}

/** Whether Temporal's open runs alone are enough to find every match. */
export function isAboutRuns({ state, error, cause, selector, silentWatcher, servedBy }: Filter): boolean {
  const open = state?.every((each) => ['Blocked', 'Retrying', 'Waiting', 'Running'].includes(each));
  return !selector && !silentWatcher && !servedBy && !!(error ?? cause ?? open);
}

/** What is not known, such as the labels of an object that could not be read, matches nothing. */
export function matches(filter: Filter, row: Row, object: KubeObject | undefined, now: number): boolean {
  const { selector, olderThan, newerThan } = filter;
  const allows = (wanted: string[] | undefined, ...values: (string | undefined)[]): boolean =>
    wanted?.some((each) => values.some((value) => same(each, value))) ?? true;
  const age = Math.max(0, now - Date.parse(row.since ?? ''));
  return (
    allows(filter.kind, row.kind) &&
    allows(filter.state, row.state, ...(row.also?.states ?? [])) &&
    allows(filter.error, row.errorClass, ...(row.also?.errorClasses ?? [])) &&
    allows(filter.cause, row.cause) &&
    allows(filter.servedBy, row.servedBy) &&
    (!selector || (!!object && matchesLabels(selector, object.metadata.labels))) &&
    (olderThan === undefined || age >= olderThan) &&
    (newerThan === undefined || age < newerThan) &&
    (!filter.silentWatcher || !!row.watcherSilentSince)
  );
}
