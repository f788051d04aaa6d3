import { describe, expect, test } from 'vitest';
import { previewApply } from '../../../../../src/cli/plan/objects.js';
import { fingerprintOf } from '../../../../../src/lib/kube/fingerprint.js';
import { normalize } from '../../../../../src/lib/kube/apply/index.js';
import { createAuthority } from '../../../../../src/lib/pki/index.js';
import { configMapOf, deploymentOf, namespaceOf, objectOf, widgetCrd } from '../../../../support/objects.js';
import {
  annotated,
  caBundle,
  client,
  clientConfig,
  install,
  labelled,
  manager,
  refusedWhole,
  webhookOf,
  world,
} from './setup.js';

async function kubectlApply(...items) {
  const input = JSON.stringify({ apiVersion: 'v1', kind: 'List', items });
  expect(await world.kubectl(world.controlPlane, ['apply', '-f', '-'], { input })).toMatchObject({ code: 0 });
}

const withContainer = (namespace, fields) => {
  const deployment = deploymentOf(namespace, 'v1');
  Object.assign(deployment.spec.template.spec.containers[0], fields);
  return deployment;
};

/** What the sweep would see. */
const expectNoDrift = async (reply) =>
  expect(fingerprintOf(await client.get(reply), manager)).toBe(fingerprintOf(reply, manager));

describe.concurrent('objects made by kubectl apply', () => {
  test('a field goes when the next release drops it, and nothing changes before', async () => {
    const env = [
      { name: 'A', value: '1' },
      { name: 'B', value: '2' },
    ];
    await kubectlApply(namespaceOf('adopted'), withContainer('adopted', { env }));
    const before = await client.get(deploymentOf('adopted', ''));
    const [adopted] = await install([withContainer('adopted', { env })]);
    expect(adopted.spec).toEqual(before.spec);
    await expectNoDrift(adopted);
    const [next] = await install([withContainer('adopted', { env: env.slice(1) })]);
    expect(next.spec.template.spec.containers[0].env).toEqual(env.slice(1));
  });

  test("a field that the first release lacks goes too, but not another manager's or a mark that keeps it", async () => {
    const keep = { 'helm.sh/resource-policy': 'keep' };
    await kubectlApply(annotated(configMapOf('adopted', 'default', { a: '1', old: '1' }), keep));
    const shipped = configMapOf('adopted', 'default', { a: '2' });
    await client.patch(shipped, { data: { theirs: '1' } }, { manager: 'user' });
    expect((await previewApply(client, [shipped], { manager }))[0].diff).toMatch(/^- +old:/m);
    const [live] = await install([shipped]);
    expect(live.data).toEqual({ a: '2', theirs: '1' });
    expect(live.metadata.annotations).toMatchObject(keep);
  });

  test.each([
    {
      name: 'port',
      first: { ports: [{ name: 'web', containerPort: 80 }] },
      next: { ports: [{ name: 'web', containerPort: 81 }] },
    },
    {
      name: 'probe',
      first: { livenessProbe: { tcpSocket: { port: 80 } } },
      next: { livenessProbe: { exec: { command: ['true'] } } },
    },
  ])('an old $name does not contradict the new one', async ({ name, first, next }) => {
    await kubectlApply(namespaceOf(name), withContainer(name, first));
    expect((await install([withContainer(name, next)]))[0]).toMatchObject(withContainer(name, next));
  });

  test("a namespace's labels and a claim's storage class stay, unless a release drops them", async () => {
    const claimOf = (more) =>
      objectOf('v1', 'PersistentVolumeClaim', 'data', 'prepared', {
        spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } }, ...more },
      });
    await kubectlApply(
      labelled(namespaceOf('prepared'), { theirs: '1', ours: '1' }),
      claimOf({ storageClassName: 'fast' }),
    );
    const [, claim] = await install([labelled(namespaceOf('prepared'), { ours: '1' }), claimOf({})]);
    expect(claim.spec.storageClassName).toBe('fast');
    const [namespace] = await install([namespaceOf('prepared')]);
    expect(Object.keys(namespace.metadata.labels)).toEqual(['kubernetes.io/metadata.name', 'theirs']);
  });

  test('what kubectl adds later stays, and so does all of it on a shared object', async () => {
    const [later, shared] = ['added-to', 'shared-with'].map((name) =>
      configMapOf(name, 'default', { a: '1' }),
    );
    await install([later]);
    await kubectlApply(...[later, shared].map((each) => ({ ...each, data: { a: '1', theirs: '1' } })));
    const replies = [
      ...(await install([later], { digestKey: 'key' })),
      ...(await install([shared], { shared: true })),
    ];
    expect(replies.map(({ data }) => data.theirs)).toEqual(['1', '1']);
  });
});

