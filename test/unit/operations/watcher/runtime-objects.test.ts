import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { keyOf } from '../../../../src/lib/kube/objects.js';
import {
  contractOf,
  runtimeObjectIds,
  runtimeObjects,
} from '../../../../src/operations/watcher/rules/runtime-objects.js';
import { parseManifests } from '../../../../src/lib/kube/yaml.js';
import { hasUpstream, upstream } from '../../../support/upstream.js';
import { runtimeSettings, watcherWith } from './fixtures.js';

const data = { 'tls.crt': 'Y3J0', 'tls.key': 'a2V5', 'ca.crt': 'Y2E=' };
const render = (settings = {}, watchers = [watcherWith()], version = '7') =>
  runtimeObjects({ data, version }, watchers, { ...runtimeSettings, ...settings });
const find = (objects, kind, name = 'skr-webhook') =>
  objects.find((object) => object.kind === kind && object.metadata.name === name);
const webhooksOf = (objects) => find(objects, 'ValidatingWebhookConfiguration').webhooks;

test('a runtime gets ten labelled objects, the namespaced ones in the sync namespace', () => {
  const objects = render();
  expect(objects.map(({ metadata }) => metadata.labels['operator.kyma-project.io/managed-by'])).toEqual(
    Array(10).fill('kyma'),
  );
  expect(objects.filter(({ metadata }) => metadata.namespace !== 'sync').map(({ kind }) => kind)).toEqual([
    'PriorityClass',
    'ValidatingWebhookConfiguration',
  ]);
  expect(find(objects, 'Secret', 'skr-webhook-tls').data).toEqual(data);
});

test('the settings reach the pod, the Service, the policy and the webhook', () => {
  const objects = render({ servicePort: 9000, pullSecret: 'pull', goDebug: 'fips140=only', contract: 'v1' });
  const { metadata, spec } = find(objects, 'Deployment').spec.template;
  expect(metadata.labels['operator.kyma-project.io/pod-restart-trigger']).toBe('7');
  expect(spec.imagePullSecrets).toEqual([{ name: 'pull' }]);
  expect(spec.containers[0]).toMatchObject({
    image: runtimeSettings.image,
    resources: { limits: runtimeSettings.limits },
  });
  expect(spec.containers[0].env.slice(-3)).toEqual([
    { name: 'KCP_CONTRACT', value: 'v1' },
    { name: 'KCP_ADDR', value: 'listener.test:9443' },
    { name: 'GODEBUG', value: 'fips140=only' },
  ]);
  expect(find(objects, 'Service').spec.ports[0].port).toBe(9000);
  expect(webhooksOf(objects)[0].clientConfig.service.port).toBe(9000);
  expect(find(objects, 'NetworkPolicy', 'kyma-project.io--watcher-to-apiserver').spec.egress).toEqual([
    { ports: [{ port: 9443, protocol: 'TCP' }] },
  ]);
});

test("one Kyma's objects are untouched by the next one's", () => {
  const first = render();
  const before = structuredClone(first);
  render({ goDebug: 'x', servicePort: 1 }, [], '8');
  expect([first, render()]).toEqual([before, before]);
});

test('each Watcher is an entry, in a fixed order, except one that an API server would refuse', () => {
  const watchers = [
    watcherWith({ field: 'status', manager: 'other' }, { name: 'b' }),
    watcherWith({ manager: 'Not/Valid' }, { name: 'c' }),
    watcherWith({}, { name: 'a' }),
  ];
  const entries = webhooksOf(render({}, watchers));
  expect(
    entries.map(({ name, clientConfig, rules }) => [name, clientConfig.service.path, rules[0].resources]),
  ).toEqual([
    ['kcp-system.a.operator.kyma-project.io', '/validate/lifecycle-manager', ['kymas']],
    ['kcp-system.b.operator.kyma-project.io', '/validate/other', ['kymas/status']],
  ]);
  expect(entries[0]).toMatchObject({
    failurePolicy: 'Ignore',
    timeoutSeconds: 15,
    clientConfig: { caBundle: 'Y2E=' },
  });
  expect(webhooksOf(render({}, []))).toEqual([]);
});

test("a replacement set has its binding's subject moved, and removal covers every era", () => {
  const binding = {
    apiVersion: 'rbac.authorization.k8s.io/v1',
    kind: 'ClusterRoleBinding',
    metadata: { name: 'own' },
    subjects: [{ kind: 'ServiceAccount', name: 'sa', namespace: 'default' }],
  };
  const replaced = render({ resources: [binding] });
  expect(find(replaced, 'ClusterRoleBinding', 'own').subjects[0].namespace).toBe('sync');
  expect(runtimeObjectIds({ ...runtimeSettings, resources: [binding] }).map(keyOf)).toEqual(
    expect.arrayContaining([...[...replaced, ...render()].map(keyOf), '/ServiceAccount/sync/skr-webhook-sa']),
  );
  expect(() => contractOf([binding])).toThrow('no Deployment skr-webhook');
});

test.skipIf(!hasUpstream)(
  "the shipped set gives the same specs as Lifecycle Manager's, so no pod restarts",
  () => {
    const resources = parseManifests(readFileSync(upstream('kyma/watcher/resources.yaml'), 'utf8'));
    const specs = (objects) =>
      Object.fromEntries(
        objects.map((object) => [keyOf(object), [object.metadata, object.spec, object.value]]),
      );
    expect(specs(render())).toEqual(specs(render({ resources })));
  },
);
