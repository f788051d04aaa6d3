// Gathers from the seed what each extension object's spec needs beyond the shoot's description.
import { describe, idOf, kinds } from '../../../lib/kube/objects.js';
import {
  hasSshKey,
  isManaged,
  isWorkerless,
} from '../../../operations/shoot/rules/control-plane/description.js';
import type { ExtensionObject } from '../../../operations/shoot/rules/extensions/protocol.js';
import * as specs from '../../../operations/shoot/rules/extensions/specs.js';
import { extensionKinds } from '../../../operations/shoot/rules/extensions/targets.js';
import type { KubeClient, Secret } from '../../../lib/kube/types.js';
import { PawlError } from '../../../lib/errors.js';
import { asPawl, readGardenSecret, type SeedContext } from './common.js';
import { keyNames, ShootPki } from './shoot-pki.js';
import type { ExtensionTarget, ShootDescription, ShootNames } from './types.js';
import { readLoadBalancer } from './workloads.js';

export interface WantedExtensions {
  /** The wanted specs, by object name. */
  specs: Record<string, ExtensionObject['spec']>;
  /** Inputs that the extension acts on but that are not in the spec. A change to them triggers it too. */
  unseen?: unknown;
}

export const readInfrastructure = (
  seed: KubeClient,
  shoot: ShootNames,
): Promise<ExtensionObject | undefined> =>
  seed.get<ExtensionObject>(idOf(extensionKinds.Infrastructure, shoot.name, shoot.technicalId));

/** Returns the key in base64, as both the Secret and the specs hold it. */
const readSshPublicKey = async (
  context: SeedContext,
  shoot: ShootDescription,
): Promise<string | undefined> =>
  hasSshKey(shoot)
    ? (await ShootPki.open(context, shoot)).keys(keyNames.ssh).newest.data?.['id_rsa.pub']
    : undefined;

async function readUserDataSecrets(
  seed: KubeClient,
  shoot: ShootDescription,
): Promise<Record<string, string>> {
  const entries = shoot.workers.map(async (pool) => {
    const id = idOf(
      extensionKinds.OperatingSystemConfig,
      specs.provisionConfigNameOf(shoot, pool),
      shoot.technicalId,
    );
    const secretName = (await seed.get<ExtensionObject>(id))?.status?.cloudConfig?.secretRef.name;
    if (!secretName) throw new PawlError('NotFound', `${describe(id)} has not produced its user data`);
    return [pool.name, secretName] as const;
  });
  return Object.fromEntries(await Promise.all(entries));
}

/** Copies a DNS record's credentials to the seed and returns their data. An unmanaged domain has none. */
export async function copyRecordSecret(
  { garden, seed }: SeedContext,
  shoot: ShootDescription,
  target: specs.DnsTarget,
): Promise<unknown> {
  const domain = specs.domainOf(shoot, target);
  if (!isManaged(domain)) return undefined;
  const id = idOf(kinds.Secret, specs.recordSecretNameOf(shoot.name, target), shoot.technicalId);
  // If the binding is gone, a deletion must keep using the existing copy.
  const kept = shoot.deleting && !domain.credentials && (await seed.get<Secret>(id));
  if (kept) return kept.data;
  const data = domain.credentials && (await readGardenSecret(garden, domain.credentials)).data;
  await seed.apply({ ...id, data }, asPawl);
  return data;
}

async function prepareRecord(
  context: SeedContext,
  shoot: ShootDescription,
  target: specs.DnsTarget,
): Promise<WantedExtensions> {
  const domain = specs.domainOf(shoot, target);
  if (!isManaged(domain)) return { specs: {} };
  const address = await readLoadBalancer(context.seed, shoot);
  if (!address)
    throw new PawlError('NotFound', "the API server's load balancer has no address to point a record at");
  return {
    specs: { [specs.recordNameOf(shoot.name, target)]: specs.dnsRecordSpec(shoot, target, domain, address) },
    unseen: await copyRecordSecret(context, shoot, target),
  };
}

export async function prepareExtensions(
  context: SeedContext,
  shoot: ShootDescription,
  target: ExtensionTarget,
): Promise<WantedExtensions> {
  if (specs.isDnsTarget(target)) return prepareRecord(context, shoot, target);
  const { seed } = context;
  // Extensions read these from the Cluster object.
  const unseen = [shoot.hibernated, shoot.version, shoot.rotation?.initiatedAt];
  if (target === 'extensions') return { specs: specs.extensionSpecs(shoot), unseen };
  if (isWorkerless(shoot)) return { specs: {} };

  const only = (spec: ExtensionObject['spec']): WantedExtensions => ({
    specs: { [shoot.name]: spec },
    unseen,
  });
  const providerStatus = async (): Promise<unknown> =>
    (await readInfrastructure(seed, shoot))?.status?.providerStatus;
  switch (target) {
    case 'infrastructure':
      return {
        specs: { [shoot.name]: specs.infrastructureSpec(shoot, await readSshPublicKey(context, shoot)) },
      };
    case 'controlPlane':
      return only(specs.controlPlaneSpec(shoot, await providerStatus()));
    case 'network':
      return only(specs.networkSpec(shoot));
    case 'operatingSystemConfigs':
      return { specs: specs.operatingSystemConfigSpecs(shoot), unseen };
    case 'worker':
      return only(
        specs.workerSpec(shoot, {
          sshPublicKey: await readSshPublicKey(context, shoot),
          infrastructureProviderStatus: await providerStatus(),
          userDataSecrets: await readUserDataSecrets(seed, shoot),
        }),
      );
  }
}
