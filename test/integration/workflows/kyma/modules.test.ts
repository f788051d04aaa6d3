import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { kymaKinds } from '../../../../src/operations/kyma/rules/names.js';
import { runtimeKymaId, syncedCrds } from '../../../../src/operations/kyma/rules/runtime-objects.js';
import { convergedOf } from '../../../../src/engine/annotations.js';
import { idOf, kinds, secretText } from '../../../../src/lib/kube/objects.js';
import { rootSecretId } from '../../../../src/operations/watcher/rules/names.js';
import { publishModule } from '../../../../src/sandbox/registry/index.js';
import { eventually, faults, noSweep, sampleModule, startWorld, type World } from '../../../support/index.js';
import { startGate } from '../../../support/gate.js';
import { asUser, crdsUnderTest, kymaIn, type KymaUnderTest } from '../../../support/kyma.js';

let world: World;
let kyma: KymaUnderTest;
const live = (id) => kyma.runtime.client.get(id);
const configMap = (name: string, data = {}) => ({ ...idOf(kinds.ConfigMap, name, 'kyma-system'), data });
const password = 'a-password-that-a-module-ships';

async function install(options) {
  const added = await world.addModule(options);
  await kyma.enable(options.name);
  await kyma.moduleBecomes(options.name, { state: 'Ready' });
  return added;
}

beforeAll(async () => {
  world = await startWorld({ crds: crdsUnderTest, simulated: 3 });
  const flags = { 'kyma-requeue-success-interval': noSweep, 'k8s-skr-client-qps': 0 };
  await world.startPawl({ flags });
  // The first CA signals every Kyma, which would cut this one's first pass short.
  await eventually(async () =>
    expect(convergedOf(await world.controlPlane.client.get(rootSecretId))).toBeDefined(),
  );
  await world.addKyma('one', world.runtimes[0]);
  kyma = kymaIn(world, 'one', world.runtimes[0]);
  await kyma.converges();
});
afterAll(() => world?.stop());

