// Plans from the watch cache when that is provably as good as reading, and from the server otherwise.
import { convergedOf } from '../../engine/annotations.js';
import type { PlanContext } from '../../engine/handler.js';
import type { ObjectRef } from '../../engine/operation.js';
import { isDeleting } from '../../lib/kube/objects.js';
import { digestOfCatalog, inputsDigest, versionsDigest } from '../../operations/kyma/rules/inputs.js';
import { type KymaPlan, moduleWork } from '../../operations/kyma/rules/plan.js';
import type { Kyma } from '../../operations/kyma/rules/types.js';
import type { KymaDeps } from './deps.js';
import type { Parts } from './parts.js';
import { Planner } from './planner.js';

/** The cache has seen the change that was signalled, and every write of the last run. */
async function cacheIsFresh(
  { cached, settings }: KymaDeps,
  ref: ObjectRef,
  kyma: Kyma,
  inputs: string,
): Promise<boolean> {
  const owned = convergedOf(kyma)?.owned;
  if (!owned) return false;
  const [manifests, accessSecrets, catalog] = await Promise.all([
    cached.store.recentManifests(ref),
    cached.runtimes.secrets(ref),
    cached.store.catalog(),
  ]);
  return (
    versionsDigest(manifests) === owned &&
    inputsDigest(kyma, { accessSecrets, catalog: digestOfCatalog(catalog), settings: settings.digest }) ===
      inputs
  );
}

/** A removal acts on an absence, and a problem may be one. Neither is taken from the cache. */
const onlyInstalls = ({ problem, rest, modules }: KymaPlan): boolean =>
  !problem && !rest && modules.every((module) => module.action === 'install' && !module.problem);

export async function planKyma(
  deps: KymaDeps,
  parts: Parts,
  ref: ObjectRef,
  kyma: Kyma | undefined,
  { inputs }: PlanContext,
): Promise<KymaPlan> {
  const options = { lane: deps.slowLane };
  if (inputs && kyma && !isDeleting(kyma) && (await cacheIsFresh(deps, ref, kyma, inputs))) {
    const { plan, manifests } = await new Planner({ ...deps, ...deps.cached }, parts, options).survey(
      ref,
      kyma,
    );
    const busy = new Set(plan.modules.filter(moduleWork).map(({ manifest }) => manifest));
    const untouched = manifests
      .filter(({ metadata }) => !busy.has(metadata.name))
      .map(({ metadata }) => [metadata.name, metadata.resourceVersion] as const);
    if (onlyInstalls(plan)) return { ...plan, untouched: Object.fromEntries(untouched) };
  }
  return (await new Planner(deps, parts, options).survey(ref, kyma)).plan;
}
