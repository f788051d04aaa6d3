// A small module that the stand-in operator plays. Every name derives from the module's, so many fit one cluster.
import { runtimeNamespace as namespace } from '../../operations/kyma/rules/names.js';
import { idOf, kinds } from '../../lib/kube/objects.js';
import type { Kind, KubeObject } from '../../lib/kube/types.js';
import type { Workload } from '../kubelet/types.js';
import { operatorEnv } from './operator.js';

export interface SampleOptions {
  name: string;
  version: string;
  /** Default: the version. The stand-in kubelet fails a tag that contains `never-starts`, `broken` or `crashes`. */
  imageTag?: string;
  podAnnotations?: Record<string, string>;
}

export interface SampleModule {
  crd: KubeObject;
  serviceAccount: KubeObject;
  role: KubeObject;
  roleBinding: KubeObject;
  /** Its `data.version` tells which version is installed. */
  configMap: KubeObject;
  deployment: Workload;
  /** All of the above. */
  objects: KubeObject[];
  defaultCr: KubeObject;
}

const rbacGroup = 'rbac.authorization.k8s.io';

function crdOf(group: string): KubeObject {
  const anything = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const version = {
    ...{ name: 'v1', served: true, storage: true, subresources: { status: {} } },
    schema: { openAPIV3Schema: { type: 'object', properties: { spec: anything, status: { ...anything } } } },
    additionalPrinterColumns: [{ name: 'State', type: 'string', jsonPath: '.status.state' }],
  };
  return {
    ...idOf(kinds.CustomResourceDefinition, `samples.${group}`),
    spec: { group, scope: 'Namespaced', names: { kind: 'Sample', plural: 'samples' }, versions: [version] },
  };
}

function deploymentOf(manager: string, operated: Kind, options: SampleOptions): Workload {
  const container = {
    name: 'manager',
    image: `stand-in.invalid/${options.name}:${options.imageTag ?? options.version}`,
    env: [
      { name: operatorEnv.apiVersion, value: operated.apiVersion },
      { name: operatorEnv.kind, value: operated.kind },
    ],
  };
  const { podAnnotations: annotations } = options;
  return {
    ...idOf(kinds.Deployment, manager, namespace),
    spec: {
      replicas: 1,
      selector: { matchLabels: { app: manager } },
      template: {
        metadata: { labels: { app: manager }, ...(annotations && { annotations }) },
        spec: { serviceAccountName: manager, containers: [container] },
      },
    },
  };
}

export function sampleModule(options: SampleOptions): SampleModule {
  const { name, version } = options;
  const manager = `${name}-manager`;
  const group = `${name}.sandbox.pawl.dev`;
  const operated = { apiVersion: `${group}/v1`, kind: 'Sample' };
  const rbac = (kind: string): KubeObject =>
    idOf({ apiVersion: `${rbacGroup}/v1`, kind }, manager, namespace);

  const parts = {
    crd: crdOf(group),
    serviceAccount: idOf({ apiVersion: 'v1', kind: 'ServiceAccount' }, manager, namespace),
    role: {
      ...rbac('Role'),
      rules: [
        {
          apiGroups: [group],
          resources: ['samples', 'samples/status'],
          verbs: ['get', 'list', 'watch', 'patch'],
        },
      ],
    },
    roleBinding: {
      ...rbac('RoleBinding'),
      roleRef: { apiGroup: rbacGroup, kind: 'Role', name: manager },
      subjects: [{ kind: 'ServiceAccount', name: manager, namespace }],
    },
    configMap: { ...idOf(kinds.ConfigMap, `${name}-config`, namespace), data: { version } },
    deployment: deploymentOf(manager, operated, options),
  };
  const defaultCr = { ...idOf(operated, 'default', namespace), spec: { greeting: 'hello' } };
  return { ...parts, objects: Object.values(parts), defaultCr };
}
