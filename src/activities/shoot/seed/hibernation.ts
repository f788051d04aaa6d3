import { describe, kinds } from '../../../lib/kube/objects.js';
import type { WaitResult } from '../../../engine/operation.js';
import { apiServiceId } from '../../../operations/shoot/rules/control-plane/api-server.js';
import { isManaged, isWorkerless } from '../../../operations/shoot/rules/control-plane/description.js';
import type { Pod } from '../../../lib/kube/health/types.js';
import { replicasOf } from '../../../operations/shoot/rules/control-plane/rollout.js';
import type { EndpointSlice } from '../../../operations/shoot/rules/nodes/kubernetes-service.js';
import type { KubeClient } from '../../../lib/kube/types.js';
import { listServed } from '../../../lib/kube/client.js';
import { done, waitingFor } from '../../runner/waits.js';
import { asPawl, someOf } from './common.js';
import { emptyNodes, listMachines } from './joined-nodes.js';
import type { Component, ShootAccess, ShootDescription, ShootNames } from './types.js';
import { checkRolledOut, readWorkload } from './workloads.js';

const volumeAttachments = { apiVersion: 'storage.k8s.io/v1', kind: 'VolumeAttachment' };

export const keepsServiceAsleep = (shoot: ShootDescription): boolean =>
  isManaged(shoot.internalDomain) && isManaged(shoot.externalDomain);

/**
 * Waits for nodes, pods and endpoints to go, because stale ones would get traffic after waking. Joined nodes
 * stay, as no extension would bring them back, and are only emptied.
 */
async function checkDrained(shoot: KubeClient): Promise<WaitResult> {
  const joined = new Set<unknown>((await listMachines(shoot)).map(({ data }) => data.node));
  const nodes = await shoot.list(kinds.Node);
  const staying = nodes.filter(({ metadata }) => joined.has(metadata.name));
  const ending = await emptyNodes(shoot, staying);
  const finders = [
    () => [...nodes.filter((node) => !staying.includes(node)), ...ending],
    async () =>
      (await shoot.list<Pod>(kinds.Pod)).filter(
        ({ spec, status }) => status?.phase === 'Running' && !joined.has(spec?.nodeName),
      ),
    async () =>
      (await shoot.list<EndpointSlice>(kinds.EndpointSlice)).filter(({ endpoints }) =>
        endpoints?.some(({ targetRef, nodeName }) => targetRef?.kind === 'Pod' && !joined.has(nodeName)),
      ),
  ];
  for (const find of finders) {
    const left = await find();
    if (left.length > 0) return waitingFor(`the shoot to drain: ${someOf(left.map(describe))}`);
  }
  for (const attachment of await listServed(shoot, volumeAttachments, { metadataOnly: true })) {
    await shoot.delete(attachment, { uid: attachment.metadata.uid });
  }
  return done;
}

export async function stop(
  seed: KubeClient,
  shoot: ShootNames,
  components: Component[],
): Promise<WaitResult> {
  const existing: Component[] = [];
  for (const component of components) {
    const workload = await readWorkload(seed, shoot, component);
    if (workload) existing.push(component);
    if (workload && replicasOf(workload) > 0) await seed.patch(workload, { spec: { replicas: 0 } }, asPawl);
  }
  for (const component of existing) {
    const stopped = await checkRolledOut(seed, shoot, component);
    if (!stopped.done) return stopped;
  }
  return done;
}

export async function hibernate(
  seed: KubeClient,
  access: ShootAccess,
  shoot: ShootDescription,
  beforeEtcdStops?: () => Promise<void>,
): Promise<WaitResult> {
  if (!isWorkerless(shoot) && replicasOf(await readWorkload(seed, shoot, 'kube-apiserver')) > 0) {
    // A scheduler that still ran would fill the joined nodes again.
    const unscheduled = await stop(seed, shoot, ['kube-scheduler']);
    if (!unscheduled.done) return unscheduled;
    const drained = await checkDrained(await access.connect(shoot));
    if (!drained.done) return drained;
  }
  const stopped = await stop(seed, shoot, ['kube-scheduler', 'kube-controller-manager', 'kube-apiserver']);
  if (!stopped.done) return stopped;
  await beforeEtcdStops?.();
  if (!keepsServiceAsleep(shoot)) await seed.delete(apiServiceId(shoot.technicalId));
  return stop(seed, shoot, ['etcd-main']);
}
