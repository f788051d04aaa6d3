import type { Unready } from '../../domain/health/types.js';
import { describe, idOf, kinds } from '../../domain/objects.js';
import { webhookName } from '../../domain/watcher/names.js';
import type { KubeClient, KubeObject } from '../../kube/types.js';
import { judgeWorkloads } from '../workload-health.js';

export const watcherDeploymentId = (namespace: string): KubeObject =>
  idOf(kinds.Deployment, webhookName, namespace);

/** Undefined if it is Ready. */
export async function whyWatcherUnready(
  runtime: KubeClient,
  namespace: string,
  known?: KubeObject,
): Promise<Unready | undefined> {
  const id = watcherDeploymentId(namespace);
  const deployment = known ?? (await runtime.get(id));
  return deployment ? judgeWorkloads(runtime, [deployment]) : { message: `${describe(id)} does not exist` };
}
