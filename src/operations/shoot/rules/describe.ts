// Turns a Shoot and the objects it refers to into the plain description that the seed side works from.
import { PawlError } from '../../../lib/errors.js';
import { isDeleting } from '../../../lib/kube/objects.js';
import { configurationProblem } from './codes.js';
import { failureToleranceOf } from './control-plane/availability.js';
import type { SecretReference, ShootDescription } from './control-plane/description.js';
import { blockedRangesOf } from './control-plane/network-policies.js';
import { encryptedResourcesOf } from './control-plane/keyring.js';
import { externalDomainOf, type GardenDomains } from './domains.js';
import { isInTransit } from './move.js';
import {
  annotations,
  apiHostOf,
  internalDomainOf,
  technicalIdOf,
  unmanagedDns,
  wantsHibernation,
} from './names.js';
import { hasData } from './record.js';
import { hasCredential, rotationStateOf } from './rotation.js';
import type { AdvertisedAddress, CloudProfile, ManagedSeedApiServer, Seed, Shoot } from './types.js';

export interface DescriptionSources {
  shoot: Shoot;
  seed: Seed;
  cloudProfile: CloudProfile;
  projectName: string;
  domains: GardenDomains;
  account?: SecretReference;
  issuerHost?: string;
  ingressHost?: string;
  managedSeedApiServer?: ManagedSeedApiServer;
}

function issuerOf({ shoot, projectName, issuerHost }: DescriptionSources): string | undefined {
  const { metadata, spec } = shoot;
  const managed = metadata.annotations?.[annotations.issuer] === 'managed' && issuerHost;
  return managed
    ? `https://${issuerHost}/projects/${projectName}/shoots/${metadata.uid}/issuer`
    : spec.kubernetes?.kubeAPIServer?.serviceAccountConfig?.issuer;
}

export function describeShoot(sources: DescriptionSources): ShootDescription {
  const { shoot, seed, cloudProfile, projectName, domains, account } = sources;
  const { metadata, spec, status } = shoot;
  const { version } = spec.kubernetes ?? {};
  const { services } = spec.networking ?? {};
  if (!domains.internal) throw new PawlError('NotFound', 'need an internal domain secret but found none');
  if (!version || !services) throw configurationProblem('the spec has no version or no service range');
  const { workers = [], type, infrastructureConfig, controlPlaneConfig } = spec.provider;
  return {
    technicalId: technicalIdOf(projectName, shoot),
    name: metadata.name,
    namespace: metadata.namespace,
    uid: metadata.uid ?? '',
    clusterIdentity: status?.clusterIdentity,
    version,
    hibernated: wantsHibernation(shoot),
    deleting: isDeleting(shoot),
    hasData: hasData(shoot),
    restoring: status?.move?.arrived && isInTransit(shoot),
    region: spec.region,
    provider: { type, infrastructureConfig, controlPlaneConfig, credentials: account },
    workers,
    kubelet: spec.kubernetes?.kubelet,
    kubeProxy: spec.kubernetes?.kubeProxy,
    machineTypes: cloudProfile.spec.machineTypes,
    networking: { ...spec.networking, services },
    internalDomain: {
      ...domains.internal,
      domain: internalDomainOf(metadata.name, projectName, domains.internal.domain),
    },
    externalDomain: externalDomainOf(shoot, projectName, domains.defaults, account),
    extraHosts: sources.ingressHost ? [sources.ingressHost] : [],
    serviceAccountIssuer: issuerOf(sources),
    settings: spec.kubernetes,
    failureTolerance: failureToleranceOf(shoot),
    extensions: (spec.extensions ?? [])
      .filter(({ disabled }) => !disabled)
      .map(({ type, providerConfig }) => ({ type, providerConfig })),
    resources: (spec.resources ?? []).map(
      ({ resourceRef: { apiVersion = 'v1', kind = 'Secret', name } }) => ({
        apiVersion,
        kind,
        name,
      }),
    ),
    rotation: rotationStateOf(shoot, 'certificateAuthorities'),
    keyRotations: {
      serviceAccountKey: rotationStateOf(shoot, 'serviceAccountKey'),
      etcdEncryptionKey: rotationStateOf(shoot, 'etcdEncryptionKey'),
      sshKeypair: rotationStateOf(shoot, 'sshKeypair'),
    },
    encryptedResources: encryptedResourcesOf(shoot),
    sshAccess: hasCredential(shoot, 'sshKeypair'),
    managedSeedApiServer: sources.managedSeedApiServer,
    blockedRanges: blockedRangesOf(seed),
    seed: { providerType: seed.spec.provider.type, backupProviderType: seed.spec.backup?.provider },
  };
}

/** Lists the shoot's addresses. One with no domain advertises its load balancer, so none while hibernated. */
export function advertisedAddressesOf(
  { externalDomain, internalDomain, serviceAccountIssuer }: ShootDescription,
  loadBalancer: string | undefined,
  urlOf: (host: string) => string,
): AdvertisedAddress[] | undefined {
  const internalHost = apiHostOf(internalDomain.domain);
  const hosts = Object.entries({
    external: externalDomain && apiHostOf(externalDomain.domain),
    internal: internalDomain.provider === unmanagedDns ? undefined : internalHost,
  }).flatMap(([name, host]) => (host ? [{ name, url: urlOf(host) }] : []));
  if (hosts.length === 0 && loadBalancer) hosts.push({ name: 'unmanaged', url: urlOf(loadBalancer) });
  if (hosts.length === 0) return undefined;
  return [
    ...hosts,
    { name: 'service-account-issuer', url: serviceAccountIssuer ?? `https://${internalHost}` },
  ];
}
