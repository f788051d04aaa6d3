// Snapshots of a real etcd, on their way through each store and back into a data directory.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, readdir, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { connect } from 'node:tls';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { Archive } from '../../../src/activities/shoot/backups/archive.js';
import { Bucket } from '../../../src/lib/bucket.js';
import { EtcdClient } from '../../../src/lib/etcd/client.js';
import { emptySnapshot } from '../../../src/lib/etcd/database.js';
import { encode, fieldsOf } from '../../../src/lib/etcd/protobuf.js';
import { probeReceiver, receiveSnapshot, sendSnapshot } from '../../../src/lib/etcd/transfer.js';
import { createAuthority, issue } from '../../../src/lib/pki/index.js';
import { etcdEnv, findBinaries, findTool } from '../../../src/sandbox/host/binaries.js';
import { startChild } from '../../../src/sandbox/host/child.js';
import { loopback, Ports } from '../../../src/sandbox/host/ports.js';
import { flagsOf } from '../../../src/sandbox/servers/server.js';
import { startObjectStore } from '../../../src/sandbox/shoots/object-store.js';
import { output } from '../../support/cli.js';
import { eventually } from '../../support/eventually.js';
import { startSeaweedFs } from '../../support/seaweedfs.js';

const ports = new Ports();
const cleanUps = [];
const stores = {};
const keyring = [randomBytes(32)];
const secrets = [{ metadata: { name: 'ca-01234567' }, data: { 'ca.key': 'a-private-key' } }];
/** More than two parts of an upload, and incompressible. */
const values = Array.from({ length: 18 }, () => randomBytes(1024 ** 2));
let dir: string;
let tls;
let source;

const pem = () => ({
  certFile: join(dir, 'cert'),
  keyFile: join(dir, 'key'),
  trustedCaFile: join(dir, 'ca'),
});

async function dial(port, protocol) {
  const socket = connect({ ...tls, host: loopback, port, ALPNProtocols: [protocol] });
  await once(socket, 'secureConnect');
  cleanUps.push(() => socket.destroy());
  return socket;
}

async function startEtcd(dataDir, state = 'existing') {
  const [port, peer] = [await ports.any(), `http://${loopback}:${await ports.any()}`];
  const url = `https://${loopback}:${port}`;
  const { certFile, keyFile, trustedCaFile } = pem();
  const args = flagsOf({
    ...{ 'data-dir': dataDir, 'listen-client-urls': url, 'advertise-client-urls': url },
    ...{
      'listen-peer-urls': peer,
      'initial-advertise-peer-urls': peer,
      'initial-cluster': `default=${peer}`,
    },
    ...{ 'cert-file': certFile, 'key-file': keyFile, 'trusted-ca-file': trustedCaFile },
    ...{ 'initial-cluster-state': state, 'election-timeout': 500, 'enable-grpc-gateway': false },
  });
  const command = (await findBinaries()).etcd;
  const child = startChild({ command, args, env: etcdEnv, logFile: `${dataDir}.log` });
  cleanUps.push(() => child.stop('SIGKILL'));
  await child.waitUntil(async () => child.logs().includes('serving client requests'));
  return new EtcdClient(await dial(port, 'h2'));
}

const put = (etcd, key, value) =>
  etcd.call('/etcdserverpb.KV/Put', encode({ 1: Buffer.from(key), 2: value }));
async function get(etcd, key, revision = 0n) {
  const [pair] = fieldsOf<Buffer>(
    await etcd.call('/etcdserverpb.KV/Range', encode({ 1: Buffer.from(key), 4: revision })),
    2,
  );
  return pair && fieldsOf<Buffer>(pair, 5)[0];
}

