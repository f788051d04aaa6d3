import { once } from 'node:events';
import { createServer, connect as dial } from 'node:net';
import { text } from 'node:stream/consumers';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { kymaKinds } from '../../src/domain/kyma/names.js';
import { idOf, kinds, secretData } from '../../src/domain/objects.js';
import {
  eventually,
  faults,
  operatorFinalizer,
  sampleModule,
  startWorld,
  type World,
} from '../support/index.js';

const asTest = { manager: 'test' };
const namespace = 'kyma-system';
let world: World;
let client;

/** Answers every connection with its greeting and its mounted file. */
const greeter = {
  matches: (workload) => workload.metadata.name === 'greeter',
  async start({ services, env, files }) {
    const server = createServer((socket) => socket.end(`${env.GREETING} ${files['/etc/greeter/name']}`));
    await once(server.listen(services[0].port, services[0].address), 'listening');
    return { stop: () => void server.close() };
  },
};

beforeAll(async () => {
  const standIns = [{ name: 'greeter', podRunners: () => [greeter] }];
  world = await startWorld({ runtimes: 0, temporal: false, garbageCollector: true, standIns });
  client = world.controlPlane.client;
  await client.apply(idOf(kinds.Namespace, namespace), asTest);
});
afterAll(() => world?.stop());

const workload = (
  name,
  { kind = 'Deployment', tag = '1', replicas = 1, annotations, container, pod } = {},
) => ({
  ...idOf(kinds[kind], name, namespace),
  spec: {
    replicas,
    selector: { matchLabels: { app: name } },
    template: {
      metadata: { labels: { app: name }, annotations },
      spec: { containers: [{ name: 'main', image: `example.invalid/app:${tag}`, ...container }], ...pod },
    },
  },
});

/** Applies, then waits for the status of that generation. Conditions appear as `<type>: <reason>`. */
async function expectStatus(object, wanted) {
  const { metadata } = await client.apply(object, asTest);
  await eventually(async () => {
    const { status } = await client.get(object);
    const reasons = Object.fromEntries((status.conditions ?? []).map(({ type, reason }) => [type, reason]));
    expect({ readyReplicas: 0, replicas: 0, ...status, ...reasons }).toMatchObject({
      observedGeneration: metadata.generation,
      ...wanted,
    });
  });
}

const podsOf = (app) => client.list(kinds.Pod, { namespace, labels: { app } });
const rolledOut = { Available: 'MinimumReplicasAvailable', Progressing: 'NewReplicaSetAvailable' };

describe.concurrent('the stand-in kubelet', () => {
  test('rolls a Deployment out, replaces a deleted pod, scales down and clears up', async () => {
    await expectStatus(workload('plain', { replicas: 2 }), { ...rolledOut, readyReplicas: 2 });
    const [pod] = await podsOf('plain');
    await client.delete(pod);
    await eventually(async () => expect(await podsOf('plain')).toHaveLength(2));
    await expectStatus(workload('plain', { replicas: 0 }), { ...rolledOut, replicas: 0 });
    expect(await podsOf('plain')).toEqual([]);
  });

  test('keeps the old replica available while an upgrade never starts, and recovers with a fix', async () => {
    await expectStatus(workload('stuck'), rolledOut);
    await expectStatus(workload('stuck', { tag: '2-never-starts' }), {
      ...{ replicas: 2, updatedReplicas: 1, availableReplicas: 1 },
      ...{ Available: 'MinimumReplicasAvailable', Progressing: 'ReplicaSetUpdated' },
    });
    await expectStatus(workload('stuck', { tag: '3' }), { ...rolledOut, replicas: 1, updatedReplicas: 1 });
  });

  test('ends a broken image in a missed deadline, with the cause on the pod', async () => {
    await expectStatus(workload('bad', { tag: 'broken' }), {
      Available: 'MinimumReplicasUnavailable',
      Progressing: 'ProgressDeadlineExceeded',
    });
    const [pod] = await podsOf('bad');
    expect(pod.status.containerStatuses[0].state.waiting.reason).toBe('ImagePullBackOff');
  });

  test('delays readiness, and crashes pods, when told to', async () => {
    const slow = workload('slow', { annotations: { [faults.readyAfter]: '2' } });
    const startedAt = Date.now();
    await expectStatus(slow, rolledOut);
    expect(Date.now() - startedAt).toBeGreaterThanOrEqual(2000);

    const crashing = { ...slow, metadata: { ...slow.metadata, annotations: { [faults.crash]: 'true' } } };
    await expectStatus(crashing, { ...rolledOut, Available: 'MinimumReplicasUnavailable' });
    await expectStatus(slow, rolledOut);
  });

  test("halts a StatefulSet's upgrade at its last pod", async () => {
    const set = (tag) => workload('set', { kind: 'StatefulSet', replicas: 3, tag });
    await expectStatus(set('1'), { readyReplicas: 3, updatedReplicas: 3 });
    await expectStatus(set('never-starts'), { replicas: 3, readyReplicas: 2, updatedReplicas: 1 });
    const last = await client.get(idOf(kinds.Pod, 'set-2', namespace));
    expect(last.status.containerStatuses[0]).toMatchObject({ started: true, ready: false });
  });

  test("runs a pod on its Service's address once its Secret exists, and follows its template", async () => {
    const saying = (greeting, replicas = 1) =>
      workload('greeter', {
        replicas,
        container: {
          env: [{ name: 'GREETING', value: greeting }],
          volumeMounts: [{ name: 'name', mountPath: '/etc/greeter' }],
        },
        pod: { volumes: [{ name: 'name', secret: { secretName: 'greeter' } }] },
      });
    await expectStatus(saying('hello'), { Available: 'MinimumReplicasUnavailable' });

    const port = await world.ports.any();
    const secret = { ...idOf(kinds.Secret, 'greeter', namespace), data: secretData({ name: 'world' }) };
    const spec = { selector: { app: 'greeter' }, ports: [{ port }] };
    await client.apply(secret, asTest);
    const service = await client.apply({ ...idOf(kinds.Service, 'greeter', namespace), spec }, asTest);
    expect(service.spec.clusterIP).toMatch(/^127\./);
    const call = () => text(dial(port, service.spec.clusterIP));

    await expectStatus(saying('hello'), rolledOut);
    expect(await call()).toBe('hello world');
    await expectStatus(saying('goodbye'), rolledOut);
    expect(await call()).toBe('goodbye world');
    await expectStatus(saying('goodbye', 0), { replicas: 0 });
    await expect(call()).rejects.toThrow('ECONNREFUSED');
  });
});

