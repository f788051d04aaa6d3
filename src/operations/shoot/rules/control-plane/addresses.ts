import { z } from 'zod';
import type { KubeObject } from '../../../../lib/kube/types.js';
import { configurationProblem } from '../codes.js';

const isIPv4 = (text: string): boolean => z.ipv4().safeParse(text).success;
const isIPv6 = (text: string): boolean => z.ipv6().safeParse(text).success;
export const isIP = (text: string): boolean => isIPv4(text) || isIPv6(text);

export const isIPv6Range = (range: string): boolean => range.includes(':');

function parseRange(range: string): { parts: number[]; width: bigint; whole: bigint; hostBits: bigint } {
  const [address = '', prefix] = range.split('/');
  const [parts, width] = isIPv6Range(range) ? [groupsOf(address), 16n] : [address.split('.').map(Number), 8n];
  const whole = parts.reduce((sum, part) => (sum << width) | BigInt(part), 0n);
  return { parts, width, whole, hostBits: BigInt(parts.length) * width - BigInt(Number(prefix)) };
}

/** Two ranges overlap if they agree on the shorter prefix. */
export function rangesOverlap(one: string, other: string): boolean {
  const [a, b] = [parseRange(one), parseRange(other)];
  const hostBits = a.hostBits > b.hostBits ? a.hostBits : b.hostBits;
  return a.width === b.width && a.whole >> hostBits === b.whole >> hostBits;
}

/** The first address after the base of the (first) Service range. */
export const apiServerAddressIn = (serviceRanges: string): string => addressIn(serviceRanges, 1n);

/** The address at this offset from the base of the (first) Service range. */
export function addressIn(serviceRanges: string, offset: bigint): string {
  const [address = '', prefix = ''] = serviceRanges.split(/[/,]/);
  const bits = isIPv4(address) ? 32 : 128;
  if (!isIP(address) || !/^\d+$/.test(prefix) || Number(prefix) >= bits) {
    throw configurationProblem(`the Service range "${serviceRanges}" is not a CIDR`);
  }
  const { parts, width, whole, hostBits } = parseRange(`${address}/${prefix}`);
  const first = ((whole >> hostBits) << hostBits) + offset;
  const split = parts.map((_, index) => (first >> (width * BigInt(index))) % (1n << width)).reverse();
  return bits === 32 ? split.join('.') : split.map((group) => group.toString(16)).join(':');
}

function groupsOf(ipv6: string): number[] {
  const [head = [], tail = []] = ipv6.split('::').map((half) => half.split(':').filter(Boolean));
  const gap = Array<string>(8 - head.length - tail.length).fill('0');
  return [...head, ...gap, ...tail].map((group) => parseInt(group, 16));
}

export const httpsUrlOf = (host: string, port: number): string =>
  `https://${isIPv6(host) ? `[${host}]` : host}${port === 443 ? '' : `:${port}`}`;

export const recordTypeOf = (address: string): 'A' | 'AAAA' | 'CNAME' =>
  isIPv4(address) ? 'A' : isIPv6(address) ? 'AAAA' : 'CNAME';

export interface Service extends KubeObject {
  spec: {
    clusterIP?: string;
    selector?: Record<string, string>;
    ports: { port: number; targetPort?: number }[];
  };
  status?: { loadBalancer?: { ingress?: { ip?: string; hostname?: string }[] } };
}

/** A host name outlives the addresses behind it, so it is preferred. */
export function loadBalancerOf(service: Service | undefined): string | undefined {
  const ingress = service?.status?.loadBalancer?.ingress?.[0];
  return ingress?.hostname ?? ingress?.ip;
}
