// What a runtime is shown and what it is given unasked: the catalog, restricted and mandatory modules.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { KymaStore } from '../../../src/activities/kyma/store.js';
import { annotations, finalizers, kymaKinds, labels } from '../../../src/operations/kyma/rules/names.js';
import { idOf, kinds, secretData } from '../../../src/lib/kube/objects.js';
import { startGate } from '../../support/gate.js';
import { eventually } from '../../support/index.js';
import { asUser, sweepNow } from '../../support/kyma.js';
import {
  addLegacyModule,
  becomes,
  type Fleet,
  gone,
  label,
  metaId,
  namespace,
  pawlUser,
  present,
  saying,
  startFleet,
  successorOf,
  uidsOf,
  withSuccessor,
} from './fleet.js';

let fleet: Fleet;
let world, kcp, skr, kyma;

beforeAll(async () => {
  ({ world, kcp, skr } = fleet = await startFleet());
  await fleet.startPawl({ 'restricted-default-modules': 'deployer,chosen,listed' });
  kyma = await fleet.addKyma('shared', { labels: { tier: 'gold' } });
  await kyma.converges();
});
afterAll(() => world?.stop());

/** What the runtime's catalog holds of one module. */
async function catalogOf(name) {
  const templates = await skr.list(kymaKinds.ModuleTemplate, { labels: { [labels.moduleName]: name } });
  const meta = await skr.get(idOf(kymaKinds.ModuleReleaseMeta, name, 'kyma-system'));
  return {
    templates: templates.map(({ metadata }) => metadata.name),
    channels: meta?.spec.channels?.map(({ channel }) => channel).sort(),
  };
}
const nothing = { templates: [], channels: undefined };
const shows = (name, wanted) => eventually(async () => expect(await catalogOf(name)).toEqual(wanted));

const select = (name, kymaSelector) =>
  kcp.patch(metaId(name), [{ op: 'add', path: '/spec/kymaSelector', value: kymaSelector }], asUser);
const tier = (value) => ({ matchLabels: { tier: value } });

describe('the catalog', () => {
  test('scenario 27: a runtime has exactly the channels and templates that its Kyma may see', async () => {
    const name = 'shown';
    const usersOwn = { ...idOf(kymaKinds.ModuleTemplate, 'own', 'kyma-system'), spec: { descriptor: {} } };
    await skr.apply(usersOwn, asUser);
    const { template: first } = await world.addModule({ name });
    const { template: second } = await world.addModule({ name, version: '2.0.0', channel: 'fast' });
    const both = { templates: ['shown-1.0.0', 'shown-2.0.0'], channels: ['fast', 'regular'] };
    await shows(name, both);

    for (const audience of [labels.beta, labels.internal]) {
      await label(kcp, second, { [audience]: 'true' });
      await shows(name, { templates: ['shown-1.0.0'], channels: ['regular'] });
      await label(kcp, kyma.id, { [audience]: 'TRUE' });
      await shows(name, both);
    }
    await world.releaseModule({ name, version: '2.0.0' });
    await shows(name, { ...both, templates: ['shown-2.0.0'] });
    await label(kcp, kyma.id, { [labels.beta]: null, [labels.internal]: null });
    await shows(name, nothing);

    await world.releaseModule({ name, version: first.spec.version });
    await shows(name, { templates: ['shown-1.0.0'], channels: ['regular'] });
    await kcp.delete(metaId(name));
    await shows(name, nothing);
    expect(await skr.get(usersOwn)).toBeDefined();
  });

  test('a legacy template is shown unless its sync label says false', async () => {
    const { template } = await addLegacyModule(world, { name: 'old-style', version: '1.0.0' });
    await shows('old-style', { templates: ['old-style'], channels: undefined });
    await label(kcp, template, { [labels.sync]: 'false' });
    await shows('old-style', nothing);
  });

  test('scenario 44: a restricted module is shown only while a selector that is not empty matches', async () => {
    const name = 'listed';
    const shown = { templates: ['listed-1.0.0'], channels: ['regular'] };
    await world.addModule({ name });
    await world.addModule({ name: 'later' });
    await shows('later', { templates: ['later-1.0.0'], channels: ['regular'] });
    expect(await catalogOf(name)).toEqual(nothing);

    await select(name, tier('gold'));
    await shows(name, shown);
    await select(name, {});
    await shows(name, nothing);
    await select(name, { matchExpressions: [{ key: 'pilot', operator: 'Exists' }] });
    await label(kcp, kyma.id, { pilot: 'yes' });
    await shows(name, shown);
    await label(kcp, kyma.id, { pilot: null });
    await shows(name, nothing);
  });
});

