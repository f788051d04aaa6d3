// Two seeds with a Pawl each, and a shoot with a real control plane that is watched while it moves.
import { once } from 'node:events';
import { connect as dial } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { clusterKind } from '../../src/activities/shoot/cluster.js';
import { accessFromText } from '../../src/lib/kube/access.js';
import { connect } from '../../src/lib/kube/client.js';
import { idOf, kinds, secretData } from '../../src/lib/kube/objects.js';
import { parseYaml } from '../../src/lib/kube/yaml.js';
import { etcdServiceId } from '../../src/operations/shoot/rules/control-plane/etcd.js';
import { shootStateKind } from '../../src/operations/shoot/rules/extensions/migration.js';
import { extensionKinds } from '../../src/operations/shoot/rules/extensions/targets.js';
import { gardenKinds } from '../../src/operations/shoot/rules/types.js';
import { projectNamespace, shootFaults } from '../../src/sandbox/shoots/index.js';
import { startSecondSeed } from '../../src/sandbox/shoots/second-seed.js';
import { accountIn, forKymas } from './rights.js';
import { asTest, shootIn } from './shoots.js';
import { startWorld } from './world.js';

export type SeedName = 'local' | 'second';
export type TwoSeeds = Awaited<ReturnType<typeof startTwoSeeds>>;
export type MovingShoot = Awaited<ReturnType<typeof createMovingShoot>>;

const serviceAccount = { apiVersion: 'v1', kind: 'ServiceAccount' };

/** The second seed has a bucket of its own, and its Pawl has only the printed rights. */
export async function startTwoSeeds() {
  const world = await startWorld({ runtimes: 0, garbageCollector: true, standIns: ['shoots'] });
  const garden = world.controlPlane.client;
  const second = await startSecondSeed(world);
  const inGarden = [...forKymas, '--enable-shoots', '--seed-kubeconfig=elsewhere'];
  const options = {
    local: { flags: { 'enable-kcp-watcher': false } },
    second: {
      flags: { ...second.pawl.flags, 'seed-kubeconfig': await accountIn(world, second.cluster, ['--seed']) },
      env: { ...second.pawl.env, KUBECONFIG: await accountIn(world, world.controlPlane, inGarden) },
    },
  };
  const startPawl = (seed: SeedName) => world.startPawl(options[seed]);
  const pawls = { local: await startPawl('local'), second: await startPawl('second') };
  await Promise.all([pawls.local.ready, pawls.second.ready]);
  return {
    ...{ world, garden, pawls, startPawl },
    seeds: { local: garden, second: second.cluster.client },
    editSeed: (name: SeedName, spec: object) => garden.patch(idOf(gardenKinds.Seed, name), { spec }, asTest),
  };
}

async function listens(host: string | undefined) {
  if (!host) return false;
  const socket = dial({ host, port: 2379 });
  const connected = await once(socket, 'connect').then(Boolean, () => false);
  socket.destroy();
  return connected;
}

