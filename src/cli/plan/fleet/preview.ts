// Dry-runs the next run of every Kyma that passes a filter. On the control plane it only reads.
import { refOf } from '../../../activities/kyma/report.js';
import { Runtimes } from '../../../activities/kyma/runtimes.js';
import { type ObjectRef, workflowIdOf } from '../../../engine/operation.js';
import { watcherIsOn } from '../../../operations/kyma/flags.js';
import { kymaKinds } from '../../../operations/kyma/rules/names.js';
import type { Kyma } from '../../../operations/kyma/rules/types.js';
import { createRuntimePool } from '../../../operations/kyma/runtimes.js';
import { settingsOf } from '../../../operations/kyma/settings.js';
import type { Gate } from '../../../operations/rollout/rules/gate.js';
import type { DryRun } from '../../../operations/rollout/rules/preview/types.js';
import { rolloutKinds } from '../../../operations/rollout/rules/types.js';
import type { KubeClient } from '../../../lib/kube/types.js';
import { PawlError } from '../../../lib/errors.js';
import type { Flags } from '../../../process/flags/index.js';
import type { Filter } from '../../fleet/filters.js';
import { writeFreezeNotices } from '../../freeze.js';
import { failedRun, previewCluster } from '../cluster.js';
import { type PlanDependencies, planDependencies, ProposedStore } from '../dependencies.js';
import { passes } from './filters.js';
import { FleetSummary } from './summary.js';
import { inTurns } from './turns.js';
import type { FleetPreview } from './types.js';
import { withWatches } from './watches.js';

interface FleetQuestion {
  filter: Filter;
  flags: Flags;
  progress(this: void, done: number, total: number): void;
}

interface Fleet {
  live: KubeClient;
  planDeps: PlanDependencies;
  flags: Flags;
  gate: Gate;
}

/** To each runtime. They serve one plan only, so more would cost handshakes and save little. */
const connections = 4;

const watcherNotice =
  "The watcher is not planned. A first run applies it too, and may restart the watcher's pod.";

/** Pawl copes without these rights, but it may have them where the user does not. */
async function readableGate({ deps: { store, controlPlane } }: PlanDependencies): Promise<Gate> {
  const gate = await store.gate();
  const hidden = !gate.recorded && (await controlPlane.discover(rolloutKinds.Rollout));
  const forbidden = gate.forbidden ?? (hidden && 'Rollouts');
  if (forbidden) throw new PawlError('Forbidden', `you may not read ${forbidden}, which decide the versions`);
  return gate;
}

/** Each cluster has a pool of its own, so that its connections close as soon as it is done. */
async function dryRun(
  { live, planDeps, flags, gate }: Fleet,
  ref: ObjectRef,
  answered: () => void,
): Promise<DryRun> {
  const { controlPlane, store, settings } = planDeps.deps;
  const pool = createRuntimePool(flags, { connections, observe: answered });
  try {
    const [kyma, catalog] = await Promise.all([store.kyma(ref), store.catalog()]);
    if (!kyma) return { cluster: workflowIdOf(ref), note: 'it was deleted during the plan', changes: [] };
    // As a runtime, the control plane must be read whole: the watches drop what the deletion guard judges by.
    const runtimes = settings.remote ? new Runtimes(controlPlane, pool) : new Runtimes(live, undefined);
    const deps = { ...planDeps.deps, runtimes, store: new ProposedStore(planDeps.deps, catalog, gate) };
    return await previewCluster({ ...planDeps, deps }, kyma);
  } catch (error) {
    return failedRun(workflowIdOf(ref), error);
  } finally {
    await pool.close();
  }
}

export function previewFleet(
  live: KubeClient,
  { filter, flags, progress }: FleetQuestion,
): Promise<FleetPreview> {
  const { scope } = settingsOf(flags);
  return withWatches(live, scope, async (cached, signal) => {
    const planDeps = await planDependencies(cached, flags);
    const fleet = { live, planDeps, flags, gate: await readableGate(planDeps) };
    const kymas = await cached.list<Kyma>(kymaKinds.Kyma, { namespace: scope });
    const refs = kymas.filter((kyma) => passes(filter, kyma)).map(refOf);
    signal.throwIfAborted();
    // A script must not take a misspelt selector for a fleet that needs nothing.
    if (refs.length === 0)
      throw new PawlError(
        'NotFound',
        kymas.length > 0 ? 'no Kyma passes the filters' : `there is no Kyma in ${scope ?? 'any namespace'}`,
      );

    const summary = new FleetSummary();
    let done = 0;
    progress(done, refs.length);
    await inTurns(refs, async (ref, answered) => {
      signal.throwIfAborted();
      summary.add(await dryRun(fleet, ref, answered));
      progress(++done, refs.length);
    });
    signal.throwIfAborted();
    const notices = [...(watcherIsOn(flags) ? [watcherNotice] : []), ...(await writeFreezeNotices(live))];
    return { notices, ...summary.result() };
  });
}
