import { type Command, InvalidArgumentError } from 'commander';
import type { Range } from 'semver';
import { PawlError } from '../lib/errors.js';
import { moduleStates } from '../operations/kyma/rules/running.js';
import { type ClusterOptions, kubeconfigOption, openControlPlane } from './control-plane.js';
import { addFilters, type Filter, isFiltered, matches } from './fleet/filters.js';
import { readFleet, type Sources } from './fleet/read.js';
import { rowOf, rowStates } from './fleet/rows.js';
import type { RowState } from './fleet/types.js';
import {
  countVersions,
  type ModuleRow,
  parseRange,
  readKymasAndModules,
  runsWithin,
} from './modules/query.js';
import { renderModuleRows, renderVersions } from './modules/render.js';
import { outputOption, type OutputOptions } from './output.js';
import { withTemporal } from './temporal.js';
import { aFewOf, printable, printableJson } from './terminal.js';

interface ModulesOptions extends ClusterOptions, OutputOptions, Omit<Filter, 'state'> {
  /** A Kyma's states in `pawl status`, and modules' own. */
  state?: string[];
}

interface Wanted {
  module: string;
  range?: Range;
}

function parseWanted(text: string): Wanted {
  const [, module, written] = /^([^@\s]+)(?:@(.*))?$/s.exec(text) ?? [];
  const range = written === undefined ? undefined : parseRange(written);
  if (module && (range || written === undefined)) return { module, range };
  throw new InvalidArgumentError(`Write it like keda, keda@1.12.1, keda@1.12 or 'keda@>=1.10 <1.12'.`);
}

const isRowState = (state: string): state is RowState => rowStates.includes(state as RowState);

/** The control plane knows labels, holds and silent watchers. The other filters are about runs. */
const needsTemporal = ({ state, ...filter }: ModulesOptions): boolean =>
  isFiltered({ ...filter, kind: undefined, selector: undefined, silentWatcher: undefined }) ||
  !!state?.some((each) => isRowState(each) && each !== 'Held');

async function matchingRows({ state, ...options }: ModulesOptions, sources?: Sources): Promise<ModuleRow[]> {
  const fleet = sources && (await readFleet(sources, { ...options, kind: ['kyma'] }));
  if (fleet?.unreadable) throw new PawlError('Rejected', `cannot tell what matches: ${fleet.unreadable}`);
  const { kymas, rows } = await readKymasAndModules(openControlPlane(options));
  const passing =
    fleet?.rows ??
    kymas.flatMap(({ ref, object }) => {
      const row = rowOf(ref, object, undefined);
      return matches(options, row, object, Date.now()) ? row : [];
    });
  const kymaStates = new Map(passing.map((row) => [row.object, row.state]));
  return rows.filter((row) => {
    const kymaState = kymaStates.get(row.kyma);
    return kymaState && (state?.some((each) => each === kymaState || each === row.state) ?? true);
  });
}

/** A misspelt name must not read as "nobody runs that version". */
function whyNone(rows: ModuleRow[], { module }: Wanted): string {
  const counts = countVersions(rows);
  const versions = counts.filter((count) => count.module === module).map(({ version }) => version ?? 'none');
  const names = [...new Set(counts.map((count) => count.module))];
  return versions.length > 0
    ? `Its versions are: ${aFewOf(versions, 20)}`
    : `None has ${module} at all. They have: ${aFewOf(names, 20)}`;
}

async function modules(
  wanted: Wanted | undefined,
  options: ModulesOptions,
  sources?: Sources,
): Promise<void> {
  const all = await matchingRows(options, sources);
  const rows = all.filter(
    (row) => !wanted || (row.module === wanted.module && (!wanted.range || runsWithin(row, wanted.range))),
  );
  if (options.output === 'json') console.log(printableJson(rows));
  else if (rows.length === 0) console.log('No cluster matches.');
  else console.log(wanted ? renderModuleRows(rows) : renderVersions(countVersions(rows)));
  if (wanted && rows.length === 0 && all.length > 0) console.error(printable(whyNone(all, wanted)));
}

export function define(command: Command): void {
  command
    .usage('[options] [<module>[@<range>]]')
    .argument('[module]', "list its clusters, or those within a semver range: 'keda@<1.12.0'", parseWanted)
    .addOption(outputOption())
    .addOption(kubeconfigOption());
  addFilters(command, moduleStates).action((wanted: Wanted | undefined, options: ModulesOptions) => {
    if (options.kind?.some((kind) => kind !== 'kyma')) command.error('error: only Kymas have modules');
    return needsTemporal(options)
      ? withTemporal(options, (sources) => modules(wanted, options, sources))
      : modules(wanted, options);
  });
}
