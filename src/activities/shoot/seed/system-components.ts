// What Pawl runs inside a shoot with workers, so that its nodes and pods have Services and DNS.
import type { LookupAddress } from 'node:dns';
import { isDeepStrictEqual } from 'node:util';
import { PawlError } from '../../../lib/errors.js';
import type { KubeClient } from '../../../lib/kube/types.js';
import { systemLookup } from '../../../lib/lookup.js';
import {
  apiServerAddressIn,
  isIP,
  type Service,
} from '../../../operations/shoot/rules/control-plane/addresses.js';
import { isManaged } from '../../../operations/shoot/rules/control-plane/description.js';
import { apiHostOf, labels } from '../../../operations/shoot/rules/names.js';
import { coreDnsObjects, dnsAddressBeside } from '../../../operations/shoot/rules/nodes/coredns.js';
import { kubeProxyObjects, wantsKubeProxy } from '../../../operations/shoot/rules/nodes/kube-proxy.js';
import {
  addressTypeOf,
  kubernetesEndpoints,
  kubernetesEndpointsId,
  kubernetesServiceId,
  type EndpointSlice,
} from '../../../operations/shoot/rules/nodes/kubernetes-service.js';
import { joiningObjects } from '../../../operations/shoot/rules/nodes/machines.js';
import { systemLabels, type DataPlane } from '../../../operations/shoot/rules/nodes/system-parts.js';
import { asPawl, type SeedContext } from './common.js';
import { ShootPki } from './shoot-pki.js';
import type { ShootAccess, ShootDescription } from './types.js';
import { readLoadBalancer } from './workloads.js';

const addressesOf = (host: string): Promise<string[]> =>
  isIP(host)
    ? Promise.resolve([host])
    : new Promise((resolve, reject) =>
        systemLookup(host, { all: true }, (error, found) =>
          error
            ? reject(new PawlError('Unreachable', error.message))
            : resolve((found as LookupAddress[]).map(({ address }) => address)),
        ),
      );

async function loadBalancerFor({ seed }: SeedContext, shoot: ShootDescription): Promise<string> {
  const host = await readLoadBalancer(seed, shoot);
  if (!host) throw new PawlError('NotFound', "the API server's load balancer has no address");
  return host;
}

/** Leads the `kubernetes` Service to the load balancer, whose addresses can change at any time. */
export async function syncKubernetesEndpoints(
  context: SeedContext,
  client: KubeClient,
  shoot: ShootDescription,
): Promise<void> {
  const wanted = kubernetesEndpoints(
    addressTypeOf(apiServerAddressIn(shoot.networking.services)),
    await addressesOf(await loadBalancerFor(context, shoot)),
    context.settings.apiServerPort,
  );
  const live = await client.get<EndpointSlice>(kubernetesEndpointsId);
  const routeOf = ({ endpoints, ports }: EndpointSlice): unknown => [endpoints ?? [], ports];
  if (!live || !isDeepStrictEqual(routeOf(live), routeOf(wanted))) await client.apply(wanted, asPawl);
}

export async function deploySystemComponents(
  context: SeedContext,
  access: ShootAccess,
  shoot: ShootDescription,
): Promise<void> {
  const { bypassDns, imageRepository } = context.settings;
  const [client, pki] = await Promise.all([access.connect(shoot), ShootPki.open(context, shoot)]);
  const service = await client.get<Service>(kubernetesServiceId);
  // A name lets the nodes follow the control plane to another load balancer.
  const byName = !bypassDns && isManaged(shoot.internalDomain);
  const plane: DataPlane = {
    shoot,
    imageRepository,
    server: access.urlOf(
      byName ? apiHostOf(shoot.internalDomain.domain) : await loadBalancerFor(context, shoot),
    ),
    caBundle: pki.bundleText('ca'),
    kubeletCaBundle: pki.bundleText('ca-kubelet'),
    clusterDns: dnsAddressBeside(service?.spec.clusterIP ?? apiServerAddressIn(shoot.networking.services)),
  };

  await syncKubernetesEndpoints(context, client, shoot);
  const proxy = kubeProxyObjects(plane);
  for (const object of [
    ...joiningObjects(plane),
    ...(wantsKubeProxy(shoot) ? proxy : []),
    ...coreDnsObjects(plane),
  ])
    await client.apply(object, asPawl);
  if (wantsKubeProxy(shoot)) return;
  for (const object of proxy.toReversed()) {
    const live = await client.get(object, { metadataOnly: true });
    // The shoot's owner may run a kube-proxy of their own.
    if (live?.metadata.labels?.[labels.role] === systemLabels[labels.role])
      await client.delete(live, { uid: live.metadata.uid });
  }
}
