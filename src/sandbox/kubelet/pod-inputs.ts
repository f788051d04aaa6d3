// What a container is given: its variables, its files and the Services that lead to it.
import { posix } from 'node:path';
import { describe, idOf, kinds } from '../../lib/kube/objects.js';
import type { Kind, KubeClient, KubeObject } from '../../lib/kube/types.js';
import { PawlError } from '../../lib/errors.js';
import { matchesSelector } from '../../lib/kube/selector.js';
import {
  podNameLabel,
  type Container,
  type Pod,
  type Projection,
  type ServicePort,
  type VolumeSource,
  type Workload,
} from './types.js';

export interface Service extends KubeObject {
  spec: {
    selector?: Record<string, string>;
    clusterIP?: string;
    ports?: { name?: string; port: number; targetPort?: number | string }[];
  };
  status?: { loadBalancer?: { ingress?: { ip?: string }[] } };
}

/** Where a Service's pod listens. A stand-in load balancer forwards nothing, so its address comes first. */
export function addressOf({ spec, status }: Service): string | undefined {
  const ip = status?.loadBalancer?.ingress?.[0]?.ip;
  return ip?.startsWith('127.') ? ip : spec.clusterIP;
}

type Files = [path: string, content: Buffer][];

/** The workload as it was when it made this pod, less the token volume that the API server adds to a pod. */
export function asWorkload({ apiVersion, kind, metadata }: KubeObject, pod: Pod): Workload {
  const { labels, annotations } = pod.metadata;
  const volumes = pod.spec.volumes?.filter(({ name }) => !name.startsWith('kube-api-access-'));
  const template = { metadata: { labels, annotations }, spec: { ...pod.spec, volumes } };
  return { apiVersion, kind, metadata, spec: { template } };
}

async function project(client: KubeClient, workload: Workload, kind: Kind, from: Projection): Promise<Files> {
  const id = idOf(kind, from.secretName ?? from.name ?? '', workload.metadata.namespace);
  const object = await client.get<KubeObject & { data?: Record<string, string> }>(id);
  if (!object && !from.optional) throw new PawlError('NotFound', `${describe(id)} not found`);
  const data = object?.data ?? {};
  const items = from.items ?? Object.keys(data).map((key) => ({ key, path: key }));
  return items.flatMap(({ key, path }): Files => {
    const value = data[key];
    if (value !== undefined) return [[path, Buffer.from(value, kind === kinds.Secret ? 'base64' : 'utf8')]];
    if (from.optional) return [];
    throw new PawlError('NotFound', `${describe(id)} has no key ${key}`);
  });
}

async function readSource(client: KubeClient, workload: Workload, source: VolumeSource): Promise<Files> {
  if (source.secret) return project(client, workload, kinds.Secret, source.secret);
  return source.configMap ? project(client, workload, kinds.ConfigMap, source.configMap) : [];
}

const mainContainer = (workload: Workload): Container | undefined =>
  workload.spec.template.spec.containers[0];

export async function readFiles(client: KubeClient, workload: Workload): Promise<Record<string, Buffer>> {
  const files: Record<string, Buffer> = {};
  for (const { name, mountPath, subPath } of mainContainer(workload)?.volumeMounts ?? []) {
    const volume = workload.spec.template.spec.volumes?.find((each) => each.name === name);
    for (const source of volume?.projected?.sources ?? [volume ?? {}]) {
      for (const [path, content] of await readSource(client, workload, source)) {
        if (!subPath) files[posix.join(mountPath, path)] = content;
        else if (subPath === path) files[mountPath] = content;
      }
    }
  }
  return files;
}

export const podNameOf = ({ metadata, spec }: Workload): string =>
  spec.template.metadata?.labels?.[podNameLabel] ?? `${metadata.name}-0`;

export async function readEnv(client: KubeClient, workload: Workload): Promise<Record<string, string>> {
  const fields: Record<string, string | undefined> = {
    'metadata.name': podNameOf(workload),
    'metadata.namespace': workload.metadata.namespace,
  };
  const env: Record<string, string> = {};
  for (const { name, value, valueFrom = {} } of mainContainer(workload)?.env ?? []) {
    const ref = valueFrom.secretKeyRef ?? valueFrom.configMapKeyRef;
    if (!ref) {
      env[name] = value ?? fields[valueFrom.fieldRef?.fieldPath ?? ''] ?? '';
      continue;
    }
    const kind = valueFrom.secretKeyRef ? kinds.Secret : kinds.ConfigMap;
    const [file] = await project(client, workload, kind, { ...ref, items: [{ key: ref.key, path: name }] });
    if (file) env[name] = file[1].toString();
  }
  return env;
}

export function servicePortsOf(workload: Workload, services: Service[]): ServicePort[] {
  const { metadata, spec } = workload.spec.template;
  const selects = ({ selector = {} }: Service['spec']): boolean =>
    Object.keys(selector).length > 0 && matchesSelector({ matchLabels: selector }, metadata?.labels);
  const portNamed = (name: string): number | undefined =>
    spec.containers.flatMap(({ ports = [] }) => ports).find((port) => port.name === name)?.containerPort;

  return services
    .filter((service) => service.metadata.namespace === workload.metadata.namespace && selects(service.spec))
    .sort((a, b) => a.metadata.name.localeCompare(b.metadata.name))
    .map((service) => ({ ...service, address: addressOf(service) ?? 'None' }))
    .flatMap(({ metadata: { name }, spec: { ports = [] }, address }) =>
      (address === 'None' ? [] : ports).map(({ name: portName, port, targetPort }) => ({
        ...{ name, address, port, portName },
        targetPort: (typeof targetPort === 'string' ? portNamed(targetPort) : targetPort) ?? port,
      })),
    );
}