beforeAll(async () => {
  dir = await mkdtemp(join(tmpdir(), 'pawl-snapshots-'));
  const ca = await createAuthority({ commonName: 'etcd', lifetimeMs: 3_600_000 });
  const { certificate: cert, key } = await issue(ca, {
    commonName: 'etcd',
    ips: [loopback],
    lifetimeMs: 3_600_000,
  });
  tls = { ca: ca.certificate, cert, key };
  for (const [name, text] of Object.entries(tls)) await writeFile(join(dir, name), text as string);
  const standIn = await startObjectStore(join(dir, 'stand-in'));
  const seaweedFs = await startSeaweedFs(join(dir, 'seaweedfs'), ports);
  cleanUps.push(standIn.stop, seaweedFs.stop);
  const credentials = { accessKeyId: 'stand-in', secretAccessKey: 'stand-in' };
  stores['the stand-in'] = { bucket: 'backups', region: 'local', endpoint: standIn.url, credentials };
  stores['SeaweedFS'] = seaweedFs;
  source = await startEtcd(join(dir, 'source'), 'new');
  for (const [index, value] of values.entries()) await put(source, `/registry/${index}`, value);
}, 600_000);
afterAll(async () => {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
  await ports.release();
  await rm(dir, { recursive: true, force: true });
});

const facts = (id) => ({ id, takenAt: new Date().toISOString(), reason: 'requested' as const, revision: 19 });
const write = (archive, id, database) => archive.write(facts(id), database, async () => secrets);
const archiveIn = (name, folder, options = {}, keys = keyring) =>
  new Archive(new Bucket({ ...stores[name], ...options }), folder, keys);

describe.each(['SeaweedFS', 'the stand-in'])('%s', (name) => {
  const bucket = () => new Bucket(stores[name]);

  test('holds a snapshot and its keys, none of it in plain text', async () => {
    const archive = archiveIn(name, 'whole');
    const snapshot = await write(archive, 'one', source.snapshot());
    expect(snapshot.bytes).toBeGreaterThan(18 * 1024 ** 2);
    expect(await archive.list()).toEqual({ snapshots: [snapshot], unreadable: [], unfinished: [] });
    expect((await archive.manifest('one')).secrets).toEqual(secrets);
    expect(await bucket().list('whole/')).toEqual(['whole/one.db', 'whole/one.manifest']);
    for (const key of await bucket().list('whole/')) {
      const stored = await buffer(bucket().read(key));
      for (const plain of ['/registry/', 'a-private-key', values[0].subarray(1000, 1032)])
        expect(stored.includes(plain)).toBe(false);
    }
  });

  test('keeps nothing of a snapshot that breaks off or fails its checksum', async () => {
    const archive = archiveIn(name, 'broken');
    async function* breakingOff() {
      yield* values.slice(0, 10);
      throw new Error('etcd went away');
    }
    await expect(write(archive, 'one', breakingOff())).rejects.toThrow('etcd went away');
    await expect(write(archive, 'two', [emptySnapshot().subarray(1)])).rejects.toThrow('checksum');
    expect(await bucket().list('broken/')).toEqual([]);
  });

  test("finds out a changed byte, another key and another shoot's snapshot", async () => {
    const archive = archiveIn(name, 'tampered');
    await write(archive, 'one', [emptySnapshot()]);
    const [data, manifest] = await Promise.all(
      ['db', 'manifest'].map((part) => buffer(bucket().read(`tampered/one.${part}`))),
    );
    await bucket().put('other/one.db', data);
    await bucket().put('other/one.manifest', manifest);
    expect(await archiveIn(name, 'other').list()).toMatchObject({
      snapshots: [],
      unreadable: [expect.stringContaining('damaged')],
    });
    await expect(archiveIn(name, 'tampered', {}, [randomBytes(32)]).verify('one')).rejects.toThrow(
      'backup keys',
    );
    await archiveIn(name, 'tampered', {}, [randomBytes(32), ...keyring]).verify('one');
    data[data.length >> 1] ^= 1;
    await bucket().put('tampered/one.db', data);
    await expect(archive.verify('one')).rejects.toMatchObject({ errorClass: 'SnapshotDamaged' });
  });

  test('tells a missing snapshot from a refusal, and deletes only its own folder', async () => {
    await expect(archiveIn(name, 'whole').verify('none')).rejects.toMatchObject({ errorClass: 'NotFound' });
    const refused = archiveIn(name, 'whole', {
      credentials: { accessKeyId: 'revoked', secretAccessKey: 'x' },
    });
    for (const call of [() => refused.list(), () => refused.verify('one')])
      await expect(call()).rejects.toMatchObject({ errorClass: 'BackupStoreFailed' });
    await archiveIn(name, 'who').deleteAll();
    await archiveIn(name, 'tampered').deleteAll();
    expect(await bucket().list('tampered/')).toEqual([]);
    expect(await bucket().list('whole/')).toHaveLength(2);
  });
});

