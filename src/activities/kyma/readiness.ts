// Checks whether a module's workloads are Ready, deletes stuck pods and gives completed Jobs their TTL.
import { isWorkload, type Pod, type Unready, type Workload } from '../../lib/kube/health/types.js';
import { combined, hasFailed, stuckPodOf, whyUnready } from '../../lib/kube/health/workload.js';
import { inventoryOf, recordOf, shortKeyOf, wasShipped } from '../../operations/kyma/rules/inventory.js';
import { earnedTtlOf } from '../../operations/kyma/rules/jobs.js';
import { isSkipped } from '../../operations/kyma/rules/manifest.js';
import { waitingForReadiness } from '../../operations/kyma/rules/module-status.js';
import type { Manifest } from '../../operations/kyma/rules/types.js';
import { describe, holds, isKind, kinds } from '../../lib/kube/objects.js';
import type { ObjectRef, WaitResult } from '../../engine/operation.js';
import { deleteInWaves } from '../../lib/kube/apply/index.js';
import { ignoreAbsent } from '../../lib/kube/errors.js';
import type { KubeClient, KubeObject, ObjectId } from '../../lib/kube/types.js';
import { mapLimited } from '../../lib/concurrency.js';
import { PawlError } from '../../lib/errors.js';
import { assertStillOwner } from '../runner/ownership.js';
import { pollUntilNews, waitingFor } from '../runner/waits.js';
import { podsOf } from '../../lib/kube/health/read-pods.js';
import type { KymaDeps } from './deps.js';
import type { LiveObjects } from './probe.js';

export interface Readiness {
  /** Undefined if every workload is Ready. */
  unready?: Unready;
  /** A workload no longer exists, which only another apply can repair. */
  missing: boolean;
  stuckPods: Pod[];
  /** Jobs that have completed, and are still to be given their TTL. */
  expiring: Workload[];
}

/** `known` has the workloads, if they have been read already. */
export async function readinessOf(
  runtime: KubeClient,
  manifest: Manifest,
  failAfterMs: number,
  known?: LiveObjects,
): Promise<Readiness> {
  const { ran = [], removed = [], objects = {} } = recordOf(manifest) ?? {};
  const ids = inventoryOf(manifest).shipped.filter(
    (id) => isWorkload(id) && !removed.includes(shortKeyOf(id)),
  );
  const found = await mapLimited(ids, 4, async (id) => {
    const live: Workload | undefined = known ? known(id) : await runtime.get<Workload>(id);
    return { id, live, pods: live && (await podsOf(runtime, live)) };
  });
  // A Job may be missing because its TTL expired, whether this module applied it or another did.
  const mayBeGone = (id: ObjectId): boolean =>
    isKind(id, kinds.Job) && (ran.includes(shortKeyOf(id)) || !objects[shortKeyOf(id)]);
  const missing = found.find(({ id, live }) => !live && !mayBeGone(id));
  const present = found.flatMap(({ live, pods }) => (live ? { live, pods } : []));
  return {
    unready:
      combined(present.map(({ live, pods }) => [live, whyUnready(live, pods)])) ??
      (missing && { message: `${describe(missing.id)} does not exist` }),
    missing: !!missing,
    stuckPods: present.flatMap(({ live, pods }) => (pods && stuckPodOf(live, pods, failAfterMs)) ?? []),
    expiring: present
      .map(({ live }) => live)
      .filter((job) => {
        const ttl = earnedTtlOf(job);
        return (
          ttl !== undefined && !(ran.includes(shortKeyOf(job)) && job.spec?.ttlSecondsAfterFinished === ttl)
        );
      }),
  };
}

/** Waits for the module's workloads. The result `helpable` means that `helpWorkloads` has work to do. */
export async function awaitModuleReady(
  { store, runtimes, settings }: KymaDeps,
  ref: ObjectRef,
  name: string,
): Promise<WaitResult<'ready' | 'missing' | 'helpable'>> {
  const [manifest, { client }] = await Promise.all([store.manifest(ref, name), runtimes.require(ref)]);
  if (!manifest) return { done: true, value: 'missing' };
  return pollUntilNews(async () => {
    const { unready, missing, stuckPods, expiring } = await readinessOf(
      client,
      manifest,
      settings.failAfterMs,
    );
    if (missing) return { done: true, value: 'missing' };
    if (stuckPods.length + expiring.length > 0 && !isSkipped(manifest))
      return { done: true, value: 'helpable' };
    if (!unready) return { done: true, value: 'ready' };
    if (hasFailed(unready, settings.failAfterMs))
      throw new PawlError('ModuleUnhealthy', `manager is in error state: ${unready.message}`);
    return waitingFor(unready.troubled ? `${waitingForReadiness}: ${unready.message}` : waitingForReadiness);
  });
}

export async function helpWorkloads(deps: KymaDeps, ref: ObjectRef, name: string): Promise<void> {
  const { store, runtimes, settings, events } = deps;
  const manifest = await store.manifest(ref, name);
  if (!manifest || isSkipped(manifest)) return;
  await assertStillOwner();
  const { client } = await runtimes.claim(ref);
  const { stuckPods, expiring } = await readinessOf(client, manifest, settings.failAfterMs);
  for (const pod of stuckPods) {
    // eslint-disable-next-line no-restricted-syntax -- Its controller was asked to replace it, and its claims stay.
    await client.delete(pod, { uid: pod.metadata.uid });
    await events.normal(manifest, 'StuckPodDeleted', `${describe(pod)} was unready on a superseded revision`);
  }
  if (expiring.length === 0) return;
  // Record the Jobs first, so that one which expires immediately is not mistaken for drift.
  const ran = [...new Set([...(recordOf(manifest)?.ran ?? []), ...expiring.map(shortKeyOf)])];
  await store.record(manifest, { ran });
  for (const job of expiring) {
    const patch = {
      metadata: { uid: job.metadata.uid },
      spec: { ttlSecondsAfterFinished: earnedTtlOf(job) },
    };
    await client.patch(job, patch, { manager: 'pawl' }).catch(ignoreAbsent);
  }
}

/** Deletes failed Jobs so that they run again. Otherwise they would fail the next release too. */
export async function deleteFailedJobs(runtime: KubeClient, objects: KubeObject[]): Promise<void> {
  const jobs = objects.filter((object) => isKind(object, kinds.Job));
  const live = await mapLimited(jobs, 4, (job) => runtime.get<Workload>(job));
  const failed = live.filter((job): job is Workload => !!job && holds(job, 'Failed') && wasShipped(job));
  if (failed.length > 0) await deleteInWaves(runtime, failed);
}
