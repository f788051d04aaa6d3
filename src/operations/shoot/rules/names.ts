// Gardener's names. They are interface: extensions, dashboards and people's scripts rely on them.
import type { Project, Shoot } from './types.js';

export const gardenNamespace = 'garden';
export const shootFinalizer = 'gardener';
export const fieldManager = 'pawl-gardenlet';

/** The DNS provider type under which no record is written. */
export const unmanagedDns = 'unmanaged';

export const annotations = {
  operation: 'gardener.cloud/operation',
  maintenanceOperation: 'maintenance.gardener.cloud/operation',
  timestamp: 'gardener.cloud/timestamp',
  tasks: 'shoot.gardener.cloud/tasks',
  ignore: 'shoot.gardener.cloud/ignore',
  syncPeriod: 'shoot.gardener.cloud/sync-period',
  skipReadiness: 'shoot.gardener.cloud/skip-readiness',
  skipCleanup: 'shoot.gardener.cloud/skip-cleanup',
  uid: 'shoot.gardener.cloud/uid',
  managedSeedApiServer: 'shoot.gardener.cloud/managed-seed-api-server',
  emergencyStop: 'shoot.gardener.cloud/emergency-stop-reconciliations',
  confirmDeletion: 'confirmation.gardener.cloud/deletion',
  forceDeletion: 'confirmation.gardener.cloud/force-deletion',
  issuer: 'authentication.gardener.cloud/issuer',
  genericTokenKubeconfig: 'generic-token-kubeconfig.secret.gardener.cloud/name',
  dnsProvider: 'dns.gardener.cloud/provider',
  dnsDomain: 'dns.gardener.cloud/domain',
  dnsZone: 'dns.gardener.cloud/zone',
  domainPriority: 'dns.gardener.cloud/domain-default-priority',
} as const;

export const labels = {
  role: 'gardener.cloud/role',
  purpose: 'gardener.cloud/purpose',
  projectName: 'project.gardener.cloud/name',
  status: 'shoot.gardener.cloud/status',
  noCleanup: 'shoot.gardener.cloud/no-cleanup',
  seedProvider: 'seed.gardener.cloud/provider',
  shootProvider: 'shoot.gardener.cloud/provider',
  networkingProvider: 'networking.shoot.gardener.cloud/provider',
  backupProvider: 'backup.gardener.cloud/provider',
  /** A provider's control-plane webhook is called only for objects that have this. */
  mutatedByProvider: 'provider.extensions.gardener.cloud/mutated-by-controlplane-webhook',
  extensionPrefix: 'extensions.gardener.cloud/',
} as const;

/** Entries of the `tasks` annotation. */
export const tasks = {
  infrastructure: 'deployInfrastructure',
  internalDns: 'deployDNSRecordInternal',
  externalDns: 'deployDNSRecordExternal',
} as const;
export type Task = (typeof tasks)[keyof typeof tasks];

export const isTruthy = (value: string | undefined): boolean =>
  ['1', 't', 'T', 'true', 'True', 'TRUE'].includes(value ?? '');

export const isWorkerless = (shoot: Shoot): boolean => !shoot.spec.provider.workers?.length;

export const wantsHibernation = (shoot: Shoot): boolean => shoot.spec.hibernation?.enabled === true;

export const cloudProfileNameOf = ({ spec }: Shoot): string =>
  spec.cloudProfile?.name ?? spec.cloudProfileName ?? '';

export const namespaceOfProject = ({ metadata, spec }: Project): string =>
  spec?.namespace ?? `garden-${metadata.name}`;

/** Also the name of the shoot's namespace in the seed, and of its Cluster object. */
export const technicalIdOf = (projectName: string, shoot: Shoot): string =>
  shoot.status?.technicalID || `shoot--${projectName}--${shoot.metadata.name}`;

export const internalDomainOf = (shootName: string, projectName: string, domain: string): string =>
  `${shootName}.${projectName}.${domain.includes('internal') ? '' : 'internal.'}${domain}`;

export const apiHostOf = (domain: string): string => `api.${domain}`;

export const ingressPrefixes = {
  apiServer: 'api',
  plutono: 'gu',
  alertmanager: 'au',
  prometheus: 'p',
  vali: 'v',
} as const;

/** Early technical IDs had one dash after `shoot`; both forms give the same host. */
export const ingressHostOf = (prefix: string, technicalId: string, ingressDomain = ''): string =>
  `${prefix}-${technicalId.replace(/^shoot--?/, '')}.${ingressDomain}`;
