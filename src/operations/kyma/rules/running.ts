// What each module runs on a cluster. A Kyma's status is not enough: it names the version that is wanted,
// and leaves out mandatory modules.
import { groupsOf } from '../../../lib/groups.js';
import type { KubeObject } from '../../../lib/kube/types.js';
import { mandatoryChannel } from '../../rollout/rules/types.js';
import { installedVersion } from './installed.js';
import { recordOf } from './inventory.js';
import { isMandatory, moduleNameOf, releaseAnnotation } from './manifest.js';
import { labels } from './names.js';
import type { Kyma, Manifest, ModuleState, ModuleStatus } from './types.js';

export interface RunningModule {
  module: string;
  /** `mandatory` for a mandatory module. */
  channel?: string;
  /** The version last written to the cluster. Absent if none has been. */
  version?: string;
  state: Exclude<ModuleState, ''>;
  /** The version that its Manifest asks for, if none of that has been written. */
  wanted?: string;
  /** While an upgrade is half done: the earlier versions whose objects may still be there. */
  replacing?: string[];
}

/** A Manifest, cut down so that a fleet's fit in memory. */
export interface Installation extends KubeObject {
  running: RunningModule;
}

export const moduleStates: RunningModule['state'][] = [
  'Error',
  'Warning',
  'Processing',
  'Deleting',
  'Unmanaged',
  'Ready',
];

export function runningOf(manifest: Manifest, record = recordOf(manifest)): RunningModule {
  const { metadata, spec, status } = manifest;
  // The schema lets a Manifest go without a spec, and it must still be watched.
  const named = spec?.version;
  const version = installedVersion(manifest, undefined, record);
  return {
    module: moduleNameOf(manifest),
    channel: isMandatory(manifest) ? mandatoryChannel : metadata.labels?.[labels.channel],
    version,
    state: status?.state || 'Processing',
    wanted: named === version ? undefined : named,
    replacing: metadata.annotations?.[releaseAnnotation] ? record?.replacing : undefined,
  };
}

export function installationOf(manifest: KubeObject): Installation {
  const {
    apiVersion,
    kind,
    metadata: { name, namespace, labels: own },
  } = manifest;
  return {
    apiVersion,
    kind,
    metadata: { name, namespace, labels: own },
    running: runningOf(manifest as Manifest),
  };
}

/** Pawl has let go of an unmanaged module, so its version is only the last that is known. */
const withoutManifest = ({ name, channel, version, state }: ModuleStatus): RunningModule => ({
  module: name,
  channel,
  version: state === 'Unmanaged' ? version : undefined,
  state: state || 'Processing',
});

/** By name. A module that the Kyma asks for and does not have is listed without a version. */
export function modulesOn(kyma: Kyma, installations: Installation[]): RunningModule[] {
  const entries = new Map(kyma.status?.modules?.map((entry) => [entry.name, entry]));
  const installed = installations.map(({ running }) => {
    const { state } = entries.get(running.module) ?? {};
    // The Kyma's status knows more problems than the Manifest's, but its Ready lags behind an upgrade.
    return state && state !== 'Ready' ? { ...running, state } : running;
  });
  for (const { module } of installed) entries.delete(module);
  return [...installed, ...[...entries.values()].map(withoutManifest)].sort((a, b) =>
    a.module < b.module ? -1 : 1,
  );
}

/** Returns a function that gives any Kyma's modules, without a scan. */
export function modulesAmong(installations: Installation[]): (kyma: Kyma) => RunningModule[] {
  const ownerOf = ({ metadata }: Installation): string =>
    `${metadata.namespace}/${metadata.labels?.[labels.kymaName]}`;
  const owned = new Map(groupsOf(installations, ownerOf).map((group) => [ownerOf(group[0]), group]));
  return (kyma) => modulesOn(kyma, owned.get(`${kyma.metadata.namespace}/${kyma.metadata.name}`) ?? []);
}
