import { kinds } from '../../lib/kube/objects.js';
import type { KubeObject } from '../../lib/kube/types.js';

export const metaObject = (kind: string, name: string, spec?: object): KubeObject => ({
  apiVersion: 'meta.pkg.crossplane.io/v1',
  kind,
  metadata: { name },
  ...(spec && { spec }),
});

/** A cluster-scoped kind that takes any content. */
export function sampleCrd(kind: string, group: string, versions = ['v1']): KubeObject {
  const plural = `${kind.toLowerCase()}s`;
  const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
  return {
    ...kinds.CustomResourceDefinition,
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: 'Cluster',
      names: { kind, plural },
      versions: versions.map((name, index) => ({ name, served: true, storage: index === 0, schema })),
    },
  };
}

export const sampleComposition = (name: string): KubeObject => ({
  apiVersion: 'apiextensions.crossplane.io/v1',
  kind: 'Composition',
  metadata: { name },
  spec: { compositeTypeRef: { apiVersion: 'platform.pawl.dev/v1', kind: 'Store' } },
});

const demoProvider = (...crds: KubeObject[]): KubeObject[] => [
  metaObject('Provider', 'provider-demo'),
  ...crds,
];
const demoCrd = (kind: string, versions?: string[]): KubeObject => sampleCrd(kind, 'demo.pawl.dev', versions);

/** By image name. The last provider drops a version that is stored, so the API server refuses it. */
export const demoPackages: Record<string, KubeObject[]> = {
  'pawl/provider-demo:v1.0.0': demoProvider(demoCrd('Bucket')),
  'pawl/provider-demo:v1.1.0': demoProvider(demoCrd('Bucket'), demoCrd('Queue')),
  'pawl/provider-demo:v2.0.0': demoProvider(demoCrd('Bucket', ['v2']), demoCrd('Queue')),
  'pawl/configuration-demo:v1.0.0': [
    metaObject('Configuration', 'configuration-demo', {
      dependsOn: [{ provider: 'pawl/provider-demo', version: '>=v1.0.0' }],
    }),
    sampleComposition('stores.platform.pawl.dev'),
  ],
};