describe('restricted modules', () => {
  test('scenario 45: a selector needs the flag, and a module that stops matching is uninstalled', async () => {
    await world.addModule({ name: 'unlisted' });
    const { sample } = await world.addModule({ name: 'chosen', defaultCr: false });
    await Promise.all([select('unlisted', tier('gold')), select('chosen', tier('gold'))]);
    await kyma.enable('unlisted', 'chosen');
    await kyma.moduleBecomes('unlisted', {
      state: 'Error',
      message: 'module template not allowed: module has kymaSelector but is not in restricted modules list',
    });
    await kyma.moduleBecomes('chosen', { state: 'Ready' });
    expect(await kyma.manifest('unlisted')).toBeUndefined();
    const manifest = await kyma.manifest('chosen');

    await select('chosen', tier('platinum'));
    await Promise.all([gone(kcp, manifest), gone(skr, ...sample.objects)]);
    await kyma.moduleBecomes('chosen', {
      state: 'Error',
      message: 'module template not allowed: restricted module not allowed for this Kyma',
    });
    await kyma.disable('unlisted', 'chosen');
    await kyma.converges();
  });

  const holding = (text) => ({ data: secretData({ token: text }) });
  const shipped = (name, annotations?) => ({
    ...kinds.Secret,
    metadata: { name, namespace: 'kyma-system', annotations },
    stringData: { token: 'as shipped' },
  });
  const asking = (name) => shipped(name, { [annotations.injectData]: 'true' });
  const offer = (name, text, module = 'deployer') =>
    kcp.apply(
      {
        ...kinds.Secret,
        metadata: { name, namespace, labels: { [labels.moduleName]: module } },
        ...holding(text),
      },
      asUser,
    );

  test("scenario 46: deployer's annotated Secret follows the control plane's, and each fault shows", async () => {
    const [injected, other] = [asking('injected'), shipped('other')];
    await offer('other', 'not asked for');
    await offer('injected', 'first');
    await world.addModule({ name: 'deployer', objects: [injected, other] });
    await select('deployer', tier('gold'));
    await kyma.enable('deployer');
    await kyma.moduleBecomes('deployer', { state: 'Ready' });
    expect(await skr.get(injected)).toMatchObject(holding('first'));
    const manifest = await kyma.manifest('deployer');

    await offer('injected', 'second');
    await becomes(skr, injected, holding('second'));
    const faults = {
      'expected=deployer actual=someone-else': () => offer('injected', 'stolen', 'someone-else'),
      'is missing the required': () => offer('injected', 'stolen', ''),
      'Secret "injected" not found': () => kcp.delete(idOf(kinds.Secret, 'injected', namespace)),
    };
    for (const [cause, spoil] of Object.entries(faults)) {
      await spoil();
      await becomes(kcp, manifest, saying('Error', cause));
      expect(await skr.get(injected)).toMatchObject(holding('second'));
      await offer('injected', 'second');
      await becomes(kcp, manifest, { status: { state: 'Ready' } });
    }
    expect(await skr.get(other)).toMatchObject(holding('as shipped'));
  });

  test('scenario 47: the same annotation gets any other module nothing', async () => {
    const secrets = [asking('for-deployer'), asking('for-itself')];
    await offer('for-deployer', 'private');
    await offer('for-itself', 'private', 'curious');
    await world.addModule({ name: 'curious', objects: secrets });
    await kyma.enable('curious');
    await kyma.moduleBecomes('curious', { state: 'Ready' });
    for (const secret of secrets) expect(await skr.get(secret)).toMatchObject(holding('as shipped'));
  });
});