test('a missing bucket is a failure, and not an empty list', async () => {
  const archive = archiveIn('SeaweedFS', 'whole', { bucket: 'misspelt' });
  await expect(archive.list()).rejects.toMatchObject({ errorClass: 'BackupStoreFailed' });
});

test("the environment's AWS settings lead no request elsewhere", async () => {
  const requests = [];
  const decoy = createServer((request, response) => void (requests.push(request.url), response.end()));
  await once(decoy.listen(0, loopback), 'listening');
  cleanUps.push(() => decoy.close());
  const url = `http://${loopback}:${decoy.address().port}`;
  for (const name of ['ENDPOINT_URL', 'EC2_METADATA_SERVICE_ENDPOINT', 'CONTAINER_CREDENTIALS_FULL_URI'])
    vi.stubEnv(`AWS_${name}`, url);
  vi.stubEnv('AWS_DEFAULTS_MODE', 'auto');
  vi.stubEnv('AWS_EC2_METADATA_DISABLED', undefined);
  const listing = await archiveIn('SeaweedFS', 'whole')
    .list()
    .finally(() => vi.unstubAllEnvs());
  expect(listing.snapshots).toHaveLength(1);
  expect(requests).toEqual([]);
});

test('a snapshot is copied from one store to another', async () => {
  await write(archiveIn('the stand-in', 'moved'), 'one', source.snapshot());
  const copy = await archiveIn('the stand-in', 'moved').copyTo(archiveIn('SeaweedFS', 'moved'), 'one');
  expect(await archiveIn('SeaweedFS', 'moved').verify('one')).toEqual(copy);
});

describe('a restore', () => {
  const revision = 1_800_000_000_000_000;

  async function receiver(id) {
    const [port, volume] = [await ports.any(), join(dir, id)];
    const [file, dataDir] = [join(volume, 'db'), join(volume, 'data')];
    await mkdir(join(dataDir, 'old'), { recursive: true });
    const received = receiveSnapshot({
      ...pem(),
      id,
      file,
      dataDir,
      listenClientUrls: `https://${loopback}:${port}`,
    });
    const ready = () => eventually(async () => probeReceiver(await dial(port, 'http/1.1'), id));
    return {
      dataDir,
      async send(snapshot) {
        await ready();
        await sendSnapshot(await dial(port, 'http/1.1'), id, { snapshot, revision });
      },
      async start() {
        await received;
        await output(
          await findTool('etcdctl'),
          ['snapshot', 'restore', file, '--skip-hash-check', `--data-dir=${dataDir}`],
          { env: etcdEnv },
        );
        return startEtcd(dataDir);
      },
    };
  }

  test('leaves the data alone until a whole snapshot has come, and then starts above every old revision', async () => {
    const { dataDir, send, start } = await receiver('full');
    const archive = archiveIn('SeaweedFS', 'whole');
    await expect(send([emptySnapshot().subarray(1)])).rejects.toThrow('checksum');
    const lost = archive.read({ ...(await archive.manifest('one')), snapshot: facts('gone') });
    await expect(send(lost)).rejects.toMatchObject({ errorClass: 'NotFound' });
    expect(await readdir(dataDir)).toEqual(['old']);

    await send(archive.read(await archive.manifest('one')));
    const etcd = await start();
    expect(existsSync(`${dataDir}.before-full/old`)).toBe(true);
    expect((await get(etcd, '/registry/17')).equals(values[17])).toBe(true);
    expect(await etcd.revision()).toBe(revision);
    await expect(get(etcd, '/registry/17', 19n)).rejects.toThrow('has been compacted');
  });

  test('of nothing gives an empty etcd that takes writes', async () => {
    const { send, start } = await receiver('empty');
    await send([emptySnapshot()]);
    const etcd = await start();
    await put(etcd, 'word', Buffer.from('ratchet'));
    expect(await etcd.revision()).toBe(revision + 1);
  });
});