describe('a new Kyma', () => {
  test("a module added to the runtime's Kyma is installed through the listener", async () => {
    const secret = { ...idOf(kinds.Secret, 'first', 'kyma-system'), stringData: { password } };
    const { sample } = await world.addModule({ name: 'first', objects: (all) => [...all.objects, secret] });
    await eventually(async () =>
      expect(await live(idOf(kymaKinds.ModuleReleaseMeta, 'first', 'kyma-system'))).toBeDefined(),
    );
    await kyma.converges();

    await kyma.enable('first');
    await kyma.moduleBecomes('first', { state: 'Ready', version: '1.0.0', channel: 'regular' });
    await kyma.converges();
    expect(await live(sample.defaultCr)).toMatchObject({ spec: { greeting: 'hello' } });
    expect((await kyma.onRuntime())?.status).toMatchObject({ state: 'Ready', modules: [{ name: 'first' }] });
    expect((await kyma.read()).spec.modules).toBeUndefined();
    expect((await kyma.manifest('first'))?.status?.synced).toHaveLength(sample.objects.length + 1);
  });

  test('a new module is in the status before its objects are applied, even if a signal cuts in', async () => {
    await world.addModule({ name: 'early' });
    await kyma.converges();
    const gates = await Promise.all([world.controlPlane, kyma.runtime].map((cluster) => startGate(cluster)));
    const write = gates[0].hold(({ kind }) => kind.kind === 'Manifest');
    const apply = gates[1].hold(({ kind, name }) => kind.kind === 'Deployment' && name === 'early-manager');
    await kyma.enable('early');
    await write.caught();
    await kyma.handle().signal('changed');
    write.open(true);
    await apply.caught();
    await kyma.moduleBecomes('early', { state: 'Processing', manifest: { kind: 'Manifest' } });
    expect(await live(idOf(kinds.Deployment, 'early-manager', 'kyma-system'))).toBeUndefined();
    apply.open(true);
    await Promise.all(gates.map((gate) => gate.stop()));
    await kyma.disable('early');
    await kyma.moduleGoes('early');
  });

  test('its runs name the fixed activities, and each has a summary and a short heartbeat', async () => {
    // Temporal's list may not show the install's run yet.
    const activities = await eventually(async () => {
      const listed = (await world.histories(kyma.workflowId)).flatMap((run) => run.activities);
      expect(listed.map(({ name }) => name)).toEqual(
        expect.arrayContaining([
          'issueCertificate',
          'checkCaRotation',
          'applyWatcherResources',
          'establishOwnership',
          'reportProgress',
        ]),
      );
      return listed;
    });
    for (const { summary, heartbeatTimeoutSeconds } of activities) {
      expect(summary).toBeTruthy();
      expect(heartbeatTimeoutSeconds).toBeGreaterThan(0);
      expect(heartbeatTimeoutSeconds).toBeLessThanOrEqual(20);
    }
  });

  test("it is installed without a read of the whole fleet's Manifests or Secrets", async () => {
    const own = (await world.controlPlane.requests()).filter(
      ({ verb, uri }) => verb === 'list' && uri.includes(`kyma-name%3D${kyma.name}`),
    );
    expect(own.length).toBeGreaterThan(0);
    expect(own.filter(({ uri }) => !uri.includes('NotOlderThan'))).toEqual([]);
  });

  test('1,000 quick edits end in the state of the last, after a handful of passes', async () => {
    const passes = async () =>
      (await world.histories(kyma.workflowId))
        .flatMap((run) => run.activities)
        .filter(({ name }) => name === 'planOperation').length;
    const before = await passes();
    const startedAt = Date.now();
    const label = 'kyma-project.io/subaccount-id';
    const { client } = world.controlPlane;
    // The starter takes 300 ms without an edit for a lull, and rightly asks for a pass.
    let lulls = 0;
    for (let edit = 1; edit < 1000; edit++) {
      const sentAt = Date.now();
      await client.patch(kyma.id, { metadata: { labels: { [label]: `edit-${edit}` } } }, asUser);
      if (Date.now() - sentAt >= 300) lulls += 1;
    }
    await client.patch(kyma.id, { metadata: { labels: { [label]: 'last' } } }, asUser);
    await eventually(async () => expect((await kyma.onRuntime())?.metadata.labels?.[label]).toBe('last'));
    await kyma.converges();
    // Edits that never pause still get a pass every ten seconds, so a slow machine has a few more.
    expect((await passes()) - before).toBeLessThanOrEqual(8 + lulls + (Date.now() - startedAt) / 10_000);
  });
});

