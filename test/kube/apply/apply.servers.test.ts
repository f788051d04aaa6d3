import { once } from 'node:events';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { accessFromText } from '../../../src/kube/access.js';
import {
  applyInStages,
  checkAll,
  deleteInWaves,
  normalize,
  Refusals,
} from '../../../src/kube/apply/index.js';
import { relaxedAnnotation } from '../../../src/kube/apply/own-webhooks.js';
import { connect } from '../../../src/kube/client.js';
import { addFinalizers, removeFinalizers } from '../../../src/kube/edits.js';
import type { KubeClient } from '../../../src/kube/types.js';
import { createAuthority, issue } from '../../../src/pki/index.js';
import { eventually, startWorld, type World } from '../../support/index.js';
import { configMapOf, deploymentOf, namespaceOf, objectOf, widgetCrd, widgetOf } from '../objects.js';
import { failureOf } from '../stand-in-server.js';

const manager = 'test';
const rbac = 'rbac.authorization.k8s.io';
let world: World;
let client: KubeClient;
let webhookServer: https.Server;
let caBundle: string;

/** A stand-in webhook whose path says how it behaves: /deny, /hang or /dead. */
async function startWebhook() {
  const authority = await createAuthority({ commonName: 'ca', lifetimeMs: 86_400_000 });
  const { certificate, key } = await issue(authority, { ips: ['127.0.0.1'], lifetimeMs: 86_400_000 });
  caBundle = Buffer.from(authority.certificate).toString('base64');
  webhookServer = https.createServer({ cert: certificate, key }, async (request, response) => {
    if (request.url.startsWith('/dead')) return request.socket.destroy();
    if (request.url.startsWith('/hang')) return;
    const { apiVersion, kind, request: asked } = await json(request);
    const verdict = { uid: asked.uid, allowed: false, status: { message: 'not today' } };
    response
      .setHeader('content-type', 'application/json')
      .end(JSON.stringify({ apiVersion, kind, response: verdict }));
  });
  await once(webhookServer.listen(0, '127.0.0.1'), 'listening');
}

beforeAll(async () => {
  [world] = await Promise.all([startWorld({ runtimes: 0, temporal: false, crds: 'none' }), startWebhook()]);
  client = world.controlPlane.client;
});
afterAll(async () => {
  webhookServer?.close().closeAllConnections();
  await world?.stop();
});

const clientConfig = (path) => ({
  caBundle,
  url: `https://127.0.0.1:${(webhookServer.address() as AddressInfo).port}/${path}`,
});

/** Intercepts the Deployments of one namespace. Its failure policy is the default, Fail. */
const webhookOf = (namespace, behaviour, { kind = 'Validating', ...fields } = {}) =>
  objectOf('admissionregistration.k8s.io/v1', `${kind}WebhookConfiguration`, namespace, undefined, {
    webhooks: [
      {
        name: `${namespace}.example.com`,
        admissionReviewVersions: ['v1'],
        sideEffects: 'None',
        clientConfig: clientConfig(behaviour),
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': namespace } },
        rules: [{ apiGroups: ['apps'], apiVersions: ['*'], resources: ['deployments'], operations: ['*'] }],
        ...fields,
      },
    ],
  });

async function install(objects, options = {}, through = client) {
  return applyInStages(through, objects, { manager, ...options });
}

const imageIn = async (namespace) =>
  (await client.get(deploymentOf(namespace, ''))).spec.template.spec.containers[0].image;
const present = async (objects) => (await Promise.all(objects.map((each) => client.get(each)))).map(Boolean);

