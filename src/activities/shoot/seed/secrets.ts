import { controllerOf, idOf, kinds, secretData } from '../../../lib/kube/objects.js';
import { configurationProblem } from '../../../operations/shoot/rules/codes.js';
import { httpsUrlOf } from '../../../operations/shoot/rules/control-plane/addresses.js';
import { authoritiesOf } from '../../../operations/shoot/rules/control-plane/authorities.js';
import { hasSshKey, isWorkerless } from '../../../operations/shoot/rules/control-plane/description.js';
import { embeddedTrust, kubeconfigOf } from '../../../operations/shoot/rules/control-plane/kubeconfig.js';
import { workloadIdOf } from '../../../operations/shoot/rules/control-plane/pod.js';
import { sshPublicKeyOf } from '../../../operations/shoot/rules/control-plane/ssh.js';
import { annotations, labels } from '../../../operations/shoot/rules/names.js';
import { gardenKinds } from '../../../operations/shoot/rules/types.js';
import { annotate } from '../../../lib/kube/edits.js';
import type { Kind, KubeObject, Secret } from '../../../lib/kube/types.js';
import { generateKey, joinBundle } from '../../../lib/pki/index.js';
import { asPawl, type SeedContext } from './common.js';
import { ensureKeyring, keyringName, keyringSecret } from './keyring-store.js';
import { namesInUse } from './secrets-in-use.js';
import { keyNames, ShootPki } from './shoot-pki.js';
import type { ShootDescription, ShootSecrets } from './types.js';

const genericTokenPath = '/var/run/secrets/gardener.cloud/shoot/generic-kubeconfig/token';

/** The keys are RSA, because some clouds accept nothing else for identity federation and SSH key pairs. */
const keyMakers: Record<string, () => Promise<Record<string, string>>> = {
  [keyNames.serviceAccount]: async () => ({ id_rsa: await generateKey('RSA-2048') }),
  [keyNames.ssh]: async () => {
    const key = await generateKey('RSA-2048');
    return { id_rsa: key, 'id_rsa.pub': sshPublicKeyOf(key) };
  },
};

const keysOf = (shoot: ShootDescription): [string, () => Promise<Record<string, string>>][] =>
  Object.entries(keyMakers).filter(([name]) => name !== keyNames.ssh || hasSshKey(shoot));

export function createSecrets(context: SeedContext): ShootSecrets {
  const { garden, seed, settings } = context;

  /** Refuses to replace a lost encryption key, as a new one would make the shoot's Secrets unreadable. */
  async function assertEncryptionKeyKept(shoot: ShootDescription, pki: ShootPki): Promise<void> {
    if (pki.store.named(keyringName).length > 0) return;
    if (!(await seed.get(workloadIdOf('kube-apiserver', shoot.technicalId), { metadataOnly: true }))) return;
    const message = `the API server's Secret ${keyringName}-* is gone from ${shoot.technicalId}: restore it`;
    throw configurationProblem(message);
  }

  function genericKubeconfig(pki: ShootPki): Promise<Secret> {
    const kubeconfig = kubeconfigOf({
      servers: [{ name: 'shoot', url: httpsUrlOf('kube-apiserver', settings.apiServerPort) }],
      trust: embeddedTrust(pki.bundleText('ca')),
      user: { tokenFile: genericTokenPath },
    });
    return pki.store.ensureFiles('generic-token-kubeconfig', { kubeconfig: JSON.stringify(kubeconfig) });
  }

  async function withdraw(shoot: ShootDescription, id: KubeObject): Promise<void> {
    const live = await garden.get(id, { metadataOnly: true });
    if (live && controllerOf(live)?.uid === shoot.uid) await garden.delete(live, { uid: live.metadata.uid });
  }

  /** An old CA stays in the published bundle until it is deleted, as a pod may still serve under it. */
  async function publish(shoot: ShootDescription, pki: ShootPki): Promise<void> {
    const published = (kind: Kind, role: string, data: Secret['data'], suffix = ''): KubeObject => ({
      ...kind,
      metadata: {
        name: `${shoot.name}.${role}${suffix}`,
        namespace: shoot.namespace,
        labels: { [labels.role]: role },
        ownerReferences: [{ ...gardenKinds.Shoot, name: shoot.name, uid: shoot.uid, controller: true }],
      },
      data,
    });
    const bundle = { 'ca.crt': joinBundle(pki.authorities('ca').map(({ certificate }) => certificate)) };
    await garden.apply(published(kinds.ConfigMap, 'ca-cluster', bundle), asPawl);
    await garden.apply(published(kinds.Secret, 'ca-cluster', secretData(bundle)), asPawl);
    if (isWorkerless(shoot)) return;
    const pairs = hasSshKey(shoot) ? pki.keys(keyNames.ssh).trusted : [];
    for (const [index, suffix] of ['', '.old'].entries()) {
      const secret = published(kinds.Secret, keyNames.ssh, pairs[index]?.data, suffix);
      if (pairs[index]) await garden.apply(secret, asPawl);
      else await withdraw(shoot, secret);
    }
  }

  /** Names the Secrets that `initialize` creates. Others are kept only while a workload refers to them. */
  async function foundation(shoot: ShootDescription, pki: ShootPki): Promise<string[]> {
    const secrets = [
      await genericKubeconfig(pki),
      keyringSecret(pki.store),
      ...keysOf(shoot).flatMap(([name]) => pki.keys(name).trusted),
    ];
    for (const name of authoritiesOf(shoot)) secrets.push(await pki.bundle(name));
    const authorities = authoritiesOf(shoot).flatMap((name) => pki.trust(name).trusted);
    return [
      ...secrets.map(({ metadata }) => metadata.name),
      ...authorities.map(({ secretName }) => secretName),
    ];
  }

  return {
    async initialize(shoot) {
      const pki = await ShootPki.open(context, shoot);
      await assertEncryptionKeyKept(shoot, pki);
      for (const name of authoritiesOf(shoot)) {
        await pki.ensureAuthority(name);
        await pki.bundle(name);
      }
      for (const [name, make] of keysOf(shoot)) await pki.ensureGeneration(name, make);
      await ensureKeyring(pki.store, shoot);
      const pointer = { [annotations.genericTokenKubeconfig]: (await genericKubeconfig(pki)).metadata.name };
      await annotate(seed, idOf(kinds.Namespace, shoot.technicalId), pointer, asPawl.manager);
      // The project's namespace may be terminating, and then takes no new objects.
      if (!shoot.deleting) await publish(shoot, pki);
    },

    async cleanUp(shoot) {
      const pki = await ShootPki.open(context, shoot);
      const kept = new Set([
        ...(await foundation(shoot, pki)),
        ...(await namesInUse(seed, shoot.technicalId)),
      ]);
      const unused = pki.store.secrets.filter(({ metadata }) => !kept.has(metadata.name));
      for (const secret of unused) await seed.delete(secret, { uid: secret.metadata.uid });
      await publish(shoot, await ShootPki.open(context, shoot));
      return unused.map(({ metadata }) => metadata.name);
    },

    async genericTokenKubeconfigName({ technicalId }) {
      const namespace = await seed.get(idOf(kinds.Namespace, technicalId), { metadataOnly: true });
      return namespace?.metadata.annotations?.[annotations.genericTokenKubeconfig];
    },
  };
}
