// What is left to do for one module, given what was found on its runtime.
import { hasFinalizer } from '../../../lib/kube/objects.js';
import type { Assignment } from './assign.js';
import { inventoryOf, recordOf } from './inventory.js';
import { defaultResourceOf, releaseAnnotation } from './manifest.js';
import { annotations, finalizers } from './names.js';
import type { ModulePlan } from './plan.js';
import { revisionOf } from './revision.js';
import type { Manifest } from './types.js';

export interface ModuleFindings {
  /** Why the runtime does not hold what the Manifest says, if it does not. */
  difference?: string;
  ready: boolean;
  /** For a module on its way out: whether anything is left for its operator, or waits for its users. */
  resources?: 'none' | 'releasing' | 'users';
}

/** Once made, the default CR is its user's: it is never made again. */
export const resourceWasCreated = (manifest: Manifest): boolean =>
  hasFinalizer(manifest, finalizers.moduleResource) ||
  !!manifest.status?.conditions?.some(({ type, status }) => type === 'ModuleCR' && status === 'True');

const needsPrune = (manifest: Manifest): boolean =>
  inventoryOf(manifest).stale.length > 0 ||
  !!recordOf(manifest)?.upgrading ||
  manifest.metadata.annotations?.[annotations.syncedRef] !== manifest.spec.install.source.ref;

/** The release was written inside a maintenance window, which closed before anything was applied. */
const missedItsWindow = ({ entry }: ModulePlan, manifest: Manifest): boolean =>
  !!entry?.maintenance &&
  (recordOf(manifest)?.layer ?? manifest.spec.install.source.ref) !== manifest.spec.install.source.ref;

export function withWork({ plan, manifest }: Assignment, findings: ModuleFindings | undefined): ModulePlan {
  const key = plan.write?.digest ?? manifest?.metadata.annotations?.[releaseAnnotation];
  const apply = plan.write && !plan.write.keep ? `release ${revisionOf(plan.write)}` : findings?.difference;
  // A repair does not wait for the write, and so could apply the release that a pin takes back.
  const repair = (plan.write && !plan.pinned && findings?.difference !== undefined) || undefined;

  if (plan.action === 'remove') {
    // The operator is kept whole and current only for as long as it has a custom resource to release.
    if (!findings?.resources || findings.resources === 'none') return { ...plan, write: undefined };
    // An upgrade may have been interrupted between its apply and its prune.
    const reapply = apply ?? (manifest && needsPrune(manifest) ? 'stale objects' : undefined);
    return {
      ...plan,
      key,
      apply: reapply,
      repair,
      prune: !!reapply || undefined,
      inUse: findings.resources === 'users',
    };
  }
  if (plan.action !== 'install') return plan;
  if (manifest && missedItsWindow(plan, manifest)) return plan;
  const mayHaveResource = !!plan.write || (manifest && !!defaultResourceOf(manifest));
  return {
    ...plan,
    key,
    apply,
    isNew: !manifest || undefined,
    repair,
    prune: (manifest && (!!apply || needsPrune(manifest))) || undefined,
    createResource: (mayHaveResource && !(manifest && resourceWasCreated(manifest))) || undefined,
    awaitReady: !!apply || !findings?.ready || undefined,
  };
}
