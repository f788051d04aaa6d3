import { describe, idOf, isDeleting, isKind, kinds } from '../../../lib/kube/objects.js';
import { configurationProblem } from '../../../operations/shoot/rules/codes.js';
import { disruptionBudgetsOf } from '../../../operations/shoot/rules/control-plane/disruption-budgets.js';
import { networkPoliciesOf } from '../../../operations/shoot/rules/control-plane/network-policies.js';
import { workloadIdOf } from '../../../operations/shoot/rules/control-plane/pod.js';
import type { ExtensionObject } from '../../../operations/shoot/rules/extensions/protocol.js';
import { cloudProviderSecretName } from '../../../operations/shoot/rules/extensions/specs.js';
import { extensionKinds } from '../../../operations/shoot/rules/extensions/targets.js';
import { annotations, labels } from '../../../operations/shoot/rules/names.js';
import { removeFinalizers } from '../../../lib/kube/edits.js';
import type { Condition, KubeObject } from '../../../lib/kube/types.js';
import { PawlError } from '../../../lib/errors.js';
import { done, waitingFor } from '../../runner/waits.js';
import { asPawl, readGardenSecret, type SeedContext } from './common.js';
import type { SeedNamespace, ShootDescription, ShootNames } from './types.js';

/** Copying any other kind would let a project's members create it in the seed. */
const referableKinds = [kinds.Secret, kinds.ConfigMap];
const copyLabels = { 'pawl.dev/referenced-resource': 'true' };

/** Extensions' webhooks select namespaces by these. */
const namespaceLabelsOf = (shoot: ShootDescription): Record<string, string> => ({
  [labels.role]: 'shoot',
  [labels.seedProvider]: shoot.seed.providerType,
  [labels.shootProvider]: shoot.provider.type,
  [labels.backupProvider]: shoot.seed.backupProviderType ?? shoot.seed.providerType,
  ...(shoot.networking.type && { [labels.networkingProvider]: shoot.networking.type }),
  ...Object.fromEntries(shoot.extensions.map(({ type }) => [`${labels.extensionPrefix}${type}`, 'true'])),
});

const isPresent = (object: KubeObject | undefined): boolean => object !== undefined && !isDeleting(object);

export function createNamespace({ garden, seed }: SeedContext): SeedNamespace {
  const namespaceOf = ({ technicalId }: ShootNames): KubeObject => idOf(kinds.Namespace, technicalId);

  async function copyOf(
    shoot: ShootDescription,
    reference: ShootDescription['resources'][number],
  ): Promise<KubeObject> {
    const id = idOf(reference, reference.name, shoot.namespace);
    if (!referableKinds.some((kind) => isKind(reference, kind))) {
      const message = `spec.resources names ${describe(id)}, but only Secrets and ConfigMaps can be referenced`;
      throw configurationProblem(message);
    }
    const source = await garden.get(id);
    if (!source) throw new PawlError('NotFound', `${describe(id)}, named in spec.resources, does not exist`);
    const { apiVersion, kind, type, data, binaryData } = source;
    const metadata = { name: `ref-${reference.name}`, namespace: shoot.technicalId, labels: copyLabels };
    return { apiVersion, kind, metadata, type, data, binaryData };
  }

  async function deleteCopies({ technicalId: namespace }: ShootNames, kept: KubeObject[]): Promise<void> {
    for (const kind of referableKinds) {
      for (const copy of await seed.list(kind, { namespace, labels: copyLabels, metadataOnly: true })) {
        if (kept.some((wanted) => describe(wanted) === describe(copy))) continue;
        await seed.delete(copy, { uid: copy.metadata.uid });
      }
    }
  }

  return {
    async deploy(shoot) {
      const metadata = {
        name: shoot.technicalId,
        labels: namespaceLabelsOf(shoot),
        annotations: { [annotations.uid]: shoot.uid },
      };
      const namespace = await seed.apply({ ...kinds.Namespace, metadata }, asPawl);
      if (isDeleting(namespace)) throw new PawlError('Conflict', `${describe(namespace)} is being deleted`);
      for (const object of [...networkPoliciesOf(shoot), ...disruptionBudgetsOf(shoot)])
        await seed.apply(object, asPawl);
    },

    async deployCloudProviderSecret({ provider, technicalId }) {
      if (!provider.credentials) return;
      const { data } = await readGardenSecret(garden, provider.credentials);
      const name = cloudProviderSecretName;
      const metadata = { name, namespace: technicalId, labels: { [labels.purpose]: name } };
      await seed.apply({ ...kinds.Secret, metadata, data }, asPawl);
    },

    async deployReferencedResources(shoot) {
      const copies = await Promise.all(shoot.resources.map((reference) => copyOf(shoot, reference)));
      for (const copy of copies) await seed.apply(copy, asPawl);
      await deleteCopies(shoot, copies);
    },

    deleteReferencedResources: (shoot) => deleteCopies(shoot, []),

    async inspect(shoot) {
      const { name, technicalId } = shoot;
      const [namespace, apiServer, controllerManager, infrastructure, controlPlane] = await Promise.all([
        seed.get(namespaceOf(shoot)),
        seed.get(workloadIdOf('kube-apiserver', technicalId)),
        seed.get(workloadIdOf('kube-controller-manager', technicalId)),
        seed.get<ExtensionObject>(idOf(extensionKinds.Infrastructure, name, technicalId)),
        seed.get(idOf(extensionKinds.ControlPlane, name, technicalId)),
      ]);
      return {
        namespace: isPresent(namespace),
        apiServer: isPresent(apiServer),
        controllerManager: isPresent(controllerManager),
        infrastructure: isPresent(infrastructure),
        infrastructureProviderStatus: isPresent(infrastructure) && !!infrastructure?.status?.providerStatus,
        controlPlaneExtension: isPresent(controlPlane),
      };
    },

    async purge({ technicalId: namespace }) {
      for (const kind of [kinds.ConfigMap, kinds.Secret]) {
        for (const object of await seed.list(kind, { namespace, metadataOnly: true })) {
          if (object.metadata.finalizers) await removeFinalizers(seed, object, 'all', asPawl.manager);
          await seed.delete(object, { uid: object.metadata.uid });
        }
      }
    },

    async delete(shoot) {
      const namespace = await seed.get(namespaceOf(shoot), { metadataOnly: true });
      if (namespace && !isDeleting(namespace)) await seed.delete(namespace, { uid: namespace.metadata.uid });
    },

    async checkDeleted(shoot) {
      const namespace = await seed.get<KubeObject & { status?: { conditions?: Condition[] } }>(
        namespaceOf(shoot),
      );
      if (!namespace) return done;
      const cause = namespace.status?.conditions?.find(({ status }) => status === 'True')?.message;
      return waitingFor(`${describe(namespace)} to be deleted${cause ? ` (${cause})` : ''}`);
    },
  };
}
