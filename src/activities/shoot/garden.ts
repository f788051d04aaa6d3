// What a Shoot refers to in the garden.
import { describe, idOf, isDeleting, kinds } from '../../lib/kube/objects.js';
import { configurationProblem } from '../../operations/shoot/rules/codes.js';
import type { SecretReference } from '../../operations/shoot/rules/control-plane/description.js';
import { gardenDomainsOf, type GardenDomains } from '../../operations/shoot/rules/domains.js';
import {
  issuerHostOf,
  secretsByRole,
  type SecretsByRole,
} from '../../operations/shoot/rules/garden-secrets.js';
import { managedSeedApiServerOf, managedSeedOf } from '../../operations/shoot/rules/managed-seed.js';
import {
  cloudProfileNameOf,
  gardenNamespace,
  labels,
  namespaceOfProject,
} from '../../operations/shoot/rules/names.js';
import {
  gardenKinds,
  type CloudProfile,
  type CredentialsBinding,
  type ManagedSeed,
  type ManagedSeedApiServer,
  type Project,
  type SecretBinding,
  type Seed,
  type Shoot,
} from '../../operations/shoot/rules/types.js';
import type { KubeClient, KubeObject, Secret } from '../../lib/kube/types.js';
import { PawlError, withContext } from '../../lib/errors.js';
import { listServed } from '../../lib/kube/client.js';
import type { ShootDependencies } from './dependencies.js';

type Deps = Pick<ShootDependencies, 'garden' | 'settings' | 'log'>;

/** What is the same for every shoot of the seed. */
export interface Landscape {
  seed: Seed;
  domains: GardenDomains;
  issuerHost?: string;
}

export interface Garden extends Landscape {
  projectName: string;
}

const missing = (message: string): PawlError => new PawlError('NotFound', message);

export const findSeed = ({ garden, settings }: Deps): Promise<Seed | undefined> =>
  garden.get<Seed>(idOf(gardenKinds.Seed, settings.seedName));

export async function readSeed(deps: Deps): Promise<Seed> {
  const seed = await findSeed(deps);
  if (!seed) throw missing(`seed object is required but not set: there is no Seed ${deps.settings.seedName}`);
  return seed;
}

export const findCloudProfile = (garden: KubeClient, shoot: Shoot): Promise<CloudProfile | undefined> =>
  garden.get<CloudProfile>(idOf(gardenKinds.CloudProfile, cloudProfileNameOf(shoot)));

export async function readCloudProfile(garden: KubeClient, shoot: Shoot): Promise<CloudProfile> {
  const profile = await findCloudProfile(garden, shoot);
  if (!profile) throw missing(`CloudProfile ${cloudProfileNameOf(shoot)} does not exist`);
  return profile;
}

/** The project must name the namespace too, or a label could claim another project's technical IDs. */
export async function readProjectName(garden: KubeClient, shoot: Shoot): Promise<string> {
  const { namespace } = shoot.metadata;
  const name = (await garden.get(idOf(kinds.Namespace, namespace)))?.metadata.labels?.[labels.projectName];
  if (!name) throw missing(`cannot find Project for namespace '${namespace}'`);
  if (isDeleting(shoot)) return name;
  const project = await garden.get<Project>(idOf(gardenKinds.Project, name));
  if (!project || namespaceOfProject(project) !== namespace)
    throw missing(`cannot find Project for namespace '${namespace}': no Project ${name} has that namespace`);
  return name;
}

/** Gardener mirrors these Secrets into a namespace for each seed. If there are none, use the originals. */
async function readSecretsByRole({ garden, settings, log }: Deps): Promise<SecretsByRole> {
  const list = (namespace: string): Promise<Secret[]> =>
    garden.list<Secret>(kinds.Secret, { namespace, hasLabels: [labels.role] });
  const mirrored = await list(`seed-${settings.seedName}`);
  return secretsByRole(mirrored.length > 0 ? mirrored : await list(gardenNamespace), (secret) =>
    log.warn({ secret: describe(secret) }, 'a domain Secret lacks its provider or domain annotation'),
  );
}

export async function readLandscape(deps: Deps): Promise<Landscape> {
  const [secrets, seed] = await Promise.all([readSecretsByRole(deps), readSeed(deps)]);
  return { seed, domains: gardenDomainsOf(seed, secrets), issuerHost: issuerHostOf(secrets) };
}

export async function readGarden(deps: Deps, shoot: Shoot, known?: Landscape): Promise<Garden> {
  const [landscape, projectName] = await Promise.all([
    known ?? readLandscape(deps),
    readProjectName(deps.garden, shoot),
  ]);
  return { ...landscape, projectName };
}

/** Reads the ConfigMap that Gardener's installer writes. Without it, the UID of kube-system is used. */
export async function readGardenIdentity(garden: KubeClient): Promise<string> {
  const declared = await garden.get<KubeObject & { data?: Record<string, string> }>(
    idOf(kinds.ConfigMap, 'cluster-identity', 'kube-system'),
  );
  const identity = declared
    ? declared.data?.['cluster-identity']
    : (await garden.get(idOf(kinds.Namespace, 'kube-system')))?.metadata.uid;
  if (!identity) throw missing('garden cluster identity is required but not set');
  return identity;
}

/** Finds the cloud account's Secret. A deletion whose binding is gone uses the seed's copy instead. */
export async function readAccount(garden: KubeClient, shoot: Shoot): Promise<SecretReference | undefined> {
  const { credentialsBindingName, secretBindingName, provider } = shoot.spec;
  const name = credentialsBindingName ?? secretBindingName;
  if (!name) return undefined;
  const kind = credentialsBindingName ? gardenKinds.CredentialsBinding : gardenKinds.SecretBinding;
  const id = idOf(kind, name, shoot.metadata.namespace);
  const binding = await garden.get<CredentialsBinding & SecretBinding>(id);
  if (!binding && isDeleting(shoot)) return undefined;
  if (!binding) throw missing(`${describe(id)} does not exist`);

  const reference = credentialsBindingName
    ? binding.credentialsRef
    : { kind: 'Secret', ...binding.secretRef };
  if (reference.kind !== 'Secret')
    throw configurationProblem(`${describe(id)} refers to a ${reference.kind}; Pawl takes only a Secret`);
  if (binding.provider && !binding.provider.type.split(',').includes(provider.type))
    throw configurationProblem(`${describe(id)} is for provider type ${binding.provider.type}`);
  return { name: reference.name, namespace: reference.namespace ?? shoot.metadata.namespace };
}

/** The annotation is checked either way, but takes effect only on a shoot that a ManagedSeed names. */
export async function readManagedSeed(
  garden: KubeClient,
  shoot: Shoot,
): Promise<{ name: string; apiServer?: ManagedSeedApiServer } | undefined> {
  const { namespace, name } = shoot.metadata;
  let doing = 'get managed seed for';
  try {
    const candidates = await listServed<ManagedSeed>(garden, gardenKinds.ManagedSeed, { namespace });
    const managedSeed = managedSeedOf(shoot, candidates);
    doing = 'read managed seed API server settings of';
    const apiServer = managedSeedApiServerOf(shoot);
    return managedSeed && { name: managedSeed.metadata.name, apiServer };
  } catch (error) {
    throw withContext(`could not ${doing} shoot ${namespace}/${name}`, error);
  }
}
