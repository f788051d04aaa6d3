import type { Secret } from '../../../lib/kube/types.js';
import { isDeleting } from '../../../lib/kube/objects.js';
import { configurationProblem } from './codes.js';
import type { DomainDescription, SecretReference } from './control-plane/description.js';
import { roles, secretsOfRole, type SecretsByRole } from './garden-secrets.js';
import { annotations, gardenNamespace, unmanagedDns } from './names.js';
import type { Seed, SeedDomain, Shoot } from './types.js';

/** The domains under which a garden names its shoots. The first default domain is the one to assign. */
export interface GardenDomains {
  internal?: DomainDescription;
  defaults: DomainDescription[];
}

const fromSecret = ({ metadata }: Secret): DomainDescription => ({
  domain: metadata.annotations?.[annotations.dnsDomain] ?? '',
  provider: metadata.annotations?.[annotations.dnsProvider] ?? '',
  zone: metadata.annotations?.[annotations.dnsZone],
  credentials: { name: metadata.name, namespace: metadata.namespace ?? gardenNamespace },
});

const fromSeed = ({ domain, type, zone, credentialsRef }: SeedDomain): DomainDescription => ({
  domain,
  provider: type,
  zone,
  credentials: credentialsRef && {
    name: credentialsRef.name,
    namespace: credentialsRef.namespace ?? gardenNamespace,
  },
});

const priorityOf = ({ metadata }: Secret): number =>
  Number(metadata.annotations?.[annotations.domainPriority]) || 0;

/** What the Seed declares wins over the Secrets. */
export function gardenDomainsOf({ spec: { dns } }: Seed, secrets: SecretsByRole): GardenDomains {
  const internal = secrets.get(roles.internalDomain);
  return {
    internal: dns?.internal ? fromSeed(dns.internal) : internal && fromSecret(internal),
    defaults: dns?.defaults?.length
      ? dns.defaults.map(fromSeed)
      : secretsOfRole(secrets, roles.defaultDomain)
          .sort((a, b) => priorityOf(b) - priorityOf(a))
          .map(fromSecret),
  };
}

export const hasUnmanagedDns = ({ spec }: Shoot): boolean => spec.dns?.providers?.[0]?.type === unmanagedDns;

/** Finds the DNS provider and credentials for `spec.dns.domain`. `account` is the shoot's cloud account. */
export function externalDomainOf(
  shoot: Shoot,
  projectName: string,
  defaults: DomainDescription[],
  account: SecretReference | undefined,
): DomainDescription | undefined {
  const { domain, providers } = shoot.spec.dns ?? {};
  if (!domain) return undefined;
  if (hasUnmanagedDns(shoot)) return { domain, provider: unmanagedDns };
  // The garden's account writes these records, so only this name is allowed. Others may be another shoot's.
  const nameUnder = (parent: DomainDescription): string =>
    `${shoot.metadata.name}.${projectName}.${parent.domain}`;
  const parent = defaults.find((candidate) => domain === nameUnder(candidate));
  if (parent) return { ...parent, domain };
  const shared = defaults.find((candidate) => domain.endsWith(`.${candidate.domain}`));
  if (shared)
    throw configurationProblem(
      `domain ${domain} is under a default domain, so it must be ${nameUnder(shared)}`,
    );

  const primary = providers?.find((provider) => provider.primary);
  if (!primary?.type)
    throw configurationProblem(
      `domain ${domain} is under no default domain, and spec.dns.providers names no primary provider`,
    );
  const ownSecret = primary.credentialsRef?.name ?? primary.secretName;
  const credentials = ownSecret ? { name: ownSecret, namespace: shoot.metadata.namespace } : account;
  // During a deletion the binding may be gone already, and the seed's copy of the credentials is used.
  if (!credentials && !isDeleting(shoot))
    throw configurationProblem('the primary DNS provider needs a credentialsRef');
  const zones = primary.zones?.include ?? [];
  return { domain, provider: primary.type, zone: zones.length === 1 ? zones[0] : undefined, credentials };
}
