import type { KubeObject } from '../../../../lib/kube/types.js';
import { idOf, kinds } from '../../../../lib/kube/objects.js';
import { labels } from '../names.js';
import { spreadOf } from './availability.js';
import type { Component, ShootDescription } from './description.js';

/** What a manifest is made from. `secrets` gives the Secret behind each of the pod's volumes. */
export interface Rendering {
  shoot: ShootDescription;
  replicas: number;
  secrets: Record<string, string>;
  imageRepository: string;
  /** The API server's flags that come from the Shoot's settings. */
  flags?: Record<string, string | boolean>;
}

const selectors: Record<Component, Record<string, string>> = {
  'etcd-main': { app: 'etcd-statefulset', role: 'main' },
  'kube-apiserver': { app: 'kubernetes', role: 'apiserver' },
  'kube-controller-manager': { app: 'kubernetes', role: 'controller-manager' },
  'kube-scheduler': { app: 'kubernetes', role: 'scheduler' },
};

export const selectorOf = (component: Component): Record<string, string> => selectors[component];

const labelsOf = (component: Component): Record<string, string> => ({
  ...selectors[component],
  [labels.role]: 'controlplane',
});

export const workloadIdOf = (component: Component, namespace: string): KubeObject =>
  idOf(component === 'etcd-main' ? kinds.StatefulSet : kinds.Deployment, component, namespace);

export const mounted = (volume: string, file?: string): string =>
  ['/srv/kubernetes', volume, file].filter(Boolean).join('/');

/** A list repeats its flag. */
export const asFlags = (flags: Record<string, string | number | boolean | string[]>): string[] =>
  Object.entries(flags).flatMap(([name, values]) => [values].flat().map((value) => `--${name}=${value}`));

export interface ContainerParts {
  /** Also the name of the image and of the binary in it. */
  name: string;
  tag: string;
  args: string[];
  probes: { port: number; scheme: 'HTTP' | 'HTTPS'; live: string; ready: string };
  ports: Record<string, number>;
  requests: { cpu: string; memory: string };
  capabilities?: string[];
  env?: object[];
  /** The end of its log goes into the pod's status when it fails. */
  reportsFailure?: boolean;
  volumeMounts?: { name: string; mountPath: string }[];
}

const nonRootUser = 65532;

function containerOf({ secrets, imageRepository }: Rendering, parts: ContainerParts): object {
  const { port, scheme, live, ready } = parts.probes;
  const probe = (path: string, periodSeconds: number, failureThreshold: number): object => ({
    httpGet: { path, port, scheme },
    periodSeconds,
    failureThreshold,
    timeoutSeconds: 15,
  });
  return {
    name: parts.name,
    image: `${imageRepository}/${parts.name}:${parts.tag}`,
    command: [`/usr/local/bin/${parts.name}`],
    args: parts.args,
    env: [
      { name: 'POD_IP', valueFrom: { fieldRef: { apiVersion: 'v1', fieldPath: 'status.podIP' } } },
      ...(parts.env ?? []),
    ],
    ports: Object.entries(parts.ports).map(([name, containerPort]) => ({
      name,
      containerPort,
      protocol: 'TCP',
    })),
    startupProbe: probe(live, 5, 60),
    livenessProbe: probe(live, 10, 8),
    readinessProbe: probe(ready, 5, 3),
    resources: { requests: parts.requests },
    terminationMessagePolicy: parts.reportsFailure ? 'FallbackToLogsOnError' : undefined,
    securityContext: {
      allowPrivilegeEscalation: false,
      capabilities: { drop: ['ALL'], add: parts.capabilities },
    },
    volumeMounts: [
      ...Object.keys(secrets).map((name) => ({ name, mountPath: mounted(name), readOnly: true })),
      ...(parts.volumeMounts ?? []),
    ],
  };
}

export function workloadOf(
  component: Component,
  rendering: Rendering,
  container: ContainerParts,
  spec: object = {},
): KubeObject {
  const id = workloadIdOf(component, rendering.shoot.technicalId);
  const spread = spreadOf(rendering.shoot.failureTolerance, selectorOf(component), {
    surges: id.kind === kinds.Deployment.kind,
  });
  const forProviders = component !== 'etcd-main' && { [labels.mutatedByProvider]: 'true' };
  return {
    ...id,
    metadata: { ...id.metadata, labels: { ...labelsOf(component), ...forProviders } },
    spec: {
      replicas: rendering.replicas,
      revisionHistoryLimit: 2,
      selector: { matchLabels: selectorOf(component) },
      ...spec,
      template: {
        metadata: { labels: labelsOf(component) },
        spec: {
          automountServiceAccountToken: false,
          enableServiceLinks: false,
          securityContext: {
            runAsNonRoot: true,
            runAsUser: nonRootUser,
            runAsGroup: nonRootUser,
            fsGroup: nonRootUser,
            seccompProfile: { type: 'RuntimeDefault' },
          },
          topologySpreadConstraints: spread,
          containers: [containerOf(rendering, container)],
          volumes: Object.entries(rendering.secrets).map(([name, secretName]) => ({
            name,
            secret: { secretName, defaultMode: 0o640 },
          })),
        },
      },
    },
  };
}

export function serviceOf(
  component: Component,
  id: KubeObject,
  type: 'ClusterIP' | 'LoadBalancer',
  port: { name: string; port: number; targetPort: number },
): KubeObject {
  return {
    ...id,
    metadata: { ...id.metadata, labels: labelsOf(component) },
    spec: { type, selector: selectorOf(component), ports: [{ ...port, protocol: 'TCP' }] },
  };
}
