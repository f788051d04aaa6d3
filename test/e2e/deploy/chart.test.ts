// What the chart renders. No server is started.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { grantsToRun } from '../../../src/cli/rights/needed.js';
import { rbacObjects } from '../../../src/cli/rights/objects.js';
import { parseManifests, parseYaml } from '../../../src/lib/kube/yaml.js';
import { parseFlags, validateFlags } from '../../../src/process/flags/index.js';
import { version } from '../../../src/lib/about.js';
import { chart, helmIn, succeeding } from './support.js';

const dir = mkdtempSync(join(tmpdir(), 'pawl-test-'));
afterAll(() => rmSync(dir, { recursive: true }));
const helm = await helmIn(dir);

const least = {
  image: { repository: 'registry.example.com/pawl' },
  temporal: { address: 'temporal.example.com:7233' },
  watcher: { imageTag: '2.1.0' },
};
const template = (values, ...args) =>
  helm(['template', 'pawl', chart, '--namespace=kcp-system', ...args], { ...least, ...values });
const render = async (values, ...args) => parseManifests(await succeeding(template(values, ...args)));
const find = (objects, kind, name) =>
  objects.find((object) => object.kind === kind && object.metadata.name === name);
const containerOf = (objects, role) =>
  find(objects, 'Deployment', `pawl-${role}`).spec.template.spec.containers[0];
const withWatcher = (watcher) => ({ watcher: { ...least.watcher, ...watcher } });

describe.concurrent('shards', () => {
  const flagsOf = (objects, component) => parseFlags(containerOf(objects, component).args.slice(1));

  test('each has its own pods and listener, and only the default one the fleet-wide features', async () => {
    const objects = await render({ shards: ['a', 'b'], packages: { enabled: true } });
    const deployments = objects.filter(({ kind }) => kind === 'Deployment');
    expect(new Set(deployments.map(({ spec }) => JSON.stringify(spec.selector))).size).toBe(6);
    expect(flagsOf(objects, 'worker')).toMatchObject({ shard: '', 'enable-packages': true });
    const flags = flagsOf(objects, 'starter-b');
    expect(flags).toMatchObject({
      shard: 'b',
      'enable-packages': false,
      'listener-service': 'pawl-listener-b.kcp-system:8082',
    });
    expect(() => validateFlags({ ...flags, 'oci-registry-host': 'r.invalid' })).not.toThrow();
    const { spec } = find(objects, 'Deployment', 'pawl-starter-b');
    expect(find(objects, 'Service', 'pawl-listener-b').spec.selector).toEqual(spec.selector.matchLabels);
  });

  test('beside Lifecycle Manager, nothing asks for its Lease or replaces its Watcher', async () => {
    const objects = await render({ shards: ['a'], defaultShard: false });
    const named = objects.filter(({ kind }) => ['Deployment', 'Watcher'].includes(kind));
    expect(named.map(({ metadata }) => metadata.name).sort()).toEqual(['pawl-starter-a', 'pawl-worker-a']);
    expect((await template({ defaultShard: false })).stderr).toContain('give shards');
  });
});

