import { describe, idOf, kinds } from '../../domain/objects.js';
import { webhookName, webhookPodLabels } from '../../domain/watcher/names.js';
import type { KubeClient, KubeObject } from '../../kube/types.js';
import type { WatcherHealth } from './types.js';

interface Deployment extends KubeObject {
  status?: { readyReplicas?: number };
}

interface Pod extends KubeObject {
  status?: { containerStatuses?: { state?: { waiting?: { reason?: string } } }[] };
}

const backoffs = ['CrashLoopBackOff', 'ImagePullBackOff'];

export async function watcherHealth(
  runtime: KubeClient,
  namespace: string,
  known?: Deployment,
): Promise<WatcherHealth> {
  const id = idOf(kinds.Deployment, webhookName, namespace);
  const deployment = known ?? (await runtime.get<Deployment>(id));
  if (!deployment) return { state: 'starting', message: `${describe(id)} does not exist` };
  if (deployment.status?.readyReplicas) return { state: 'ready' };

  for (const pod of await runtime.list<Pod>(kinds.Pod, { namespace, labels: webhookPodLabels })) {
    const reasons = pod.status?.containerStatuses?.map(({ state }) => state?.waiting?.reason);
    const backoff = backoffs.find((reason) => reasons?.includes(reason));
    if (backoff) {
      const message = `SKR webhook deployment in backoff state: ${describe(pod)} is in ${backoff}`;
      return { state: 'failing', message };
    }
  }
  return { state: 'starting', message: `${describe(id)} has no ready replica` };
}
