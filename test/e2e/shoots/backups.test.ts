// One shoot with a real etcd loses its volume and its keys, with and without a backup.
import { readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { accessFromText } from '../../../src/lib/kube/access.js';
import { connect } from '../../../src/lib/kube/client.js';
import { conditionOf, idOf, kinds, secretData } from '../../../src/lib/kube/objects.js';
import { gardenKinds } from '../../../src/operations/shoot/rules/types.js';
import { tailOf } from '../../../src/sandbox/host/child.js';
import { backupOf } from '../../../src/sandbox/shoots/backups.js';
import { shootFaults } from '../../../src/sandbox/shoots/index.js';
import { startWorld, type PawlProcess, type World } from '../../support/index.js';
import { asTest, shootIn, type TestShoot } from '../../support/shoots.js';

let world: World;
let pawl: PawlProcess;
let shoot: TestShoot;
let inside;
const flags = { 'shoot-health-interval': '2s', 'shoot-finalize-after': '2s' };
const garden = () => world.controlPlane.client;

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, garbageCollector: true, standIns: ['shoots'] });
  pawl = await world.startPawl({ flags });
  await pawl.ready;
  shoot = shootIn(world, 'kept');
  await shoot.create({}, { [shootFaults.pretend]: 'false' });
  await shoot.settled();
  await logIn();
}, 600_000);
afterAll(async () => {
  await inside?.close();
  await world?.stop();
});

afterEach(async ({ task }) => {
  if (task.result?.state !== 'fail') return;
  console.log(JSON.stringify((await shoot.get())?.status));
  for (const file of [world.logFile(`${shoot.technicalId}-etcd-main`), pawl.logFile])
    console.log(tailOf(await readFile(file, 'utf8')));
});

async function logIn() {
  await inside?.close();
  inside = connect(accessFromText((await world.pawl(['kubeconfig', shoot.workflowId])).stdout));
}

async function snapshots(verb, ...args) {
  const { code, stdout, stderr } = await world.pawl(['snapshots', verb, shoot.workflowId, ...args], {
    timeoutMs: 180_000,
  });
  expect(code, stderr).toBe(0);
  return stdout.trim();
}

const listed = async () => JSON.parse(await snapshots('list', '-o', 'json'));
const noteId = (name) => idOf(kinds.Secret, name, 'default');
const write = (name) => inside.create({ ...noteId(name), data: secretData({ word: 'ratchet' }) }, asTest);
const notes = async () =>
  (await shoot.soon(() => inside.list(kinds.Secret, { namespace: 'default' }))).map(
    ({ metadata }) => metadata.name,
  );
const backup = async () => (await shoot.get()).status.backup;
const folder = async () =>
  join(world.dir, 'backups/local', `${shoot.technicalId}--${(await shoot.get()).metadata.uid}`);
const keys = (labels = {}) =>
  garden().list(kinds.Secret, { namespace: shoot.technicalId, labels: { persist: 'true', ...labels } });
const setStore = (backup) => garden().patch(idOf(gardenKinds.Seed, 'local'), { spec: { backup } }, asTest);
const conditionIs = (reason) =>
  shoot.soon(async () => expect(conditionOf(await shoot.get(), 'BackupReady')).toMatchObject({ reason }));

/** The volume's files go, and the pod restarts between two operations. */
async function loseVolume() {
  const { metadata } = await garden().get(idOf(kinds.Namespace, shoot.technicalId));
  await rm(join(world.dir, 'shoots', metadata.uid, 'etcd-main/var/etcd/data'), { recursive: true });
  await garden().delete(idOf(kinds.Pod, 'etcd-main-0', shoot.technicalId));
}

let first: string;

test('a new shoot gets a snapshot unasked, and another on request', async () => {
  await conditionIs('SnapshotVerified');
  await write('early');
  first = await snapshots('take');
  expect(await listed()).toMatchObject([{ id: first, reason: 'requested' }, { reason: 'scheduled' }]);
  expect(await snapshots('list')).toMatch(new RegExp(`${first} .* requested +1\\.\\d+\\.\\d+ +[\\d.]+ MiB`));
  const metrics = await (await fetch(pawl.metricsUrl)).text();
  expect(metrics).toContain('pawl_shoot_backup_ready{object="shoot/garden-local/kept"} 1');
});

test('a rotation of the encryption key takes a snapshot first', async () => {
  await shoot.request('rotate-etcd-encryption-key');
  await shoot.settled();
  expect((await listed())[0].reason).toBe('rotation');
  expect((await shoot.get()).status.credentials.rotation.etcdEncryptionKey.phase).toBe('Completed');
});

test('a snapshot from before it is restored although Pawl is killed, and old watches end', async () => {
  const seen = [];
  const stop = new AbortController();
  const watch = inside.watch(kinds.Secret, {
    ...{ namespace: 'default', signal: stop.signal },
    deleted: ({ metadata }) => seen.push(metadata.name),
  });
  const { resourceVersion } = (await write('late')).metadata;
  await shoot.soon(async () => expect(watch.get('late', 'default')).toBeDefined());

  const restoring = snapshots('restore', first, '--yes');
  await shoot.until({ status: { backup: { restore: { phase: 'Loading' } } } });
  await pawl.stop('SIGKILL');
  pawl = await world.startPawl({ flags });
  await restoring;

  expect(await notes()).toEqual(['early']);
  await shoot.soon(async () => expect(seen).toEqual(['late']));
  stop.abort();
  const path = `/api/v1/namespaces/default/secrets?watch=1&timeoutSeconds=5&resourceVersion=${resourceVersion}`;
  expect(await inside.request({ path })).toMatchObject({ type: 'ERROR', object: { code: 410 } });
  const reasons = (await listed()).map(({ reason }) => reason);
  expect(reasons).toEqual(expect.arrayContaining(['restored', 'replaced']));
});

