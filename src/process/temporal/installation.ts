// Workflow IDs do not name the control plane, so a Temporal namespace serves only the one that claimed it first.
import type { Client } from '@temporalio/client';
import { controlPlaneNamespace, group, kymaKinds } from '../../operations/kyma/rules/names.js';
import { idOf, kinds } from '../../lib/kube/objects.js';
import { ignoreAbsent, isForbidden } from '../../lib/kube/errors.js';
import type { KubeClient } from '../../lib/kube/types.js';
import { classOf, PawlError, withContext } from '../../lib/errors.js';
import { sleepUnlessAborted } from '../../lib/timing.js';
import { controlPlaneOf } from '../../engine/temporal/builds.js';
import { pollersOf, pollMaxAgeMs } from '../../engine/temporal/pollers.js';
import { holderPrefix, type Lease, leaseId } from '../../engine/lease.js';
import type { Host } from '../host.js';
import { temporalMessageOf } from '../../engine/temporal/connection.js';
import { createSchedule, describeSchedule, findSchedule } from '../../engine/temporal/schedules.js';

export interface Installation {
  client: Client;
  taskQueue: string;
  controlPlane: KubeClient;
  controlPlaneId: string;
  leaseNamespace: string;
}

/** A schedule that never fires. Only one caller can create it, it needs no admin's rights, and it never expires. */
export const claimId = 'pawl-installation';

const recheckMs = 10_000;
const deadlineMs = 30_000;
const kymaCrd = idOf(kinds.CustomResourceDefinition, `kymas.${group}`);

/** The UID of the Kyma CRD: every installation may read it, a restore of etcd keeps it, and no Kyma outlives it. */
export async function readControlPlaneId(controlPlane: KubeClient): Promise<string> {
  const crd = await controlPlane.get(kymaCrd, { metadataOnly: true }).catch((error: unknown) => {
    throw withContext('reading the control plane', error);
  });
  return crd?.metadata.uid ?? 'none';
}

async function pawlHasRunOn({ controlPlane, leaseNamespace }: Installation): Promise<boolean> {
  const list = (namespace?: string): ReturnType<KubeClient['list']> =>
    controlPlane.list(kymaKinds.Kyma, { namespace, metadataOnly: true });
  const kymas = await list().catch((error: unknown) =>
    isForbidden(error) ? list(controlPlaneNamespace) : ignoreAbsent(error),
  );
  const keys = (kymas ?? []).flatMap(({ metadata }) => Object.keys(metadata.annotations ?? {}));
  if (keys.some((key) => key.startsWith('pawl.dev/'))) return true;
  const lease = await controlPlane.get<Lease>(leaseId(leaseNamespace));
  return !!lease?.spec?.holderIdentity?.startsWith(holderPrefix);
}

/** A namespace is in use without a claim under the first release, and just after Temporal has lost its data. */
async function assertNoForeignWorker(installation: Installation): Promise<void> {
  const { client, taskQueue, controlPlaneId } = installation;
  const queues = new Set([
    taskQueue,
    (await describeSchedule(client, 'kyma'))?.action.taskQueue ?? taskQueue,
  ]);
  const pollers = (await Promise.all([...queues].map((queue) => pollersOf(client, queue)))).flat();
  const others = pollers
    .filter(({ polledAt }) => Date.now() - polledAt < pollMaxAgeMs)
    .map(({ identity }) => identity)
    .filter((identity) => controlPlaneOf(identity) !== controlPlaneId);
  if (others.length === 0) return;
  // The first release's workers name no control plane. They may be this one's, in the middle of an upgrade.
  const foreign = others.find(controlPlaneOf);
  if (!foreign && (await pawlHasRunOn(installation))) return;
  throw new PawlError(
    'NamespaceTaken',
    `the Temporal namespace ${client.options.namespace} is in use by ${foreign ?? others[0]}, a worker of another control plane. If that one has stopped, this clears ${pollMaxAgeMs / 1000} s after its last poll. Otherwise give each its own TEMPORAL_NAMESPACE`,
  );
}

/** Throws `NamespaceTaken` if the namespace is another control plane's. False if nobody has claimed it. Only reads. */
export async function checkClaim(installation: Installation): Promise<boolean> {
  const { client, controlPlaneId } = installation;
  const { namespace } = client.options;
  const claim = await findSchedule(client, claimId);
  if (!claim) return assertNoForeignWorker(installation).then(() => false);
  const owner = String(claim.memo?.controlPlane);
  if (owner === controlPlaneId) return true;
  throw new PawlError(
    'NamespaceTaken',
    `the Temporal namespace ${namespace} belongs to another control plane, whose Kyma CRD has the UID ${owner}; this one's is ${controlPlaneId}. ` +
      'Check the kubeconfig, and give each control plane its own TEMPORAL_NAMESPACE. ' +
      `If this one was rebuilt and replaces the other, stop the other's Pawl and run: temporal schedule delete --namespace ${namespace} --schedule-id ${claimId}`,
    { retryable: false },
  );
}

export function claimNamespace(installation: Installation): Promise<void> {
  const { client, controlPlaneId } = installation;
  const create = (): Promise<boolean> =>
    createSchedule(client, {
      scheduleId: claimId,
      memo: { controlPlane: controlPlaneId },
      spec: {},
      action: {
        type: 'startWorkflow',
        workflowType: 'none',
        taskQueue: claimId,
        workflowExecutionTimeout: '1s',
      },
      state: { note: `Never runs. It keeps this namespace for the control plane ${controlPlaneId}` },
    });
  return client.withDeadline(Date.now() + deadlineMs, async () => {
    // Whoever loses the race to create it reads who won.
    while (!(await checkClaim(installation)) && !(await create()));
  });
}

/** Puts back a claim that Temporal has lost. Rejects if another control plane has claimed the namespace since. */
export async function keepClaim(
  installation: Installation,
  { log, signal }: Pick<Host, 'log' | 'signal'>,
): Promise<void> {
  for (;;) {
    await sleepUnlessAborted(recheckMs, signal);
    if (signal.aborted) return;
    await claimNamespace(installation).catch((error: unknown) => {
      if (classOf(error) === 'NamespaceTaken' && !(error as PawlError).retryable) throw error;
      log.warn({ error: temporalMessageOf(error) }, "cannot check Pawl's claim on the Temporal namespace");
    });
  }
}
