import { controlPlaneNamespace, labels as kymaLabels } from '../../operations/kyma/rules/names.js';
import { describe, isDeleting, kinds, secretData, timestamp } from '../../lib/kube/objects.js';
import {
  accessKeys,
  accessSecretOf,
  isAccessCurrent,
  kymaNameOf,
} from '../../operations/shoot/rules/kyma-access.js';
import { fieldManager } from '../../operations/shoot/rules/names.js';
import type { Shoot } from '../../operations/shoot/rules/types.js';
import type { KubeClient, Secret } from '../../lib/kube/types.js';
import { PawlError } from '../../lib/errors.js';
import { shootNamesOf } from './cluster.js';
import type { ShootDependencies } from './dependencies.js';

const listSecrets = (garden: KubeClient, labels: Record<string, string>): Promise<Secret[]> =>
  garden.list<Secret>(kinds.Secret, { namespace: controlPlaneNamespace, labels, metadataOnly: true });

/** Lists the metadata of this Shoot's access Secrets, except unwanted ones that are being deleted. */
export async function listAccessSecrets(garden: KubeClient, shoot: Shoot): Promise<Secret[]> {
  const wanted = accessSecretOf(shoot)?.metadata.name;
  const secrets = await listSecrets(garden, { [accessKeys.owner]: shoot.metadata.uid ?? '' });
  return secrets.filter((secret) => !isDeleting(secret) || secret.metadata.name === wanted);
}

export async function removeAccessSecrets(garden: KubeClient, shoot: Shoot, except?: string): Promise<void> {
  for (const secret of await listAccessSecrets(garden, shoot))
    if (secret.metadata.name !== except) await garden.delete(secret, { uid: secret.metadata.uid });
}

/** Refuses if the Kyma has another access Secret, so a label on a Shoot cannot redirect it. */
async function assertUnclaimed(garden: KubeClient, shoot: Shoot, wanted: Secret): Promise<void> {
  const rivals = [
    await garden.get(wanted, { metadataOnly: true }),
    ...(await listSecrets(garden, { [kymaLabels.kymaName]: kymaNameOf(shoot) ?? '' })),
  ];
  const rival = rivals.find(
    (secret) => secret && secret.metadata.labels?.[accessKeys.owner] !== shoot.metadata.uid,
  );
  if (rival)
    throw new PawlError(
      'Conflict',
      `${describe(rival)} is not this shoot's, and stands in the way of Kyma ${kymaNameOf(shoot)}'s access Secret`,
    );
}

/** Writes a new kubeconfig only if the present one is due, or a CA or an address has changed. */
export async function syncKymaAccess(
  { garden, seedSide, settings }: ShootDependencies,
  shoot: Shoot,
): Promise<void> {
  const wanted = accessSecretOf(shoot);
  await removeAccessSecrets(garden, shoot, wanted?.metadata.name);
  const addresses = shoot.status?.advertisedAddresses;
  if (!wanted || !addresses?.length) return;

  const [place, now] = [shootNamesOf(shoot), new Date()];
  const written = await listAccessSecrets(garden, shoot);
  const revision = await seedSide.access.kubeconfigRevision(place);
  const sameRevision = written[0]?.metadata.annotations?.[accessKeys.revision] === revision;
  if (sameRevision && isAccessCurrent(shoot, written, settings.access, now)) return;

  await assertUnclaimed(garden, shoot, wanted);
  const validitySeconds = Math.ceil(settings.access.validityMs / 1000);
  const { kubeconfig } = await seedSide.access.mintKubeconfig(place, {
    user: 'kyma',
    validitySeconds,
    addresses,
  });
  const annotations = { [accessKeys.lastSync]: timestamp(now), [accessKeys.revision]: revision };
  const secret = {
    ...wanted,
    metadata: { ...wanted.metadata, annotations },
    data: secretData({ config: kubeconfig }),
  };
  // Of two shoots that claim one Kyma at once, only one can create the Secret.
  await (written.length > 0
    ? garden.apply(secret, { manager: fieldManager })
    : garden.create(secret, { manager: fieldManager }));
}
