import type { KubeObject } from '../../../../lib/kube/types.js';
import { asFlags } from '../control-plane/pod.js';

/** On the pod that loads a snapshot: the restore's ID. */
export const restoreIdKey = 'pawl.dev/restore-id';

interface Container {
  args: string[];
  volumeMounts: object[];
  [field: string]: unknown;
}

interface StatefulSetSpec {
  template: { metadata: { annotations?: object }; spec: { containers: [Container]; volumes: object[] } };
}

const staging = { name: 'snapshot', mountPath: '/var/etcd/snapshot' };
const file = `${staging.mountPath}/db`;

export const asOneMember = (statefulSet: KubeObject): KubeObject => ({
  ...statefulSet,
  spec: { ...(statefulSet.spec as object), replicas: 1 },
});

/** Adds to etcd's pod a container that receives a snapshot, and one that makes a data directory of it. */
export function asRestoring(statefulSet: KubeObject, id: string, pawlImage: string): KubeObject {
  const spec = statefulSet.spec as StatefulSetSpec;
  const { metadata, spec: pod } = spec.template;
  const { args, image, env, resources, securityContext, terminationMessagePolicy, volumeMounts } =
    pod.containers[0];
  const shared = {
    env,
    resources,
    securityContext,
    terminationMessagePolicy,
    volumeMounts: [...volumeMounts, staging],
  };
  const copied = (...flags: string[]): string[] =>
    args.filter((arg) => flags.some((flag) => arg.startsWith(`--${flag}=`)));
  const initContainers = [
    {
      ...{ ...shared, name: 'receive', image: pawlImage, command: ['pawl', 'receive-snapshot'] },
      args: [
        ...asFlags({ id, file }),
        ...copied('listen-client-urls', 'cert-file', 'key-file', 'trusted-ca-file', 'data-dir'),
      ],
    },
    {
      ...{
        ...shared,
        name: 'restore',
        image,
        command: ['/usr/local/bin/etcdctl', 'snapshot', 'restore', file],
      },
      args: [
        // The receiver has checked the hash and then changed the file. The token gives the cluster a new ID.
        ...asFlags({ 'skip-hash-check': true, 'initial-cluster-token': id }),
        ...copied('name', 'data-dir', 'initial-cluster', 'initial-advertise-peer-urls'),
      ],
    },
  ];
  const template = {
    metadata: { ...metadata, annotations: { ...metadata.annotations, [restoreIdKey]: id } },
    spec: { ...pod, initContainers, volumes: [...pod.volumes, { name: staging.name, emptyDir: {} }] },
  };
  return asOneMember({ ...statefulSet, spec: { ...spec, template } });
}
