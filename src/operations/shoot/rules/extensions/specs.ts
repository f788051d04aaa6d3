// The extension objects that a shoot needs.
import semver from 'semver';
import { digestOf } from '../../../../lib/digest.js';
import { recordTypeOf } from '../control-plane/addresses.js';
import type { WorkerPool } from '../types.js';
import {
  isManaged,
  isWorkerless,
  type DomainDescription,
  type ShootDescription,
} from '../control-plane/description.js';
import { apiHostOf } from '../names.js';
import { poolSettingsOf } from './pools.js';
import type { ExtensionObject } from './protocol.js';
import type { ExtensionTarget } from './targets.js';

type Spec = ExtensionObject['spec'];
export type DnsTarget = 'internalDns' | 'externalDns';

export const cloudProviderSecretName = 'cloudprovider';

export const isDnsTarget = (target: ExtensionTarget): target is DnsTarget => target.endsWith('Dns');

export const domainOf = (shoot: ShootDescription, target: DnsTarget): DomainDescription | undefined =>
  target === 'internalDns' ? shoot.internalDomain : shoot.externalDomain;

export const recordNameOf = (shootName: string, target: DnsTarget): string =>
  `${shootName}-${target === 'internalDns' ? 'internal' : 'external'}`;

export const recordSecretNameOf = (shootName: string, target: DnsTarget): string =>
  `dnsrecord-${recordNameOf(shootName, target)}`;

const versionOf = (shoot: ShootDescription, pool: WorkerPool): string =>
  pool.kubernetes?.version ?? shoot.version;

/** The name hashes what a running node cannot change, so a new name makes the provider replace the nodes. */
export function nodeAgentNameOf(shoot: ShootDescription, pool: WorkerPool): string {
  const version = semver.coerce(versionOf(shoot, pool));
  const hash = digestOf({
    minor: [version?.major, version?.minor],
    type: pool.machine.type,
    image: pool.machine.image,
    volume: pool.volume,
    cri: pool.cri?.name ?? 'containerd',
    rotation: shoot.rotation?.initiatedAt,
    tokenRotation: shoot.keyRotations?.serviceAccountKey?.initiatedAt,
  });
  return `gardener-node-agent-${pool.name}-${hash}`;
}

export const provisionConfigNameOf = (shoot: ShootDescription, pool: WorkerPool): string =>
  `${nodeAgentNameOf(shoot, pool)}-init`;

export function wantedNamesOf(shoot: ShootDescription, target: ExtensionTarget): string[] {
  if (isDnsTarget(target))
    return isManaged(domainOf(shoot, target)) ? [recordNameOf(shoot.name, target)] : [];
  if (target === 'extensions') return shoot.extensions.map(({ type }) => type);
  if (target === 'operatingSystemConfigs') return Object.keys(operatingSystemConfigSpecs(shoot));
  return isWorkerless(shoot) ? [] : [shoot.name];
}

const providerFields = (shoot: ShootDescription): Spec => ({
  type: shoot.provider.type,
  region: shoot.region,
  secretRef: { name: cloudProviderSecretName, namespace: shoot.technicalId },
});

export const infrastructureSpec = (shoot: ShootDescription, sshPublicKey: string | undefined): Spec => ({
  ...providerFields(shoot),
  providerConfig: shoot.provider.infrastructureConfig,
  sshPublicKey,
});

export const controlPlaneSpec = (shoot: ShootDescription, infrastructureProviderStatus: unknown): Spec => ({
  ...providerFields(shoot),
  providerConfig: shoot.provider.controlPlaneConfig,
  infrastructureProviderStatus,
});

export const networkSpec = ({ networking }: ShootDescription): Spec => ({
  type: networking.type ?? '',
  providerConfig: networking.providerConfig,
  podCIDR: networking.pods ?? '',
  serviceCIDR: networking.services,
  ipFamilies: networking.ipFamilies,
});

export const operatingSystemConfigSpecs = (shoot: ShootDescription): Record<string, Spec> =>
  Object.fromEntries(
    shoot.workers.flatMap((pool) => {
      const common = {
        type: pool.machine.image?.name ?? '',
        providerConfig: pool.machine.image?.providerConfig,
        criConfig: { name: pool.cri?.name ?? 'containerd' },
      };
      return [
        [provisionConfigNameOf(shoot, pool), { ...common, purpose: 'provision' }],
        [`${nodeAgentNameOf(shoot, pool)}-original`, { ...common, purpose: 'reconcile' }],
      ];
    }),
  );

export interface WorkerInputs {
  sshPublicKey: string | undefined;
  infrastructureProviderStatus: unknown;
  /** The name of each pool's user data Secret, by pool name. */
  userDataSecrets: Record<string, string>;
}

export const workerSpec = (shoot: ShootDescription, { userDataSecrets, ...inputs }: WorkerInputs): Spec => ({
  ...providerFields(shoot),
  ...inputs,
  pools: shoot.workers.map((pool) => {
    const { name, labels } = pool;
    const machine = shoot.machineTypes?.find((type) => type.name === pool.machine.type);
    return {
      ...poolSettingsOf(pool, shoot.kubelet),
      labels: { ...labels, [poolLabel]: name },
      maxSurge: pool.maxSurge ?? 1,
      maxUnavailable: pool.maxUnavailable ?? 0,
      architecture: pool.machine.architecture,
      machineType: pool.machine.type,
      kubernetesVersion: versionOf(shoot, pool),
      nodeTemplate: machine && { capacity: { cpu: machine.cpu, gpu: machine.gpu, memory: machine.memory } },
      nodeAgentSecretName: nodeAgentNameOf(shoot, pool),
      userDataSecretRef: { name: userDataSecrets[name], key: 'cloud_config' },
    };
  }),
});

/** Tells which pool a node belongs to. */
export const poolLabel = 'worker.gardener.cloud/pool';

export const extensionSpecs = (shoot: ShootDescription): Record<string, Spec> =>
  Object.fromEntries(shoot.extensions.map(({ type, providerConfig }) => [type, { type, providerConfig }]));

export const dnsRecordSpec = (
  shoot: ShootDescription,
  target: DnsTarget,
  { domain, provider, zone }: DomainDescription,
  address: string,
): Spec => ({
  type: provider,
  secretRef: { name: recordSecretNameOf(shoot.name, target), namespace: shoot.technicalId },
  zone: zone || undefined,
  name: apiHostOf(domain),
  recordType: recordTypeOf(address),
  values: [address],
  ttl: 120,
});
