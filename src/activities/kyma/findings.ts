import type { Assignment } from '../../domain/kyma/assign.js';
import { driftedObjects, inventoryOf, recordOf } from '../../domain/kyma/inventory.js';
import { finalizers } from '../../domain/kyma/names.js';
import { renderDigest } from '../../domain/kyma/render.js';
import type { KymaSettings } from '../../domain/kyma/settings.js';
import type { Manifest } from '../../domain/kyma/types.js';
import type { ModuleFindings } from '../../domain/kyma/work.js';
import { describe, hasFinalizer, isDeleting } from '../../domain/objects.js';
import type { Secret } from '../../kube/types.js';
import { classOf } from '../../support/errors.js';
import { moduleResources } from './module-resources.js';
import { judgeWorkload, type Probe } from './probe.js';

export interface FindingsContext {
  probe: Probe;
  manifests: Manifest[];
  injectable: Secret[];
  settings: KymaSettings;
}

/** A failure that is about one kind or one object is that branch's problem, and its steps will show it. */
export function unlessUnreachable<T>(fallback: T): (error: unknown) => T {
  return (error) => {
    if (classOf(error) === 'Unreachable') throw error;
    return fallback;
  };
}

async function compare(manifest: Manifest, context: FindingsContext): Promise<ModuleFindings> {
  const { probe, manifests, injectable, settings } = context;
  const record = recordOf(manifest);
  const digest = renderDigest(manifest, settings, injectable);
  const { shipped } = inventoryOf(manifest);
  const differs = (difference: string): ModuleFindings => ({ difference, ready: false });
  if (record?.checked !== digest) return differs('not applied');
  if (!hasFinalizer(manifest, finalizers.manifest) && !isDeleting(manifest)) return differs('no finalizer');
  if (shipped.length !== Object.keys(record.objects ?? {}).length) return differs('inventory incomplete');
  if (record.applied !== digest) return { ...differs('not applied'), established: true };

  const live = await probe.find(shipped);
  const [drifted] = driftedObjects(manifest, manifests, live);
  const workload = record.workload && live(record.workload);
  const ready =
    !record.workload || (!!workload && (await judgeWorkload(probe.runtime, workload)) === 'Ready');
  return { difference: drifted && `${describe(drifted)} drifted`, ready };
}

/** What a read-only look at the runtime says about one module. */
export async function findingsFor(
  { plan, manifest }: Assignment,
  context: FindingsContext,
): Promise<ModuleFindings | undefined> {
  if (!manifest || (plan.action !== 'install' && plan.action !== 'remove')) return undefined;
  const compared = (): Promise<ModuleFindings> =>
    compare(manifest, context).catch(unlessUnreachable({ difference: 'could not be read', ready: false }));
  if (plan.action === 'install') return compared();

  // If they cannot be listed, a newer operator may be the cure, and applying one harms nothing.
  const resources = await moduleResources(context.probe.runtime, manifest).then(
    ({ users, defaultResource }): ModuleFindings['resources'] => {
      if (users.length > 0) return users.some(isDeleting) ? 'releasing' : 'users';
      return defaultResource ? 'releasing' : 'none';
    },
    unlessUnreachable('releasing' as const),
  );
  return resources === 'none' ? undefined : { ...(await compared()), resources };
}
