// Who runs what. It reads only the control plane, with one list of Kymas and one of Manifests.
import semver from 'semver';
import { workflowIdOf } from '../../engine/operation.js';
import { withContext } from '../../lib/errors.js';
import { groupsOf } from '../../lib/groups.js';
import { ignoreAbsent, isForbidden } from '../../lib/kube/errors.js';
import type { KubeClient, KubeObject, ListOptions } from '../../lib/kube/types.js';
import { type ModulePin, modulePinOf } from '../../operations/kyma/rules/module-pins.js';
import { controlPlaneNamespace, kymaKinds, labels } from '../../operations/kyma/rules/names.js';
import {
  type Installation,
  installationOf,
  modulesAmong,
  modulesOn,
  type RunningModule,
} from '../../operations/kyma/rules/running.js';
import type { Kyma } from '../../operations/kyma/rules/types.js';
import { listObjects, type Stored } from '../fleet/objects.js';

export interface ClusterModule extends RunningModule {
  pin?: ModulePin;
}

export interface ModuleRow extends ClusterModule {
  /** The object's name, `kyma/<namespace>/<name>`. */
  kyma: string;
}

export interface VersionCount {
  module: string;
  /** Absent for the clusters that ask for the module and have none of it. */
  version?: string;
  channels: string[];
  clusters: number;
  states: Partial<Record<RunningModule['state'], number>>;
}

const list = (client: KubeClient, options: ListOptions): Promise<Installation[]> =>
  client.list<Installation>(kymaKinds.Manifest, { ...options, keep: installationOf });

/** A user who may not list all namespaces gets the control plane's own, as with Kymas. */
export async function listInstallations(client: KubeClient): Promise<Installation[]> {
  try {
    return await list(client, {}).catch((error: unknown) => {
      if (isForbidden(error)) return list(client, { namespace: controlPlaneNamespace });
      return ignoreAbsent(error) ?? [];
    });
  } catch (error) {
    throw withContext('listing Manifests', error);
  }
}

const withPins = (kyma: KubeObject, modules: RunningModule[]): ClusterModule[] =>
  modules.map((running) => ({ ...running, pin: modulePinOf(kyma, running.module) }));

/** One row for each module of each Kyma among `stored`. */
export function moduleRowsOf(stored: Stored[], installations: Installation[]): ModuleRow[] {
  const modulesOf = modulesAmong(installations);
  return stored
    .filter(({ ref }) => ref.kind === 'kyma')
    .flatMap(({ ref, object }) =>
      withPins(object, modulesOf(object as Kyma)).map((running) => ({ kyma: workflowIdOf(ref), ...running })),
    );
}

/** Throws if a list fails, because a partial answer would say that nobody runs a version. */
export async function readKymasAndModules(
  client: KubeClient,
): Promise<{ kymas: Stored[]; rows: ModuleRow[] }> {
  const [{ stored, failures }, installations] = await Promise.all([
    listObjects(client, ['kyma'], () => Promise.resolve(true)),
    listInstallations(client),
  ]);
  if (failures.length > 0) throw withContext('listing Kymas', failures[0]);
  return { kymas: stored, rows: moduleRowsOf(stored, installations) };
}

export const readModules = async (client: KubeClient): Promise<ModuleRow[]> =>
  (await readKymasAndModules(client)).rows;

export async function readModulesOf(client: KubeClient, kyma: KubeObject): Promise<ClusterModule[]> {
  const { name, namespace } = kyma.metadata;
  const installations = await list(client, { namespace, labels: { [labels.kymaName]: name } });
  return withPins(kyma, modulesOn(kyma as Kyma, installations));
}

const asSemver = (version = ''): semver.SemVer | null =>
  semver.parse(version, { loose: true }) ?? semver.coerce(version, { includePrerelease: true });

/** A pre-release counts by its order, so `<2.0.0` finds `1.9.0-rc.1`. A half-done upgrade runs both versions. */
export const runsWithin = ({ version, replacing = [] }: RunningModule, range: semver.Range): boolean =>
  [version, ...replacing].map(asSemver).some((each) => !!each && range.test(each));

/** Undefined if it is not a range. Commas may join comparisons, as in Go's and Helm's constraints. */
export function parseRange(text: string): semver.Range | undefined {
  const [range, options] = [text.replaceAll(',', ' ').trim(), { includePrerelease: true }];
  return range && semver.validRange(range, options) !== null ? new semver.Range(range, options) : undefined;
}

function newestFirst(a: string | undefined, b: string | undefined): number {
  const [first, second] = [asSemver(a), asSemver(b)];
  return first && second ? second.compare(first) : Number(!first) - Number(!second);
}

/** By module, and the newest version first. */
export function countVersions(rows: RunningModule[]): VersionCount[] {
  return groupsOf(rows, ({ module, version }) => [module, version])
    .map((group) => ({
      module: group[0].module,
      version: group[0].version,
      channels: [...new Set(group.flatMap(({ channel }) => channel ?? []))].sort(),
      clusters: group.length,
      states: Object.fromEntries(
        groupsOf(group, ({ state }) => state).map((same) => [same[0].state, same.length]),
      ),
    }))
    .sort((a, b) =>
      a.module === b.module ? newestFirst(a.version, b.version) : a.module < b.module ? -1 : 1,
    );
}
