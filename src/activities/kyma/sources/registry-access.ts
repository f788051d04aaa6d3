import { controlPlaneNamespace } from '../../../operations/kyma/rules/names.js';
import type { LabelSelector } from '../../../operations/kyma/rules/types.js';
import { idOf, kinds } from '../../../lib/kube/objects.js';
import { ApiError } from '../../../lib/kube/errors.js';
import type { KubeClient, Secret } from '../../../lib/kube/types.js';
import { type Credential, credentialsInSecret, scopeOf } from '../../../lib/oci/credentials.js';
import { OciError } from '../../../lib/oci/errors.js';
import { splitLocation } from '../../../lib/oci/reference.js';

export interface RegistrySettings {
  /** The module registry, perhaps with a scheme and a path. */
  host?: string;
  /** Instead: a Docker config Secret whose single entry names the registry. */
  credentialSecret?: string;
  subpath?: string;
}

export interface ModuleRegistry {
  /** As Manifests record it: host and path, without a scheme. */
  repo: string;
  host: string;
  scheme?: string;
  credentials: Credential[];
}

export type SecretReader = Pick<KubeClient, 'get' | 'list'>;

const invalid = (message: string): OciError => new OciError('InvalidCredentials', message);

/** Reads the Secret every time, so that a rotated password counts from the next pull. */
export async function moduleRegistry(
  controlPlane: SecretReader,
  { host, credentialSecret, subpath = '' }: RegistrySettings,
): Promise<ModuleRegistry | undefined> {
  const at = (place: ReturnType<typeof splitLocation>, credentials: Credential[]): ModuleRegistry => ({
    repo: [place.host, place.path, ...subpath.split('/')].filter(Boolean).join('/'),
    host: place.host,
    scheme: place.scheme,
    credentials,
  });
  if (!credentialSecret) return host ? at(splitLocation(host), []) : undefined;

  const name = `Secret ${controlPlaneNamespace}/${credentialSecret}`;
  const secret = await controlPlane.get<Secret>(idOf(kinds.Secret, credentialSecret, controlPlaneNamespace));
  if (!secret) throw invalid(`the registry's ${name} does not exist`);
  const credentials = credentialsInSecret(secret);
  if (!credentials[0] || credentials.length > 1) {
    throw invalid(`${name} must name exactly one registry under "auths", but names ${credentials.length}`);
  }
  return at(scopeOf(credentials[0]), credentials);
}

/** The credentials in the pull Secrets that a legacy descriptor selects. */
export async function selectedCredentials(
  controlPlane: SecretReader,
  { matchLabels: labels = {} }: LabelSelector,
): Promise<Credential[]> {
  const selector = Object.entries(labels).map(([key, value]) => `${key}=${value}`);
  if (selector.length === 0) throw invalid('credSecretSelector has no matchLabels');
  const secrets = await controlPlane.list<Secret>(kinds.Secret, { labels }).catch((error) => {
    // A deployment may be allowed the Secrets of its own namespace only.
    if (!(error instanceof ApiError && error.status === 403)) throw error;
    return controlPlane.list<Secret>(kinds.Secret, { labels, namespace: controlPlaneNamespace });
  });
  if (secrets.length === 0) throw invalid(`no pull Secret has the labels ${selector.join(',')}`);
  return secrets.flatMap(credentialsInSecret);
}
