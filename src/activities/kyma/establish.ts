// One activity takes a module from its Manifest's write to its first readiness check, as far as it can.
import { stalePlan, type ObjectRef, type WaitResult } from '../../engine/operation.js';
import { classOf, messageOf, PawlError } from '../../lib/errors.js';
import { asRunning, inventoryOf, recordOf } from '../../operations/kyma/rules/inventory.js';
import { isSkipped } from '../../operations/kyma/rules/manifest.js';
import type { ReleaseTarget } from '../../operations/kyma/rules/plan.js';
import type { Manifest } from '../../operations/kyma/rules/types.js';
import { waitingFor } from '../runner/waits.js';
import { createResourceFor } from './default-resource.js';
import type { KymaDeps } from './deps.js';
import { compare, whyUnchecked } from './findings.js';
import { deliveryTo } from './inventory.js';
import { Probe } from './probe.js';
import { pruneModule } from './prune.js';
import { readinessOf } from './readiness.js';
import { applyRelease, checkRelease, type Rendered, renderModule } from './release.js';
import { countAs } from './telemetry.js';
import { writeRelease } from './write-manifest.js';

export interface ModuleTarget {
  manifest: string;
  /** The release to write to the Manifest first. */
  write?: ReleaseTarget;
  createResource?: boolean;
}

/** Which of the module's later steps have nothing left to do. */
export interface Applied {
  pruned: boolean;
  hasResource: boolean;
  ready: boolean;
}

/** A half-applied release may fail a second dry run, so it needs none, unless the runtime has had a later one. */
function isUnderWay({ manifest, runtime, digest }: Rendered): boolean {
  const { applied, since = 0 } = recordOf(manifest) ?? {};
  const latest = since > 0 && (deliveryTo(runtime, manifest)?.since ?? 0) <= since;
  return latest && applied !== digest && !whyUnchecked(manifest, digest);
}

async function repairRunning(deps: KymaDeps, ref: ObjectRef, name: string): Promise<void> {
  const { store, runtimes, settings } = deps;
  const stored = await store.manifest(ref, name);
  const manifest = stored && !isSkipped(stored) && asRunning(stored);
  if (!manifest) return;
  const [runtime, manifests, injectable] = await Promise.all([
    runtimes.require(ref),
    store.recentManifests(ref, manifest),
    store.injectableSecrets(),
  ]);
  const context = { runtime, probe: new Probe(runtime.client), manifests, injectable, settings };
  const differs = !!(await compare(manifest, context)).difference;
  if (differs) {
    const rendered = await renderModule(deps, ref, manifest);
    await applyRelease(deps, ref, await checkRelease(deps, rendered, { repairing: true }));
  }
  // A restore brings back what only an earlier release shipped. Each attempt makes one round.
  if (differs || inventoryOf(manifest).stale.length > 0) await pruneModule(deps, ref, name);
}

/** Until a release passes its dry run the version that runs stays, and each failed attempt repairs it. */
async function checkOrRepair(deps: KymaDeps, ref: ObjectRef, manifest: Manifest): Promise<Rendered> {
  try {
    const rendered = await renderModule(deps, ref, manifest);
    return isUnderWay(rendered) ? rendered : await checkRelease(deps, rendered);
  } catch (error) {
    if (!(error instanceof PawlError) || ['Unreachable', 'Superseded'].includes(error.errorClass))
      throw error;
    await repairRunning(deps, ref, manifest.metadata.name).catch((failure: unknown) => {
      if (!(failure instanceof PawlError) || failure.errorClass === 'Superseded') throw failure;
      if (failure.message === error.message) return;
      const message = `${error.message}; the version that runs could not be repaired: ${messageOf(failure)}`;
      throw new PawlError(classOf(error), message, { cause: error });
    });
    throw error;
  }
}

async function deliver(
  deps: KymaDeps,
  ref: ObjectRef,
  manifest: Manifest | undefined,
  { createResource }: ModuleTarget,
): Promise<Applied> {
  const { counters, settings } = deps;
  const startedAt = Date.now();
  // The skip label may have come after the plan.
  if (!manifest || isSkipped(manifest)) throw stalePlan('the Manifest is gone or skipped');
  const checked = await checkOrRepair(deps, ref, manifest).catch(countAs(deps, 'manifest_render_resources'));
  if (isSkipped(checked.manifest) || checked.manifest.metadata.generation !== manifest.metadata.generation)
    throw stalePlan('the Manifest changed during the dry run');
  const applied = await applyRelease(deps, ref, checked).catch(countAs(deps, 'manifest_sync_resources'));
  if (!applied) throw stalePlan('the runtime changed since the dry run');
  counters.requeued('manifest_sync_resources_enqueue_required', 'intended');
  counters.manifestPassTook(manifest.metadata.name, (Date.now() - startedAt) / 1000);

  // The rest comes after a prune, and a failure in it is left to its own step, which reports it.
  const found = { pruned: inventoryOf(applied).stale.length === 0, hasResource: false, ready: false };
  try {
    if (!found.pruned) return found;
    if (createResource) await createResourceFor(deps, ref, applied);
    found.hasResource = true;
    const { unready, expiring } = await readinessOf(checked.runtime.client, applied, settings.failAfterMs);
    return { ...found, ready: !unready && expiring.length === 0 };
  } catch {
    return found;
  }
}

/**
 * With `write`, only that write's failure is thrown, since it says nothing of the release that runs. After any
 * other the value is undefined, and the caller tries again without `write`.
 */
export async function establishModule(
  deps: KymaDeps,
  ref: ObjectRef,
  target: ModuleTarget,
): Promise<WaitResult<Applied | undefined>> {
  const { write } = target;
  const manifest = await (write
    ? writeRelease(deps, ref, write).catch(countAs(deps, 'manifest_reconciliation'))
    : deps.store.manifest(ref, target.manifest));
  try {
    return { done: true, value: await deliver(deps, ref, manifest, target) };
  } catch (error) {
    if (write) return { done: true, value: undefined };
    // That is no fault of the release, and must not halt its rollout.
    if (classOf(error) === 'JobRunning') return waitingFor(messageOf(error));
    throw error;
  }
}
