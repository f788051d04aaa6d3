// Thirteen objects, of the kinds that a scaffolded operator ships. Every one changes with the version.
import { idOf, kinds } from '../src/lib/kube/objects.js';
import type { KubeObject } from '../src/lib/kube/types.js';

const rbacGroup = 'rbac.authorization.k8s.io';

/** A CRD with a dozen described fields. */
export function crdOf(kind: string, group: string): KubeObject {
  const plural = `${kind.toLowerCase()}s`;
  const fields = (prefix: string) => ({
    type: 'object',
    properties: Object.fromEntries(
      Array.from({ length: 6 }, (_, index) => [
        `${prefix}${index}`,
        { type: 'string', maxLength: 256, description: `Field ${index} of a ${kind}, which nothing reads.` },
      ]),
    ),
  });
  const openAPIV3Schema = { type: 'object', properties: { spec: fields('wish'), status: fields('fact') } };
  const version = { name: 'v1', served: true, storage: true, subresources: { status: {} } };
  return {
    ...idOf(kinds.CustomResourceDefinition, `${plural}.${group}`),
    spec: {
      ...{ group, scope: 'Namespaced', names: { kind, plural } },
      versions: [{ ...version, schema: { openAPIV3Schema } }],
    },
  };
}

export function operatorModule(name: string, version: string): KubeObject[] {
  const [group, namespace, pods] = [`${name}.bench.pawl.dev`, `${name}-system`, { app: name }];
  const rbac = (kind: string, role: string) =>
    idOf({ apiVersion: `${rbacGroup}/v1`, kind }, `${name}-${role}`, /^Cluster/.test(kind) ? '' : namespace);
  const role = (kind: string, called: string): KubeObject => ({
    ...rbac(kind, called),
    rules: [{ apiGroups: [group], resources: ['samples', 'parts'], verbs: ['get', 'list', 'watch'] }],
  });
  const binding = (kind: string, called: string): KubeObject => ({
    ...rbac(`${kind}Binding`, called),
    roleRef: { apiGroup: rbacGroup, kind, name: `${name}-${called}` },
    subjects: [{ kind: 'ServiceAccount', name, namespace }],
  });
  const containers = [{ name: 'manager', image: `stand-in.invalid/${name}:${version}` }];
  const template = { metadata: { labels: pods }, spec: { serviceAccountName: name, containers } };

  const objects: KubeObject[] = [
    idOf(kinds.Namespace, namespace),
    ...['Sample', 'Part'].map((kind) => crdOf(kind, group)),
    idOf({ apiVersion: 'v1', kind: 'ServiceAccount' }, name, namespace),
    ...['manager', 'proxy', 'metrics'].map((called) => role('ClusterRole', called)),
    ...['manager', 'proxy'].map((called) => binding('ClusterRole', called)),
    ...[role('Role', 'election'), binding('Role', 'election')],
    { ...idOf(kinds.Service, name, namespace), spec: { selector: pods, ports: [{ port: 8443 }] } },
    { ...idOf(kinds.Deployment, name, namespace), spec: { selector: { matchLabels: pods }, template } },
  ];
  const labels = { 'app.kubernetes.io/version': version };
  return objects.map((object) => ({ ...object, metadata: { ...object.metadata, labels } }));
}
