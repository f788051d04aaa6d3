import { z } from 'zod';
import type { Secret } from '../kube/types.js';
import { OciError } from './errors.js';
import { canonicalHost, type Repository, splitLocation } from './reference.js';

export interface Login {
  /** `user:password` in base64. */
  basic?: string;
  /** An OAuth refresh token, traded at the registry's token service. */
  identityToken?: string;
  /** A bearer token, sent as it is. */
  registryToken?: string;
}

export interface Credential extends Login {
  /** The key under `auths`: a host, perhaps with a scheme, a path or `*` for one label. */
  registry: string;
  /** Where it came from, for messages. */
  source: string;
}

/** A login, or why there is none. The reason never quotes a secret. */
export type Found = { login: Login; problem?: never } | { login?: never; problem: string };

const text = z.string().nullish();
const entries = z.record(
  z.string(),
  z.object({ auth: text, username: text, password: text, identitytoken: text, registrytoken: text }),
);
const configFile = z.object({ auths: entries.nullish() }).transform(({ auths }) => auths ?? {});

export const basicOf = (userAndPassword: string): string => Buffer.from(userAndPassword).toString('base64');

export function parseConfig<T>(schema: z.ZodType<T>, content: string, source: string): T {
  try {
    return schema.parse(JSON.parse(content.trim()));
  } catch {
    // The parser's own message would quote the passwords.
    throw new OciError('InvalidCredentials', `${source} does not hold a Docker configuration in JSON`);
  }
}

function readEntries(
  schema: z.ZodType<z.infer<typeof entries>>,
  content: string,
  source: string,
): Credential[] {
  const parsed = parseConfig(schema, content, source);
  return Object.entries(parsed).map(([registry, { auth, username, password, ...tokens }]) => {
    // `echo user:password | base64` leaves a line break at the end of the password.
    const login = auth
      ? Buffer.from(auth, 'base64')
          .toString()
          .replace(/\r?\n$/, '')
      : username && `${username}:${password ?? ''}`;
    return {
      registry,
      source,
      basic: login ? basicOf(login) : undefined,
      identityToken: tokens.identitytoken || undefined,
      registryToken: tokens.registrytoken || undefined,
    };
  });
}

export const parseDockerConfig = (content: string, source: string): Credential[] =>
  readEntries(configFile, content, source);

/** Reads a Secret of type `kubernetes.io/dockerconfigjson`, or of the older `kubernetes.io/dockercfg`. */
export function credentialsInSecret({ metadata, data = {} }: Secret): Credential[] {
  const source = `Secret ${metadata.namespace}/${metadata.name}`;
  const encoded = data['.dockerconfigjson'] ?? data['.dockercfg'];
  if (encoded === undefined)
    throw new OciError('InvalidCredentials', `${source} has no key .dockerconfigjson`);
  return readEntries(
    '.dockerconfigjson' in data ? configFile : entries,
    Buffer.from(encoded, 'base64').toString(),
    source,
  );
}

/** Parses an `auths` key into host and path. Older clients append `/v1/` or `/v2/`, which is dropped. */
export function scopeOf({ registry }: Credential): ReturnType<typeof splitLocation> {
  const scope = splitLocation(registry);
  return { ...scope, path: scope.path.replace(/^v[12]$/, '') };
}

function covers(credential: Credential, repository: Repository): boolean {
  const { host, path } = scopeOf(credential);
  const pattern = canonicalHost(host).split('.');
  const actual = canonicalHost(repository.host).split('.');
  return (
    pattern.length === actual.length &&
    pattern.every((label, index) => label === '*' || label === actual[index]) &&
    (path === '' || `${repository.path}/`.startsWith(`${path}/`))
  );
}

/** The credentials to try for a repository, the most specific first. */
export const credentialsFor = (credentials: Credential[], repository: Repository): Credential[] =>
  credentials
    .filter(({ basic, identityToken, registryToken }) => basic ?? identityToken ?? registryToken)
    .filter((credential) => covers(credential, repository))
    .sort((a, b) => scopeOf(b).path.length - scopeOf(a).path.length);
