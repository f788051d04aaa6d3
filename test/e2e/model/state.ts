// What the model remembers of a pair of modules. It is split by cluster, because a restore takes one side back.
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import type { Kyma, ModuleStatus } from '../../../src/operations/kyma/rules/types.js';
import { idOf } from '../../../src/lib/kube/objects.js';
import {
  type Rollout,
  rolloutKinds,
  type RolloutStatus,
} from '../../../src/operations/rollout/rules/types.js';
import { ignoreAbsent } from '../../../src/lib/kube/errors.js';
import type { KubeObject } from '../../../src/lib/kube/types.js';
import { type Dice, diceFor } from '../../chaos/dice.js';
import type { World } from '../../support/index.js';
import {
  among,
  builtInKinds,
  kindDefinedBy,
  markerOf,
  pairLabel,
  pairNames,
  type Release,
} from './objects.js';

export const namespace = 'kcp-system';
export const kymaName = 'model';

/** Versions are given by their major number throughout. */
export interface ControlPlaneRecord {
  offered: number;
  templates: number[];
  /** The version last seen Ready, since the module was installed. */
  lastReady?: number;
  /** The one that was Ready before that, if the change was an upgrade. */
  upgradedFrom?: number;
  status?: ModuleStatus;
  rollout?: RolloutStatus;
}

export interface Pair {
  name: string;
  modules: string[];
  /** Under a RolloutPolicy, without which no release halts. */
  governed: boolean;
  dice: Dice;
  /** Each module's releases, by major number. */
  releases: Record<string, (Release & { template: KubeObject })[]>;
  /** `<module>@<major>` of each version that a person has rolled back. */
  rolledBack: Set<string>;
  controlPlane: Record<string, ControlPlaneRecord>;
  /** `live` is what was last seen, with the users' own changes since. */
  runtime: { enabled: Set<string>; live: KubeObject[] };
  /** The versions that the last step released, or rolled back to, for modules that are to follow. */
  goals: Record<string, number>;
  history: string[];
}

export function newPair(seed: number, name: string): Pair {
  const modules = [`${name}-one`, `${name}-two`];
  const forEach = (value: () => unknown) => Object.fromEntries(modules.map((module) => [module, value()]));
  return {
    ...{ name, modules, governed: pairNames.indexOf(name) % 3 === 0, dice: diceFor(seed, name) },
    releases: forEach(() => []),
    rolledBack: new Set(),
    controlPlane: forEach(() => ({ offered: 0, templates: [] })),
    runtime: { enabled: new Set(modules), live: [] },
    goals: {},
    history: [],
  };
}

export const versionOf = (major: number) => `${major}.0.0`;
export const majorOf = (version?: string) => (version ? parseInt(version) : undefined);

export const siblingOf = (pair: Pair, module: string) => pair.modules.find((other) => other !== module)!;

export const shippedBy = (pair: Pair, module: string, major?: number) =>
  pair.releases[module][major ?? 0]?.objects ?? [];

/** The version that the runtime runs, by its own account. */
export const runningIn = (live: KubeObject[], pair: Pair, module: string) =>
  majorOf(among(live, markerOf(pair.name, module))?.data.major);

export interface Observation {
  live: KubeObject[];
  statuses: Record<string, ModuleStatus | undefined>;
  rollouts: Record<string, RolloutStatus | undefined>;
}

/** Reads both clusters once, and answers what concerns a pair. */
export async function observe(world: World): Promise<(pair: Pair) => Observation> {
  const [controlPlane, runtime] = [world.controlPlane.client, world.runtimes[0].client];
  const listAll = async (kinds) => {
    const lists = kinds.map((kind) => runtime.list(kind, { hasLabels: [pairLabel] }).catch(ignoreAbsent));
    return (await Promise.all(lists)).flatMap((list) => list ?? []);
  };
  const [kyma, rollouts, builtIn] = await Promise.all([
    controlPlane.get<Kyma>(idOf(kymaKinds.Kyma, kymaName, namespace)),
    controlPlane.list<Rollout>(rolloutKinds.Rollout, { namespace }),
    listAll(builtInKinds),
  ]);
  const crds = builtIn.filter(({ kind }) => kind === 'CustomResourceDefinition');
  const live = [...builtIn, ...(await listAll(crds.map(kindDefinedBy)))];
  return (pair) => ({
    live: live.filter(({ metadata }) => metadata.labels[pairLabel] === pair.name),
    statuses: Object.fromEntries((kyma.status?.modules ?? []).map((status) => [status.name, status])),
    rollouts: Object.fromEntries(rollouts.map(({ spec, status }) => [spec.module, status])),
  });
}

/** Takes an observation that the oracle has accepted as the start of the next step. */
export function remember(pair: Pair, { live, statuses, rollouts }: Observation) {
  pair.runtime.live = live;
  pair.goals = {};
  for (const module of pair.modules) {
    const record = pair.controlPlane[module];
    const [status, before] = [statuses[module], record.lastReady];
    Object.assign(record, { status, rollout: rollouts[module] });
    if (status && status.state !== 'Ready') continue;
    record.lastReady = majorOf(status?.version);
    if (record.lastReady !== before) record.upgradedFrom = record.lastReady > before ? before : undefined;
  }
}
