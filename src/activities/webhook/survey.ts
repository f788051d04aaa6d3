// Reads every object that a wiring involves, uncached. Only a "not found" from the server means absent.
import { describe, idOf, isDeleting, kinds, secretText } from '../../lib/kube/objects.js';
import { isListed } from '../../operations/webhook/rules/conversion.js';
import { blocksPods } from '../../operations/webhook/rules/exemptions.js';
import { reachOf } from '../../operations/webhook/rules/reach.js';
import { mapLimited } from '../../lib/concurrency.js';
import { claimantOf, claimOf } from '../../operations/webhook/rules/objects.js';
import {
  wiringKind,
  type AdmissionSpec,
  type Configuration,
  type Definition,
  type Role,
  type Service,
  type WebhookWiring,
} from '../../operations/webhook/rules/types.js';
import {
  admissionOf,
  checkWiring,
  configurationIdOf,
  inEffect,
  invalidSpec,
  namesOf,
  roles,
} from '../../operations/webhook/rules/wiring.js';
import type { ClientPool } from '../../lib/kube/pool.js';
import type { Kind, KubeClient, KubeObject, Secret } from '../../lib/kube/types.js';
import { PawlError, withContext } from '../../lib/errors.js';

export interface Clusters {
  controlPlane: KubeClient;
  pool: ClientPool;
}

export interface Survey {
  wiring: WebhookWiring;
  /** The cluster whose API server calls the webhook. */
  target: KubeClient;
  authority?: Secret;
  serving?: Secret;
  service?: Service;
  hostedService?: Service;
  slice?: KubeObject;
  configuration?: Configuration;
  mutator?: Configuration;
  /** The CRDs that the wiring lists or has claimed. */
  definitions: Definition[];
  /** Every wiring, if this one's exemptions depend on them. */
  others: WebhookWiring[];
  legacy?: Configuration;
  deployment?: KubeObject;
  crd?: KubeObject;
  /** The configuration's only owner. With several, the garbage collector would wait for all to go. */
  owner?: KubeObject;
  /** The configuration's required owner is gone, so the configuration is not written. */
  isDisowned: boolean;
}

export const readWiring = (
  client: KubeClient,
  { name, namespace }: { name: string; namespace?: string },
): Promise<WebhookWiring | undefined> => client.get<WebhookWiring>(idOf(wiringKind, name, namespace));

/** Throws `AccessSecretMissing` only if the hosted cluster's Secret is known not to exist. */
export async function targetOf({ controlPlane, pool }: Clusters, wiring: WebhookWiring): Promise<KubeClient> {
  if (!wiring.spec.hosted) return controlPlane;
  const { name, key = 'kubeconfig' } = wiring.spec.hosted.kubeconfigSecret;
  const id = idOf(kinds.Secret, name, wiring.metadata.namespace);
  const secret = await controlPlane.get<Secret>(id);
  if (!secret) throw new PawlError('AccessSecretMissing', `${describe(id)} does not exist`);
  const kubeconfig = secretText(secret, key);
  if (!kubeconfig) throw new PawlError('InvalidKubeconfig', `${describe(id)} has no key "${key}"`);
  try {
    return pool.get(kubeconfig);
  } catch (error) {
    throw withContext(describe(id), error);
  }
}

/** A configuration that the wiring asks for, or has claimed. */
export async function readConfiguration(
  target: KubeClient,
  wiring: WebhookWiring,
  role: Role,
): Promise<Configuration | undefined> {
  if (role === 'mutating' && !reachOf(wiring).mutating) return undefined;
  const live = await target.get<Configuration>(configurationIdOf(wiring, role));
  return admissionOf(wiring, role) || claimantOf(live) === claimOf(wiring) ? live : undefined;
}

/** The CRDs within the wiring's reach that exist, whoever has claimed them. */
export async function readDefinitions(target: KubeClient, wiring: WebhookWiring): Promise<Definition[]> {
  const found = await mapLimited(reachOf(wiring).definitions, 4, (name) =>
    target.get<Definition>(idOf(kinds.CustomResourceDefinition, name)),
  );
  return found.filter((crd) => !!crd);
}

