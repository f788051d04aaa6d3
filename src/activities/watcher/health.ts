import type { Unready } from '../../lib/kube/health/types.js';
import { describe, idOf, kinds } from '../../lib/kube/objects.js';
import { webhookName } from '../../operations/watcher/rules/names.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { judgeWorkloads } from '../../lib/kube/health/read-pods.js';

export const watcherDeploymentId = (namespace: string): KubeObject =>
  idOf(kinds.Deployment, webhookName, namespace);

/** Returns undefined if the watcher's Deployment is Ready. */
export async function whyWatcherUnready(
  runtime: KubeClient,
  namespace: string,
  known?: KubeObject,
): Promise<Unready | undefined> {
  const id = watcherDeploymentId(namespace);
  const deployment = known ?? (await runtime.get(id));
  return deployment ? judgeWorkloads(runtime, [deployment]) : { message: `${describe(id)} does not exist` };
}
