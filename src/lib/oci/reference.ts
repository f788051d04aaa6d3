import { isDigest } from './digest.js';
import { OciError } from './errors.js';

export interface Repository {
  /** The host as written in the reference, with its port. */
  host: string;
  /** Where requests go. */
  origin: string;
  path: string;
}

export interface Reference extends Repository {
  tag?: string;
  digest?: string;
}

const pathSegment = /^[a-z0-9]+((\.|_|__|-+)[a-z0-9]+)*$/;
const tagPattern = /^\w[\w.-]{0,127}$/;
const hostPattern = /^([a-z0-9.-]+|\[[0-9a-f:]+\])(:\d+)?$/;
const dockerHub = ['docker.io', 'index.docker.io', 'registry-1.docker.io'];

export const isLoopback = ({ hostname }: URL): boolean =>
  /^(127(\.\d+){3}|\[::1\]|(.+\.)?localhost)$/.test(hostname);

/** Docker Hub goes by three names; this is the one that serves the API. */
export const canonicalHost = (host: string): string =>
  dockerHub.includes(host) ? 'registry-1.docker.io' : host;

/** Every name under which a host is the same registry. */
export function aliasesOf(host: string): string[] {
  const plain = host.replace(/\.?(:443)?$/, '');
  return dockerHub.includes(plain) ? dockerHub : [plain];
}

/** Splits `[scheme://]host[/path]`, ignoring stray slashes. */
export function splitLocation(text: string): { scheme?: string; host: string; path: string } {
  const [, scheme, rest = ''] = /^(?:(https?):\/\/)?(.*)$/s.exec(text.trim()) ?? [];
  const [host = '', ...path] = rest.split('/').filter(Boolean);
  return { scheme, host: host.toLowerCase(), path: path.join('/') };
}

/**
 * Reads `[scheme://]host/path[:tag][@digest]`. Without a scheme, loopback is plain HTTP and all else HTTPS.
 * Given a `defaultHost`, a first segment with no dot or port is part of the path, as it is for Docker.
 */
export function parseReference(text: string, defaultHost?: string): Reference {
  const shown = text.replace(/^((?:\w+:\/\/)?)(?=[^/]*\/)[^/]*@/, '$1…@').slice(0, 300);
  const invalid = (cause: string): OciError =>
    new OciError('InvalidReference', `${JSON.stringify(shown)} is not an OCI reference: ${cause}`);
  let { scheme, host, path: rest } = splitLocation(text);
  if (defaultHost && !scheme && !(rest && /[.:]|^localhost$/.test(host))) {
    ({ scheme, host, path: rest } = splitLocation(`${defaultHost}/${text.trim()}`));
  }
  if (!hostPattern.test(host) || !URL.canParse(`http://${host}`))
    throw invalid('it does not start with a host');
  const [, name = '', tag, digest] = /^([^:@]*)(?::([^@]*))?(?:@(.*))?$/s.exec(rest) ?? [];
  if (name.length > 255 || !name.split('/').every((segment) => pathSegment.test(segment))) {
    throw invalid('a repository name has up to 255 lower-case letters, digits and separators');
  }
  if (tag !== undefined && !tagPattern.test(tag))
    throw invalid('a tag has letters, digits, ".", "_" and "-"');
  if (digest !== undefined && !isDigest(digest)) throw invalid('a digest is sha256: and 64 hex digits');
  scheme ??= isLoopback(new URL(`http://${host}`)) ? 'http' : 'https';
  const path = dockerHub.includes(host) && !name.includes('/') ? `library/${name}` : name;
  return { host, origin: new URL(`${scheme}://${canonicalHost(host)}`).origin, path, tag, digest };
}

export const formatReference = ({ host, path, tag, digest }: Reference): string =>
  `${host}/${path}${tag ? `:${tag}` : ''}${digest ? `@${digest}` : ''}`;
