// A release is applied whole or not at all, can always be delivered, and does not fight other controllers.
// The cases share one Kyma, and each has a module of its own.
import { dump } from 'js-yaml';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { idOf, kinds, secretData } from '../../../src/lib/kube/objects.js';
import { createAuthority, issue } from '../../../src/lib/pki/index.js';
import { certificateMount, standInWebhookPod, webhookImage } from '../../../src/sandbox/webhook/pods.js';
import { eventually, sampleModule } from '../../support/index.js';
import { asUser } from '../../support/kyma.js';
import { becomes, deletionBegun, type Fleet, gone, hold, startFleet, uidsOf } from '../kyma/fleet.js';
import {
  annotated,
  binding,
  configMap,
  deployment,
  home,
  invoicesOf,
  job,
  namespaceOf,
  webhookOf,
  withMetadata,
} from './objects.js';
import {
  createAsUser,
  deliver,
  expectQuietSweeps,
  readyAt,
  sampleAnd,
  sweepUntil,
  toModule,
  track,
  writesFromNow,
} from './support.js';

let fleet: Fleet;
let world, skr, runtime, kyma;

beforeAll(async () => {
  const standIns = [{ name: 'team-webhooks', podRunners: () => [standInWebhookPod] }];
  ({ world, skr, runtime } = fleet = await startFleet({ garbageCollector: true, standIns }));
  await fleet.startPawl();
  kyma = await fleet.addKyma('shared');
  await kyma.converges();
});
afterAll(() => world?.stop());

const ship = (name, version, ...more) => deliver(world, kyma, { name, version, objects: sampleAnd(...more) });
const refusedFor = (text) => ({ state: 'Error', message: expect.stringContaining(text) });

/** Deletes an object, and waits until a sweep has had it put back. */
async function repair(object) {
  await skr.delete(object);
  return sweepUntil(world, async () => {
    const live = await skr.get(object);
    expect(live).toBeDefined();
    return live;
  });
}

describe('a refused release', () => {
  test.concurrent.each([
    ['in a namespace', 'fenced', (name) => configMap(`${name}-bad`, name, { 'no spaces': '' })],
    ['of a CRD', 'typed', (name) => invoicesOf(name).invoice(`${name}-bad`, home, 'not a number')],
  ])(
    'writes nothing, though the bad object is %s that it changes, and the channel can go back',
    async (_where, name, badOf) => {
      const foundations = [namespaceOf(name), invoicesOf(name).crd];
      const changed = foundations.map((object) => withMetadata(object, { labels: { edition: 'second' } }));
      await ship(name, '1.0.0', ...foundations);
      const writes = writesFromNow(runtime, toModule(name));

      await world.addModule({ name, version: '1.1.0', objects: sampleAnd(...changed, badOf(name)) });
      await kyma.moduleBecomes(name, refusedFor(`${name}-bad`));
      expect(await writes()).toEqual([]);

      await world.releaseModule({ name, version: '1.0.0' });
      await kyma.moduleBecomes(name, readyAt('1.0.0'));
    },
  );

  test.concurrent('does not stop the repair of the running version', async () => {
    const name = 'tended';
    const { sample } = await ship(name, '1.0.0');
    const bad = configMap(`${name}-bad`, home, { 'no spaces': '' });
    await world.addModule({ name, version: '1.1.0', objects: sampleAnd(bad) });
    await kyma.moduleBecomes(name, refusedFor(`${name}-bad`));

    expect(await repair(sample.configMap)).toMatchObject({ data: { version: '1.0.0' } });
    await kyma.moduleBecomes(name, refusedFor(`${name}-bad`));
    await ship(name, '1.1.1');
    expect(await skr.get(sample.configMap)).toMatchObject({ data: { version: '1.1.1' } });
  });
});

