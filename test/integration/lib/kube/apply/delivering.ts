import { describe, expect, test } from 'vitest';
import { previewApply } from '../../../../../src/cli/plan/objects.js';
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
import { annotated, client, install, manager, present, rbac, refusedWhole, uidOf } from './setup.js';

const replaceable = (object, more = {}) => annotated(object, { 'pawl.dev/replace': 'true', ...more });
const preview = (objects, options = {}) => previewApply(client, objects, { manager, ...options });

const jobOf = (name, image) =>
  objectOf('batch/v1', 'Job', name, 'default', {
    spec: { template: { spec: { restartPolicy: 'Never', containers: [{ name: 'main', image }] } } },
  });

const bindingOf = (kind, name, role) =>
  objectOf(`${rbac}/v1`, kind, name, kind === 'RoleBinding' ? 'default' : undefined, {
    roleRef: { apiGroup: rbac, kind: 'ClusterRole', name: role },
  });

const serviceOf = (name, spec, namespace = 'default') =>
  objectOf('v1', 'Service', name, namespace, { spec: { ports: [{ port: 80 }], ...spec } });
const onNodePort = (name, nodePort, namespace?) =>
  serviceOf(name, { type: 'NodePort', ports: [{ port: 80, nodePort }] }, namespace);
const frozen = (name, value) => ({ ...configMapOf(name, 'default', { value }), immutable: true });

/** The server hands out the lowest addresses last. */
const reservedIp = async (last) =>
  (await client.get(serviceOf('kubernetes', {}))).spec.clusterIP.replace(/\d+$/, last);

const setStatus = (id, status) =>
  client.patch(id, { status }, { manager: 'controller', subresource: 'status' });

function finish(job) {
  const now = new Date().toISOString().replace(/\.\d+/, '');
  const conditions = ['SuccessCriteriaMet', 'Complete'].map((type) => ({ type, status: 'True' }));
  return setStatus(job, { startTime: now, completionTime: now, succeeded: 1, conditions });
}

async function expectReplaced(object, options?) {
  const before = await uidOf(object);
  expect(await preview([object], options)).toMatchObject([{ change: 'replaced' }]);
  expect(await uidOf(object)).toBe(before);
  const [live] = await install([object], options);
  expect(live).toMatchObject(object);
  expect(live.metadata.uid).not.toBe(before);
}

function startPodOf({ metadata: { name }, spec: { template } }) {
  const metadata = { ...template.metadata, name, namespace: 'default' };
  return client.create(
    { apiVersion: 'v1', kind: 'Pod', metadata, spec: template.spec },
    { manager: 'controller' },
  );
}

