// The node ports and cluster IPs of a Service, which no two Services can share.
import { groupKindOf } from '../objects.js';
import type { Kind, KubeObject } from '../types.js';
import { type Path, valueAt, withValue } from './fields.js';

export const isService = (kind: Kind): boolean => groupKindOf(kind) === 'Service';

function addressFieldsOf(service: KubeObject): Path[] {
  if (!isService(service)) return [];
  const ports = valueAt(service, ['spec', 'ports']);
  return [
    ...(Array.isArray(ports) ? ports : []).map((_, index) => ['spec', 'ports', index, 'nodePort']),
    ...['healthCheckNodePort', 'clusterIP', 'clusterIPs'].map((name) => ['spec', name]),
  ];
}

const addressesAt = (service: KubeObject, path: Path): unknown[] =>
  [valueAt(service, path)].flat().filter((address) => address && address !== 'None');

/** Returns a Service's node ports and cluster IPs, and an empty list for any other kind. */
export const addressesOf = (service: KubeObject): unknown[] =>
  addressFieldsOf(service).flatMap((path) => addressesAt(service, path));

/** Removes the fields that request these addresses, so that the server can validate the rest. */
export const withoutAddresses = (service: KubeObject, taken: unknown[]): KubeObject =>
  addressFieldsOf(service)
    .filter((path) => addressesAt(service, path).some((address) => taken.includes(address)))
    .reduce((result, path) => withValue(result, path, undefined), service);
