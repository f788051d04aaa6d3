import type { KubeObject, ServedKind } from '../../lib/kube/types.js';

export interface Schema {
  default?: unknown;
  properties?: Record<string, Schema>;
  items?: Schema;
}

export interface SimulatedKind extends ServedKind {
  schema?: Schema;
}

/** Namespaced kinds, then cluster-scoped ones. */
const builtIn: Record<string, [string, string]> = {
  v1: ['ConfigMap Secret Service ServiceAccount Pod PersistentVolumeClaim', 'Namespace Node'],
  'apps/v1': ['Deployment ReplicaSet StatefulSet DaemonSet ControllerRevision', ''],
  'autoscaling/v2': ['HorizontalPodAutoscaler', ''],
  'batch/v1': ['Job CronJob', ''],
  'policy/v1': ['PodDisruptionBudget', ''],
  'networking.k8s.io/v1': ['NetworkPolicy', ''],
  'scheduling.k8s.io/v1': ['', 'PriorityClass'],
  'rbac.authorization.k8s.io/v1': ['Role RoleBinding', 'ClusterRole ClusterRoleBinding'],
  'apiextensions.k8s.io/v1': ['', 'CustomResourceDefinition'],
  'admissionregistration.k8s.io/v1': ['', 'ValidatingWebhookConfiguration MutatingWebhookConfiguration'],
};

const pluralOf = (kind: string): string => `${kind.toLowerCase().replace(/y$/, 'ie').replace(/s$/, 'se')}s`;

export const builtInKinds: SimulatedKind[] = Object.entries(builtIn).flatMap(([apiVersion, scopes]) =>
  scopes.flatMap((names, index) =>
    names
      .split(' ')
      .filter(Boolean)
      .map((kind) => ({ apiVersion, kind, plural: pluralOf(kind), namespaced: index === 0 })),
  ),
);

interface CrdSpec {
  group: string;
  scope: string;
  names: { kind: string; plural: string };
  versions: { name: string; served: boolean; schema?: { openAPIV3Schema?: Schema } }[];
}

export function kindsOfCrd(crd: KubeObject): SimulatedKind[] {
  const { group, scope, names, versions } = crd.spec as CrdSpec;
  return versions
    .filter(({ served }) => served)
    .map(({ name, schema }) => ({
      apiVersion: `${group}/${name}`,
      kind: names.kind,
      plural: names.plural,
      namespaced: scope === 'Namespaced',
      schema: schema?.openAPIV3Schema,
    }));
}

export function withDefaults(value: unknown, schema: Schema | undefined): unknown {
  if (!schema || typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map((item: unknown) => withDefaults(item, schema.items));
  const filled: Record<string, unknown> = { ...value };
  for (const [name, property] of Object.entries(schema.properties ?? {})) {
    const member = withDefaults(filled[name] ?? property.default, property);
    if (member !== undefined) filled[name] = member;
  }
  return filled;
}