export const readOthers = async (
  { controlPlane }: Clusters,
  admissions: (AdmissionSpec | undefined)[],
): Promise<WebhookWiring[]> =>
  admissions.some(blocksPods) ? controlPlane.list<WebhookWiring>(wiringKind) : [];

/** Throws if another existing wiring has claimed one of the objects. All others may be adopted. */
async function assertNoRival(
  client: KubeClient,
  wiring: WebhookWiring,
  objects: KubeObject[],
): Promise<void> {
  const conflicts: string[] = [];
  for (const object of objects) {
    const claim = claimantOf(object) ?? '';
    const [, namespace, name] = /^([-a-z0-9]+)\/([-a-z0-9.]+)$/.exec(claim) ?? [];
    if (name && claim !== claimOf(wiring) && (await readWiring(client, { name, namespace }))) {
      conflicts.push(`${describe(object)} belongs to WebhookWiring ${claim}`);
    }
  }
  if (conflicts.length > 0) throw new PawlError('OwnershipConflict', conflicts.join('; '));
}

/** Throws if the wiring is invalid or another one has its objects, so no write can follow. */
export async function survey(clusters: Clusters, stored: WebhookWiring): Promise<Survey> {
  const wiring = inEffect(stored);
  checkWiring(wiring);
  const { controlPlane } = clusters;
  const { hosted, owners, legacyConfiguration } = wiring.spec;
  const names = namesOf(wiring);
  const target = await targetOf(clusters, wiring);
  const configurations = kinds.ValidatingWebhookConfiguration;

  const read = async <T extends KubeObject>(
    client: KubeClient,
    kind: Kind,
    name?: string,
  ): Promise<T | undefined> =>
    name === undefined ? undefined : client.get<T>(idOf(kind, name, names.namespace));
  async function readOwner(client: KubeClient, kind: Kind, name?: string): Promise<KubeObject | undefined> {
    const owner = name
      ? await client.get(idOf(kind, name, names.namespace), { metadataOnly: true })
      : undefined;
    // An owner that is being deleted counts as absent, or the garbage collector would take its dependents.
    return owner && !isDeleting(owner) ? { ...owner, ...kind } : undefined;
  }

  const [deployment, crd, owning, ...objects] = await Promise.all([
    readOwner(controlPlane, kinds.Deployment, owners?.deployment),
    readOwner(target, kinds.CustomResourceDefinition, owners?.customResourceDefinition),
    readOwner(target, configurations, owners?.validatingWebhookConfiguration),
    read<Secret>(controlPlane, kinds.Secret, names.authoritySecret),
    read<Secret>(controlPlane, kinds.Secret, names.servingSecret),
    read<Service>(controlPlane, kinds.Service, names.service),
    read<Service>(target, kinds.Service, hosted && names.service),
    read(target, kinds.EndpointSlice, hosted && names.service),
    readConfiguration(target, wiring, 'validating'),
    readConfiguration(target, wiring, 'mutating'),
    read<Configuration>(target, configurations, legacyConfiguration),
  ]);
  const definitions = (await readDefinitions(target, wiring)).filter(
    (each) => isListed(wiring, each) || claimantOf(each) === claimOf(wiring),
  );
  await assertNoRival(controlPlane, wiring, [...objects.filter((object) => !!object), ...definitions]);

  const [authority, serving, service, hostedService, slice, configuration, mutator, legacy] = objects;
  if (service && service.metadata.uid === hostedService?.metadata.uid) {
    throw invalidSpec('spec.hosted.kubeconfigSecret leads to the management cluster itself');
  }
  return {
    wiring,
    target,
    authority,
    serving,
    service,
    hostedService,
    slice,
    configuration,
    mutator,
    definitions,
    others: await readOthers(
      clusters,
      roles.map((role) => admissionOf(wiring, role)),
    ),
    legacy,
    deployment,
    crd,
    owner: owners?.validatingWebhookConfiguration ? owning : crd,
    isDisowned: !!owners?.validatingWebhookConfiguration && !owning,
  };
}