describe('mandatory modules', () => {
  const runs = (name, version) =>
    eventually(async () => {
      const manifest = await kyma.manifest(name);
      expect(manifest).toMatchObject({ spec: { version }, status: { state: 'Ready' } });
      return manifest;
    });
  const protectedByPawl = { metadata: { finalizers: [finalizers.mandatory] } };
  const metricsAre = (name, count, ready) =>
    eventually(async () => {
      const series = { module_name: name, kyma_name: kyma.name, state: 'Ready' };
      expect(await fleet.metric('lifecycle_mgr_mandatory_modules')).toBe(count);
      expect(await fleet.metric('lifecycle_mgr_mandatory_module_state', series)).toBe(ready);
    });

  test('scenario 33: scenario 34: one is installed, upgraded and removed, counted, and never seen on the Kyma', async () => {
    const name = 'required';
    await kyma.converges();
    const seen = new Set();
    const watching = new AbortController();
    await kcp.watch(kymaKinds.Kyma, {
      signal: watching.signal,
      changed: ({ status }) =>
        [status.state, ...status.modules.map((each) => each.name)].forEach((each) => seen.add(each)),
    }).synced;
    const before = new Set(seen);
    await metricsAre(name, 0, undefined);

    const { sample } = await world.addModule({ name, mandatory: true });
    const manifest = await runs(name, '1.0.0');
    expect(manifest.metadata.labels[labels.mandatory]).toBe('true');
    expect(manifest.metadata.labels).not.toHaveProperty([labels.channel]);
    await becomes(kcp, metaId(name), protectedByPawl);
    await metricsAre(name, 1, 1);
    await kyma.converges();
    expect(await catalogOf(name)).toEqual(nothing);

    await label(kcp, manifest, { [labels.skip]: 'true' });
    await skr.delete(sample.deployment);
    await sweepNow(world);
    await kyma.converges();
    expect(await skr.get(sample.deployment)).toBeUndefined();
    await label(kcp, manifest, { [labels.skip]: null });
    await becomes(skr, sample.deployment);

    await world.addModule({ name, version: '1.1.0', mandatory: true, objects: withSuccessor });
    await runs(name, '1.1.0');
    expect(await skr.get(sample.deployment)).toBeUndefined();

    await kcp.delete(metaId(name));
    await gone(kcp, metaId(name));
    expect(await kcp.get(manifest)).toBeUndefined();
    expect(await present(skr, [successorOf(sample), sample.configMap])).toEqual([]);
    await metricsAre(name, 0, undefined);
    watching.abort();
    expect(seen).toEqual(before);
  });

  test.each([
    ['release-meta', (name, version) => world.addModule({ name, version, mandatory: true })],
    [
      'legacy',
      (name, version) =>
        addLegacyModule(world, { name, version, mandatory: true, templateName: `${name}-${version}` }),
    ],
  ])(
    "in the %s form, deleting version 1's template while version 2 runs changes nothing",
    async (form, add) => {
      const name = `${form}-base`;
      const first = await add(name, '1.0.0');
      await runs(name, '1.0.0');
      if (form === 'legacy') await becomes(kcp, first.template, protectedByPawl);
      const { sample, template } = await add(name, '2.0.0');
      await runs(name, '2.0.0');
      await kyma.converges();
      await metricsAre(name, 1, 1);
      const [manifest, writes] = await Promise.all([kyma.manifest(name), fleet.runtime.writes()]);
      const uids = await uidsOf(skr, sample.objects);

      await kcp.delete(first.template);
      await gone(kcp, first.template);
      await eventually(async () => expect(await sweepNow(world)).toMatchObject({ probed: 1, signalled: 0 }));
      expect(await kyma.manifest(name)).toEqual(manifest);
      expect(await uidsOf(skr, sample.objects)).toEqual(uids);
      expect(await fleet.runtime.writes()).toHaveLength(writes.length);

      const source = form === 'legacy' ? template : metaId(name);
      await becomes(kcp, source, protectedByPawl);
      await kcp.delete(source);
      await Promise.all([gone(kcp, source, manifest), gone(skr, ...sample.objects)]);
    },
  );

  test('one whose template is missing stops no other, and leaves the Kyma Ready', async () => {
    await world.releaseModule({ name: 'absent', mandatory: true });
    await world.addModule({ name: 'fine', mandatory: true });
    await runs('fine', '1.0.0');
    await eventually(async () => expect(await kyma.progress()).toMatchObject({ errorClass: 'NotInCatalog' }));
    await kyma.becomes('Ready');
    await kcp.delete(metaId('absent'));
    await gone(kcp, metaId('absent'));
  });
});

describe('a catalog that changes while it is used', () => {
  test.each([
    ['first', 1],
    ['second', 2],
  ])('is read whole when a release follows the %s list', async (name, after) => {
    const { template } = await world.addModule({ name });
    let lists = -Infinity;
    async function list(...args) {
      const found = await kcp.list(...args);
      if (++lists !== after) return found;
      await world.addModule({ name, version: '2.0.0' });
      await kcp.delete(template);
      return found;
    }
    const store = new KymaStore({ list, get: (...args) => kcp.get(...args) }, { restrictedModules: [] });
    await store.catalog();
    lists = 0;
    const { metas, templates } = await store.catalog();
    const { version } = metas.find(({ metadata }) => metadata.name === name).spec.channels[0];
    expect(templates.map(({ metadata }) => metadata.name)).toContain(`${name}-${version}`);
  });

  test('installs no module that was restricted after the plan', async () => {
    await world.addModule({ name: 'late' });
    await shows('late', { templates: ['late-1.0.0'], channels: ['regular'] });
    await kyma.converges();
    // With no starter, no signal tells the run of the selector.
    await fleet.stopPawl();
    const flags = { kubeconfig: fleet.kubeconfigPath, 'restricted-default-modules': 'deployer' };
    await world.startPawl({ command: 'worker', flags });
    await kyma.enable('late');
    const gate = await startGate(world.controlPlane, pawlUser);
    const endOfPlan = gate.hold(({ kind }) => kind.kind === 'Kyma');
    await world.pawl(['retry', kyma.workflowId]);
    await endOfPlan.caught();
    await select('late', tier('gold'));
    endOfPlan.open(true);
    await gate.stop();
    await kyma.moduleBecomes('late', { state: 'Error', message: expect.stringContaining('not allowed') });
    expect(await kyma.manifest('late')).toBeUndefined();
  });
});
