// Resolves host names without getaddrinfo, which Node runs on two threads, so two hanging names stall all
// others. Node's Resolver needs no thread but ignores the hosts file and search domains, which are added
// here.
import type { LookupAddress } from 'node:dns';
import { Resolver } from 'node:dns/promises';
import { readFile } from 'node:fs/promises';
import { isIP, type LookupFunction } from 'node:net';
import { LRUCache } from 'lru-cache';
import { within } from './timing.js';

const longestTtlMs = 30_000;
/** Some name servers never answer a question for IPv6. */
const ipv6PatienceMs = 200;
const absentCodes = ['ENOTFOUND', 'ENODATA'];
const loopback = [
  { address: '127.0.0.1', family: 4 },
  { address: '::1', family: 6 },
];

export interface LookupSettings {
  hostsFile?: string;
  resolvConf?: string;
  /** Default: the system's name servers. */
  servers?: string[];
}

interface Found {
  addresses: LookupAddress[];
  ttlMs: number;
}

/** Splits a file into lines of words. As in the C library, an unreadable file counts as empty. */
async function linesOf(file: string): Promise<string[][]> {
  const text = await readFile(file, 'utf8').catch(() => '');
  return text.split('\n').map((line) =>
    line
      .replace(/[#;].*/s, '')
      .trim()
      .toLowerCase()
      .split(/\s+/),
  );
}

async function inHostsFile(name: string, file: string): Promise<LookupAddress[]> {
  const listed = (await linesOf(file))
    .filter(([address = '', ...names]) => isIP(address) && names.includes(name))
    .map(([address = '']) => ({ address, family: isIP(address) }));
  return listed.length === 0 && name === 'localhost' ? loopback : listed;
}

/** The names to ask for, in the order of resolv.conf(5). */
async function candidatesFor(name: string, file: string): Promise<string[]> {
  if (name.endsWith('.')) return [name];
  const lines = await linesOf(file);
  const [, ...domains] = lines.findLast(([word]) => word === 'search' || word === 'domain') ?? [];
  const options = lines.filter(([word]) => word === 'options').flat();
  const ndots = Number(options.findLast((option) => /^ndots:\d+$/.test(option))?.slice('ndots:'.length) ?? 1);
  const searched = domains.filter((domain) => domain !== '.').map((domain) => `${name}.${domain}`);
  return name.split('.').length > ndots ? [name, ...searched] : [...searched, name];
}

/** Queries a name's IPv4 and IPv6 addresses. A failed query is added to `errors` instead of thrown. */
async function ask(resolver: Resolver, name: string, errors: NodeJS.ErrnoException[]): Promise<Found> {
  const records = (family: 4 | 6): Promise<(LookupAddress & { ttl: number })[]> =>
    resolver[`resolve${family}`](name, { ttl: true }).then(
      (found) => found.map((record) => ({ ...record, family })),
      (error: NodeJS.ErrnoException) => (errors.push(error), []),
    );
  const asked6 = records(6);
  const ipv4 = await records(4);
  const all = [...ipv4, ...(await (ipv4.length > 0 ? within(ipv6PatienceMs, asked6, () => []) : asked6))];
  return {
    addresses: all.map(({ address, family }) => ({ address, family })),
    ttlMs: Math.min(longestTtlMs, ...all.map(({ ttl }) => ttl * 1000)),
  };
}

async function find(name: string, settings: LookupSettings): Promise<Found> {
  const { hostsFile = '/etc/hosts', resolvConf = '/etc/resolv.conf', servers } = settings;
  const listed = await inHostsFile(name.replace(/\.$/, ''), hostsFile);
  if (listed.length > 0) return { addresses: listed, ttlMs: 1000 };

  // Each look-up gets its own resolver, so that one hanging name cannot mark a name server as bad for all.
  const resolver = new Resolver({ timeout: 2000, tries: 2 });
  if (servers) resolver.setServers(servers);
  const errors: NodeJS.ErrnoException[] = [];
  try {
    for (const candidate of await candidatesFor(name, resolvConf)) {
      const found = await ask(resolver, candidate, errors);
      if (found.addresses.length > 0) return found;
    }
  } finally {
    resolver.cancel();
  }
  // `*.localhost` means loopback only as a last resort, because k3d's DNS uses such names for registries.
  if (/\.localhost\.?$/.test(name)) return { addresses: loopback, ttlMs: 1000 };
  throw notFound(name, errors.find(({ code = '' }) => !absentCodes.includes(code))?.code);
}

const notFound = (name: string, code = 'ENOTFOUND'): Error =>
  Object.assign(new Error(`cannot look up ${name}: ${code}`), { code });

/** Creates a socket's `lookup` option. Concurrent callers share a look-up, and failures are not cached. */
export function createLookup(settings: LookupSettings = {}): LookupFunction {
  const cache = new LRUCache<string, LookupAddress[]>({
    max: 20_000,
    ttl: longestTtlMs,
    async fetchMethod(name, _stale, { options }) {
      const { addresses, ttlMs } = await find(name, settings);
      // The cache treats a TTL of 0 as no expiry.
      options.ttl = Math.max(1, ttlMs);
      return addresses;
    },
  });
  return (name, { all, family }, callback) => {
    cache.forceFetch(name.toLowerCase()).then(
      (found) => {
        const addresses = found.filter((each) => !family || each.family === family);
        const [first] = addresses;
        if (!first) callback(notFound(name), []);
        else if (all) callback(null, addresses);
        else callback(null, first.address, first.family);
      },
      (error: Error) => callback(error, []),
    );
  };
}

export const systemLookup = createLookup();
