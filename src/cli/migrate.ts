import { type Command, InvalidArgumentError, Option } from 'commander';
import { type Holder, holderOf, type Lease, leaseId, lifecycleManagerRuns } from '../engine/lease.js';
import { type ObjectRef, workflowIdOf } from '../engine/operation.js';
import { isShardName, shardNameAdvice, shardOf } from '../engine/shards.js';
import { PawlError, withContext } from '../lib/errors.js';
import type { KubeClient, KubeObject } from '../lib/kube/types.js';
import { controlPlaneNamespace } from '../operations/kyma/rules/names.js';
import { manifestsShardAnnotation } from '../operations/kyma/rules/serving.js';
import { packageFlags } from '../operations/packages/flags.js';
import { isPackageKind, packageKindNames } from '../operations/packages/rules/names.js';
import { confirm } from './confirm.js';
import { type ClusterOptions, kubeconfigOption, openControlPlane } from './control-plane.js';
import { addFilters, type Filter, isFiltered, parseAge, refuseObjectWithFilter } from './fleet/filters.js';
import { matchesLabels } from './fleet/label-selector.js';
import { listObjects, noSuchObject, type Stored } from './fleet/objects.js';
import { readFleet, type Sources } from './fleet/read.js';
import { type Migration, moveBatch } from './migrate/batch.js';
import { choose, isInTransit, type Move } from './migrate/choose.js';
import { namesOf, placeOf, previewOf } from './migrate/preview.js';
import { endRuns } from './migrate/runs.js';
import { objectHelp, takeObject } from './object-name.js';
import { temporalAnswers, withTemporal } from './temporal.js';
import { counted, printable } from './terminal.js';

interface MigrateOptions extends ClusterOptions, Filter {
  to?: string;
  back?: boolean;
  percent?: number;
  yes?: boolean;
  settle: number;
  leaderElectionNamespace: string;
  packageNamespace: string;
}

/** No more than this many Kymas are without a server at a time. */
const batchSize = 100;

function parseShard(name: string): string {
  if (isShardName(name)) return name;
  throw new InvalidArgumentError(`A shard's name is ${shardNameAdvice}.`);
}

function parsePercent(text: string): number {
  const percent = Number(text.replace(/%$/, ''));
  if (/^[\d.]+%?$/.test(text) && percent > 0 && percent <= 100) return percent;
  throw new InvalidArgumentError('Give a number above 0, and at most 100.');
}

function parseSettle(text: string): number {
  const ms = parseAge(text);
  if (ms > 0) return ms;
  throw new InvalidArgumentError('It must be longer than 0.');
}

/** An expired Lease is anybody's to take. */
const leavesRoom = (holder: Holder | undefined): boolean => holder?.program !== 'pawl' || holder.expired;

/** All filters but these two are about runs. */
const needsTemporal = (filter: Filter): boolean =>
  isFiltered({ ...filter, kind: undefined, selector: undefined });

async function matching(
  controlPlane: KubeClient,
  ref: ObjectRef | undefined,
  filter: Filter,
  move: Move,
  sources?: Sources,
): Promise<KubeObject[]> {
  const { stored, failures } = await listObjects(controlPlane, ['kyma'], () => Promise.resolve(true));
  if (failures.length > 0) throw withContext('listing Kymas', failures[0]);
  const fleet =
    sources && needsTemporal(filter) ? await readFleet(sources, { ...filter, kind: ['kyma'] }) : undefined;
  if (fleet?.unreadable) throw new PawlError('Rejected', `cannot tell what matches: ${fleet.unreadable}`);
  const ids = ref ? new Set([workflowIdOf(ref)]) : fleet && new Set(fleet.rows.map(({ object }) => object));
  const isChosen = ({ ref: each, object }: Stored): boolean =>
    (ids?.has(workflowIdOf(each)) ?? true) && matchesLabels(filter.selector ?? [], object.metadata.labels);
  // A move changes what filters match, so one that was interrupted could otherwise lose its Kymas.
  const found = stored
    .filter((each) => isChosen(each) || (!ref && isInTransit(each.object, move)))
    .map(({ object }) => object);
  if (ref && found.length === 0) throw noSuchObject(ref);
  return found;
}

const lastShardOf = (kyma: KubeObject): string =>
  shardOf(kyma) || (kyma.metadata.annotations?.[manifestsShardAnnotation] ?? '');

async function moveAll(
  migration: Migration,
  kymas: KubeObject[],
  checkLease: () => Promise<void>,
): Promise<void> {
  let interrupted = false;
  const interrupt = (): void => {
    interrupted = true;
    console.error('Finishing the Kymas that are under way. Interrupt again to stop at once.');
  };
  process.once('SIGINT', interrupt);
  const left = [...kymas];
  const [unquiet, leftOut]: [KubeObject[], KubeObject[]] = [[], []];
  const again = 'Run the same command again to go on';
  while (left.length > 0 && !interrupted) {
    const batch = left.splice(0, batchSize);
    console.error(`Moving ${kymas.length - left.length} of ${kymas.length}…`);
    try {
      await checkLease();
      const outcome = await moveBatch(migration, batch);
      unquiet.push(...outcome.unquiet);
      leftOut.push(...outcome.leftOut);
    } catch (error) {
      throw withContext(`the move stopped. ${again}`, error);
    }
  }
  process.off('SIGINT', interrupt);
  const moved = kymas.length - left.length - unquiet.length - leftOut.length;
  console.log(`Moved ${counted(moved, 'Kyma')} to ${placeOf(migration.shard, migration)}.`);
  if (leftOut.length > 0)
    console.log(printable(`Left out, as they were held or deleted meanwhile: ${namesOf(leftOut)}`));
  const shortfalls = [
    unquiet.length > 0 &&
      `something keeps writing to these, so their move is not finished: ${namesOf(unquiet)}`,
    left.length > 0 && `interrupted, with ${left.length} untouched`,
  ].filter(Boolean);
  if (shortfalls.length > 0) throw new PawlError('Rejected', printable(`${shortfalls.join('; ')}. ${again}`));
}