export async function createMovingShoot(
  { world, garden, seeds }: TwoSeeds,
  name: string,
  spec = {},
  labels = {},
) {
  const shoot = shootIn(world, name, { timeoutMs: 900_000 });
  const { technicalId } = shoot;
  await shoot.create(spec, { [shootFaults.pretend]: 'false' }, labels);
  await shoot.settled();

  // These two clients are made once, so they show that old kubeconfigs and tokens survive.
  const { stdout: kubeconfig } = await world.pawl(['kubeconfig', shoot.workflowId]);
  const clientFor = (text: string) =>
    connect(accessFromText(text), { circuitBreaker: false, timeoutMs: 5000 });
  const admin = clientFor(kubeconfig);
  const secret = { ...idOf(kinds.Secret, 'note', 'default'), data: secretData({ word: 'click' }) };
  await admin.create(secret, asTest);
  await admin.create(idOf(serviceAccount, 'app', 'default'), asTest);
  const path = '/api/v1/namespaces/default/serviceaccounts/app/token';
  const [parsed] = parseYaml(kubeconfig);
  parsed.users[0].user = { token: (await admin.request({ method: 'POST', path, body: {} })).status.token };
  const app = clientFor(JSON.stringify(parsed));

  const acknowledged: string[] = [];
  const etcds = { local: 0, second: 0, both: 0 };
  const stopping = new AbortController();
  const repeat = async (ms: number, action: (round: number) => Promise<unknown>) => {
    for (let round = 0; !stopping.signal.aborted; round++) await action(round).then(() => sleep(ms));
  };
  const addresses: Partial<Record<SeedName, string>> = {};
  for (const seed of ['local', 'second'] as const) {
    const { metadata } = etcdServiceId(technicalId);
    const changed = ({ spec }) => void (addresses[seed] = spec.clusterIP);
    await seeds[seed].watch(kinds.Service, { ...metadata, signal: stopping.signal, changed }).synced;
  }
  const loops = [
    repeat(100, (round) =>
      admin.create(idOf(kinds.ConfigMap, `write-${round}`, 'default'), asTest).then(
        ({ metadata }) => acknowledged.push(metadata.name),
        () => {},
      ),
    ),
    // An etcd that answers both before and after the other has run at the same time as it.
    repeat(50, async (round) => {
      const [one, other] = round % 2 ? (['local', 'second'] as const) : (['second', 'local'] as const);
      if (!(await listens(addresses[one]))) return;
      etcds[one]++;
      if ((await listens(addresses[other])) && (await listens(addresses[one]))) etcds.both++;
    }),
  ];
  const stop = async () => {
    stopping.abort();
    await Promise.all([...loops, admin.close(), app.close()]);
  };
  world.onStop(stop);

  const cloud = async (seed: SeedName) => ({
    state: (await seeds[seed].get(idOf(extensionKinds.Infrastructure, name, technicalId)))?.status.state,
    secret: (await seeds[seed].get(idOf(kinds.Secret, 'stand-in-network', technicalId)))?.data,
    nodes: (await admin.list(kinds.Node)).map(({ metadata }) => metadata.uid),
  });
  const cloudBefore = await cloud('local');

  /** The move is over, and the other seed has nothing left. */
  async function restsIn(seed: SeedName) {
    await shoot.until({ status: expect.not.objectContaining({ move: expect.anything() }) });
    await shoot.until({ status: { seedName: seed } });
    const settled = await shoot.settled();
    await shoot.until({ status: expect.not.objectContaining({ move: expect.anything() }) });
    const other = seeds[seed === 'local' ? 'second' : 'local'];
    expect(await other.get(idOf(kinds.Namespace, technicalId))).toBeUndefined();
    expect(await other.get(idOf(clusterKind, technicalId))).toBeUndefined();
    expect(await garden.get(idOf(shootStateKind, name, projectNamespace))).toBeUndefined();
    return settled;
  }

  async function expectIntact(seed: SeedName) {
    const before = acknowledged.length;
    await expect.poll(() => acknowledged.length).toBeGreaterThan(before);
    const written = [...acknowledged];
    const stored = await admin.list(kinds.ConfigMap, { namespace: 'default', metadataOnly: true });
    const names = new Set(stored.map(({ metadata }) => metadata.name));
    expect(written.filter((each) => !names.has(each))).toEqual([]);
    expect((await admin.get(secret)).data).toEqual(secret.data);
    const review = { method: 'POST', path: '/apis/authentication.k8s.io/v1/selfsubjectreviews', body: {} };
    expect((await app.request(review)).status.userInfo.username).toBe('system:serviceaccount:default:app');
    expect(await cloud(seed)).toEqual(cloudBefore);
    expect(etcds[seed]).toBeGreaterThan(0);
    expect(etcds.both).toBe(0);
  }

  return {
    ...shoot,
    ...{ admin, acknowledged, cloudBefore, restsIn, expectIntact, stop },
    moveTo: (seedName: string) => shoot.patch({ spec: { seedName } }),
    inPhase: (phase: string) => shoot.until({ status: { move: { phase } } }),
    pods: async (seed: SeedName) =>
      (await seeds[seed].list(kinds.Pod, { namespace: technicalId })).map(({ metadata }) => metadata.uid),
  };
}
