// Which of the garden's objects a Shoot depends on. Admission refuses to delete one that has the label.
import { idOf, keyOf, kinds } from '../../../lib/kube/objects.js';
import type { KubeObject } from '../../../lib/kube/types.js';
import { backupKeyId, storeSpecOf } from './backups/store.js';
import { roles } from './garden-secrets.js';
import { annotations, cloudProfileNameOf, gardenNamespace, labels, namespaceOfProject } from './names.js';
import {
  gardenKinds,
  type CredentialsBinding,
  type Project,
  type SecretBinding,
  type Seed,
  type Shoot,
} from './types.js';

export const inUseLabel = 'pawl.dev/in-use';

export interface GardenObjects {
  shoots: Shoot[];
  seeds: Seed[];
  projects: Project[];
  bindings: (SecretBinding | CredentialsBinding)[];
  /** The Secrets that have a domain's role. */
  domainSecrets: KubeObject[];
}

type Reference = { kind?: string; name?: string; namespace?: string } | undefined;

const secretsOf = (references: Reference[], home: string | undefined): KubeObject[] =>
  references.flatMap(({ kind = 'Secret', name, namespace = home } = {}) =>
    kind === 'Secret' && name ? [idOf(kinds.Secret, name, namespace)] : [],
  );

/** What the Shoot itself names. A moving one needs both of its seeds. */
export function referencesOf(shoot: Shoot): KubeObject[] {
  const { metadata, spec, status } = shoot;
  const { namespace } = metadata;
  const named = (kind: keyof typeof gardenKinds, name: string | undefined, home?: string): KubeObject[] =>
    name ? [idOf(gardenKinds[kind], name, home)] : [];
  const { structuredAuthorization } = spec.kubernetes?.kubeAPIServer ?? {};
  const secrets = [
    ...(spec.resources ?? []).map(({ resourceRef }) => resourceRef),
    ...(spec.dns?.providers ?? []).map(
      ({ credentialsRef, secretName }) => credentialsRef ?? { name: secretName },
    ),
    ...(structuredAuthorization?.kubeconfigs ?? []).map(({ secretName }) => ({ name: secretName })),
  ];
  return [
    ...named('CloudProfile', cloudProfileNameOf(shoot)),
    ...[spec.seedName, status?.seedName, status?.move?.from, status?.move?.to].flatMap((name) =>
      named('Seed', name),
    ),
    ...named('SecretBinding', spec.secretBindingName, namespace),
    ...named('CredentialsBinding', spec.credentialsBindingName, namespace),
    ...secretsOf(
      secrets.map((each) => ({ ...each, namespace })),
      namespace,
    ),
  ];
}

function secretsOfSeed(seed: Seed, { domainSecrets, shoots }: GardenObjects): KubeObject[] {
  const { metadata, spec } = seed;
  const store = storeSpecOf(seed);
  const { internal, defaults = [] } = spec.dns ?? {};
  const servesShoot = (secret: KubeObject): boolean =>
    secret.metadata.labels?.[labels.role] === roles.internalDomain
      ? !internal
      : defaults.length === 0 &&
        shoots.some((shoot) =>
          shoot.spec.dns?.domain?.endsWith(`.${secret.metadata.annotations?.[annotations.dnsDomain]}`),
        );
  const mirrored = domainSecrets.filter((secret) => secret.metadata.namespace === `seed-${metadata.name}`);
  const originals = domainSecrets.filter((secret) => secret.metadata.namespace === gardenNamespace);
  return [
    ...secretsOf(
      [internal, ...defaults].map((domain) => domain?.credentialsRef),
      gardenNamespace,
    ),
    ...(store ? [...secretsOf([store.credentials], gardenNamespace), backupKeyId] : []),
    ...(mirrored.length > 0 ? mirrored : originals).filter(servesShoot),
  ];
}

/** By `keyOf`: what any Shoot names, its Project, and the Secrets of its binding and its Seed. */
export function objectsInUse(garden: GardenObjects): Map<string, KubeObject> {
  const used = new Map<string, KubeObject>();
  const add = (objects: KubeObject[]): void => objects.forEach((object) => used.set(keyOf(object), object));
  const isUsed = (object: KubeObject): boolean => used.has(keyOf(object));
  add(garden.shoots.flatMap(referencesOf));
  const namespaces = new Set(garden.shoots.map(({ metadata }) => metadata.namespace));
  add(garden.projects.filter((project) => namespaces.has(namespaceOfProject(project))));
  for (const { metadata, secretRef, credentialsRef } of garden.bindings.filter(isUsed))
    add(secretsOf([secretRef, credentialsRef] as Reference[], metadata.namespace));
  for (const seed of garden.seeds.filter(isUsed)) add(secretsOfSeed(seed, garden));
  return used;
}
