import type { Command } from 'commander';
import type { ObjectRef } from '../engine/operation.js';
import { kubeconfigOption, type ClusterOptions } from './control-plane.js';
import { addFilters, type Filter, isFiltered, refuseObjectWithFilter } from './fleet/filters.js';
import { noticesIn, type Reading, readOne, readStatus, type Sources } from './fleet/read.js';
import { causesView, detailView, listView, type View } from './fleet/views.js';
import { watch } from './fleet/watch.js';
import { objectHelp, takeObject } from './object-name.js';
import { outputOption, type OutputOptions } from './output.js';
import { withFreshDeadline, withTemporal } from './temporal.js';
import { printable, printableJson } from './terminal.js';

interface StatusOptions extends ClusterOptions, OutputOptions, Filter {
  byCause?: boolean;
  watch?: boolean;
}

async function present<T extends Reading>(
  { client }: Sources,
  read: () => Promise<T>,
  view: View<T>,
  options: StatusOptions,
): Promise<void> {
  const asJson = options.output === 'json';
  if (options.watch) return watch(() => withFreshDeadline(client, read), view, asJson);
  const [found, now] = [await read(), Date.now()];
  console.log(asJson ? printableJson(view.json(found)) : view.text(found, now));
  // The summary comes last to stay on screen, and goes to stderr so that a pipe gets only the table.
  const summary = !asJson && view.summary?.(found, now);
  if (summary) console.error(`\n${summary}`);
  for (const notice of noticesIn(found)) console.error(`pawl: ${printable(notice)}`);
}

function status(sources: Sources, ref: ObjectRef | undefined, options: StatusOptions): Promise<void> {
  if (ref) return present(sources, () => readOne(sources, ref), detailView, options);
  const view = options.byCause
    ? causesView(isFiltered(options) ? 'No failing object matches.' : 'Nothing is failing.')
    : listView(isFiltered(options) ? 'No object matches.' : 'No objects and no open runs.');
  return present(sources, () => readStatus(sources, options), view, options);
}

export function define(command: Command): void {
  takeObject(command, '[object]', `show this one's steps and modules; ${objectHelp}`)
    .option('--by-cause', 'show only the failures, one entry for each cause')
    .option('-w, --watch', 'keep it up to date; in a pipe, print each change')
    .addOption(outputOption())
    .addOption(kubeconfigOption());
  addFilters(command).action((ref: ObjectRef | undefined, options: StatusOptions) => {
    refuseObjectWithFilter(command, ref, options);
    if (ref && options.byCause) command.error('error: --by-cause groups a list, so give no object');
    return withTemporal(options, (sources) => status(sources, ref, options));
  });
}
