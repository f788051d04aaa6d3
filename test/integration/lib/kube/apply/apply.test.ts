import { describe, expect, test } from 'vitest';
import { deleteInWaves, normalize, Refusals } from '../../../../../src/lib/kube/apply/index.js';
import { addFinalizers, removeFinalizers } from '../../../../../src/lib/kube/edits.js';
import { eventually } from '../../../../support/index.js';
import {
  configMapOf,
  deploymentOf,
  namespaceOf,
  objectOf,
  widgetCrd,
  widgetOf,
} from '../../../../support/objects.js';
import { failureOf } from '../../../../support/stand-in-server.js';
import './checking.js';
import './delivering.js';
import './other-writers.js';
import './own-webhooks.js';
import {
  client,
  imageIn,
  install,
  manager,
  present,
  rbac,
  refusedWhole,
  requestsOf,
  webhookOf,
} from './setup.js';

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
    expect(stages).toEqual(['0000000', '0000001', '0000011', '0011111', '0111111']);

    // The set's own webhook is set aside for each apply, and the server writes a new CRD's status.
    expect((await install(objects)).slice(1, 5)).toEqual(replies.slice(1, 5));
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

  test('an ordinary upgrade costs a dry run and a write for each object, and two reads', async () => {
    const objects = [namespaceOf('cheap'), deploymentOf('cheap', 'v1'), configMapOf('one', 'cheap')];
    const methods = await requestsOf((through) => install(objects, { digestKey: 'key' }, through));
    expect(methods.toSorted()).toEqual([...Array(2).fill('GET'), ...Array(6).fill('PATCH')]);
  });

  test('a clash of CRD names is reported, and clears when the names are mended', async () => {
    await install([widgetCrd('clash.example.com')]);
    const clashing = [widgetCrd('clash.example.com', { plural: 'gadgets' })];
    expect(await refusedWhole(clashing)).toContain('its kind Widget is taken by widgets.clash.example.com');
    const error = await failureOf(install(clashing, { checked: true }));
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

  test.each([
    ['own', 'manager-5d8f7c9b4-x2k9q_0f3c', false],
    ['foreign', 'manager-backup-5d8f7c9b4-x2k9q_0f3c', true],
    ['unheld', '', true],
  ])(
    "a namespace with an operator's %s Lease, held by '%s', is kept: %s",
    async (whose, holderIdentity, isKept) => {
      const name = `lease-${whose}`;
      const objects = [namespaceOf(name), deploymentOf(name, 'v1')];
      await install([
        ...objects,
        objectOf('coordination.k8s.io/v1', 'Lease', 'lock', name, { spec: { holderIdentity } }),
      ]);
      const { kept } = await deleteInWaves(client, objects);
      expect(kept.map(({ reason }) => reason)).toEqual(isKept ? [`it holds Lease ${name}/lock`] : []);
      expect(!(await client.get(objects[0])).metadata.deletionTimestamp).toBe(isKept);
    },
  );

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