describe.concurrent('rights', () => {
  /** One line for each verb that is granted on a resource, and where. */
  const rightsIn = (objects) =>
    objects
      .filter(({ roleRef }) => roleRef)
      .flatMap(({ metadata: { namespace }, roleRef }) =>
        objects
          .find(
            ({ kind, metadata }) =>
              kind === roleRef.kind &&
              metadata.name === roleRef.name &&
              (kind === 'ClusterRole' || metadata.namespace === namespace),
          )
          .rules.flatMap(({ apiGroups, resources, verbs, resourceNames = [] }) =>
            apiGroups.flatMap((group) =>
              resources.flatMap((resource) =>
                verbs.map((verb) =>
                  [namespace ?? '*', verb, `${resource}.${group}`, ...resourceNames].join(' '),
                ),
              ),
            ),
          ),
      );
  const sorted = (objects) => [...new Set(rightsIn(objects))].sort();
  const shoots = { enabled: true, seedName: 'a' };

  test.each([
    ['Kymas alone', {}],
    ['the watcher and cert-manager', withWatcher({})],
    ["the watcher and Gardener's issuer", withWatcher({ certManagement: 'cert.gardener.cloud/v1alpha1' })],
    ['the watcher and no issuer', withWatcher({ certManagement: 'builtin' })],
    ['shoots', { shoots }],
    ['a seed elsewhere', { shoots: { ...shoots, seedKubeconfigSecret: { name: 'seed-a' } } }],
    ['packages', { packages: { enabled: true, namespace: 'providers' } }],
    ['webhook wiring', { webhookWiring: { enabled: true, namespaces: ['guarded'] } }],
  ])("for %s they are those that `pawl rights` gives the pods' flags", async (_feature, values) => {
    const objects = await render({ watcher: { enabled: false }, ...values });
    const flags = parseFlags(containerOf(objects, 'worker').args.slice(1));
    const grants = await grantsToRun({
      flags,
      leaseNamespace: flags['leader-election-namespace'],
      wiringNamespaces: values.webhookWiring?.namespaces,
    });
    expect(sorted(objects)).toEqual(sorted(rbacObjects(grants, { namespace: 'kcp-system', name: 'pawl' })));
  });

  test('with rollouts off, only the rights to Rollouts go', async () => {
    const [on, off] = [sorted(await render({})), sorted(await render({ rollouts: { enabled: false } }))];
    expect(off).not.toEqual(on);
    expect(off).toEqual(on.filter((right) => !right.endsWith(' rollouts.pawl.dev')));
  });

  test('a seed elsewhere brings its kubeconfig, and no rights here', async () => {
    const objects = await render({ shoots: { ...shoots, seedKubeconfigSecret: { name: 'seed-a' } } });
    expect(find(objects, 'ClusterRole', 'pawl-garden')).toBeDefined();
    expect(find(objects, 'ClusterRole', 'pawl-seed')).toBeUndefined();
    const { args, volumeMounts } = containerOf(objects, 'worker');
    expect(args).toContain(`--seed-kubeconfig=${volumeMounts[0].mountPath}/kubeconfig`);
  });

  test('whoever brings an account and rights gets neither', async () => {
    const objects = await render({
      ...{ rbac: { create: false }, serviceAccount: { create: false, name: 'mine' } },
      flags: { 'is-kyma-managed': false },
    });
    expect(objects.filter(({ kind }) => /Role|Account/.test(kind))).toEqual([]);
    expect(find(objects, 'Deployment', 'pawl-worker').spec.template.spec.serviceAccountName).toBe('mine');
  });
});

test.concurrent('it passes helm lint, and names this version of the image', async () => {
  await succeeding(helm(['lint', '--strict', chart], least));
  expect(containerOf(await render({}), 'worker').image).toBe(`${least.image.repository}:${version}`);
});

test.concurrent('both roles get the same flags, and Pawl reads them as they were meant', async () => {
  const objects = await render({
    flags: { 'k8s-client-burst': 20_000_000, pprof: true, 'task-queue': 'a: "b" #c' },
  });
  const [[, ...worker], [, ...starter]] = ['worker', 'starter'].map(
    (role) => containerOf(objects, role).args,
  );
  expect(starter).toEqual(worker);
  const flags = parseFlags(worker);
  validateFlags(flags);
  expect([flags['k8s-client-burst'], flags.pprof, flags['task-queue']]).toEqual([
    20_000_000,
    true,
    'a: "b" #c',
  ]);
});