async function migrate(
  ref: ObjectRef | undefined,
  options: MigrateOptions,
  sources?: Sources,
): Promise<void> {
  const controlPlane = openControlPlane(options);
  const holderIn = (shard: string): Promise<Holder | undefined> =>
    controlPlane
      .get<Lease>(leaseId(options.leaderElectionNamespace, shard))
      .then(holderOf, (error: unknown) => {
        throw withContext('reading who holds the Lease', error);
      });
  const runs = async (shard: string): Promise<boolean> => (await holderIn(shard))?.expired === false;
  const [shard, holder] = [options.to ?? '', await holderIn('')];
  const move = { shard, besideLifecycleManager: leavesRoom(holder) };
  const choice = choose(await matching(controlPlane, ref, options, move, sources), move, options.percent);
  console.log(previewOf(choice, move, await runs(shard)));
  if (choice.moving.length === 0) return;
  if (!shard && move.besideLifecycleManager && !sources)
    for (const origin of new Set(choice.moving.map(lastShardOf)))
      if (origin && (await runs(origin)))
        throw new PawlError(
          'Unreachable',
          `nothing was done: the shard ${origin} is running, and without Temporal its runs cannot be ended. Set TEMPORAL_ADDRESS, or stop the shard`,
        );
  if (!options.yes) await confirm('Go ahead?');
  const migration = {
    ...{
      ...move,
      controlPlane,
      settleMs: options.settle,
      lifecycleManagerRuns: lifecycleManagerRuns(holder),
    },
    endRuns:
      sources &&
      ((kymas: KubeObject[]) =>
        endRuns(
          sources.client,
          kymas.map(({ metadata: { name, namespace = '' } }) => ({ kind: 'kyma', namespace, name })),
        )),
  };
  await moveAll(migration, choice.moving, async () => {
    if (leavesRoom(await holderIn('')) !== move.besideLifecycleManager)
      throw new PawlError('Conflict', "Lifecycle Manager's Lease has changed hands");
  });
}

async function movePackages(
  command: Command,
  ref: ObjectRef | undefined,
  options: MigrateOptions,
): Promise<void> {
  if (options.kind?.includes('kyma')) command.error('error: move Kymas and packages separately');
  if (options.to && options.to !== 'pawl') command.error('error: packages have no shards: give --to pawl');
  if (needsTemporal(options) || options.percent)
    command.error('error: choose packages with --kind and --selector alone');
  const { migratePackages } = await import('./migrate/packages.js');
  return options.back && (await temporalAnswers())
    ? withTemporal(options, ({ client }) => migratePackages(ref, options, client))
    : migratePackages(ref, options);
}

export function define(command: Command): void {
  takeObject(
    command,
    '[object]',
    `one Kyma, ${objectHelp}; a package, such as provider/my-provider; or give filters`,
    ['kyma', ...packageKindNames],
    ['kyma'],
  )
    .addOption(
      new Option('--to <shard>', 'the shard to move them to, or "pawl" for packages')
        .argParser(parseShard)
        .conflicts('back'),
    )
    .option(
      '--back',
      "to Lifecycle Manager, or to Pawl's default shard once that holds its Lease; packages to Crossplane",
    )
    .option('--percent <n>', 'move only until this share of the matching Kymas is there', parsePercent)
    .option('-y, --yes', 'do not ask first')
    .addOption(
      new Option(
        '--settle <duration>',
        'how long a Kyma must go unwritten before Lifecycle Manager counts as stopped, and the wait after Crossplane has noted a pause',
      )
        .argParser(parseSettle)
        .default(10_000, '10s'),
    )
    .option('--leader-election-namespace <name>', 'where the Leases are', controlPlaneNamespace)
    .option(
      '--package-namespace <name>',
      'where Crossplane and the providers run',
      packageFlags.flags['package-namespace'].default,
    )
    .addOption(kubeconfigOption());
  addFilters(command).action(async (ref: ObjectRef | undefined, options: MigrateOptions) => {
    refuseObjectWithFilter(command, ref, options);
    if (!options.to && !options.back) command.error('error: give --to <shard> or --back');
    if (options.kind?.some((kind) => kind !== 'kyma' && !isPackageKind(kind)))
      command.error('error: only Kymas and packages can be moved');
    if (isPackageKind(ref?.kind) || options.kind?.some(isPackageKind))
      return movePackages(command, ref, options);
    const withRuns = needsTemporal(options) || (options.back && (await temporalAnswers()));
    return withRuns
      ? withTemporal(options, (sources) => migrate(ref, options, sources))
      : migrate(ref, options);
  });
}
