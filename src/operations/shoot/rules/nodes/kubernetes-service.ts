// The API server makes the `kubernetes` Service, but only Pawl knows where it should lead: to the load balancer.
import { idOf, kinds } from '../../../../lib/kube/objects.js';
import type { KubeObject } from '../../../../lib/kube/types.js';
import { systemLabels } from './system-parts.js';

export interface EndpointSlice extends KubeObject {
  addressType: 'IPv4' | 'IPv6';
  endpoints?: { addresses: string[]; nodeName?: string; targetRef?: { kind?: string } }[] | null;
}

export const kubernetesServiceId = idOf(kinds.Service, 'kubernetes', 'default');
export const kubernetesEndpointsId = idOf(kinds.EndpointSlice, 'kubernetes', 'default');

export const addressTypeOf = (address: string): EndpointSlice['addressType'] =>
  address.includes(':') ? 'IPv6' : 'IPv4';

/** A pod could not reach a loopback address, and the API server refuses one. */
const isLoopback = (address: string): boolean => address.startsWith('127.') || address === '::1';

export const kubernetesEndpoints = (
  addressType: EndpointSlice['addressType'],
  addresses: string[],
  port: number,
): EndpointSlice => ({
  ...kinds.EndpointSlice,
  metadata: {
    ...kubernetesEndpointsId.metadata,
    labels: { ...systemLabels, 'kubernetes.io/service-name': kubernetesServiceId.metadata.name },
  },
  addressType,
  endpoints: addresses
    .filter((address) => addressTypeOf(address) === addressType && !isLoopback(address))
    .sort()
    .map((address) => ({ addresses: [address], conditions: { ready: true } })),
  ports: [{ name: 'https', protocol: 'TCP', port }],
});
