import type { Assignment } from '../../operations/kyma/rules/assign.js';
import { driftedObjects, inventoryOf, recordOf } from '../../operations/kyma/rules/inventory.js';
import { finalizers } from '../../operations/kyma/rules/names.js';
import { renderDigest } from '../../operations/kyma/rules/render.js';
import { namedRevision } from '../../operations/kyma/rules/revision.js';
import { forgottenUpgrade } from '../../operations/kyma/rules/runtime-record.js';
import type { KymaSettings } from '../../operations/kyma/rules/settings.js';
import type { Kyma, Manifest } from '../../operations/kyma/rules/types.js';
import type { ModuleFindings } from '../../operations/kyma/rules/work.js';
import { describe, hasFinalizer, isDeleting } from '../../lib/kube/objects.js';
import { unlessUnreachable } from '../../lib/kube/errors.js';
import type { Secret } from '../../lib/kube/types.js';
import { appliers, deliveryTo, inStep } from './inventory.js';
import type { Probe } from './probe.js';
import { readinessOf } from './readiness.js';
import { Removal } from './removal.js';
import type { Runtime } from './runtime-record.js';

export interface FindingsContext {
  runtime: Runtime;
  probe: Probe;
  manifests: Manifest[];
  injectable: Secret[];
  settings: KymaSettings;
  kyma?: Kyma;
}

/** Why the Manifest's record is not that of a release which has passed its dry run, if it is not. */
export function whyUnchecked(manifest: Manifest, digest: string): string | undefined {
  const record = recordOf(manifest);
  const revision = record?.revision ?? manifest.spec.version ?? '';
  if (record?.checked !== digest || revision !== namedRevision(manifest)) return 'not applied';
  if (!hasFinalizer(manifest, finalizers.manifest) && !isDeleting(manifest)) return 'no finalizer';
  const listed = inventoryOf(manifest).shipped.length === Object.keys(record.objects ?? {}).length;
  return listed ? undefined : 'inventory incomplete';
}

export async function compare(manifest: Manifest, context: FindingsContext): Promise<ModuleFindings> {
  const { runtime, probe, manifests, injectable, settings } = context;
  const record = recordOf(manifest);
  const digest = renderDigest(manifest, settings, injectable);
  const differs = (difference: string): ModuleFindings => ({ difference, ready: false });
  const unchecked = whyUnchecked(manifest, digest);
  if (unchecked || record?.applied !== digest) return differs(unchecked ?? 'not applied');
  if (!inStep(runtime, manifest)) return differs('restored');
  // Only by a run that has another reason, so that upgrading Pawl does not set off the whole fleet.
  if (!record.since && !probe.hint) return differs('no digests yet');

  const live = await probe.find(inventoryOf(manifest).shipped);
  const [drifted] = driftedObjects(manifest, appliers(runtime, manifests), live);
  const { unready, expiring } = await readinessOf(probe.runtime, manifest, settings.failAfterMs, live);
  const ready = !unready && expiring.length === 0;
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

  // The operator that runs is newer than any that could be applied.
  const version = plan.write?.version ?? manifest.spec.version;
  if (forgottenUpgrade(deliveryTo(context.runtime, manifest), manifest, version)) return undefined;
  // If they cannot be listed, a newer operator may be the cure, and applying one harms nothing.
  const removal = new Removal(context.runtime.client, manifest, context.manifests, context.kyma);
  const resources = await removal.nextObstacle().then(
    (obstacle): ModuleFindings['resources'] => {
      if (!obstacle) return 'none';
      return obstacle.kind === 'inUse' && !obstacle.objects.some(isDeleting) ? 'users' : 'releasing';
    },
    unlessUnreachable('releasing' as const),
  );
  return resources === 'none' ? undefined : { ...(await compared()), resources };
}