test.concurrent('normalize settles namespaces, duplicates and fields that are not ours', async () => {
  const given = [
    { ...configMapOf('one', undefined, { first: 'yes' }), status: {} },
    configMapOf('one', 'default', { first: 'no' }),
    objectOf(`${rbac}/v1`, 'ClusterRole', 'all', 'stray', { aggregationRule: {}, rules: [] }),
    objectOf('v1', 'Secret', 'one', 'own', { data: { a: 'b2xk', b: 'b2xk' }, stringData: { a: 'new' } }),
    objectOf('unknown.example.com/v1', 'Thing', 'one'),
    objectOf('scope.example.com/v1', 'Widget', 'one'),
    widgetCrd('scope.example.com'),
  ];
  Object.assign(given[0].metadata, { uid: '1', resourceVersion: '1', creationTimestamp: null });
  const before = structuredClone(given);
  expect(await normalize(client, given)).toEqual([
    configMapOf('one', 'default', { first: 'yes' }),
    objectOf(`${rbac}/v1`, 'ClusterRole', 'all', undefined, { aggregationRule: {} }),
    objectOf('v1', 'Secret', 'one', 'own', { data: { a: 'bmV3', b: 'b2xk' } }),
    given[4],
    objectOf('scope.example.com/v1', 'Widget', 'one', 'default'),
    given[6],
  ]);
  expect(given).toEqual(before);
});

describe.concurrent('applying', () => {
  test('a set in the worst order installs in stages, and again without a change', async () => {
    const objects = [
      webhookOf('order', 'dead'),
      objectOf('v1', 'Pod', 'urgent', 'order', {
        spec: { priorityClassName: 'order', containers: [{ name: 'a', image: 'a' }] },
      }),
      deploymentOf('order', 'v1'),
      widgetOf('order.example.com', 'one', { size: 1 }),
      objectOf('scheduling.k8s.io/v1', 'PriorityClass', 'order', undefined, { value: 1 }),
      widgetCrd('order.example.com'),
      namespaceOf('order'),
    ];
    const stages = [];
    const replies = await install(objects, {
      beforeStage: async () => void stages.push((await present(objects)).map(Number).join('')),
    });
    expect(replies).toMatchObject(objects);
    expect(stages).toEqual(['0000000', '0000011', '0011111', '0111111']);

    // The stand-in kubelet writes the workloads' status, so only the objects beside them hold still.
    expect((await install(objects)).slice(3, 5)).toEqual(replies.slice(3, 5));
  });

  test('a bad upgrade reports every refusal at once and touches nothing', async () => {
    const foundations = [namespaceOf('bad'), widgetCrd('bad.example.com')];
    await install([...foundations, deploymentOf('bad', 'v1')]);
    const error = await failureOf(
      install([
        ...foundations,
        deploymentOf('bad', 'v2'),
        configMapOf('Bad_Name', 'bad'),
        configMapOf('mistyped', 'bad', { count: 1 }),
        configMapOf('homeless', 'no-such-namespace'),
        widgetOf('bad.example.com', 'undeclared', { colour: 1 }),
        objectOf('unknown.example.com/v1', 'Thing', 'unknown'),
      ]),
    );
    expect(error.errorClass).toBe('Refused');
    expect(error.message).toMatch(
      /^5 objects refused: .*Bad_Name.*mistyped.*homeless.*Thing unknown.*undeclared/,
    );
    expect(await imageIn('bad')).toBe('v1');
  });

  test('an object may use a field that its CRD gains in the same release', async () => {
    await install([widgetCrd('grow.example.com'), widgetOf('grow.example.com', 'one', { size: 1 })]);
    const next = [
      widgetCrd('grow.example.com', { fields: ['size', 'colour'] }),
      widgetOf('grow.example.com', 'one', { colour: 2 }),
    ];
    expect((await install(next))[1].spec).toEqual({ colour: 2 });
  });

  test('what is refused after the first stage stops the rest, on a second attempt too', async () => {
    await install([namespaceOf('late'), deploymentOf('late', 'v1')]);
    const next = [
      widgetCrd('late.example.com'),
      namespaceOf('late-new'),
      deploymentOf('late', 'v2'),
      widgetOf('late.example.com', 'one', { size: 'large' }),
      configMapOf('Bad_Name', 'late-new'),
    ];
    await checkAll(client, next, { manager });
    for (let attempt = 0; attempt < 2; attempt++) {
      expect((await failureOf(applyInStages(client, next, { manager }))).message).toMatch(
        /^2 objects refused/,
      );
    }
    expect(await imageIn('late')).toBe('v1');
  });

  test('a clash of CRD names is reported, and clears when the names are mended', async () => {
    await install([widgetCrd('clash.example.com')]);
    const error = await failureOf(install([widgetCrd('clash.example.com', { plural: 'gadgets' })]));
    expect([error.errorClass, error.message]).toEqual(['Refused', expect.stringContaining('already in use')]);
    await install([
      widgetCrd('clash.example.com', {
        plural: 'gadgets',
        spec: { names: { kind: 'Gadget', listKind: 'GadgetList', singular: 'gadget', plural: 'gadgets' } },
      }),
    ]);
    expect(await client.list({ apiVersion: 'clash.example.com/v1', kind: 'Gadget' })).toEqual([]);
  });

  test('a keyed digest of the content is stamped on the object, and not on its pods', async () => {
    await install([namespaceOf('stamp')]);
    const stampOf = async (image, digestKey) => {
      const [live] = await install([deploymentOf('stamp', image)], { digestKey });
      expect(live.spec.template.metadata.annotations).toBeUndefined();
      return live.metadata.annotations['pawl.dev/content'];
    };
    const first = await stampOf('v1', 'a');
    expect(new Set([first, await stampOf('v2', 'a'), await stampOf('v1', 'b')]).size).toBe(3);
    expect(await stampOf('v1', 'a')).toBe(first);
  });

  test('the text of many refusals is bounded and counts them all', () => {
    const refusals = new Refusals();
    for (let index = 0; index < 1000; index++) refusals.add(configMapOf(`item-${index}`), 'no. '.repeat(200));
    expect(() => refusals.throwIfAny()).toThrow(/^1000 objects refused: .{1,4100}; and 980 more$/);
  });
});