describe.concurrent('modules side by side', () => {
  test('an upgrade applies the new release and prunes the old; a downgrade is refused', async () => {
    const name = 'upgraded';
    const { sample } = await install({ name, objects: (all) => [...all.objects, configMap('only-old')] });
    await world.addModule({ name, version: '1.1.0' });
    await kyma.moduleBecomes(name, { state: 'Ready', version: '1.1.0' });
    expect(await live(configMap('only-old'))).toBeUndefined();

    await world.releaseModule({ name, version: '1.0.0' });
    const message = expect.stringContaining(
      'a higher version (1.1.0) of the module was previously installed',
    );
    await kyma.moduleBecomes(name, { state: 'Warning', version: '1.1.0', message });
    expect(await live(sample.configMap)).toMatchObject({ data: { version: '1.1.0' } });
    await world.releaseModule({ name, version: '1.1.0' });
    await kyma.moduleBecomes(name, { state: 'Ready' });
  });

  test('a release that the server would refuse writes nothing, names every refusal, and can be taken back', async () => {
    const name = 'refused';
    const { sample } = await install({ name });
    const before = await live(sample.deployment);
    const bad = [configMap('bad-one', { 'no spaces': '' }), configMap('bad-two', { 'no/slash': '' })];
    await world.addModule({ name, version: '2.0.0', objects: (all) => [...all.objects, ...bad] });
    const { message } = await kyma.moduleBecomes(name, { state: 'Error' });
    expect(message).toMatch(/bad-one[^]*bad-two/);
    expect((await live(sample.deployment))?.metadata.generation).toBe(before?.metadata.generation);
    expect(await live(sample.configMap)).toMatchObject({ data: { version: '1.0.0' } });

    await world.releaseModule({ name, version: '1.0.0' });
    await kyma.moduleBecomes(name, { state: 'Ready', version: '1.0.0' });
  });

  test('an upgrade that never starts is never Ready, and a fixed one interrupts its wait', async () => {
    const name = 'stalled';
    await install({ name });
    const seen = new Set<string>();
    const stop = new AbortController();
    const { signal } = stop;
    const watches = [
      world.controlPlane.client.watch(kymaKinds.Kyma, {
        signal,
        changed: ({ status }) =>
          status.modules.forEach((each) => each.name === name && seen.add(`${each.version} ${each.state}`)),
      }),
      world.controlPlane.client.watch(kymaKinds.Manifest, {
        signal,
        labels: { 'operator.kyma-project.io/module-name': name },
        changed: ({ spec, status }) => seen.add(`${spec.version} ${status.state}`),
      }),
    ];
    await Promise.all(watches.map(({ synced }) => synced));

    await world.addModule({ name, version: '2.0.0', imageTag: 'never-starts' });
    await eventually(async () =>
      expect((await kyma.progress()).steps).toContainEqual(
        expect.objectContaining({
          name: `${name}: wait until ready`,
          state: 'Waiting',
          waitingFor: expect.any(String),
        }),
      ),
    );
    await world.addModule({ name, version: '2.0.1' });
    await kyma.moduleBecomes(name, { state: 'Ready', version: '2.0.1' });
    stop.abort();
    expect(seen).toContain('2.0.0 Processing');
    expect(seen).not.toContain('2.0.0 Ready');
  });

  test('an object that two modules ship is applied by one, and stays until the last lets go', async () => {
    for (const name of ['left', 'right']) {
      await world.addModule({
        name,
        objects: (all) => [...all.objects, configMap('common', { from: name })],
      });
    }
    await kyma.enable('left', 'right');
    await Promise.all(['left', 'right'].map((name) => kyma.moduleBecomes(name, { state: 'Ready' })));
    const from = (name) =>
      eventually(async () => expect(await live(configMap('common'))).toMatchObject({ data: { from: name } }));
    await from('left');
    const { uid } = (await live(configMap('common')))!.metadata;

    await kyma.disable('left');
    await kyma.moduleGoes('left');
    await from('right');
    expect((await live(configMap('common')))?.metadata.uid).toBe(uid);
    await kyma.disable('right');
    await kyma.moduleGoes('right');
    expect(await live(configMap('common'))).toBeUndefined();
  });

  test('an object that moves from one module to another is never deleted', async () => {
    const moved = (all) => [...all.objects, configMap('moved')];
    await install({ name: 'giver', objects: moved });
    await world.addModule({ name: 'taker', objects: moved });
    await world.addModule({ name: 'giver', version: '2.0.0', channel: 'fast' });
    const { uid } = (await live(configMap('moved')))!.metadata;
    await kyma.enable({ name: 'giver', channel: 'fast' }, 'taker');
    await kyma.moduleBecomes('giver', { state: 'Ready', version: '2.0.0' });
    await kyma.moduleBecomes('taker', { state: 'Ready' });
    await eventually(async () =>
      expect((await live(configMap('moved')))?.metadata).toMatchObject({
        uid,
        labels: { 'app.kubernetes.io/component': expect.stringContaining('taker') },
      }),
    );
  });

  test("a module's removal waits for its users' resources, and deletes nothing meanwhile", async () => {
    const name = 'used';
    const { sample } = await install({ name });
    const theirs = await kyma.runtime.client.create(idOf(sample.defaultCr, 'theirs', 'default'), asUser);
    await kyma.disable(name);
    await eventually(async () =>
      expect((await kyma.manifest(name))?.status).toMatchObject({
        state: 'Deleting',
        lastOperation: { operation: 'waiting for module crs deletion: Sample default/theirs' },
      }),
    );
    for (const object of [...sample.objects, sample.defaultCr]) {
      expect((await live(object))?.metadata).not.toHaveProperty('deletionTimestamp');
    }
    await kyma.runtime.client.delete(theirs);
    await kyma.moduleGoes(name);
    for (const object of sample.objects) expect(await live(object)).toBeUndefined();
  });
});

