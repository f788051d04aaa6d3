import { kymaKinds } from '../../operations/kyma/rules/names.js';
import type { ModuleReleaseMeta, ModuleTemplate } from '../../operations/kyma/rules/types.js';
import { unknownNameNotes } from '../../operations/rollout/rules/policy-faults.js';
import { afterOf, channelsOf, modulesOf } from '../../operations/rollout/rules/policy-scope.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';

/** Templates are large, so they are read only for a name that no release meta has. */
export async function readUnknownModules(
  client: KubeClient,
  policies: KubeObject[],
  namespace: string | undefined,
): Promise<string[]> {
  if (!policies.some((policy) => modulesOf(policy) ?? channelsOf(policy) ?? afterOf(policy))) return [];
  const metas = await client.list<ModuleReleaseMeta>(kymaKinds.ModuleReleaseMeta, { namespace });
  const notesWith = (templates: ModuleTemplate[]): string[] =>
    policies.flatMap((policy) => unknownNameNotes(policy, { metas, templates }));
  if (notesWith([]).length === 0) return [];
  return notesWith(await client.list<ModuleTemplate>(kymaKinds.ModuleTemplate, { namespace }));
}