describe.concurrent('webhooks', () => {
  /** Installs v1 and waits until the API server has begun to call the webhook. */
  async function installBehind(webhook) {
    const namespace = webhook.metadata.name;
    await install([namespaceOf(namespace), deploymentOf(namespace, 'v1'), webhook]);
    await eventually(() =>
      failureOf(client.apply(deploymentOf(namespace, 'probe'), { manager, dryRun: true })),
    );
    return deploymentOf(namespace, 'v2');
  }

  async function expectAsShipped(webhook) {
    const live = await client.get(webhook);
    expect(live.webhooks).toMatchObject([{ failurePolicy: 'Fail', ...webhook.webhooks[0] }]);
    expect(live.metadata.annotations).toBeUndefined();
  }

  test.each([
    { name: 'dead', behaviour: 'dead', fields: {} },
    { name: 'mutating', behaviour: 'dead', fields: { kind: 'Mutating', failurePolicy: 'Fail' } },
    { name: 'hanging', behaviour: 'hang', fields: { timeoutSeconds: 1 } },
  ])(
    "the set's own $name webhook does not veto its fix, and ends as shipped",
    async ({ name, behaviour, fields }) => {
      const webhook = webhookOf(name, behaviour, fields);
      await install([await installBehind(webhook), webhook]);
      expect(await imageIn(name)).toBe('v2');
      await expectAsShipped(webhook);
    },
  );

  test("a dead webhook vetoes unless it is named as the previous release's", async () => {
    const webhook = webhookOf('previous', 'dead');
    const fix = await installBehind(webhook);
    const error = await failureOf(install([fix]));
    expect([error.errorClass, error.message]).toEqual([
      'Refused',
      expect.stringContaining('previous.example.com'),
    ]);
    await install([fix], { ownWebhooks: [webhook] });
    expect(await imageIn('previous')).toBe('v2');
    await expectAsShipped(webhook);
  });

  test("a denial by the set's own webhook stands", async () => {
    const webhook = webhookOf('denying', 'deny');
    const next = [await installBehind(webhook), webhook];
    for (const attempt of [checkAll, applyInStages]) {
      expect((await failureOf(attempt(client, next, { manager }))).message).toMatch(
        /^1 object refused.*not today/,
      );
    }
    expect(await imageIn('denying')).toBe('v1');
  });

  test('a run that dies while the webhook is relaxed is mended by the next', async () => {
    const webhook = webhookOf('crash', 'dead');
    const next = [await installBehind(webhook), webhook];
    const death = new AbortController();
    const dying = connect(accessFromText(world.controlPlane.kubeconfig), {
      signal: () => death.signal,
      observe: ({ method, code }) => method === 'PATCH' && code === 200 && death.abort(new Error('died')),
    });
    await failureOf(applyInStages(dying, next, { manager, checked: true }));
    await dying.close();
    expect(await client.get(webhook)).toMatchObject({
      metadata: { annotations: { [relaxedAnnotation]: 'crash.example.com' } },
      webhooks: [{ failurePolicy: 'Ignore' }],
    });
    await install(next);
    expect(await imageIn('crash')).toBe('v2');
    await expectAsShipped(webhook);
  });

  test('a dead conversion webhook does not keep its own workload from being applied', async () => {
    const conversion = {
      strategy: 'Webhook',
      webhook: { conversionReviewVersions: ['v1'], clientConfig: clientConfig('dead') },
    };
    const objects = [
      widgetCrd('convert.example.com', { versions: ['v2', 'v1'], spec: { conversion } }),
      namespaceOf('convert'),
      widgetOf('convert.example.com', 'one', { size: 1 }),
      deploymentOf('convert', 'v1'),
    ];
    expect((await failureOf(install(objects))).message).toContain('conversion webhook');
    expect(await imageIn('convert')).toBe('v1');
    await checkAll(client, objects, { manager });
  });
});

