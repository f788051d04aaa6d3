// Passes field ownership between Crossplane and Pawl. A field that both own could be removed by neither.
import { appliedBy, entriesOf, fieldsOf, union } from '../../../lib/kube/apply/ownership.js';
import { isKind, kinds } from '../../../lib/kube/objects.js';
import type { KubeObject, ManagedFieldsEntry } from '../../../lib/kube/types.js';

const runtimeManager = 'pkg.crossplane.io/runtime';

function passed(
  live: KubeObject,
  from: ManagedFieldsEntry[],
  manager: string,
): ManagedFieldsEntry[] | undefined {
  const [first] = from;
  if (!first) return undefined;
  const heir = appliedBy(live, manager);
  const { 'f:metadata': metadata, ...content } = from.map(fieldsOf).reduce(union, fieldsOf(heir));
  // Crossplane's other controllers write finalizers under the same manager, and an apply must not remove those.
  const { 'f:finalizers': _finalizers, ...rest } = metadata ?? {};
  const fieldsV1 = Object.keys(rest).length > 0 ? { ...content, 'f:metadata': rest } : content;
  const staying = entriesOf(live).filter((entry) => entry !== heir && !from.includes(entry));
  return [...staying, { ...first, manager, operation: 'Apply', fieldsV1 }];
}

/** The object's `managedFields` once Pawl has what Crossplane's package manager wrote. Undefined if none change. */
export function takenFromCrossplane(live: KubeObject, manager: string): ManagedFieldsEntry[] | undefined {
  const isContent = (entry: ManagedFieldsEntry): boolean =>
    [runtimeManager, 'crossplane'].includes(entry.manager ?? '') &&
    !entry.subresource &&
    ['f:spec', 'f:webhooks'].some((field) => field in fieldsOf(entry));
  return passed(live, entriesOf(live).filter(isContent), manager);
}

/** The reverse, for what Crossplane applies. It replaces or patches the rest, which ignores ownership. */
export function givenToCrossplane(live: KubeObject, manager: string): ManagedFieldsEntry[] | undefined {
  const isApplied =
    live.kind === 'ServiceAccount' || isKind(live, kinds.Deployment) || isKind(live, kinds.Service);
  const ours = appliedBy(live, manager);
  return isApplied && ours ? passed(live, [ours], runtimeManager) : undefined;
}
