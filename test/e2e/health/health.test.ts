// Ready means that everything runs, under Kubernetes' own controllers. The cases share one Kyma, and each has
// a module of its own. Those that judge the whole Kyma come first, in order.
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { conditionOf, namespace as home, workload } from '../../support/workloads.js';
import { eventually, faults, noSweep } from '../../support/index.js';
import { asUser, sweepNow } from '../../support/kyma.js';
import { existingAuthority, namespace as providers, packageIn, sampleCrd } from '../../support/packages.js';
import { annotate, becomes, type Fleet, gone, startFleet, uidsOf } from '../kyma/fleet.js';
import { policyOf, rolloutIn } from '../rollouts/support.js';
import { deliver, expectQuietSweeps, pawlSays, readyAt, sweepUntil, track } from '../safety/support.js';
import { forKymas, pipeRights } from '../../support/rights.js';

const failingAfter = (time) => ({ 'workload-failure-after': time, 'package-sweep-interval': noSweep });
const crashLoop = (tag) => `CrashLoopBackOff, exit code 1, image example.invalid/app:${tag}`;
const pullBackOff = 'ImagePullBackOff, image example.invalid/app:broken';

let fleet: Fleet;
let world, kcp, skr, runtime, kyma;

beforeAll(async () => {
  ({ world, kcp, skr, runtime } = fleet = await startFleet({ standIns: [existingAuthority, 'packages'] }));
  await pipeRights(world, [...forKymas, '--enable-packages']);
  await fleet.startPawl(failingAfter('1h'));
  kyma = await fleet.addKyma('shared');
});
afterAll(() => world?.stop());

const ship = (name, version, ...objects) => deliver(world, kyma, { name, version, objects });
const podsOf = (app) => skr.list(kinds.Pod, { namespace: home, labels: { app } });
const saying = (state, text) => ({ state, message: expect.stringContaining(text) });

/** Releases a version without waiting for it. Answers each state that the module has under it. */
async function release(name, version, objects, more = {}) {
  const seen = await track(world, world.controlPlane, kyma.id, ({ status }) => {
    const entry = status?.modules?.find((each) => each.name === name);
    return entry?.version === version ? entry.state : undefined;
  });
  await world.addModule({ name, version, objects, ...more });
  if (!(await kyma.module(name))) await kyma.enable(name);
  return () => seen.filter(Boolean);
}

const progressSays = (text) =>
  eventually(async () => {
    const { steps } = await kyma.progress();
    expect(steps.flatMap(({ error, waitingFor }) => [error, waitingFor]).join('\n')).toContain(text);
  });

