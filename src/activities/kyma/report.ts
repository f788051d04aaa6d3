import { managers } from '../../operations/kyma/rules/names.js';
import { warningFor } from '../../operations/kyma/rules/module-warnings.js';
import type { KymaPlan } from '../../operations/kyma/rules/plan.js';
import { runtimeKymaId, runtimeStatus, syncsRuntime } from '../../operations/kyma/rules/runtime-objects.js';
import { heldStatus, sameStatus, statusesOf } from '../../operations/kyma/rules/status.js';
import type { Kyma, KymaStatus } from '../../operations/kyma/rules/types.js';
import { idOf, isDeleting } from '../../lib/kube/objects.js';
import type { ObjectRef, Report } from '../../engine/operation.js';
import { ignoreAbsent } from '../../lib/kube/errors.js';
import type { KubeObject } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import type { KymaDeps } from './deps.js';
import { versionsDigest } from '../../operations/kyma/rules/inputs.js';

export const refOf = ({ metadata }: KubeObject): ObjectRef => ({
  kind: 'kyma',
  namespace: metadata.namespace ?? '',
  name: metadata.name,
});

export async function writeKymaStatus(
  { controlPlane, settings }: KymaDeps,
  kyma: Kyma,
  status: KymaStatus,
): Promise<void> {
  if (sameStatus(status, kyma.status)) return;
  const { name, namespace, uid } = kyma.metadata;
  const options = { manager: settings.statusManager, subresource: 'status' };
  // An empty list must be said outright, or one that another manager also owns would stay.
  const applied = { ...idOf(kyma, name, namespace), status: { ...status, modules: status.modules ?? [] } };
  const stored = await controlPlane
    .apply<Kyma>({ ...applied, metadata: { name, namespace, uid } }, options)
    .catch(ignoreAbsent);
  // Likewise a condition that an earlier manager set, for a feature that is now off.
  if (stored && status.conditions && stored.status?.conditions?.length !== status.conditions.length) {
    await controlPlane.patch(kyma, { status: { conditions: status.conditions } }, options);
  }
}

async function copyStatus({ runtimes }: KymaDeps, ref: ObjectRef, status: KymaStatus): Promise<void> {
  const runtime = (await runtimes.find(ref, 'cache'))?.client;
  const live = await runtime?.get<Kyma>(runtimeKymaId);
  const copy = runtimeStatus(status);
  if (!runtime || !live || isDeleting(live) || sameStatus(copy, live.status)) return;
  const patch = { status: { ...copy, activeChannel: copy.activeChannel ?? null } };
  await runtime
    .patch(live, patch, { manager: managers.lifecycle, subresource: 'status' })
    .catch(ignoreAbsent);
}

/** The runtime may have been away when the hold began, or its users may have made their Kyma anew since. */
export async function showKymaHold(deps: KymaDeps, kyma: Kyma): Promise<void> {
  const status = heldStatus(kyma, new Date());
  if (!status) return;
  await writeKymaStatus(deps, kyma, status);
  if (syncsRuntime(kyma, deps.settings)) await deps.slowLane.admit(copyStatus(deps, refOf(kyma), status));
}

/** Writes the Manifests' statuses, then the Kyma's, then the copy that the runtime's users see. */
export async function reportKyma(
  deps: KymaDeps,
  kyma: Kyma,
  report: Report<KymaPlan>,
): Promise<{ owned: string }> {
  const { store, events, counters } = deps;
  const ref = refOf(kyma);
  const warn =
    (object: KubeObject, reason: string) =>
    async (error: unknown): Promise<never> => {
      await events.warning(object, reason, error);
      throw error;
    };

  for (const { name, problem } of report.plan?.modules ?? []) {
    // A mandatory module is in no status, so nothing else on the Kyma would say it.
    if (problem?.errorClass === 'DowngradeRefused')
      await events.warning(kyma, problem.errorClass, `${name}: ${problem.message}`, { noteLength: Infinity });
  }
  const planned = (report.plan?.modules ?? []).map(({ manifest }) => manifest);
  const manifests = await store.knownManifests(ref, planned, report.plan?.untouched);
  const statuses = statusesOf(kyma, manifests, report, new Date());
  const patched = await mapLimited(statuses.manifests, 8, ({ manifest, status }) =>
    store.patchStatus(manifest, status).catch(ignoreAbsent).catch(warn(manifest, 'PatchStatus')),
  );
  for (const { manifest } of statuses.manifests) {
    const warning = warningFor(manifest, report);
    if (warning) await events.warning(kyma, warning.reason, warning.note, { noteLength: Infinity });
  }
  const latest = manifests.map(
    (read) => patched.find((each) => each?.metadata.name === read.metadata.name) ?? read,
  );
  const noted = { owned: versionsDigest(latest) };
  // A deletion's first step makes that change, and counts it. A report beside it would count it again.
  const aheadOfStep =
    report.plan?.deletion && report.progress.state !== 'Held' && kyma.status?.state !== 'Deleting';
  if (!statuses.kyma || aheadOfStep) return noted;
  await writeKymaStatus(deps, kyma, statuses.kyma).catch(warn(kyma, 'PatchStatus'));
  if (statuses.kyma.state === 'Deleting' && kyma.status?.state !== 'Deleting')
    counters.requeued('kyma_deletion', 'intended');

  const { plan, progress } = report;
  const unreachable = progress.errorClass === 'Unreachable';
  if (!plan?.syncs || plan.deletion || plan.disconnected || unreachable) return noted;
  await copyStatus(deps, ref, statuses.kyma).catch((error: unknown) => {
    counters.requeued('status_sync_to_remote', 'unexpected');
    return warn(kyma, 'StatusSynchronization')(error);
  });
  return noted;
}