describe('an upgrade', () => {
  test.concurrent('replaces a finished Job and a binding, and changes a strategy in place', async () => {
    const name = 'swapped';
    const old = [deployment(name, '1'), job(name, '1'), binding(name, 'reader')];
    const next = [
      deployment(name, '2', { strategy: { type: 'Recreate' } }),
      job(name, '2'),
      binding(name, 'writer'),
    ];
    await ship(name, '1.0.0', ...old);
    await becomes(skr, old[1], { status: { completionTime: expect.any(String) } });
    const before = await uidsOf(skr, old);

    await ship(name, '1.1.0', ...next);
    for (const object of next) expect(await skr.get(object)).toMatchObject(object);
    const stayed = (await uidsOf(skr, next)).map((uid, index) => uid === before[index]);
    expect(stayed).toEqual([true, false, false]);
  });

  test.concurrent('replaces an object of another kind only if it is annotated to be replaced', async () => {
    const name = 'frozen';
    const frozen = (note) => ({ ...configMap(`${name}-settings`, home, { note }), immutable: true });
    await ship(name, '1.0.0', frozen('old'));

    await world.addModule({ name, version: '1.1.0', objects: sampleAnd(frozen('new')) });
    await kyma.moduleBecomes(name, refusedFor(`${name}-settings`));
    expect(await skr.get(frozen(''))).toMatchObject({ data: { note: 'old' } });

    await ship(name, '1.1.1', annotated(frozen('new'), { 'pawl.dev/replace': 'true' }));
    expect(await skr.get(frozen(''))).toMatchObject({ data: { note: 'new' } });
  });
});

describe('a removal', () => {
  test.concurrent(
    'that is stuck on the finalizer of a shipped resource takes a fixed operator, and then ends',
    async () => {
      const name = 'jammed';
      const shipped = idOf(sampleModule({ name, version: '' }).defaultCr, 'shipped', home);
      const objects = sampleAnd(shipped);
      const { sample } = await deliver(world, kyma, { name, objects, defaultCr: false });
      await becomes(skr, shipped, { status: { state: 'Ready' } });
      // Without its variables the operator does nothing, so it never lets the resource go.
      const inattentive = (each) => {
        each.deployment.spec.template.spec.containers[0].env = [];
        return objects(each);
      };
      await deliver(world, kyma, { name, version: '1.1.0', objects: inattentive, defaultCr: false });
      const lives = await track(world, runtime, shipped, ({ metadata }) => metadata.uid);

      await kyma.disable(name);
      await becomes(skr, shipped, deletionBegun);
      await kyma.moduleBecomes(name, { state: 'Deleting', message: expect.stringContaining('shipped') });

      await world.addModule({ name, version: '1.1.1', objects, defaultCr: false });
      await kyma.moduleGoes(name);
      await gone(skr, shipped, ...sample.objects);
      expect(lives).toHaveLength(1);
    },
  );

  test.concurrent("passes the release's own dead webhook, which goes on refusing everyone else", async () => {
    const name = 'guarded';
    const port = await world.ports.any();
    const { service, configuration, checked } = webhookOf(name, port, { operations: ['DELETE'] });
    const defaultCr = checked(sampleModule({ name, version: '' }).defaultCr);
    const more = [service, configuration, checked(configMap(`${name}-settings`))];
    const { sample } = await deliver(world, kyma, { name, objects: sampleAnd(...more), defaultCr });
    const users = checked(configMap(`${name}-diary`, 'default'));
    const usersAreRefused = () =>
      expect(
        skr.request({
          method: 'DELETE',
          path: `/api/v1/namespaces/default/configmaps/${name}-diary?dryRun=All`,
        }),
      ).rejects.toThrow('failed calling webhook');
    await createAsUser(runtime, users);
    await eventually(usersAreRefused);
    const policies = await track(world, runtime, configuration, ({ webhooks }) => webhooks[0].failurePolicy);
    const release = await hold(skr, defaultCr);

    await kyma.disable(name);
    await becomes(skr, defaultCr, deletionBegun);
    await usersAreRefused();

    await release();
    await kyma.moduleGoes(name);
    await gone(skr, ...sample.objects, ...more);
    expect(policies).toEqual(['Fail']);
  });
});

