import { ignoreAbsent } from '../../lib/kube/errors.js';
import type { KubeClient, KubeObject, OwnerReference } from '../../lib/kube/types.js';
import { faults, type Pod } from './types.js';

export const controllerOf = (object: KubeObject | undefined): OwnerReference | undefined =>
  object?.metadata.ownerReferences?.find(({ controller }) => controller);

export const isToldToCrash = (object: KubeObject | undefined): boolean =>
  object?.metadata.annotations?.[faults.crash] === 'true';

export const hasEnded = ({ status }: Pod): boolean => ['Succeeded', 'Failed'].includes(status?.phase ?? '');

export const delayMsOf = ({ metadata }: Pod, fault: 'readyAfter' | 'exitAfter'): number =>
  Number(metadata.annotations?.[faults[fault]]) * 1000 || 0;

const pathOf = ({ metadata }: Pod): string =>
  `/api/v1/namespaces/${metadata.namespace}/pods/${metadata.name}`;

export async function bindPod(client: KubeClient, pod: Pod, node: string): Promise<void> {
  const { name, uid } = pod.metadata;
  const body = { apiVersion: 'v1', kind: 'Binding', metadata: { name, uid }, target: { name: node } };
  await client.request({ method: 'POST', path: `${pathOf(pod)}/binding`, body });
}

/** Deletes without a grace period, as a kubelet does once the containers have exited. */
export async function removePod(client: KubeClient, pod: Pod): Promise<void> {
  const body = { gracePeriodSeconds: 0, preconditions: { uid: pod.metadata.uid } };
  await client.request({ method: 'DELETE', path: pathOf(pod), body }).catch(ignoreAbsent);
}
