import { kymaKinds, labels } from '../../operations/kyma/rules/names.js';
import { isLeftAlone } from '../../operations/kyma/rules/inputs.js';
import { type KymaPlan, workIn } from '../../operations/kyma/rules/plan.js';
import { runtimeStatus, syncsRuntime } from '../../operations/kyma/rules/runtime-objects.js';
import { sameStatus, statusesOf } from '../../operations/kyma/rules/status.js';
import type { Kyma } from '../../operations/kyma/rules/types.js';
import { convergedOf, holdOf, stalenessOf } from '../../engine/annotations.js';
import { inShard } from '../../engine/shards.js';
import { retryOnConflict } from '../../lib/kube/edits.js';
import { isDeleting } from '../../lib/kube/objects.js';
import { type ObjectRef, type Progress, workflowIdOf } from '../../engine/operation.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { classOf } from '../../lib/errors.js';
import type { OperationHandler } from '../../engine/handler.js';
import { checkForSilence } from '../watcher/silence.js';
import type { KymaDeps } from './deps.js';
import { once, type Parts } from './parts.js';
import { Planner } from './planner.js';
import { establishModule } from './establish.js';
import { refOf, reportKyma, showKymaHold } from './report.js';
import { planKyma } from './plan.js';
import { leftToLifecycleManager, servedElsewhere, takeManifests } from './shards.js';

const probesAtOnce = 16;
const nothingLeft: Progress = {
  operation: '',
  state: 'Succeeded',
  since: '',
  percent: 100,
  passes: 0,
  steps: [],
};

const nameAndLabels = ({ apiVersion, kind, metadata }: KubeObject): KubeObject => ({
  ...{ apiVersion, kind },
  metadata: { name: metadata.name, namespace: metadata.namespace, labels: metadata.labels },
});

/** Why a run would do anything for this Kyma, if it would. */
async function reasonToRun(deps: KymaDeps, planner: Planner, ref: ObjectRef): Promise<string | undefined> {
  const { store } = deps;
  const kyma = await store.kyma(ref);
  if (!kyma) return (await store.recentManifests(ref)).length > 0 ? 'Manifests without a Kyma' : undefined;
  const share = await leftToLifecycleManager(deps, kyma);
  if (share === 'all') return undefined;
  const marked = !isLeftAlone(kyma) && !share;
  if (holdOf(kyma) || (marked && !convergedOf(kyma))) return 'unconverged';

  const now = new Date();
  const { plan, manifests, runtimeKyma } = await planner.survey(ref, kyma);
  await checkForSilence(deps, kyma, plan);
  const work = workIn(plan) ?? (marked ? stalenessOf(kyma, plan.inputs, now) : undefined);
  if (work) return work;
  const { kyma: status, manifests: misreported } = statusesOf(
    kyma,
    manifests,
    { plan, progress: nothingLeft },
    now,
  );
  const copied =
    !status ||
    !runtimeKyma ||
    isDeleting(runtimeKyma) ||
    sameStatus(runtimeStatus(status), runtimeKyma.status);
  return misreported.length > 0 || (status && !sameStatus(status, kyma.status)) || !copied
    ? 'status'
    : undefined;
}

export const createKymaHandler = (deps: KymaDeps, parts: Parts): OperationHandler<Kyma, KymaPlan> => ({
  home: deps.controlPlane,
  read: (ref) => deps.store.kyma(ref),
  servedElsewhere: (kyma) => servedElsewhere(deps, kyma),
  report: (kyma, report) => reportKyma(deps, kyma, report),
  showHold: (kyma) => showKymaHold(deps, kyma),
  establishOwnership: establishModule.bind(null, deps),

  async plan(ref, kyma, context) {
    try {
      if (kyma) await retryOnConflict(() => takeManifests(deps, ref, kyma));
      return await planKyma(deps, parts, ref, kyma, context);
    } catch (error) {
      const reason = classOf(error) === 'Unauthorized' ? 'kyma_unauthorized' : 'sync_context_retrieval';
      deps.counters.requeued(reason, 'unexpected');
      throw error;
    }
  },

  certificateExpiries(kyma) {
    const { watcher, runtimes, slowLane } = deps;
    if (!watcher || !syncsRuntime(kyma, deps.settings)) return [];
    // An issuer goes on renewing during a hold, but what it issues no longer reaches the runtime.
    const delivered = runtimes.require(refOf(kyma)).then(({ client }) => watcher.deliveredExpiry(client));
    return [watcher.issuedExpiry(kyma.metadata.name), slowLane.admit(delivered)];
  },

  sweep: {
    async list() {
      const { scope, shard } = deps.settings;
      const options = { namespace: scope, ...inShard(shard), metadataOnly: true, keep: nameAndLabels };
      const kymas = (await deps.controlPlane.list(kymaKinds.Kyma, options)).map(refOf);
      // A Kyma that is gone has no annotation to say that its Manifests still need a run.
      const manifests = await deps.controlPlane.list(kymaKinds.Manifest, {
        ...options,
        hasLabels: [labels.kymaName],
      });
      const owners = manifests.map((manifest) => ({
        ...refOf(manifest),
        name: manifest.metadata.labels?.[labels.kymaName] ?? '',
      }));
      return [...new Map([...kymas, ...owners].map((ref) => [workflowIdOf(ref), ref])).values()];
    },
    async probe(refs) {
      const cached = { ...deps, ...deps.cached, leaseHolder: once(deps.leaseHolder) };
      const planner = new Planner(cached, parts, { hint: true });
      const findings = await mapLimited(refs, probesAtOnce, async (ref) => {
        // A run will meet the same failure, and show it.
        const reason = await reasonToRun(cached, planner, ref).catch(classOf);
        return reason ? [{ ref, reason }] : [];
      });
      return findings.flat();
    },
  },
});
