// The gate holds the freeze, policies and rollout records. These functions find each track's rule in it.
import type { KubeObject } from '../../../lib/kube/types.js';
import { isMandatory } from '../../kyma/rules/manifest.js';
import { labels } from '../../kyma/rules/names.js';
import type { Manifest } from '../../kyma/rules/types.js';
import type { WatcherRelease } from '../../watcher/rules/release.js';
import { channelsOf, modulesOf } from './policy-scope.js';
import { defaultRule, parsePolicy, type Rule, ruleAmong, unlessCyclic } from './policy.js';
import {
  canHaveRecord,
  isWatcher,
  type KeptRelease,
  mandatoryChannel,
  recordIdOf,
  type Rollout,
  rolloutKinds,
  type RolloutStatus,
  sameTrack,
  type Track,
  trackOfRecord,
} from './types.js';

export interface Gate {
  frozen: boolean;
  policies: KubeObject[];
  rollouts: Rollout[];
  /** True if the Rollout CRD exists and Pawl may read it, so every release has a record. */
  recorded?: boolean;
  /** The kind that Pawl is forbidden to read. If it is the policies, any module might be under one. */
  forbidden?: 'RolloutPolicies' | 'Rollouts';
}

export const forbiddenNote = (what: Gate['forbidden']): string =>
  `Pawl is forbidden to read ${what}, so it holds back new versions: apply what "pawl rights" prints`;

export const recordFor = ({ rollouts }: Gate, track: Track): Rollout | undefined =>
  rollouts.find((record) => sameTrack(trackOfRecord(record), track));

/** The gate as it would be if the track's record had this status, and no hold. */
export function withStatus(gate: Gate, track: Track, status: RolloutStatus): Gate {
  const record = { ...recordIdOf(track), spec: { module: track.module, channel: track.channel }, status };
  const replaced = recordFor(gate, track);
  return { ...gate, rollouts: [record, ...gate.rollouts.filter((each) => each !== replaced)] };
}

const recordsOf = ({ rollouts }: Gate, { namespace, module }: Omit<Track, 'channel'>): Rollout[] =>
  rollouts.filter(({ metadata, spec }) => metadata.namespace === namespace && spec.module === module);

/** The records of the module's other channels. */
export const siblingsOf = (gate: Gate, track: Track): RolloutStatus[] =>
  recordsOf(gate, track).flatMap(({ spec, status }) => (spec.channel !== track.channel && status) || []);

/** Whether the policy lists an unknown module or channel in place of the track's, which suggests a typo. */
function isMisspelled(gate: Gate, name: string, track: Track): boolean {
  const isLocal = ({ metadata }: KubeObject): boolean => metadata.namespace === track.namespace;
  const policy = gate.policies.find((each) => each.metadata.name === name && isLocal(each));
  if (!policy) return false;
  const isAstray = (field: 'module' | 'channel', listed: string[] = []): boolean =>
    !listed.includes(track[field]) &&
    listed.some((each) => !gate.rollouts.some((record) => isLocal(record) && record.spec[field] === each));
  return isAstray('module', modulesOf(policy)) || isAstray('channel', channelsOf(policy));
}

/**
 * Returns a track's rule, or undefined if clusters simply follow the catalog. The record's copy of its policy
 * still governs an unfinished rollout after the policy is deleted, and any rollout while it is misspelled.
 */
export function ruleFor(
  gate: Gate,
  track: Track,
  status: Pick<RolloutStatus, 'state' | 'policy'> | undefined = recordFor(gate, track)?.status,
): Rule | undefined {
  if (gate.forbidden === 'RolloutPolicies') return { name: '', invalid: forbiddenNote(gate.forbidden) };
  const rule = ruleAmong(gate.policies, track);
  const { name, spec } = status?.policy ?? {};
  if (name && (isMisspelled(gate, name, track) || (!rule && status?.state !== 'Succeeded'))) {
    const copy = parsePolicy({ ...rolloutKinds.RolloutPolicy, metadata: { name }, spec });
    return unlessCyclic(copy, gate.policies, track);
  }
  return rule ?? (gate.recorded && canHaveRecord(track) ? defaultRule : undefined);
}

/** Returns the status to pass to `ruleFor`, so that a new rollout ignores the previous one's policy copy. */
export const governingStatus = (gate: Gate, track: Track, next: RolloutStatus): RolloutStatus =>
  recordFor(gate, track)?.status?.startedAt === next.startedAt ? next : { ...next, state: 'Succeeded' };

/** Whether the track may roll out a lower version. Lifecycle Manager allows the same two cases. */
export const mayDowngrade = (track: Track, rule: Rule | undefined): boolean =>
  isWatcher(track) || (track.channel === mandatoryChannel && rule === defaultRule);

/** Collects the releases of all the module's channels, own first, because a cluster may switch channel. */
export const keptReleases = (gate: Gate, track: Track): KeptRelease[] =>
  [recordFor(gate, track)?.status, ...siblingsOf(gate, track)]
    .flatMap((status) => status?.releases ?? [])
    .filter((release) => 'template' in release);

export const keptWatchers = (status: RolloutStatus | undefined): WatcherRelease[] =>
  (status?.releases ?? []).filter((release) => 'image' in release);

export const channelOf = (manifest: Manifest): string | undefined =>
  isMandatory(manifest) ? mandatoryChannel : manifest.metadata.labels?.[labels.channel];
