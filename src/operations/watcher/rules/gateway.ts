import type { KubeObject } from '../../../lib/kube/types.js';
import { parseAddress } from '../../../lib/address.js';
import { PawlError } from '../../../lib/errors.js';
import { describe } from '../../../lib/kube/objects.js';
import { rootSecretId } from './names.js';
import type { Address, RotationScheme } from './settings.js';

export interface Gateway extends KubeObject {
  spec?: { servers?: { hosts?: string[]; port?: { number?: number }; tls?: { credentialName?: string } }[] };
}

export const isPort = (port: number | undefined): port is number =>
  port !== undefined && Number.isInteger(port) && port >= 1 && port <= 65_535;

export const formatAddress = ({ host, port }: Address): string =>
  `${host.includes(':') ? `[${host}]` : host}:${port}`;

function addressOf(gateway: Gateway): Address {
  const [server, ...otherServers] = gateway.spec?.servers ?? [];
  const [host, ...otherHosts] = server?.hosts?.map((name) => name.trim()) ?? [];
  const refuse = (why: string): Error => new PawlError('InvalidGateway', `${describe(gateway)}: ${why}`);
  if (!host || otherServers.length > 0 || otherHosts.length > 0) {
    throw refuse('gateway should have configured exactly one server and one host');
  }
  const port = server?.port?.number;
  if (!isPort(port)) throw refuse('its server needs a port from 1 to 65535');
  return { host, port };
}

/** Returns the address that runtimes dial: the given one or the Gateway's, with any port override. */
export function dialledAddress(source: string | Gateway, portOverwrite: string): Address {
  const { host, port } = (typeof source === 'string' ? parseAddress(source) : addressOf(source)) ?? {};
  if (!host || !isPort(port)) throw new PawlError('InvalidFlag', '--listener-address must be host:port');
  if (portOverwrite === '') return { host, port };
  if (/^\d+$/.test(portOverwrite) && isPort(Number(portOverwrite)))
    return { host, port: Number(portOverwrite) };
  throw new PawlError('InvalidFlag', '--listener-port-overwrite must be a number from 1 to 65535');
}

export const schemeOf = (gateway: Gateway | undefined): RotationScheme =>
  gateway?.spec?.servers?.[0]?.tls?.credentialName === rootSecretId.metadata.name ? 'legacy' : 'bundle';
