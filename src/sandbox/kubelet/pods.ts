import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { faults, type Pod } from './types.js';

export const isToldToCrash = (object: KubeObject | undefined): boolean =>
  object?.metadata.annotations?.[faults.crash] === 'true';

export const hasEnded = ({ status }: Pod): boolean => ['Succeeded', 'Failed'].includes(status?.phase ?? '');

export const delayMsOf = ({ metadata }: Pod, fault: 'readyAfter' | 'exitAfter'): number =>
  Number(metadata.annotations?.[faults[fault]]) * 1000 || 0;

export async function bindPod(client: KubeClient, pod: Pod, node: string): Promise<void> {
  const { namespace, name, uid } = pod.metadata;
  const body = { apiVersion: 'v1', kind: 'Binding', metadata: { name, uid }, target: { name: node } };
  await client.request({
    method: 'POST',
    path: `/api/v1/namespaces/${namespace}/pods/${name}/binding`,
    body,
  });
}
