// What a cloud gives a seed: volumes, load balancers, DNS records, and extensions that answer and make nothing else.
import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { idOf, kinds, timestamp } from '../../../src/lib/kube/objects.js';
import { loadBalancerOf } from '../../../src/operations/shoot/rules/control-plane/addresses.js';
import { extensionKinds } from '../../../src/operations/shoot/rules/extensions/targets.js';
import { controlLoop } from '../../../src/lib/control-loop.js';
import type { NodeCluster } from '../../support/node/cluster.js';
import type { World } from '../../support/world.js';

const asCloud = { manager: 'cloud' };
const asStatus = { ...asCloud, subresource: 'status' };
const operationKey = 'gardener.cloud/operation';
const operationTypes = { reconcile: 'Reconcile', migrate: 'Migrate', restore: 'Restore' };

/** Records are lines of the hosts file that this cluster's CoreDNS serves. */
export async function zoneOn({ dir, write }: NodeCluster) {
  const own = await readFile(join(dir, 'hosts'), 'utf8');
  const records = new Map<string, string>();
  return (name: string, address: string) => {
    records.set(name, address);
    return write('hosts', own + [...records].map(([host, ip]) => `${ip} ${host}\n`).join(''));
  };
}

export async function startCloud({ signal, log }: World, seed: NodeCluster, setRecord) {
  const { client } = seed;
  const control = (kind, pass: (object) => Promise<unknown>) => {
    const loop = controlLoop(
      async (key) => {
        const [namespace, name] = key.split('/');
        const object = await client.get(idOf(kind, name, namespace));
        if (object && !object.metadata.deletionTimestamp) await pass(object);
      },
      { signal, log },
    );
    const changed = ({ metadata }) => loop.wake(`${metadata.namespace}/${metadata.name}`);
    return client.watch(kind, { signal, changed }).synced;
  };

  async function provideVolume({ metadata: { name, namespace, uid }, spec }) {
    if (spec.volumeName) return;
    const path = `/var/lib/disks/${uid}`;
    await seed.run('mkdir', ['-p', path]);
    const here = { matchExpressions: [{ key: 'kubernetes.io/hostname', operator: 'Exists' }] };
    const volume = {
      ...{ local: { path }, claimRef: { name, namespace, uid }, accessModes: spec.accessModes },
      ...{ capacity: spec.resources.requests, nodeAffinity: { required: { nodeSelectorTerms: [here] } } },
    };
    await client.apply(
      { ...idOf({ apiVersion: 'v1', kind: 'PersistentVolume' }, uid), spec: volume },
      asCloud,
    );
    // The volume controller would find the match only at its next resync.
    await client.patch(idOf(claims, name, namespace), { spec: { volumeName: uid } }, asCloud);
  }

  // Each is a further address of the node, from which its kube-proxy leads to the pods.
  let lastAddress = 50 * Number(seed.address.split('.').pop());
  async function provideLoadBalancer(service) {
    if (service.spec.type !== 'LoadBalancer' || loadBalancerOf(service)) return;
    const ip = seed.address.replace(/\d+$/, String(++lastAddress));
    await seed.run('ip', ['address', 'add', `${ip}/32`, 'dev', 'node']);
    await client.replace({ ...service, status: { loadBalancer: { ingress: [{ ip }] } } }, asStatus);
  }

  async function answer(object) {
    const { kind, metadata, spec } = object;
    const type = operationTypes[metadata.annotations?.[operationKey]];
    if (!type) return;
    if (kind === 'DNSRecord' && type !== 'Migrate') await setRecord(spec.name, spec.values[0]);
    const lastUpdateTime = timestamp(new Date());
    const status = {
      observedGeneration: metadata.generation,
      lastOperation: { type, state: 'Succeeded', progress: 100, description: 'Done.', lastUpdateTime },
      ...(kind === 'Infrastructure' && { nodesCIDR: '10.200.0.0/24' }),
      ...(kind === 'OperatingSystemConfig' && {
        cloudConfig: { secretRef: { name: 'unused', namespace: metadata.namespace } },
      }),
    };
    const { resourceVersion } = (await client.replace({ ...object, status }, asStatus)).metadata;
    await client.patch(
      object,
      { metadata: { resourceVersion, annotations: { [operationKey]: null } } },
      asCloud,
    );
  }

  const claims = { apiVersion: 'v1', kind: 'PersistentVolumeClaim' };
  await Promise.all([
    control(claims, provideVolume),
    control(kinds.Service, provideLoadBalancer),
    ...Object.values(extensionKinds).map((kind) => control(kind, answer)),
  ]);
}
