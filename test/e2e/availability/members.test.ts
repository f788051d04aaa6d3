// One shoot with real processes grows to three members of etcd, and keeps its data through what follows.
import { readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { withEtcd } from '../../../src/activities/shoot/seed/etcd-access.js';
import { seedContextOf } from '../../../src/activities/shoot/seed/index.js';
import { listMembers } from '../../../src/lib/etcd/members.js';
import { accessFromText } from '../../../src/lib/kube/access.js';
import { connect } from '../../../src/lib/kube/client.js';
import { holds, idOf, kinds } from '../../../src/lib/kube/objects.js';
import { gardenKinds } from '../../../src/operations/shoot/rules/types.js';
import { tailOf } from '../../../src/sandbox/host/child.js';
import { shootFaults } from '../../../src/sandbox/shoots/index.js';
import { faults, startWorld, type PawlProcess, type World } from '../../support/index.js';
import { describeShoot } from '../../support/seed.js';
import { asTest, shootIn, type TestShoot } from '../../support/shoots.js';

let world: World;
let pawl: PawlProcess;
let shoot: TestShoot;
let inside;
const flags = { 'shoot-health-interval': '2s', 'shoot-finalize-after': '2s' };
const names = ['etcd-main-0', 'etcd-main-1', 'etcd-main-2'];
const seed = () => world.controlPlane.client;
const tolerating = (type) => ({ controlPlane: { highAvailability: { failureTolerance: { type } } } });

async function logIn() {
  await inside?.close();
  inside = connect(accessFromText((await world.pawl(['kubeconfig', shoot.workflowId])).stdout));
}
const write = (name) => shoot.soon(() => inside.apply(idOf(kinds.Secret, name, 'default'), asTest));
const notes = async () =>
  (await shoot.soon(() => inside.list(kinds.Secret, { namespace: 'default' }))).map(
    ({ metadata }) => metadata.name,
  );
const podId = (name) => idOf(kinds.Pod, name, shoot.technicalId);
const podsOf = (role) => seed().list(kinds.Pod, { namespace: shoot.technicalId, labels: { role } });

/** The IDs of the three, once each says that all of them vote. */
const voters = () =>
  shoot.soon(async () => {
    const context = seedContextOf({ garden: seed(), seed: seed() });
    const views = [];
    for (const pod of names) {
      const members = await withEtcd(context, describeShoot(shoot.name), listMembers, pod);
      views.push(members.sort((a, b) => a.name.localeCompare(b.name)));
      expect(members).toMatchObject(names.map((name) => ({ name, isLearner: false })));
    }
    return views[0].map(({ id }) => id);
  });

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, garbageCollector: true, standIns: ['shoots'] });
  pawl = await world.startPawl({ flags });
  shoot = shootIn(world, 'three');
  await shoot.create({}, { [shootFaults.pretend]: 'false' });
  await shoot.settled();
  await logIn();
  await write('a');
}, 600_000);
afterAll(async () => {
  await inside?.close();
  await world?.stop();
});
afterEach(async ({ task }) => {
  if (task.result?.state !== 'fail') return;
  console.log(
    JSON.stringify((await world.progress(shoot.workflowId)).steps.filter((step) => step.waitingFor)),
  );
  for (const name of ['etcd-main', ...names.slice(1)])
    console.log(
      tailOf(await readFile(world.logFile(`${shoot.technicalId}-${name}`), 'utf8').catch(String), 8),
    );
});

test('zones are refused in a Seed that has none', async () => {
  await shoot.patch({ spec: tolerating('zone') });
  await shoot.until({ status: { lastOperation: { description: expect.stringContaining('3 zones') } } });
  expect((await shoot.inSeed(kinds.StatefulSet, 'etcd-main')).spec.replicas).toBe(1);
});

test('etcd grows to three members although Pawl is killed, and the pods are spread', async () => {
  await seed().patch(
    idOf(gardenKinds.Seed, 'local'),
    { spec: { provider: { zones: ['a', 'b', 'c'] } } },
    asTest,
  );
  await shoot.soon(async () => expect(await seed().get(podId('etcd-main-1'))).toBeDefined());
  await pawl.stop('SIGKILL');
  pawl = await world.startPawl({ flags });
  expect((await shoot.settled()).status.failureTolerance).toBe('zone');
  await voters();
  expect(await notes()).toEqual(['a']);

  for (const [role, count] of Object.entries({ main: 3, apiserver: 3, 'controller-manager': 2 })) {
    await shoot.soon(async () => expect(await podsOf(role)).toHaveLength(count));
    for (const { spec } of await podsOf(role))
      expect(spec.topologySpreadConstraints).toMatchObject(
        ['kubernetes.io/hostname', 'topology.kubernetes.io/zone'].map((topologyKey) => ({
          topologyKey,
          whenUnsatisfiable: 'DoNotSchedule',
        })),
      );
  }
  await expect(shoot.patch({ spec: { controlPlane: null } })).rejects.toThrow('cannot be changed or removed');
});