describe.concurrent('the stand-in operator', () => {
  async function install(name) {
    const sample = sampleModule({ name, version: '1.0.0' });
    for (const object of sample.objects) await client.apply(object, asTest);
    await eventually(() => client.apply(sample.defaultCr, asTest));
    await eventually(async () =>
      expect(await client.get(sample.defaultCr)).toMatchObject({
        metadata: { finalizers: [operatorFinalizer] },
        status: { state: 'Ready' },
      }),
    );
    return sample;
  }

  test('holds a deleted resource for as long as it is told to', async () => {
    const { defaultCr } = await install('holding');
    const hold = (value) =>
      client.patch(defaultCr, { metadata: { annotations: { [faults.hold]: value } } }, asTest);
    await hold('true');
    await client.delete(defaultCr);
    await eventually(async () => expect((await client.get(defaultCr)).status.state).toBe('Deleting'));
    await hold(null);
    await eventually(async () => expect(await client.get(defaultCr)).toBeUndefined());
  });

  test('releases nothing while its Deployment is gone', async () => {
    const { defaultCr, deployment } = await install('absent');
    await client.delete(deployment);
    await eventually(async () => expect(await podsOf('absent-manager')).toEqual([]));
    await client.delete(defaultCr);
    await expectStatus(workload('meanwhile'), rolledOut);
    expect(await client.get(defaultCr)).toMatchObject({ status: { state: 'Ready' } });

    await client.apply(deployment, asTest);
    await eventually(async () => expect(await client.get(defaultCr)).toBeUndefined());
  });
});

describe('a cluster', () => {
  test('takes modules into its catalog, channel by channel', async () => {
    await world.addModule({ name: 'sample', version: '1.0.0', channel: ['regular', 'fast'] });
    await world.addModule({ name: 'sample', version: '1.1.0', channel: 'fast' });
    const { spec } = await client.get(idOf(kymaKinds.ModuleReleaseMeta, 'sample', 'kcp-system'));
    expect(spec.channels).toEqual([
      { channel: 'regular', version: '1.0.0' },
      { channel: 'fast', version: '1.1.0' },
    ]);
  });

  test("records Pawl's writes and nobody else's", async () => {
    await world.addKyma('audited', world.controlPlane, { modules: ['sample'] });
    const asPawl = { kubeconfigPath: world.controlPlane.pawlKubeconfigPath };
    expect(await world.kubectl(asPawl, ['create', 'configmap', 'by-pawl'])).toMatchObject({ code: 0 });
    await eventually(async () =>
      expect(await world.controlPlane.writes()).toMatchObject([{ verb: 'create', name: 'by-pawl' }]),
    );
  });

  test('collects garbage', async () => {
    const { metadata } = await client.apply(idOf(kinds.ConfigMap, 'owner', namespace), asTest);
    const owned = idOf(kinds.ConfigMap, 'owned', namespace);
    owned.metadata.ownerReferences = [{ ...kinds.ConfigMap, name: 'owner', uid: metadata.uid }];
    await client.apply(owned, asTest);
    await client.delete(idOf(kinds.ConfigMap, 'owner', namespace));
    await eventually(async () => expect(await client.get(owned)).toBeUndefined());
  });

  test('hangs when paused, refuses when stopped, and comes back with its objects and its kubelet', async () => {
    const version = (timeoutMs) => client.request({ path: '/version', timeoutMs });
    world.controlPlane.pause();
    await expect(version(300)).rejects.toMatchObject({ errorClass: 'Unreachable' });
    world.controlPlane.resume();
    await version();

    await world.controlPlane.stop();
    await expect(version()).rejects.toMatchObject({ errorClass: 'Unreachable' });
    await world.controlPlane.start();
    await expectStatus(workload('after-restart'), rolledOut);
  });
});