describe.concurrent('deleting', () => {
  const deleteAll = (ids, options?) =>
    eventually(async () => expect((await deleteInWaves(client, ids, options)).left).toEqual([]));

  test('the operator stays until its custom resources have gone, and its webhook goes before it', async () => {
    await install([namespaceOf('waves')]);
    const widget = widgetOf('waves.example.com', 'one');
    const webhook = webhookOf('waves', 'dead');
    const settings = configMapOf('settings', 'waves');
    const objects = [deploymentOf('waves', 'v1'), widgetCrd('waves.example.com'), settings, webhook, widget];
    await install(objects);
    for (const held of [widget, settings])
      await addFinalizers(client, held, ['example.com/operator'], manager);

    expect((await deleteInWaves(client, objects)).left).toHaveLength(5);
    expect(await present(objects)).toEqual([true, true, true, true, true]);
    await removeFinalizers(client, widget, 'all', manager);
    expect((await deleteInWaves(client, objects)).left).toEqual([settings, objects[0], objects[1]]);
    expect(await present(objects)).toEqual([true, true, true, false, false]);
    await removeFinalizers(client, settings, 'all', manager);
    await deleteAll(objects);
    expect(await present(objects)).not.toContain(true);
  });

  test('an object is found at another version, an unknown kind is done, and a spared one stays', async () => {
    const widget = widgetOf('moved.example.com', 'one');
    const shared = configMapOf('shared', 'default');
    await install([widgetCrd('moved.example.com'), widget, shared]);
    const ids = [
      { ...widget, apiVersion: 'moved.example.com/v1alpha1' },
      widgetOf('never.example.com', 'one'),
      shared,
    ];
    const spare = ({ metadata }) => metadata.name === 'shared';
    expect(await deleteInWaves(client, ids, { spare })).toEqual({ left: [], kept: [] });
    expect(await present([widget, shared])).toEqual([false, true]);
  });
});