describe.concurrent('bad input names its cause, harms nothing else, and clears by itself', () => {
  const failsThenClears = async (name: string, cause: RegExp, mend: () => unknown) => {
    await kyma.enable(name);
    await kyma.moduleBecomes(name, { state: 'Error', message: expect.stringMatching(cause) });
    expect(await kyma.module('first')).toMatchObject({ state: 'Ready' });
    await eventually(async () =>
      expect((await kyma.onRuntime())?.status?.modules).toContainEqual(
        expect.objectContaining({ name, message: expect.stringMatching(cause) }),
      ),
    );
    await mend();
    await kyma.moduleBecomes(name, { state: 'Ready' });
  };

  test('a registry that fails', async () => {
    await world.addModule({ name: 'unpulled' });
    await failsThenClears(
      'unpulled',
      /^failed to get descriptor:.*500/,
      world.registry.fail('error', 'unpulled'),
    );
  });

  test('a layer with the wrong digest', async () => {
    const { digest } = await world.addModule({ name: 'corrupt' });
    await failsThenClears('corrupt', /digest/, world.registry.fail('corrupt', digest));
  });

  test('invalid YAML, mended under the same tag', async () => {
    const yaml = 'apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n   broken: here\n';
    await world.addModule({ name: 'garbled', yaml });
    const manifest = JSON.stringify(configMap('mended'));
    await failsThenClears('garbled', /line 5/, () =>
      publishModule(world.registry.url, {
        componentName: 'pawl.dev/module/garbled',
        version: '1.0.0',
        manifest,
      }),
    );
  });

  test.each([
    {
      name: 'no-secret',
      access: undefined,
      errorClass: 'AccessSecretMissing',
      cause: /access secret not found/,
    },
    {
      name: 'no-yaml',
      access: 'clusters: [token: hunter2',
      errorClass: 'InvalidKubeconfig',
      cause: /Secret kcp-system\/no-yaml/,
    },
  ])('$errorClass', async ({ name, access, errorClass, cause }) => {
    const runtime = world.simulated[access ? 0 : 1];
    await world.addKyma(name, access, { labels: { 'operator.kyma-project.io/sync': 'false' } });
    const other = kymaIn(world, name, runtime);
    await other.becomes('Error');
    expect((await other.read()).status?.lastOperation?.operation).toMatch(cause);
    expect(await other.progress()).toMatchObject({ errorClass });
    await world.setAccess(name, runtime.pawlKubeconfig);
    await other.converges();
  });
});