describe('with a release of every kind of workload', () => {
  const server = workload('server');
  const agent = workload('agent', { kind: 'DaemonSet' });
  const scaled = workload('scaled', { replicas: 1 });
  const autoscaler = {
    ...idOf({ apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler' }, 'scaled', home),
    spec: { scaleTargetRef: { ...kinds.Deployment, name: 'scaled' }, minReplicas: 3, maxReplicas: 9 },
  };
  const store = workload('store', { kind: 'StatefulSet', replicas: 2 });
  const migration = workload('migration', { kind: 'Job' });
  const brief = workload('brief', { kind: 'Job', ttlSecondsAfterFinished: 0 });
  let briefRuns, counts;

  beforeAll(async () => {
    briefRuns = await track(world, runtime, brief, ({ metadata }) => metadata.uid);
    counts = await track(world, runtime, scaled, ({ spec }) => spec.replicas);
    await ship('whole', '1.0.0', server, agent, scaled, autoscaler, store, migration, brief);
  });

  test('Ready means that each of them runs, or has completed', async () => {
    expect((await skr.get(server)).status).toMatchObject({ availableReplicas: 1 });
    expect((await skr.get(agent)).status).toMatchObject({ numberAvailable: 3 });
    expect((await skr.get(store)).status).toMatchObject({ availableReplicas: 2 });
    expect((await skr.get(migration)).status).toMatchObject({ succeeded: 1 });
  });

  test('an idle sweep writes nothing', async () => {
    await gone(skr, brief);
    await becomes(skr, scaled, { status: { availableReplicas: 3 } });
    await expectQuietSweeps(world, kyma);
  });

  test('a node that is down does not fail a DaemonSet', async () => {
    const node = idOf(kinds.Node, 'node-3');
    const setReady = (status) =>
      skr.patch(
        node,
        { status: { conditions: [{ type: 'Ready', status }] } },
        { ...asUser, subresource: 'status' },
      );
    // Nothing here evicts a pod, so the other workloads are moved as a drain would move them.
    await skr.patch(node, { spec: { unschedulable: true } }, asUser);
    const othersOnNode = async () =>
      (await skr.list(kinds.Pod)).filter(
        ({ metadata, spec }) => spec.nodeName === 'node-3' && metadata.labels.app !== 'agent',
      );
    await Promise.all((await othersOnNode()).map((pod) => skr.delete(pod)));
    await eventually(async () => expect(await othersOnNode()).toEqual([]));
    await setReady('Unknown');
    await becomes(skr, agent, { status: { desiredNumberScheduled: 3, numberAvailable: 2 } });
    await expectQuietSweeps(world, kyma);

    await ship('latecomer', '1.0.0', workload('latecomer', { kind: 'DaemonSet' }));
    expect((await skr.get(workload('latecomer', { kind: 'DaemonSet' }))).status.numberAvailable).toBe(2);
    await setReady('True');
    await skr.patch(node, { spec: { unschedulable: null } }, asUser);
    await becomes(skr, agent, { status: { numberAvailable: 3 } });
  });

  test('the sweep notices a crash: its cause shows at once, though it has not lasted long enough to fail', async () => {
    await kyma.converges();
    await annotate(skr, server, { [faults.crash]: 'true' });
    await becomes(skr, server, { status: { unavailableReplicas: 1 } });
    await sweepNow(world);
    const cause = `Deployment ${home}/server: ${crashLoop('1')}`;
    await kyma.moduleBecomes('whole', saying('Processing', cause));
    await kyma.becomes('Processing');
    await progressSays(cause);

    await annotate(skr, server, { [faults.crash]: null });
    await kyma.converges();
  });

  test("a repair keeps the autoscaler's count, and does not run again a Job that its TTL removed", async () => {
    await skr.delete(server);
    await sweepUntil(world, async () => expect(await skr.get(server)).toBeDefined());
    await kyma.converges();
    expect(counts).toEqual([1, 3]);
    expect(briefRuns).toHaveLength(1);
  });
});

describe('from now on, with trouble that fails after two seconds', () => {
  beforeAll(() => fleet.startPawl({ ...failingAfter('2s'), 'skr-watcher-image-tag': 'broken' }));

  test("the Kyma is not Ready while the watcher's new pod is in ImagePullBackOff", async () => {
    await sweepNow(world);
    await progressSays('ImagePullBackOff, image stand-in.invalid/');
    await kyma.becomes('Error');
    expect(conditionOf(await kyma.read(), 'SKRWebhook').status).toBe('False');
    const { status } = await skr.get(idOf(kinds.Deployment, 'skr-webhook', home));
    expect(status).toMatchObject({ replicas: 2, readyReplicas: 1 });
  });

  describe.concurrent('a release', () => {
    const surging = { strategy: { rollingUpdate: { maxUnavailable: 1 } }, replicas: 1 };
    const manager = { manager: { group: 'apps', version: 'v1', kind: 'Deployment', name: 'managed' } };

    test.each([
      ['a DaemonSet at 0 of 3', 'daemons', { kind: 'DaemonSet', tag: 'broken' }, pullBackOff],
      [
        'a failed Job',
        'job',
        { kind: 'Job', tag: 'crashes', backoffLimit: 0, ttlSecondsAfterFinished: 0 },
        'BackoffLimitExceeded: exit code 1, image example.invalid/app:crashes',
      ],
      ['a broken second Deployment', 'second', { tag: 'broken' }, pullBackOff],
      ['a broken second Deployment that is its manager', 'managed', { tag: 'broken' }, pullBackOff, manager],
      [
        'its one replica crashing, and maxUnavailable 1',
        'surging',
        { tag: 'crashes', ...surging },
        crashLoop('crashes'),
      ],
    ])('with %s fails, and says why', async (_what, name, shape, why, templateSpec = {}) => {
      const broken = workload(name, shape);
      const states = await release(name, '1.0.0', [workload(`${name}-first`), broken], { templateSpec });
      const cause = `${broken.kind} ${home}/${name}: ${why}`;
      await kyma.moduleBecomes(name, saying('Error', cause));
      await progressSays(cause);
      expect(states()).not.toContain('Ready');
    });

    test('with a pod that is never scheduled is not Ready, and says why', async () => {
      const states = await release('picky', '1.0.0', [
        workload('picky', { pod: { nodeSelector: { gpu: 'yes' } } }),
      ]);
      await kyma.moduleBecomes('picky', saying('Processing', 'Unschedulable: 0/3 nodes are available'));
      expect(states()).toEqual(['Processing']);
    });

    test("fails if a StatefulSet's second pod crashes", async () => {
      const pair = workload('pair', { kind: 'StatefulSet', replicas: 2 });
      await ship('pair', '1.0.0', pair);
      await annotate(skr, idOf(kinds.Pod, 'pair-1', home), { [faults.crash]: 'true' });
      await becomes(skr, pair, { status: { readyReplicas: 1 } });
      const states = await release('pair', '1.1.0', [pair]);
      await kyma.moduleBecomes('pair', saying('Error', crashLoop('1')));
      expect(states()).not.toContain('Ready');
    });

    test.each([
      ['whose startup probe is pending', 'starting', faults.readyAfter, '1.1.0'],
      ['whose old pod is exiting', 'exiting', faults.exitAfter, '1.0.0'],
    ])('of a StatefulSet %s is Processing, however long', async (_what, name, fault, slowVersion) => {
      const seconds = 6;
      const set = (tag) =>
        workload(name, {
          kind: 'StatefulSet',
          tag,
          annotations: tag === slowVersion ? { [fault]: `${seconds}` } : {},
        });
      await ship(name, '1.0.0', set('1.0.0'));
      const startedAt = Date.now();
      const states = await release(name, '1.1.0', [set('1.1.0')]);
      await kyma.moduleBecomes(name, readyAt('1.1.0'));
      expect(Date.now() - startedAt).toBeGreaterThanOrEqual(seconds * 1000);
      await eventually(() => expect(states()).toEqual(['Processing', 'Ready']));
    });

    test.each([
      [
        'a fix',
        'fixed',
        '1.1.1',
        (set) => world.addModule({ name: 'fixed', version: '1.1.1', objects: [set] }),
      ],
      ['a rollback', 'reverted', '1.0.0', () => pawlSays(world, 'rollout', 'rollback', 'reverted/regular')],
    ])('of a broken StatefulSet gives way to %s', async (_what, name, version, mend) => {
      const set = (tag) => workload(name, { kind: 'StatefulSet', replicas: 2, tag });
      const [sound, stuck] = [0, 1].map((index) => idOf(kinds.Pod, `${name}-${index}`, home));
      await ship(name, '1.0.0', set('1.0.0'));
      if (version === '1.0.0') {
        await kcp.apply(policyOf({ modules: [name], waves: [{ name: 'all', percent: 100 }] }), asUser);
        await rolloutIn(world, name).becomes({ lastGood: '1.0.0' });
      }
      const soundUid = await uidsOf(skr, [sound]);
      await release(name, '1.1.0', [set('crashes')]);
      await kyma.moduleBecomes(name, saying('Error', crashLoop('crashes')));
      expect(await uidsOf(skr, [sound])).toEqual(soundUid);

      await mend(set(version));
      await kyma.moduleBecomes(name, readyAt(version));
      for (const pod of await podsOf(name)) expect(pod.spec.containers[0].image).toContain(`:${version}`);
      const deletions = (await runtime.writes()).filter(
        (write) => write.verb === 'delete' && write.resource === 'pods' && write.name.startsWith(name),
      );
      expect(deletions.map((write) => write.name)).toEqual([stuck.metadata.name]);
    });

    test('runs a Job again that failed under the one before', async () => {
      const job = workload('retried', {
        kind: 'Job',
        backoffLimit: 0,
        annotations: { [faults.manual]: 'true' },
      });
      const ends = (phase) =>
        eventually(async () => {
          const pod = (await podsOf('retried')).find(({ status }) => status.phase === 'Pending');
          await skr.patch(pod, { status: { phase } }, { ...asUser, subresource: 'status' });
        });
      await release('retried', '1.0.0', [job]);
      await ends('Failed');
      await kyma.moduleBecomes('retried', saying('Error', 'BackoffLimitExceeded'));
      await Promise.all([ship('retried', '1.0.1', job), ends('Succeeded')]);
      expect((await skr.get(job)).status).toMatchObject({ succeeded: 1 });
    });

    test("is Ready whatever its default CR's state", async () => {
      // With no variables no operator runs, so the resource's status is the test's to write.
      const objects = ({ deployment, objects }) => {
        delete deployment.spec.template.spec.containers[0].env;
        return objects;
      };
      const { sample } = await deliver(world, kyma, { name: 'erring', objects });
      await skr.patch(sample.defaultCr, { status: { state: 'Error' } }, { ...asUser, subresource: 'status' });
      await deliver(world, kyma, { name: 'erring', version: '1.1.0', objects });
      expect((await skr.get(sample.defaultCr)).status.state).toBe('Error');
    });

    test('of a provider is unhealthy while its pod crashes, and says why', async () => {
      const provider = packageIn(world, 'flaky');
      const published = await provider.publish('v1', [sampleCrd('Thing', 'flaky.test')]);
      await provider.install(published);
      await provider.converged();
      const deployment = idOf(kinds.Deployment, published.revision, providers);
      await annotate(kcp, deployment, { [faults.crash]: 'true' });
      await provider.unhealthy(`CrashLoopBackOff, exit code 1, image ${published.image}`);
      await annotate(kcp, deployment, { [faults.crash]: null });
      await eventually(async () => expect(conditionOf(await provider.read(), 'Healthy').status).toBe('True'));
    });
  });
});
