// Machines that join by `pawl join`. All that is known of them is kept in the shoot, and so moves with it.
import { digestOf } from '../../../../lib/digest.js';
import { idOf, kinds, secretData, timestamp } from '../../../../lib/kube/objects.js';
import type { KubeObject } from '../../../../lib/kube/types.js';
import type { KubeletSettings } from '../types.js';
import { bindingOf, rbacGroup, systemNamespace, systemObject, type DataPlane } from './system-parts.js';

export const joiningGroup = 'system:bootstrappers:pawl';

/** What a kubelet needs to know. None of it is secret. */
export interface JoinSettings extends Omit<DataPlane, 'shoot' | 'imageRepository'> {
  shootId: string;
  kubelet?: KubeletSettings;
  pools: { name: string; kubelet?: KubeletSettings }[];
}

export const joinSettingsId = idOf(kinds.ConfigMap, 'pawl-join', systemNamespace);

export function joiningObjects(plane: DataPlane): KubeObject[] {
  const { shoot, server, caBundle, kubeletCaBundle, clusterDns } = plane;
  const pools = shoot.workers.map(({ name, kubernetes }) => ({ name, kubelet: kubernetes?.kubelet }));
  const settings: JoinSettings = {
    server,
    caBundle,
    kubeletCaBundle,
    clusterDns,
    shootId: shoot.uid,
    kubelet: shoot.kubelet,
    pools,
  };
  const group = { apiGroup: rbacGroup, kind: 'Group', name: joiningGroup };
  return [
    // This lets a token ask for a certificate. No role has the request approved: Pawl judges each one.
    bindingOf('gardener.cloud:system:node-bootstrapper', 'system:node-bootstrapper', group),
    systemObject(kinds.ConfigMap, joinSettingsId.metadata.name, {
      data: { settings: JSON.stringify(settings), trust: digestOf([caBundle, kubeletCaBundle]) },
    }),
  ];
}

export interface JoinConfigMap extends KubeObject {
  /** `trust` is the digest of the CAs in the settings. */
  data: { settings: string; trust: string };
}

export interface Machine {
  node: string;
  address: string;
  /** The public half of the only token that may join it. */
  tokenId: string;
  /** The digest of the key that used the token up, or empty. */
  key: string;
  /** The digest of the CAs that it was given. */
  trust: string;
}

/** A ConfigMap, because a kubelet may change its own Node, and so nothing there proves anything. */
export interface MachineRecord extends KubeObject {
  data: Machine;
}

export const machineLabels = { 'pawl.dev/machine': 'true' };

export const machineIdOf = (node: string): KubeObject =>
  idOf(kinds.ConfigMap, `pawl-machine-${node}`, systemNamespace);

export const isMachineRecord = (configMap: KubeObject): configMap is MachineRecord =>
  configMap.metadata.name === machineIdOf(String((configMap.data as Partial<Machine>)?.node)).metadata.name;

export const machineRecord = (machine: Machine): MachineRecord => ({
  ...kinds.ConfigMap,
  metadata: { ...machineIdOf(machine.node).metadata, labels: machineLabels },
  data: machine,
});

export const tokenIdOf = (id: string): KubeObject =>
  idOf(kinds.Secret, `bootstrap-token-${id}`, systemNamespace);

/** The shoot's controller manager deletes it once it has expired. */
export const bootstrapToken = ({ node, tokenId }: Machine, secret: string, expiresAt: Date): KubeObject => ({
  ...tokenIdOf(tokenId),
  type: 'bootstrap.kubernetes.io/token',
  data: secretData({
    description: `Joins node ${node}.`,
    'token-id': tokenId,
    'token-secret': secret,
    expiration: timestamp(expiresAt),
    'usage-bootstrap-authentication': 'true',
    'auth-extra-groups': joiningGroup,
  }),
});