test('a volume lost between operations comes back from the newest snapshot that is whole', async () => {
  await write('saved');
  const whole = await snapshots('take');
  await write('unlucky');
  const file = join(await folder(), `${await snapshots('take')}.db`);
  const bytes = await readFile(file);
  bytes[bytes.length >> 1] ^= 1;
  await writeFile(file, bytes);

  await loseVolume();
  await shoot.until({ status: { backup: { lastRestore: { snapshot: whole, cause: 'loss' } } } });
  await shoot.settled();
  expect(await notes()).toEqual(['early', 'saved']);
});

test('a sleeping shoot that loses its whole namespace wakes with its data and its keys', async () => {
  await write('last');
  await shoot.hibernate(true);
  await shoot.settled();
  expect((await backup()).snapshots[0].reason).toBe('hibernation');

  // Otherwise Pawl would notice the loss and reconcile the sleeping shoot first.
  await pawl.stop('SIGKILL');
  const namespace = idOf(kinds.Namespace, shoot.technicalId);
  const before = (await keys()).map(({ data }) => data);
  await garden().delete(namespace);
  await shoot.soon(async () => expect(await garden().get(namespace)).toBeUndefined());
  await shoot.hibernate(false);
  pawl = await world.startPawl({ flags });
  await shoot.settled();
  expect((await keys()).map(({ data }) => data)).toEqual(before);
  // The new load balancer has another address, and no DNS leads to it.
  await logIn();
  expect(await notes()).toEqual(['early', 'last', 'saved']);
});

test('lost CAs and keys come back unasked', async () => {
  const contents = async () => (await keys()).map(({ data }) => data);
  const before = await contents();
  for (const name of ['ca', 'ca-client', 'service-account-key', 'kube-apiserver-etcd-encryption-key'])
    for (const secret of await keys({ name })) await garden().delete(secret);
  await shoot.soon(async () => expect(await contents()).toEqual(before));
  await shoot.settled();
  expect(await notes()).toEqual(['early', 'last', 'saved']);
});

test('a failing store shows in the condition, and no snapshot is dropped', async () => {
  const before = await listed();
  const secret = idOf(kinds.Secret, 'backup-store', 'garden');
  const { data } = await garden().get(secret);
  await garden().patch(secret, { data: secretData({ accessKeyID: 'revoked' }) }, asTest);
  const failed = await world.pawl(['snapshots', 'take', shoot.workflowId]);
  expect(failed).toMatchObject({ code: 1, stderr: expect.stringContaining('InvalidAccessKeyId') });
  await conditionIs('SnapshotFailed');
  expect(await listed()).toEqual(before);
  await garden().patch(secret, { data }, asTest);
});

test('without a backup, a lost key and a lost volume each stop the operation until a person decides', async () => {
  const before = await notes();
  expect(before).toContain('early');
  await setStore(null);
  await conditionIs('NoBackupStore');
  const failure = async () => (await shoot.inState('Failed')).status.lastErrors[0].description;

  const [lost] = await keys({ name: 'service-account-key' });
  await garden().delete(lost);
  expect(await failure()).toMatch(/no backup holds them: service-account-key-\*.*--new-keys/);
  expect(await keys({ name: 'service-account-key' })).toEqual([]);
  await snapshots('restore', '--new-keys', '--yes');
  expect(JSON.stringify((await shoot.inSeed(kinds.Deployment, 'kube-apiserver')).spec)).not.toContain(
    lost.metadata.name,
  );
  expect(await notes()).toEqual(before);

  await loseVolume();
  expect(await failure()).toMatch(/has lost the shoot's data, and there is no backup.*--empty/);
  const unconfirmed = await world.pawl(['snapshots', 'restore', shoot.workflowId, '--empty']);
  expect(unconfirmed.stderr).toContain('nothing was done');
  await snapshots('restore', '--empty', '--yes');
  expect(await notes()).toEqual([]);
});

test('the schedule prunes old snapshots and abandoned uploads, but not what it cannot read', async () => {
  const path = await folder();
  for (const name of ['20200101-000000-0000.db', 'foreign.db', 'foreign.manifest'])
    await writeFile(join(path, name), 'x');
  const earlier = (await listed()).map(({ id }) => id);
  await pawl.stop('SIGKILL');
  await setStore(await backupOf(world));
  const often = { 'shoot-backup-interval': '1s', 'shoot-backup-keep': 2, 'shoot-backup-retention': '0' };
  pawl = await world.startPawl({ flags: { ...flags, ...often } });
  await shoot.until({
    status: { backup: { snapshots: [{ reason: 'scheduled' }, { reason: 'scheduled' }] } },
  });
  await shoot.soon(async () => {
    const names = await readdir(path);
    expect(names.filter((name) => [...earlier, '2020'].some((id) => name.startsWith(id)))).toEqual([]);
    expect(names).toEqual(expect.arrayContaining(['foreign.db', 'foreign.manifest', 'keys']));
  });
});

test('deleting the shoot deletes its snapshots', async () => {
  const path = await folder();
  expect(await readdir(path)).not.toEqual([]);
  await shoot.remove();
  await shoot.gone();
  expect(await readdir(path)).toEqual([]);
});
