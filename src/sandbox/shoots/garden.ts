// What a landscape's operator would have put into the garden.
import { idOf, kinds, secretData } from '../../lib/kube/objects.js';
import { annotations, gardenNamespace, labels } from '../../operations/shoot/rules/names.js';
import { gardenKinds } from '../../operations/shoot/rules/types.js';
import type { KubeClient, KubeObject } from '../../lib/kube/types.js';
import { asSandbox } from '../kubelet/types.js';
import { loopbackServiceRange } from './pod-setup.js';

/** The name of the Project, the CloudProfile, the Seed, the bindings, the region and the provider. */
export const local = 'local';
export const projectNamespace = 'garden-local';

const rbac = 'rbac.authorization.k8s.io';

const project: KubeObject[] = [
  {
    ...kinds.Namespace,
    metadata: { name: projectNamespace, labels: { [labels.role]: 'project', [labels.projectName]: local } },
  },
  { ...idOf(gardenKinds.Project, local), spec: { namespace: projectNamespace } },
  { ...idOf(kinds.Secret, local, projectNamespace), data: secretData({ account: 'stand-in' }) },
  {
    ...idOf(gardenKinds.SecretBinding, local, projectNamespace),
    provider: { type: local },
    secretRef: { name: local },
  },
  {
    ...idOf(gardenKinds.CredentialsBinding, local, projectNamespace),
    provider: { type: local },
    credentialsRef: { ...kinds.Secret, name: local, namespace: projectNamespace },
  },
];

const domainSecret = (role: string, domain: string): KubeObject => ({
  ...kinds.Secret,
  metadata: {
    name: `${role}-${domain.replaceAll('.', '-')}`,
    namespace: gardenNamespace,
    labels: { [labels.role]: role },
    annotations: { [annotations.dnsProvider]: local, [annotations.dnsDomain]: domain },
  },
});

const landscape: KubeObject[] = [
  idOf(kinds.Namespace, gardenNamespace),
  {
    ...idOf(kinds.ConfigMap, 'cluster-identity', 'kube-system'),
    data: { 'cluster-identity': 'pawl-sandbox' },
  },
  domainSecret('internal-domain', 'internal.local.gardener.cloud'),
  domainSecret('default-domain', 'external.local.gardener.cloud'),
  {
    ...idOf(gardenKinds.Seed, local),
    spec: {
      provider: { type: local, region: local },
      ingress: { domain: 'ingress.local.seed.local.gardener.cloud' },
      networks: { shootDefaults: { services: loopbackServiceRange, pods: '127.241.0.0/16' } },
    },
  },
  {
    ...idOf({ apiVersion: `${rbac}/v1`, kind: 'ClusterRoleBinding' }, 'pawl:kubeconfig-requester'),
    roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: 'pawl:kubeconfig-requester' },
    subjects: [{ apiGroup: rbac, kind: 'Group', name: 'system:authenticated' }],
  },
];

/** Writes the CloudProfile with just these Kubernetes versions. */
export async function offerVersions(client: KubeClient, versions: string[]): Promise<void> {
  const spec = {
    type: local,
    regions: [{ name: local }],
    kubernetes: { versions: versions.map((version) => ({ version })) },
    machineTypes: [{ name: local, cpu: '1', gpu: '0', memory: '8Gi' }],
    machineImages: [{ name: local, versions: [{ version: '1.0.0' }] }],
  };
  await client.apply({ ...idOf(gardenKinds.CloudProfile, local), spec }, asSandbox);
}

export async function seedGarden(client: KubeClient, kubernetesVersion: string): Promise<void> {
  for (const object of [...landscape, ...project]) await client.apply(object, asSandbox);
  await offerVersions(client, [kubernetesVersion]);
}