describe.concurrent('autoscaled workloads', () => {
  const autoscalerOf = (namespace) =>
    objectOf('autoscaling/v2', 'HorizontalPodAutoscaler', 'scaler', namespace, {
      spec: {
        scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'manager' },
        maxReplicas: 9,
      },
    });
  const scale = (namespace, replicas) =>
    client.patch(
      deploymentOf(namespace, ''),
      { spec: { replicas } },
      { manager: 'kube-controller-manager', subresource: 'scale' },
    );
  const countAfter = async (objects, options?) => (await install(objects, options))[0].spec.replicas;

  test('a shipped autoscaler has the count, through repairs and upgrades, until it departs', async () => {
    const releaseOf = (image, replicas) => [
      deploymentOf('scaled', image, { replicas }),
      autoscalerOf('scaled'),
      namespaceOf('scaled'),
    ];
    const [first] = await install(releaseOf('v1', 2));
    expect(first.spec.replicas).toBe(2);
    expect(await countAfter(releaseOf('v1', 2))).toBe(2);
    await scale('scaled', 3);
    await expectNoDrift(first);
    expect(await previewApply(client, releaseOf('v1', 2), { manager })).toEqual([]);
    expect([await countAfter(releaseOf('v1', 2)), await countAfter(releaseOf('v2', 1))]).toEqual([3, 3]);
    expect(await countAfter(releaseOf('v3', 1).slice(0, 1), { departing: [autoscalerOf('scaled')] })).toBe(1);
  });

  test("a user's autoscaler has the count, and without one a changed count is repaired", async () => {
    const release = [deploymentOf('users', 'v1', { replicas: 1 }), namespaceOf('users')];
    await install(release);
    await scale('users', 4);
    expect(await countAfter(release)).toBe(1);
    await client.create(autoscalerOf('users'), { manager: 'user' });
    await scale('users', 4);
    const [repaired] = await install(release);
    expect(repaired.spec.replicas).toBe(4);
    await scale('users', 5);
    await expectNoDrift(repaired);
  });

  test('a release that trades its count for an autoscaler does not fall back to one replica', async () => {
    await install([deploymentOf('traded', 'v1', { replicas: 4 }), namespaceOf('traded')]);
    const next = [deploymentOf('traded', 'v2'), autoscalerOf('traded')];
    expect([await countAfter(next), await countAfter(next)]).toEqual([4, 4]);
  });
});

describe.concurrent('CA bundles', () => {
  const hookWith = (name, bundle) =>
    webhookOf(name, 'deny', { clientConfig: { ...clientConfig('deny'), caBundle: bundle } });
  const inject = (id, path, value, by = 'injector') =>
    client.patch(id, [{ op: 'add', path: `${path}/caBundle`, value }], { manager: by });
  const converting = (bundle) => ({
    conversion: {
      strategy: 'Webhook',
      webhook: {
        conversionReviewVersions: ['v1'],
        clientConfig: { ...clientConfig('dead'), caBundle: bundle },
      },
    },
  });
  const apiServiceOf = (bundle) =>
    objectOf('apiregistration.k8s.io/v1', 'APIService', 'v1.injected.example.com', undefined, {
      spec: {
        group: 'injected.example.com',
        version: 'v1',
        groupPriorityMinimum: 1,
        versionPriority: 1,
        service: { namespace: 'default', name: 'absent' },
        caBundle: bundle,
      },
    });

  test.each([
    {
      why: 'a webhook',
      objectWith: (bundle) => hookWith('injected', bundle),
      placeholder: 'Cg==',
      path: '/webhooks/0/clientConfig',
    },
    {
      why: 'a webhook with an empty one',
      objectWith: (bundle) => hookWith('empty', bundle),
      placeholder: '',
      path: '/webhooks/0/clientConfig',
    },
    {
      why: 'a conversion',
      objectWith: (bundle) => widgetCrd('conversion.example.com', { spec: converting(bundle) }),
      placeholder: 'Cg==',
      path: '/spec/conversion/webhook/clientConfig',
    },
    { why: 'an APIService', objectWith: apiServiceOf, placeholder: 'Cg==', path: '/spec' },
  ])('the injected bundle of $why stays, and is no drift', async ({ objectWith, placeholder, path }) => {
    const [first] = await install([objectWith(placeholder)]);
    await inject(first, path, caBundle);
    await expectNoDrift(first);
    expect((await install([labelled(objectWith(placeholder), { version: '2' })]))[0]).toMatchObject(
      objectWith(caBundle),
    );
    await client.delete(first);
  });

  test("a shipped certificate is put back, unless it is not the caller's and a controller replaced it", async () => {
    const authority = await createAuthority({ commonName: 'other', lifetimeMs: 86_400_000 });
    const other = Buffer.from(authority.certificate).toString('base64');
    const shipped = hookWith('certified', caBundle);
    await install([shipped]);
    const bundleAfter = async (by, options) => {
      await inject(shipped, '/webhooks/0/clientConfig', other, by);
      return (await install([shipped], options))[0].webhooks[0].clientConfig.caBundle;
    };
    expect(await bundleAfter('operator', {})).toBe(caBundle);
    expect(await bundleAfter('kubectl-edit', { yieldToInjectors: true })).toBe(caBundle);
    expect(await bundleAfter('operator', { yieldToInjectors: true })).toBe(other);
  });

  test('an injected bundle does not keep a release from giving up its webhooks', async () => {
    const [crd, hook] = await install([
      widgetCrd('given-up.example.com', { spec: converting('') }),
      hookWith('given-up', 'Cg=='),
    ]);
    await inject(crd, '/spec/conversion/webhook/clientConfig', caBundle);
    await inject(hook, '/webhooks/0/clientConfig', caBundle);
    const renamed = webhookOf('given-up', 'deny', { name: 'renamed.example.com' });
    const next = [widgetCrd('given-up.example.com', { spec: { conversion: { strategy: 'None' } } }), renamed];
    expect(await install(next)).toMatchObject(next);
  });

  test('an established CRD can gain a conversion whose bundle is yet to be injected', async () => {
    await install([widgetCrd('gained.example.com')]);
    const [crd] = await install([widgetCrd('gained.example.com', { spec: converting('Cg==') })]);
    expect(crd.spec.conversion.strategy).toBe('Webhook');
  });

  test('an injected bundle goes with a conversion that the release leaves out', async () => {
    const [crd] = await install([widgetCrd('left-out.example.com', { spec: converting('') })]);
    await inject(crd, '/spec/conversion/webhook/clientConfig', caBundle);
    expect((await install([widgetCrd('left-out.example.com')]))[0].spec.conversion).toEqual({
      strategy: 'None',
    });
  });
});

