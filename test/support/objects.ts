import type { KubeObject } from '../../src/lib/kube/types.js';

export const objectOf = (
  apiVersion: string,
  kind: string,
  name: string,
  namespace?: string,
  fields = {},
): KubeObject => ({
  apiVersion,
  kind,
  metadata: namespace ? { name, namespace } : { name },
  ...fields,
});

export const namespaceOf = (name: string) => objectOf('v1', 'Namespace', name);

export const configMapOf = (name: string, namespace?: string, data = {}) =>
  objectOf('v1', 'ConfigMap', name, namespace, { data });

export const widgetOf = (group: string, name: string, spec = {}) =>
  objectOf(`${group}/v1`, 'Widget', name, 'default', { spec });

export const widgetCrd = (
  group: string,
  { fields = ['size'], versions = ['v1'], plural = 'widgets', spec = {} } = {},
) =>
  objectOf('apiextensions.k8s.io/v1', 'CustomResourceDefinition', `${plural}.${group}`, undefined, {
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind: 'Widget', plural },
      versions: versions.map((name, index) => ({
        name,
        served: true,
        storage: index === 0,
        schema: {
          openAPIV3Schema: {
            type: 'object',
            properties: {
              spec: {
                type: 'object',
                properties: Object.fromEntries(fields.map((field) => [field, { type: 'integer' }])),
              },
            },
          },
        },
      })),
      ...spec,
    },
  });

export const deploymentOf = (namespace: string, image: string, spec = {}) =>
  objectOf('apps/v1', 'Deployment', 'manager', namespace, {
    spec: {
      selector: { matchLabels: { app: 'manager' } },
      template: {
        metadata: { labels: { app: 'manager' } },
        spec: { containers: [{ name: 'manager', image }] },
      },
      ...spec,
    },
  });