describe('sweeps, repairs and upgrades', () => {
  test.concurrent('leave an autoscaled workload its count, and a large number its digits', async () => {
    const name = 'scaled';
    const { crd, invoice } = invoicesOf(name);
    const total = '9007199254740993123';
    const workload = (tag) => deployment(name, tag, { replicas: 1 });
    const autoscaler = {
      ...idOf({ apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler' }, name, home),
      spec: { scaleTargetRef: { ...kinds.Deployment, name }, minReplicas: 4, maxReplicas: 6 },
    };
    const release = (version) => {
      const objects = [workload(version), autoscaler, crd, invoice('big', home, 'TOTAL'), configMap(name)];
      const yaml = objects.map((object) => dump(object).replace('TOTAL', total)).join('---\n');
      return deliver(world, kyma, { name, version, yaml });
    };
    await release('1.0.0');
    await becomes(skr, workload(''), { spec: { replicas: 4 } });
    const counts = await track(world, runtime, workload(''), ({ spec }) => spec.replicas);

    await repair(configMap(name));
    await release('1.1.0');
    await becomes(skr, workload(''), { spec: { template: workload('1.1.0').spec.template } });
    expect(counts).toEqual([4]);
    const get = ['get', crd.metadata.name, 'big', '-n', home, '-o', 'jsonpath={.spec.total}'];
    expect(await world.kubectl(runtime, get)).toMatchObject({ stdout: total });
  });

  test.concurrent(
    "leave an injected CA in place of the shipped placeholder, so users' writes pass",
    async () => {
      const name = 'injected';
      const lifetimeMs = 86_400_000;
      const authority = await createAuthority({ commonName: name, lifetimeMs });
      const pair = await issue(authority, { dnsNames: [`${name}.${home}.svc`], lifetimeMs });
      const { placeholder, ca } = secretData({ placeholder: '\n', ca: authority.certificate });
      const webhook = webhookOf(name, await world.ports.any(), {
        operations: ['CREATE'],
        caBundle: placeholder,
      });
      const server = deployment(name, '');
      server.spec.template.spec = {
        containers: [{ name, image: webhookImage, volumeMounts: [{ name, mountPath: certificateMount }] }],
        volumes: [{ name, secret: { secretName: name } }],
      };
      const data = secretData({ 'tls.crt': pair.certificate, 'tls.key': pair.key });
      const objects = [
        webhook.service,
        webhook.configuration,
        server,
        { ...idOf(kinds.Secret, name, home), data },
      ];
      const write = () =>
        skr.create(webhook.checked(configMap(name, 'default')), { ...asUser, dryRun: true });
      const { sample } = await ship(name, '1.0.0', ...objects);
      await eventually(() => expect(write()).rejects.toThrow('failed calling webhook'));

      const injection = [{ op: 'add', path: '/webhooks/0/clientConfig/caBundle', value: ca }];
      await skr.patch(webhook.configuration, injection, { manager: 'ca-injector' });
      const bundles = await track(
        world,
        runtime,
        webhook.configuration,
        (live) => live.webhooks[0].clientConfig.caBundle,
      );
      await repair(sample.configMap);
      await ship(name, '1.1.0', ...objects);
      expect(bundles).toEqual([ca]);
      await eventually(write);
    },
  );

  test.concurrent('run a Job that its TTL removes once for each release', async () => {
    const name = 'fleeting';
    const brief = (tag) => job(name, tag, { ttlSecondsAfterFinished: 0 });
    const runs = await track(world, runtime, brief(''), ({ metadata }) => metadata.uid);

    for (const [index, version] of ['1.0.0', '1.1.0'].entries()) {
      const { sample } = await ship(name, version, brief(version));
      await gone(skr, brief(version));
      await repair(sample.configMap);
      await kyma.moduleBecomes(name, readyAt(version));
      expect(runs).toHaveLength(index + 1);
    }
  });

  test.concurrent(
    'leave a field that is set once to whoever changed it, and put the others back',
    async () => {
      const name = 'seeded';
      const settings = (note) =>
        annotated(configMap(name, home, { token: 'unset', note }), { 'pawl.dev/set-once': 'data.token' });
      await ship(name, '1.0.0', settings('first'));

      await skr.patch(settings(''), { data: { token: 'generated', note: 'edited' } }, asUser);
      await sweepUntil(world, async () =>
        expect((await skr.get(settings(''))).data).toEqual({ token: 'generated', note: 'first' }),
      );
      await ship(name, '1.1.0', settings('second'));
      expect((await skr.get(settings(''))).data).toEqual({ token: 'generated', note: 'second' });
    },
  );
});

test('a release is not Ready while an object of it is being deleted, which it then makes again', async () => {
  const name = 'returning';
  const space = namespaceOf(name);
  await ship(name, '1.0.0', space);
  await skr.patch(space, { metadata: { finalizers: ['example.com/hold'] } }, asUser);
  await skr.delete(space);

  await world.addModule({ name, version: '1.1.0', objects: sampleAnd(space) });
  await kyma.moduleBecomes(name, refusedFor(`Namespace ${name} is being deleted`));
  await skr.patch(space, { metadata: { finalizers: null } }, asUser);
  await kyma.moduleBecomes(name, readyAt('1.1.0'));
  expect(await skr.get(space)).toMatchObject({ status: { phase: 'Active' } });
});

test('with all of that on the runtime, sweeps go quiet', () => expectQuietSweeps(world, kyma));
