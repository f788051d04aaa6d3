import { controlPlaneNamespace, labels as kymaLabels } from '../../operations/kyma/rules/names.js';
import { describe, isDeleting, kinds, secretData, timestamp } from '../../lib/kube/objects.js';
import { annotate } from '../../lib/kube/edits.js';
import { awayLabel, awayOf, shootDeletedAnnotation } from '../../operations/kyma/rules/rest.js';
import {
  absenceOf,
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
import { kymaIdOf, readClaimRefusal } from './kyma-claim.js';

const listSecrets = (garden: KubeClient, labels: Record<string, string>): Promise<Secret[]> =>
  garden.list<Secret>(kinds.Secret, { namespace: controlPlaneNamespace, labels, metadataOnly: true });

/** Lists the metadata of this Shoot's access Secrets, except unwanted ones that are being deleted. */
export async function listAccessSecrets(garden: KubeClient, shoot: Shoot): Promise<Secret[]> {
  const wanted = accessSecretOf(shoot)?.metadata.name;
  const secrets = await listSecrets(garden, { [accessKeys.owner]: shoot.metadata.uid ?? '' });
  return secrets.filter((secret) => !isDeleting(secret) || secret.metadata.name === wanted);
}

async function removeAccessSecrets(garden: KubeClient, shoot: Shoot, except?: string): Promise<void> {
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

/** Tells the Kyma why its Secret goes before it does, so that a missing Secret alone stays an error. */
export async function releaseKyma(deps: ShootDependencies, shoot: Shoot): Promise<void> {
  const { garden } = deps;
  const tell = (name: string | undefined, secretUid = 'none'): unknown =>
    name && annotate(garden, kymaIdOf(name), { [shootDeletedAnnotation]: secretUid }, fieldManager);
  const written = await listAccessSecrets(garden, shoot);
  for (const { metadata } of written) await tell(metadata.labels?.[kymaLabels.kymaName], metadata.uid);
  if (written.length === 0 && !(await readClaimRefusal(deps, shoot, []))) await tell(kymaNameOf(shoot));
  await removeAccessSecrets(garden, shoot);
}

/** A patch, because an apply would not remove a label that the Secret was created with. */
export async function showAbsence(garden: KubeClient, shoot: Shoot, secret: Secret): Promise<void> {
  const absence = absenceOf(shoot);
  if (awayOf(secret) === absence) return;
  const metadata = { uid: secret.metadata.uid, labels: { [awayLabel]: absence ?? null } };
  await garden.patch(secret, { metadata }, { manager: fieldManager });
}

/** Writes a new kubeconfig only if the present one is due, or a CA or an address has changed. */
async function renew(
  { garden, seedSide, settings }: ShootDependencies,
  shoot: Shoot,
  wanted: Secret,
  written: Secret[],
): Promise<void> {
  const addresses = shoot.status?.advertisedAddresses;
  if (!addresses?.length) return;
  const [place, now] = [shootNamesOf(shoot), new Date()];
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
  const absence = absenceOf(shoot);
  const labels = { ...wanted.metadata.labels, ...(absence && { [awayLabel]: absence }) };
  const secret = {
    ...wanted,
    metadata: { ...wanted.metadata, labels, annotations },
    data: secretData({ config: kubeconfig }),
  };
  // Of two shoots that claim one Kyma at once, only one can create the Secret.
  await (written.length > 0
    ? garden.apply(secret, { manager: fieldManager })
    : garden.create(secret, { manager: fieldManager }));
}

export async function syncKymaAccess(deps: ShootDependencies, shoot: Shoot): Promise<void> {
  const { garden, events } = deps;
  const wanted = accessSecretOf(shoot);
  const refusal = await readClaimRefusal(deps, shoot, await listAccessSecrets(garden, shoot));
  await removeAccessSecrets(garden, shoot, refusal ? undefined : wanted?.metadata.name);
  if (refusal) return events.warning(shoot, 'KymaRefused', refusal);
  if (!wanted) return;
  const written = await listAccessSecrets(garden, shoot);
  // The Kyma stops before anything can fail here, and goes on only once its kubeconfig is good.
  if (absenceOf(shoot)) for (const secret of written) await showAbsence(garden, shoot, secret);
  await renew(deps, shoot, wanted, written);
  if (!absenceOf(shoot)) for (const secret of written) await showAbsence(garden, shoot, secret);
}
