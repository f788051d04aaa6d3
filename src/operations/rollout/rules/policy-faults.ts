// Describes what is wrong with policies. The starter and the CLI share these messages.
import type { KubeObject } from '../../../lib/kube/types.js';
import { type Catalog, legacyModuleName, legacyTemplates } from '../../kyma/rules/catalog.js';
import { modulesOf, parsePolicy, ruleAmong } from './policy.js';
import { watcherTrack } from './types.js';

/** One sentence for each name in `spec.modules` that is no module of the policy's namespace. */
export function unknownModuleNotes(policy: KubeObject, catalog: Catalog): string[] {
  const { name, namespace } = policy.metadata;
  const isLocal = ({ metadata }: KubeObject): boolean => metadata.namespace === namespace;
  const known = [
    ...catalog.metas.filter(isLocal).map(({ metadata }) => metadata.name),
    ...legacyTemplates(catalog).filter(isLocal).map(legacyModuleName),
    ...(namespace === watcherTrack.namespace ? [watcherTrack.module] : []),
  ];
  return [...new Set(modulesOf(policy))]
    .filter((module) => !known.includes(module))
    .map((module) => `RolloutPolicy ${name} names ${module}, which is no module of ${namespace}'s catalog`);
}

/** Why `subjects` cannot be followed: each is invalid, or overlaps with another of `policies`. */
export function blockingNotes(policies: KubeObject[], subjects = policies): string[] {
  const rules = subjects.flatMap((policy) => [
    parsePolicy(policy),
    ...(modulesOf(policy) ?? ['every module']).flatMap(
      (module) =>
        ruleAmong(policies, { namespace: policy.metadata.namespace ?? '', module, channel: '' }) ?? [],
    ),
  ]);
  return [...new Set(rules.flatMap((rule) => ('invalid' in rule ? rule.invalid : [])))];
}