test.concurrent.each([
  { why: 'no port without the validator', enabled: false, want: [undefined, undefined] },
  { why: "the validator's port, on starters alone", enabled: true, want: ['9443', undefined] },
  { why: "it beside the user's own", enabled: true, given: '80, 81', want: ['80,81,9443', '80, 81'] },
])("Istio's sidecar leaves out $why", async ({ enabled, given, want }) => {
  const key = 'traffic.sidecar.istio.io/excludeInboundPorts';
  const pod = { annotations: { [key]: given } };
  const objects = await render({ webhookWiring: { enabled }, validator: { enabled }, pod });
  const excluded = (role) =>
    find(objects, 'Deployment', `pawl-${role}`).spec.template.metadata.annotations[key];
  expect(['starter', 'worker'].map(excluded)).toEqual(want);
});

test.concurrent.each([
  [
    'that believes a header admits only the gateway',
    {},
    [{ podSelector: { matchLabels: { istio: 'ingressgateway' } } }],
  ],
  ['that ends mutual TLS admits anybody', { mtls: true, address: 'pawl.example.com:443' }, undefined],
])('a listener %s', async (_what, listener, from) => {
  const objects = await render(withWatcher({ listener }));
  const [{ targetPort }] = find(objects, 'Service', 'pawl-listener').spec.ports;
  const { containerPort } = containerOf(objects, 'starter').ports.find(({ name }) => name === targetPort);
  const { ingress } = find(objects, 'NetworkPolicy', 'pawl-ingress').spec;
  const rules = ingress.filter(({ ports }) => ports.some(({ port }) => port === containerPort));
  expect(rules.map((rule) => rule.from)).toMatchObject([from]);
});

test.concurrent(
  'it hands on the alerts and the dashboard as they are, and has every pod scraped',
  async () => {
    const [alerts, dashboard] = ['alerts.yaml', 'dashboard.json'].map((file) => `deploy/monitoring/${file}`);
    const objects = await render(
      { metrics: { serviceMonitor: { enabled: true } } },
      `--set-file=metrics.alerts=${alerts},metrics.dashboard=${dashboard}`,
    );
    expect([find(objects, 'PrometheusRule', 'pawl').spec]).toEqual(parseYaml(readFileSync(alerts, 'utf8')));
    expect(find(objects, 'ConfigMap', 'pawl-dashboard').data['pawl.json']).toBe(
      readFileSync(dashboard, 'utf8'),
    );

    const { selector, endpoints } = find(objects, 'ServiceMonitor', 'pawl').spec;
    const service = find(objects, 'Service', 'pawl-metrics');
    expect(service).toMatchObject({
      metadata: { labels: selector.matchLabels },
      spec: { ports: [{ name: endpoints[0].port }] },
    });
    for (const { spec } of objects.filter(({ kind }) => kind === 'Deployment'))
      expect(spec.template.metadata.labels).toMatchObject(service.spec.selector);
  },
);

test.concurrent.each([
  ['a misspelt value', { shoot: { enabled: true } }, 'shoot'],
  ['no image', { image: {} }, 'give image.repository'],
  ['no Temporal', { temporal: {} }, 'give temporal.address'],
  ['a URL for Temporal', { temporal: { address: 'https://temporal.example.com' } }, 'not match pattern'],
  ['a tag that YAML reads as a number', { watcher: { imageTag: 2.1 } }, 'imageTag'],
  [
    'a flag that would go without its rights',
    { flags: { 'enable-shoots': true } },
    'the chart sets this flag',
  ],
  ['a flag that needs other rights', { flags: { 'in-kcp-mode': false } }, 'rbac.create=false'],
  ['shoots without a seed', { shoots: { enabled: true } }, 'needs shoots.seedName'],
  ['a validator that nothing wires', { validator: { enabled: true } }, 'needs webhookWiring.enabled'],
  ['an empty list, which would admit everybody', { networkPolicy: { gateway: [] } }, 'gateway'],
  [
    'a trusting listener in public',
    withWatcher({ listener: { service: { type: 'LoadBalancer' } } }),
    'must be a ClusterIP',
  ],
  ["a file's name in place of its text", { metrics: { alerts: 'alerts.yaml' } }, '--set-file'],
])('it refuses %s', async (_what, values, message) => {
  expect(await template(values)).toMatchObject({ code: 1, stderr: expect.stringContaining(message) });
});
