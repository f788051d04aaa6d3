import { idOf, kinds } from '../../lib/kube/objects.js';
import { loadBalancerOf, type Service } from '../../operations/shoot/rules/control-plane/addresses.js';
import { selectorOf } from '../../operations/shoot/rules/control-plane/pod.js';
import { controlLoop } from '../../lib/control-loop.js';
import { asSandbox } from '../kubelet/types.js';
import type { Sandbox } from '../types.js';
import { faultsIn } from './faults.js';

/**
 * A stand-in for the seed's cloud controller: an API server's load balancer is its Service's own address.
 * A shoot that moves takes its address along, because no DNS record leads its clients to a new one.
 */
export function startLoadBalancers(sandbox: Sandbox): Promise<void> {
  const { signal, log } = sandbox;
  const { client } = sandbox.controlPlane;
  const faults = faultsIn(sandbox);
  const loop = controlLoop(
    async (key) => {
      const [namespace = '', name = ''] = key.split('/');
      const service = await client.get<Service>(idOf(kinds.Service, name, namespace));
      if (!service || loadBalancerOf(service)) return;
      if ((await faults.read(namespace)).of('fail', 'LoadBalancer') !== undefined) return;
      const namesakes = await Promise.all(sandbox.seeds.map((seed) => seed.client.get<Service>(service)));
      const ip = namesakes.map(loadBalancerOf).find(Boolean) ?? service.spec.clusterIP;
      const status = { loadBalancer: { ingress: [{ ip }] } };
      await client.replace({ ...service, status }, { ...asSandbox, subresource: 'status' });
    },
    { signal, log },
  );
  const wake = ({ metadata }: Service): void => loop.wake(`${metadata.namespace}/${metadata.name}`);
  const services = client.watch<Service>(kinds.Service, {
    signal,
    labels: selectorOf('kube-apiserver'),
    changed: wake,
  });
  faults.onChange((namespace) =>
    services
      .all()
      .filter(({ metadata }) => metadata.namespace === namespace)
      .forEach(wake),
  );
  return services.synced;
}