test('the shoot takes writes while a member is down', async () => {
  // A pod that is left to the test has no process.
  const manual = (value) =>
    seed().patch(podId('etcd-main-0'), { metadata: { annotations: { [faults.manual]: value } } }, asTest);
  const context = seedContextOf({ garden: seed(), seed: seed() });
  await manual('true');
  await shoot.soon(() =>
    expect(withEtcd(context, describeShoot(shoot.name), listMembers, 'etcd-main-0')).rejects.toThrow(),
  );
  await write('b');
  await manual(null);
  await voters();
});

async function spoilVolume(folder, pod, spoil) {
  const { metadata } = await seed().get(idOf(kinds.Namespace, shoot.technicalId));
  const { uid } = (await seed().get(podId(pod))).metadata;
  await spoil(join(world.dir, 'shoots', metadata.uid, folder, 'var/etcd/data/new.etcd'));
  await seed().delete(podId(pod));
  await shoot.soon(async () => {
    const successor = await seed().get(podId(pod));
    expect(successor.metadata.uid).not.toBe(uid);
    expect(holds(successor, 'Ready')).toBe(true);
  });
  expect((await shoot.settled()).status.backup.lastRestore).toBeUndefined();
  expect(await notes()).toEqual(['a', 'b']);
  return voters();
}

// After an election the new leader fills the empty member by itself, so its ID may stay.
test('a member whose volume is empty comes back unasked, and no snapshot is restored', async () => {
  const before = await voters();
  const after = await spoilVolume('etcd-main', 'etcd-main-0', (data) => rm(data, { recursive: true }));
  expect(after.slice(1)).toEqual(before.slice(1));
});

test('a member whose database is damaged is replaced', async () => {
  const before = await voters();
  const after = await spoilVolume('etcd-main-1', 'etcd-main-1', async (data) => {
    await rm(join(data, 'member/snap/db'));
    await writeFile(join(data, 'member/snap/db'), Buffer.alloc(65_536, 1));
  });
  expect(after.map((id, at) => id === before[at])).toEqual([true, false, true]);
});

test('the members keep their quorum through a CA rotation', async () => {
  let fewest = 3;
  const stop = new AbortController();
  const count = () => (fewest = Math.min(fewest, pods.all().filter((pod) => holds(pod, 'Ready')).length));
  let notice = () => {};
  const pods = seed().watch(kinds.Pod, {
    ...{ namespace: shoot.technicalId, labels: { role: 'main' }, signal: stop.signal },
    ...{ changed: () => notice(), deleted: () => notice() },
  });
  await pods.synced;
  notice = count;
  await shoot.request('rotate-ca-start');
  await shoot.settled();
  await logIn();
  await shoot.request('rotate-ca-complete');
  await shoot.settled();
  stop.abort();
  expect(fewest).toBe(2);
  expect(await notes()).toEqual(['a', 'b']);
});

test('the same three members wake from hibernation', async () => {
  const before = await voters();
  await shoot.hibernate(true);
  await shoot.settled();
  expect(await seed().list(kinds.Pod, { namespace: shoot.technicalId })).toEqual([]);
  await shoot.hibernate(false);
  await shoot.settled();
  expect(await voters()).toEqual(before);
  expect(await notes()).toEqual(['a', 'b']);
});

test('a restore founds a new cluster of three, which can be deleted', async () => {
  const snapshots = async (verb, ...args) => {
    const result = await world.pawl(['snapshots', verb, shoot.workflowId, ...args], { timeoutMs: 180_000 });
    expect(result.code, result.stderr).toBe(0);
    return result.stdout.trim();
  };
  const before = await voters();
  const snapshot = await snapshots('take');
  await write('c');
  await snapshots('restore', snapshot, '--yes');
  await shoot.settled();
  expect((await voters()).filter((id) => before.includes(id))).toEqual([]);
  expect(await notes()).toEqual(['a', 'b']);
  await shoot.remove();
  await shoot.gone();
});