describe('a module that stumbles', () => {
  test("takes over, once it can, a CRD whose users' resources hold up another's removal", async () => {
    const { crd, defaultCr } = sampleModule({ name: 'heirloom', version: '1.0.0' });
    await install({ name: 'elder', objects: (all) => [...all.objects, crd] });
    const theirs = await kyma.runtime.client.create(defaultCr, asUser);
    await world.addModule({ name: 'heir', objects: (all) => [...all.objects, crd] });
    const mend = world.registry.fail('error', 'module/heir');
    await kyma.edit(({ modules }) => ({
      modules: modules.map((each) => (each.name === 'elder' ? { name: 'heir' } : each)),
    }));
    await eventually(async () =>
      expect((await kyma.manifest('elder'))?.status?.lastOperation?.operation).toMatch(
        /^waiting for module crs deletion: Sample kyma-system\/default$/,
      ),
    );
    mend();
    await kyma.moduleGoes('elder');
    await kyma.moduleBecomes('heir', { state: 'Ready' });
    expect((await live(theirs))?.metadata.uid).toBe(theirs.metadata.uid);
  });

  test("gets a fixed operator while its users' resources wait for one", async () => {
    const name = 'wedged';
    const { sample } = await install({ name });
    const { client } = kyma.runtime;
    const theirs = await client.create(idOf(sample.defaultCr, 'theirs', 'default'), asUser);
    await eventually(async () => expect((await live(theirs))?.metadata.finalizers).toHaveLength(1));
    await world.addModule({ name, version: '2.0.0', objects: ({ crd }) => [crd] });
    await kyma.moduleBecomes(name, { state: 'Ready', version: '2.0.0' });
    await kyma.disable(name);
    await kyma.moduleBecomes(name, { state: 'Deleting' });
    expect(await client.delete(theirs)).toBe('deleting');
    await world.addModule({ name, version: '2.0.1' });
    await kyma.moduleGoes(name);
  });

  test('is refused the Manifest of another, when a long Kyma name makes theirs the same', async () => {
    const name = 'k'.repeat(50);
    const twins = ['same-beginning-one', 'same-beginning-two'];
    for (const twin of twins)
      await world.addModule({ name: twin, objects: [idOf(kinds.Namespace, 'kyma-system'), configMap(twin)] });
    const labels = { 'operator.kyma-project.io/sync': 'false' };
    const runtime = world.simulated[2];
    const other = kymaIn(world, name, runtime);
    await world.addKyma(name, runtime, { labels, modules: twins.slice(0, 1) });
    await other.converges();
    await world.addKyma(name, runtime, { labels, modules: twins });
    await other.moduleBecomes(twins[1], { state: 'Error', message: expect.stringContaining('cut at 62') });
    expect(await runtime.client.get(configMap(twins[0]))).toBeDefined();
    await world.controlPlane.client.delete(other.id);
    await eventually(async () => expect(await other.read()).toBeUndefined());
  });
});

describe('at the end', () => {
  let secrets: string[];

  test("a Kyma's deletion waits for its modules, and leaves nothing but the namespace", async () => {
    await kyma.converges();
    const certificate = idOf(kinds.Secret, 'one-webhook-tls', 'istio-system');
    const key = secretText(await world.controlPlane.client.get(certificate), 'tls.key')!;
    const credentials = kyma.runtime.pawlKubeconfig.match(/[\w+/=]{100,}/g)!;
    secrets = [
      key.split('\n')[1],
      btoa(key).slice(40, 100),
      password,
      btoa(password),
      'hunter2',
      ...credentials.map((each) => each.slice(60, 120)),
    ];

    const { resource } = (await kyma.manifest('first'))!.spec;
    const hold = (value) =>
      kyma.runtime.client.patch(resource!, { metadata: { annotations: { [faults.hold]: value } } }, asUser);
    await hold('true');
    await world.controlPlane.client.delete(kyma.id);
    await kyma.moduleGoes('upgraded');
    expect((await kyma.read()).status).toMatchObject({ state: 'Deleting' });
    expect(await kyma.progress()).toMatchObject({ operation: 'Delete' });

    await hold(null);
    await eventually(async () => expect(await kyma.read()).toBeUndefined());
    expect(await world.controlPlane.client.list(kymaKinds.Manifest)).toEqual([]);
    expect(await world.controlPlane.client.get(certificate)).toBeUndefined();
    expect(await kyma.runtime.client.list(kinds.Deployment)).toEqual([]);
    for (const id of [runtimeKymaId, ...Object.values(syncedCrds)]) expect(await live(id)).toBeUndefined();
    expect(await live(idOf(kinds.Namespace, 'kyma-system'))).toBeDefined();
  });

  test('no history holds a key, a token, a kubeconfig or a manifest', async () => {
    const runs = await world.histories();
    expect(runs.length).toBeGreaterThan(5);
    for (const { text, workflowId } of runs) {
      expect(text, workflowId).not.toMatch(
        /PRIVATE KEY|BEGIN CERTIFICATE|client-key-data|openAPIV3Schema|"containers"/,
      );
      for (const secret of secrets) expect(text.includes(secret), workflowId).toBe(false);
    }
  });
});
