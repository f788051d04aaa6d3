// The Secrets that each component mounts, by the name of the volume. They are made when first asked for.
import { loadBalancerOf, type Service } from '../../../operations/shoot/rules/control-plane/addresses.js';
import * as certificates from '../../../operations/shoot/rules/control-plane/certificates.js';
import {
  controllerKubeconfig,
  schedulerConfiguration,
} from '../../../operations/shoot/rules/control-plane/controllers.js';
import { isWorkerless } from '../../../operations/shoot/rules/control-plane/description.js';
import type { Workload } from '../../../lib/kube/health/types.js';
import { shortfallOf } from '../../../lib/kube/health/workload.js';
import type { Secret } from '../../../lib/kube/types.js';
import { keyringSecret } from './keyring-store.js';
import { keyNames, type ShootPki } from './shoot-pki.js';
import type { Component, ShootDescription } from './types.js';

interface Inputs {
  shoot: ShootDescription;
  pki: ShootPki;
  /** The component's own Service. */
  service: Service | undefined;
  apiServerPort: number;
  /** The component's workload as it is now. */
  own?: Workload;
  /** The hosts of a highly available etcd's members. */
  memberHosts?: string[];
}

type Volumes = Record<string, Secret | string>;

async function controllerVolumes(
  name: Component,
  { shoot, pki, apiServerPort }: Inputs,
  files: Record<string, string> = {},
): Promise<Volumes> {
  const kubeconfig = JSON.stringify(controllerKubeconfig(apiServerPort));
  return {
    ca: await pki.bundle('ca'),
    client: await pki.certificate(certificates.controllerClient(name)),
    server: await pki.certificate(certificates.controllerServer(name, shoot)),
    config: await pki.store.ensureFiles(`${name}-config`, { kubeconfig, ...files }),
  };
}

export function apiServerKeysOf(pki: ShootPki): Record<string, Secret> {
  const signing = pki.signingKey();
  const other = pki.keys(keyNames.serviceAccount).trusted.find((key) => key !== signing);
  return {
    'service-account-key': signing,
    ...(other && { 'other-service-account-key': other }),
    encryption: keyringSecret(pki.store),
  };
}

/** Members restart one by one, so all must trust a new CA before the first shows a certificate from it. */
async function memberCertificate(pki: ShootPki, hosts: string[], own: Workload | undefined): Promise<Secret> {
  const mounts = ({ metadata }: Secret): boolean =>
    JSON.stringify(own?.spec ?? {}).includes(`"${metadata.name}"`);
  const newest = await pki.certificate(certificates.etcdMembers(hosts, 'newest'));
  const allTrust = !own || (mounts(await pki.bundle('ca-etcd-peer')) && !shortfallOf(own));
  return allTrust || mounts(newest)
    ? newest
    : pki.certificate(certificates.etcdMembers(hosts, 'established'));
}

const volumesOf: Record<Component, (inputs: Inputs) => Promise<Volumes>> = {
  'etcd-main': async ({ shoot, pki, service, own, memberHosts }) => ({
    'ca-etcd': await pki.bundle('ca-etcd'),
    'ca-etcd-peer': await pki.bundle('ca-etcd-peer'),
    server: await pki.certificate(certificates.etcdServer(shoot, service?.spec.clusterIP)),
    peer: await (memberHosts
      ? memberCertificate(pki, memberHosts, own)
      : pki.certificate(certificates.etcdPeer)),
  }),

  'kube-apiserver': async ({ shoot, pki, service }) => ({
    'ca-client': await pki.bundle('ca-client'),
    'ca-etcd': await pki.bundle('ca-etcd'),
    'ca-front-proxy': await pki.bundle('ca-front-proxy'),
    server: await pki.certificate(certificates.apiServer(shoot, loadBalancerOf(service))),
    'etcd-client': await pki.certificate(certificates.etcdClient),
    aggregator: await pki.certificate(certificates.aggregator),
    ...apiServerKeysOf(pki),
    ...(!isWorkerless(shoot) && {
      'ca-kubelet': await pki.bundle('ca-kubelet'),
      'kubelet-client': await pki.certificate(certificates.kubeletClient),
    }),
  }),

  // It signs with the new CAs as soon as a rotation starts, because its certificates outlive the old ones.
  'kube-controller-manager': async (inputs) => ({
    ...(await controllerVolumes('kube-controller-manager', inputs)),
    'service-account-key': inputs.pki.signingKey(),
    'client-signer': inputs.pki.trust('ca-client').newest.secretName,
    ...(!isWorkerless(inputs.shoot) && {
      'kubelet-signer': inputs.pki.trust('ca-kubelet').newest.secretName,
    }),
  }),

  'kube-scheduler': (inputs) =>
    controllerVolumes('kube-scheduler', inputs, { 'config.yaml': JSON.stringify(schedulerConfiguration) }),
};

export async function ensureVolumes(component: Component, inputs: Inputs): Promise<Record<string, string>> {
  const volumes = Object.entries(await volumesOf[component](inputs));
  return Object.fromEntries(
    volumes.map(([volume, secret]) => [volume, typeof secret === 'string' ? secret : secret.metadata.name]),
  );
}
