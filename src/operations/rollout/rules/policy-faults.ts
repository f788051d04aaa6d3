// Describes what is wrong with policies. The starter and the CLI share these messages.
import type { KubeObject } from '../../../lib/kube/types.js';
import { type Catalog, legacyModuleName, legacyTemplates } from '../../kyma/rules/catalog.js';
import { offersIn } from './offers.js';
import { afterOf, channelsOf, cycleThrough, modulesOf } from './policy-scope.js';
import { parsePolicy, ruleAmong } from './policy.js';
import { watcherTrack } from './types.js';

const modulesNamedBy = (policy: KubeObject): string[] => [
  ...new Set([...(modulesOf(policy) ?? []), ...(afterOf(policy) ?? [])]),
];

/** One sentence for each name in `spec.modules` or `spec.after` that is no module of the policy's namespace. */
export function unknownModuleNotes(policy: KubeObject, catalog: Catalog): string[] {
  const { name, namespace } = policy.metadata;
  const isLocal = ({ metadata }: KubeObject): boolean => metadata.namespace === namespace;
  const known = [
    ...catalog.metas.filter(isLocal).map(({ metadata }) => metadata.name),
    ...legacyTemplates(catalog).filter(isLocal).map(legacyModuleName),
    ...(namespace === watcherTrack.namespace ? [watcherTrack.module] : []),
  ];
  return modulesNamedBy(policy)
    .filter((module) => !known.includes(module))
    .map((module) => `RolloutPolicy ${name} names ${module}, which is no module of ${namespace}'s catalog`);
}

/** One sentence for each name in `spec.channels` that is a channel of none of the policy's modules. */
export function unknownChannelNotes(policy: KubeObject, catalog: Catalog): string[] {
  const { name, namespace } = policy.metadata;
  const [modules, channels] = [modulesOf(policy), channelsOf(policy)];
  if (!channels) return [];
  const known = [watcherTrack, ...offersIn(catalog)]
    .filter((track) => track.namespace === namespace && (modules?.includes(track.module) ?? true))
    .map(({ channel }) => channel);
  return [...new Set(channels)]
    .filter((channel) => !known.includes(channel))
    .map((channel) => `RolloutPolicy ${name} names the channel ${channel}, which none of its modules has`);
}

export const unknownNameNotes = (policy: KubeObject, catalog: Catalog): string[] => [
  ...unknownModuleNotes(policy, catalog),
  ...unknownChannelNotes(policy, catalog),
];

/** Why `subjects` cannot be followed: each is invalid, or overlaps or forms a cycle with others of `policies`. */
export function blockingNotes(policies: KubeObject[], subjects = policies): string[] {
  const notes = subjects.flatMap((policy) => {
    const { namespace = '' } = policy.metadata;
    const rules = (modulesOf(policy) ?? ['every module']).flatMap((module) =>
      (channelsOf(policy) ?? ['']).flatMap(
        (channel) => ruleAmong(policies, { namespace, module, channel }) ?? [],
      ),
    );
    return [
      ...[parsePolicy(policy), ...rules].flatMap((rule) => ('invalid' in rule ? rule.invalid : [])),
      ...modulesNamedBy(policy).flatMap((module) => cycleThrough(policies, { namespace, module }) ?? []),
    ];
  });
  return [...new Set(notes)];
}
