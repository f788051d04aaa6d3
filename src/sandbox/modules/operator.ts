import { hasFinalizer, idOf, isDeleting } from '../../lib/kube/objects.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { digestOf } from '../../lib/digest.js';
import { controlLoop } from '../../lib/control-loop.js';
import { asSandbox, faults, type PodRunner } from '../kubelet/types.js';

/** A container with these variables is played by the stand-in operator, for that kind. */
export const operatorEnv = { apiVersion: 'STAND_IN_API_VERSION', kind: 'STAND_IN_KIND' } as const;
export const operatorFinalizer = 'sandbox.pawl.dev/operator';

async function operate(client: KubeClient, resource: KubeObject): Promise<void> {
  const { finalizers = [], resourceVersion, annotations } = resource.metadata;
  const setFinalizers = async (wanted: string[]): Promise<void> =>
    void (await client.patch(resource, { metadata: { resourceVersion, finalizers: wanted } }, asSandbox));

  if (!hasFinalizer(resource, operatorFinalizer)) {
    if (!isDeleting(resource)) await setFinalizers([...finalizers, operatorFinalizer]);
    return;
  }
  if (isDeleting(resource) && annotations?.[faults.hold] !== 'true') {
    return setFinalizers(finalizers.filter((name) => name !== operatorFinalizer));
  }
  const status = { state: isDeleting(resource) ? 'Deleting' : 'Ready' };
  if (digestOf(status) === digestOf(resource.status)) return;
  await client.replace({ ...resource, status }, { ...asSandbox, subresource: 'status' });
}

/**
 * A stand-in for a module's operator. It lives as long as the module's pod, so a custom resource that is
 * deleted after its Deployment keeps its finalizer for ever, as it would on a real cluster.
 */
export const standInOperator: PodRunner = {
  matches: ({ spec }) =>
    spec.template.spec.containers[0]?.env?.some(({ name }) => name === operatorEnv.kind) ?? false,

  async start({ client, env, signal, log }) {
    const kind = { apiVersion: env[operatorEnv.apiVersion] ?? '', kind: env[operatorEnv.kind] ?? '' };
    const loop = controlLoop(
      async (key) => {
        const [name = '', namespace] = key.split('/');
        const resource = await client.get(idOf(kind, name, namespace));
        if (resource && !signal.aborted) await operate(client, resource);
      },
      { signal, log },
    );
    await client.watch(kind, {
      signal,
      metadataOnly: true,
      changed: ({ metadata }) => loop.wake(`${metadata.name}/${metadata.namespace ?? ''}`),
    }).synced;
    // The signal ends both the watch and the loop.
    return { stop() {} };
  },
};
