// The process's own Docker configuration. Only this file may name a credential helper, never a Secret.
import { readFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { z } from 'zod';
import { messageOf } from '../errors.js';
import { type Credential, parseConfig, parseDockerConfig } from './credentials.js';
import { OciError } from './errors.js';
import { canonicalHost, type Repository, splitLocation } from './reference.js';

export interface HelperEntry {
  /** What follows `docker-credential-` in the program's name. Empty means that no helper is used. */
  helper: string;
  /** The key under `credHelpers`. The entry for `credsStore` has none. */
  registry?: string;
}

export type DockerEntry = Credential | HelperEntry;

const helpersSchema = z.object({
  credHelpers: z.record(z.string(), z.string()).nullish(),
  credsStore: z.string().nullish(),
});

/** What `docker login` left for this user, and the helpers that the file names. */
export async function ambientCredentials(
  dir = process.env.DOCKER_CONFIG || join(homedir(), '.docker'),
): Promise<DockerEntry[]> {
  const file = join(dir, 'config.json');
  const content = await readFile(file, 'utf8').catch((error: NodeJS.ErrnoException) => {
    if (error.code === 'ENOENT' || error.code === 'ENOTDIR') return '';
    throw new OciError('InvalidCredentials', `cannot read ${file}: ${messageOf(error)}`);
  });
  if (content.trim() === '') return [];
  const { credHelpers, credsStore } = parseConfig(helpersSchema, content, file);
  return [
    ...parseDockerConfig(content, file),
    ...Object.entries(credHelpers ?? {}).map(([registry, helper]) => ({ registry, helper })),
    ...(credsStore ? [{ helper: credsStore }] : []),
  ];
}

export const storedIn = (entries: DockerEntry[]): Credential[] =>
  entries.filter((entry): entry is Credential => !('helper' in entry));

/** As for Docker, a host's entry in `credHelpers` wins over `credsStore`. */
export function helperFor(entries: DockerEntry[], { host }: Repository): string | undefined {
  const helpers = entries.filter((entry) => 'helper' in entry);
  const own = helpers.find(
    ({ registry }) => registry && canonicalHost(splitLocation(registry).host) === canonicalHost(host),
  );
  return (own ?? helpers.find(({ registry }) => registry === undefined))?.helper || undefined;
}