describe.concurrent('replacing', () => {
  test('a Job that could make no pod is replaced at once', async () => {
    await install([jobOf('podless', 'v1')]);
    await expectReplaced(jobOf('podless', 'v2'));
  });

  test('a running Job holds up the whole release, and is replaced once it has finished', async () => {
    await startPodOf((await install([jobOf('migrate', 'v1')]))[0]);
    const next = [jobOf('migrate', 'v2'), configMapOf('beside-the-job', 'default')];
    expect(await refusedWhole(next, {}, 'JobRunning')).toContain('Job default/migrate is still running');
    expect((await preview(next))[0]).toMatchObject({ change: 'replaced', note: 'once it has finished' });
    await finish(next[0]);
    await expectReplaced(next[0]);
  });

  const containerIn = (state) => ({
    containerStatuses: [{ name: 'main', image: 'a', imageID: '', ready: false, restartCount: 0, state }],
  });

  test.each([
    { name: 'no-image', waits: false, status: containerIn({ waiting: { reason: 'ImagePullBackOff' } }) },
    {
      name: 'no-node',
      waits: false,
      status: { conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable' }] },
    },
    { name: 'at-work', waits: true, status: containerIn({ running: {} }) },
  ])('a Job whose pod is $name is waited for: $waits', async ({ name, waits, status }) => {
    const [job] = await install([jobOf(name, 'v1')]);
    await setStatus(await startPodOf(job), status);
    await (waits ? refusedWhole([jobOf(name, 'v2')], {}, 'JobRunning') : expectReplaced(jobOf(name, 'v2')));
  });

  test('the old object stays if its replacement, or anything else of the release, is refused', async () => {
    await finish((await install([jobOf('judged', 'v1')]))[0]);
    expect(await refusedWhole([jobOf('judged', '')], { checked: true })).toContain('image: Required');
    await refusedWhole([jobOf('judged', 'v2'), configMapOf('Bad_Name', 'default')]);
  });

  test.each(['RoleBinding', 'ClusterRoleBinding'])('a %s gets its new role', async (kind) => {
    await install([bindingOf(kind, 'rebound', 'view')]);
    await expectReplaced(bindingOf(kind, 'rebound', 'edit'));
  });

  test("someone else's binding is not deleted, unless it stands in for one of the inventory", async () => {
    await client.create(bindingOf('RoleBinding', 'theirs', 'view'), { manager: 'user' });
    const ours = bindingOf('RoleBinding', 'theirs', 'edit');
    expect(await refusedWhole([ours])).toContain('replaced only if annotated');
    await expectReplaced(ours, { ownWebhooks: [ours] });
  });

  const selecting = (app) =>
    deploymentOf('default', 'v1', {
      selector: { matchLabels: { app } },
      template: { metadata: { labels: { app } }, spec: { containers: [{ name: 'a', image: 'a' }] } },
    });

  test.each([
    { why: 'a selector', first: selecting('a'), next: selecting('b') },
    { why: 'immutable data', first: frozen('thawed', '1'), next: frozen('thawed', '2') },
    {
      why: 'a headless Service',
      first: serviceOf('headless', {}),
      next: serviceOf('headless', { clusterIP: 'None' }),
    },
  ])('$why is replaced only if annotated', async ({ first, next }) => {
    await install([first]);
    expect(await refusedWhole([next])).toContain('replaced only if annotated pawl.dev/replace: "true"');
    expect(await refusedWhole([annotated(next, { 'pawl.dev/replace': 'yes' })])).toContain(
      'must be "true" or "false"',
    );
    await expectReplaced(replaceable(next));
  });

  test('a replaced Service keeps its node port', async () => {
    const { spec } = onNodePort('pinned', 30_110);
    await install([serviceOf('pinned', spec)]);
    await expectReplaced(replaceable(serviceOf('pinned', { ...spec, clusterIP: await reservedIp(9) })));
  });

  test('what the guard keeps is never replaced', async () => {
    const claimOf = (mode) =>
      objectOf('v1', 'PersistentVolumeClaim', 'data', 'default', {
        spec: { accessModes: [mode], resources: { requests: { storage: '1Gi' } } },
      });
    const kept = (value) => replaceable(frozen('kept', value), { 'helm.sh/resource-policy': 'keep' });
    const group = 'scoped.example.com';
    await install([claimOf('ReadWriteOnce'), kept('1'), widgetCrd(group), widgetOf(group, 'users')]);
    const next = [
      replaceable(claimOf('ReadWriteMany')),
      kept('2'),
      replaceable(widgetCrd(group, { spec: { scope: 'Cluster' } })),
    ];
    expect(await refusedWhole(next)).toMatch(
      /^3 objects.*not replaced because it is annotated helm.*because it holds Widget default\/users.*because it may hold data/,
    );
  });

  test('a finalizer on the old object delays the new one', async () => {
    await install([frozen('held', '1')]);
    await addFinalizers(client, frozen('held', '1'), ['example.com/hold'], 'user');
    const installed = install([replaceable(frozen('held', '2'))]);
    await eventually(async () =>
      expect((await client.get(frozen('held', '1'))).metadata.deletionTimestamp).toBeDefined(),
    );
    await removeFinalizers(client, frozen('held', '1'), 'all', 'user');
    expect((await installed)[0].data).toEqual({ value: '2' });
  });
});

describe.concurrent('clearing defaults', () => {
  const recreate = { strategy: { type: 'Recreate' } };
  const withVolume = (volume) => {
    const { template } = deploymentOf('', 'v1').spec;
    return {
      template: { ...template, spec: { ...template.spec, volumes: [{ name: 'scratch', ...volume }] } },
    };
  };

  test.each([
    { name: 'recreate', kind: 'Deployment', first: {}, next: recreate, gone: 'rollingUpdate' },
    {
      name: 'on-delete',
      kind: 'StatefulSet',
      first: {},
      next: { updateStrategy: { type: 'OnDelete' } },
      gone: 'rollingUpdate',
    },
    {
      name: 'volume',
      kind: 'Deployment',
      first: withVolume({}),
      next: withVolume({ configMap: { name: 'a' } }),
      gone: 'emptyDir',
    },
  ])('$name is delivered in place, and can be taken back', async ({ name, kind, first, next, gone }) => {
    const workloadOf = (image, spec) => ({ ...deploymentOf(name, image, spec), kind });
    const [, before] = await install([namespaceOf(name), workloadOf('v1', first)]);
    const [change] = await preview([workloadOf('v2', next)]);
    expect(change.diff).toMatch(new RegExp(`^-.*${gone}`, 'm'));
    const [after] = await install([workloadOf('v2', next)]);
    expect(after).toMatchObject({
      ...workloadOf('v2', next),
      metadata: { uid: before.metadata.uid, generation: 2 },
    });
    expect(JSON.stringify(after.spec)).not.toContain(gone);
    expect((await install([workloadOf('v1', first)]))[0].spec).toEqual(before.spec);
  });

  test("a creator's default is cleared, and a value that someone chose is not", async () => {
    await install([namespaceOf('created')]);
    const live = await client.create(deploymentOf('created', 'v1'), { manager: 'helm' });
    const surge = (maxSurge) =>
      client.patch(live, { spec: { strategy: { rollingUpdate: { maxSurge } } } }, { manager: 'helm' });
    await surge(3);
    expect(await refusedWhole([deploymentOf('created', 'v2', recreate)])).toContain('rollingUpdate');
    await surge('25%');
    expect((await install([deploymentOf('created', 'v2', recreate)]))[0].spec.strategy).toEqual(
      recreate.strategy,
    );
  });

  test('nothing is cleared for a change that is refused anyway', async () => {
    await install([namespaceOf('uncleared'), deploymentOf('uncleared', 'v1')]);
    expect(await refusedWhole([deploymentOf('uncleared', '', recreate)], { checked: true })).toContain(
      'image: Required',
    );
  });
});

describe.concurrent('fixed addresses', () => {
  test.each([
    { why: 'renamed', first: onNodePort('old', 30_101), next: [onNodePort('new', 30_101)] },
    {
      why: 'moved to a new namespace',
      first: onNodePort('moving', 30_102),
      next: [onNodePort('moving', 30_102, 'moved'), namespaceOf('moved')],
    },
  ])('a Service that is $why takes the node port of the departing one', async ({ first, next }) => {
    await install([first]);
    expect(await refusedWhole(next)).toContain('already allocated');
    await refusedWhole([...next, configMapOf('Bad_Name', 'default')], { departing: [first] });
    expect((await preview(next, { departing: [first] }))[0]).toMatchObject({
      change: 'created',
      note: expect.stringContaining('is deleted first'),
    });
    expect(await present([first])).toEqual([true]);
    await install(next, { departing: [first] });
    expect(await present([first, next[0]])).toEqual([false, true]);
  });

  test('a renamed Service takes the cluster IP of the departing one', async () => {
    const clusterIP = await reservedIp(8);
    const [first, next] = ['old-ip', 'new-ip'].map((name) => serviceOf(name, { clusterIP }));
    await install([first]);
    await install([next], { departing: [first] });
    expect(await present([first, next])).toEqual([false, true]);
  });

  test('a node port moves between two Services of the release', async () => {
    await install([onNodePort('giver', 30_103)]);
    const next = [onNodePort('taker', 30_103), onNodePort('giver', 30_104)];
    expect(await install(next, { concurrency: 1 })).toMatchObject(next);
  });

  test('a holder that the guard keeps stays', async () => {
    const [first] = await install([annotated(onNodePort('keeper', 30_105), { 'pawl.dev/prune': 'never' })]);
    expect(await refusedWhole([onNodePort('heir', 30_105)], { departing: [first] })).toContain(
      'is kept because',
    );
    expect(await present([first])).toEqual([true]);
  });
});