describe.concurrent('fields that are set once', () => {
  const setOnce = (object, fields) => annotated(object, { 'pawl.dev/set-once': fields });

  test('they keep their first value, then whatever others write, and are set again if removed', async () => {
    const secretOf = (value) =>
      normalize(client, [
        setOnce(
          objectOf('v1', 'Secret', 'once', 'default', {
            stringData: { token: value, 'tls.key': value, plain: value },
          }),
          'stringData.token,\n data["tls.key"]',
        ),
      ]);
    const valuesAfter = async (value) => {
      const [{ data }] = await install(await secretOf(value));
      return [data.token, data['tls.key'], data.plain].map(atob).join();
    };
    const [first] = await install(await secretOf('1'));
    expect(await valuesAfter('2')).toBe('1,1,2');
    await client.patch(first, { data: { token: btoa('theirs') } }, { manager: 'operator' });
    await expectNoDrift(first);
    expect(await valuesAfter('3')).toBe('theirs,1,3');
    await client.patch(first, { data: { token: null } }, { manager: 'operator' });
    expect(await valuesAfter('4')).toBe('4,1,4');
  });

  test('a whole map in a list item stays, also if the annotation comes with a later release', async () => {
    const sized = (cpu) => withContainer('sized', { resources: { requests: { cpu, memory: '1Mi' } } });
    const fields = 'spec.template.spec.containers[name=manager].resources';
    const requestsAfter = async (object) =>
      (await install([object]))[0].spec.template.spec.containers[0].resources.requests;
    await install([namespaceOf('sized'), sized('1')]);
    const [reply] = await install([setOnce(sized('2'), fields)]);
    expect(await requestsAfter(setOnce(sized('2'), fields))).toEqual({ cpu: '1', memory: '1Mi' });
    await client.patch(
      reply,
      [{ op: 'add', path: '/spec/template/spec/containers/0/resources/requests/cpu', value: '3' }],
      { manager: 'sizer' },
    );
    await expectNoDrift(reply);
    expect(await requestsAfter(setOnce(sized('2'), fields))).toEqual({ cpu: '3', memory: '1Mi' });
    expect(await requestsAfter(sized('2'))).toEqual({ cpu: '2', memory: '1Mi' });
  });

  test('a field inside a list that is owned as a whole stays too', async () => {
    const tolerating = (value, key) => {
      const deployment = deploymentOf('atomic', 'v1');
      deployment.spec.template.spec.tolerations = [{ key: 'a', value }, { key }];
      return setOnce(deployment, 'spec.template.spec.tolerations[key=a].value');
    };
    await install([namespaceOf('atomic'), tolerating('1', 'b')]);
    const [live] = await install([tolerating('2', 'c')]);
    expect(live.spec.template.spec.tolerations).toEqual([{ key: 'a', value: '1' }, { key: 'c' }]);
  });

  test.each(['', 'data..a', 'data[', '/data/a', 'data.typo', 'data[0]', 'metadata.name', 'kind', true])(
    'the value %j is refused',
    async (fields) => {
      const object = setOnce(configMapOf('malformed', 'default', { a: '1' }), fields);
      expect(await refusedWhole([object])).toContain('its annotation pawl.dev/set-once');
    },
  );
});
