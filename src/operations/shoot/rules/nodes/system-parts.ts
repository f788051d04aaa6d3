// What the components that Pawl runs inside a shoot have in common.
import { digestOf } from '../../../../lib/digest.js';
import type { Kind, KubeObject } from '../../../../lib/kube/types.js';
import type { ShootDescription } from '../control-plane/description.js';
import { labels } from '../names.js';

export const systemNamespace = 'kube-system';

/** The clean-up before a deletion spares what has these. */
export const systemLabels = { [labels.role]: 'system-component' };

/** How a shoot's nodes and pods reach its control plane. */
export interface DataPlane {
  shoot: ShootDescription;
  imageRepository: string;
  /** The API server's URL for kubelets and kube-proxy, which cannot use the `kubernetes` Service. */
  server: string;
  caBundle: string;
  /** Verifies the API server when it calls a kubelet. */
  kubeletCaBundle: string;
  clusterDns: string;
}

export const rbacGroup = 'rbac.authorization.k8s.io';

export const systemObject = (kind: Kind, name: string, fields: object = {}): KubeObject => ({
  ...kind,
  metadata: { name, namespace: systemNamespace, labels: systemLabels },
  ...fields,
});

export const clusterRbac = (kind: string, name: string, fields: object): KubeObject => ({
  apiVersion: `${rbacGroup}/v1`,
  kind,
  metadata: { name, labels: systemLabels },
  ...fields,
});

export const bindingOf = (name: string, role: string, subject: object): KubeObject =>
  clusterRbac('ClusterRoleBinding', name, {
    roleRef: { apiGroup: rbacGroup, kind: 'ClusterRole', name: role },
    subjects: [subject],
  });

export const configFolder = '/etc/component';

/** Files are part of the pod, because a kubelet may give a new pod its cached copy of a changed ConfigMap. */
const fileKeyOf = (file: string): string => `files.pawl.dev/${file.toLowerCase()}`;

interface Component {
  name: string;
  role: string;
  selector: Record<string, string>;
  /** Mounted at `configFolder`. */
  files: Record<string, string>;
  kind: Kind;
  spec: object;
  pod: { volumes?: object[]; [field: string]: unknown };
  container: { volumeMounts?: object[]; [field: string]: unknown };
}

/** A workload with its service account, role and configuration. */
export function componentObjects({ shoot, caBundle }: DataPlane, component: Component): KubeObject[] {
  const { name, role, selector, files, kind, spec, pod, container } = component;
  const mounts = [{ name: 'config', mountPath: configFolder, readOnly: true }];
  const items = Object.keys(files).map((path) => ({
    path,
    fieldRef: { apiVersion: 'v1', fieldPath: `metadata.annotations['${fileKeyOf(path)}']` },
  }));
  const template = {
    metadata: {
      labels: { ...selector, ...systemLabels },
      // A rotation replaces the pods: a process reads the CA only once, and a token is renewed only hourly.
      annotations: {
        'pawl.dev/credentials': digestOf([caBundle, shoot.keyRotations?.serviceAccountKey?.initiatedAt]),
        ...Object.fromEntries(Object.entries(files).map(([file, text]) => [fileKeyOf(file), text])),
      },
    },
    spec: {
      ...pod,
      serviceAccountName: name,
      nodeSelector: { 'kubernetes.io/os': 'linux' },
      containers: [{ name, ...container, volumeMounts: [...mounts, ...(container.volumeMounts ?? [])] }],
      volumes: [{ name: 'config', downwardAPI: { items } }, ...(pod.volumes ?? [])],
    },
  };
  const account = { kind: 'ServiceAccount', name, namespace: systemNamespace };
  return [
    systemObject({ apiVersion: 'v1', kind: account.kind }, name),
    bindingOf(`gardener.cloud:system:${name}`, role, account),
    systemObject(kind, name, {
      spec: { ...spec, revisionHistoryLimit: 2, selector: { matchLabels: selector }, template },
    }),
  ];
}
