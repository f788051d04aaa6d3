// Lifecycle Manager and Pawl take turns in one Deployment, on Kyma's real modules. The modules' pods are stand-ins.
import { readFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { loadAll } from 'js-yaml';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { convergedOf } from '../../../src/engine/annotations.js';
import { describe as nameOf, idOf, kinds } from '../../../src/lib/kube/objects.js';
import { addKyma, setAccess } from '../../../src/sandbox/kymas.js';
import { addModule, releaseModule } from '../../../src/sandbox/modules/catalog.js';
import { startSandbox } from '../../../src/sandbox/sandbox.js';
import { eventually, hasUpstream, upstream } from '../../support/index.js';
import { asUser, kymaIn } from '../../support/kyma.js';
import { skipping } from '../../support/node/machine.js';
import { knownDifferences } from './differences.js';
import { hosts, startLandscape } from './landscape.js';
import { whyNoPeers } from './peers.js';
import { startStage } from './stage.js';
import { composeSettings } from './temporal.js';
import { differencesOf, everyField, objectsOf } from './written.js';

const timeout = 15 * 60_000;
const whyNot = whyNoPeers ?? (hasUpstream ? undefined : "Kyma's modules are not there");
const modules = {
  'btp-manager': ['1.3.15', '1.3.20'],
  'keda-manager': ['1.10.1', '1.12.1'],
  'nats-manager': ['1.5.2', '1.6.4'],
  'telemetry-manager': ['1.65.0', '1.69.0'],
};
const names = Object.keys(modules);
const pullSecret = { ...idOf(kinds.Secret, 'pull', 'kcp-system'), stringData: { token: 'none' } };

function releaseOf(name, version) {
  const read = (ending) => readFileSync(upstream(`kyma/modules/${name}-${version}.${ending}`), 'utf8');
  const yaml = read('yaml');
  const [defaultCr] = loadAll(read('cr.yaml')).filter(Boolean);
  // Each image has two copies of one name and tag, so the two managers must choose alike.
  const shipped = new Set(yaml.match(/(?<=europe-docker\.pkg\.dev\/)[\w./-]+:[\w.-]+/g));
  const images = [...shipped].flatMap((path) => [`first.test/${path}`, `last.test/${path}`]);
  return { name, version, yaml, defaultCr, publish: { images, format: 'tar' } };
}

describe.skipIf(skipping(whyNot))('beside Lifecycle Manager', { timeout }, () => {
  const cleanUps = [];
  let stage, sandbox, theirs, ours;

  async function startFleet(manager, runtime) {
    const landscape = await startLandscape(stage);
    cleanUps.unshift(landscape.stop);
    const { controlPlane } = landscape;
    const { client } = controlPlane;
    const args = [landscape.registryFlag, `--skr-image-pull-secret=${pullSecret.metadata.name}`];
    await client.apply(pullSecret, asUser);
    for (const [name, versions] of Object.entries(modules))
      for (const [index, version] of versions.entries())
        await addModule(client, landscape.modules.url, {
          ...releaseOf(name, version),
          ...(index && { channel: [] }),
        });
    await addModule(client, landscape.modules.url, { name: 'base', mandatory: true });
    await landscape.deploy(manager, args);

    await controlPlane.offer(7443, Number(new URL(runtime.url).port));
    const server = `server: https://${hosts.runtime}:7443\n      tls-server-name: localhost`;
    await setAccess(client, 'one', runtime.pawlKubeconfig.replace(/server: .*/, server));
    await addKyma(client, 'one', { modules: names });
    const kyma = kymaIn({ controlPlane }, 'one', runtime);
    const runs = (index) =>
      eventually(
        async () => {
          const wanted = names.map((name) => ({ name, version: modules[name][index], state: 'Ready' }));
          for (const { status } of [await kyma.read(), await kyma.onRuntime()]) {
            expect(status.modules.toSorted((a, b) => a.name.localeCompare(b.name))).toMatchObject(wanted);
            expect(status.state).toBe('Ready');
          }
          const manifests = await client.list(kymaKinds.Manifest);
          expect(manifests.map(({ status }) => status?.state)).toEqual(Array(names.length + 1).fill('Ready'));
        },
        { timeoutMs: 300_000, intervalMs: 1000 },
      );
    await runs(0);
    return { ...landscape, client, runtime, kyma, runs, swapTo: (next) => landscape.deploy(next, args) };
  }

  /** Whatever would show that a module had been restarted or made anew. */
  async function identityOf({ client, runtime }) {
    const objects = [...(await objectsOf(runtime.client)), ...(await client.list(kymaKinds.Manifest))];
    const pods = await runtime.client.list(kinds.Pod);
    return Object.fromEntries(
      [...objects, ...pods].map((object) => [nameOf(object), [object.metadata.uid, object.spec?.template]]),
    );
  }

  /** Waits until the manager has made at least one whole pass: it puts back what is deleted. */
  async function hasRepaired({ runtime }) {
    const edited = (await runtime.client.list(kinds.Deployment)).map((each) =>
      idOf(each, each.metadata.name, each.metadata.namespace),
    );
    const managedBy = 'operator.kyma-project.io/managed-by';
    for (const id of edited)
      await runtime.client.patch(id, { metadata: { labels: { [managedBy]: 'edited' } } }, asUser);
    await eventually(
      async () => {
        for (const id of edited)
          expect((await runtime.client.get(id)).metadata.labels[managedBy], nameOf(id)).toBe('kyma');
      },
      { timeoutMs: 300_000, intervalMs: 1000 },
    );
  }

  beforeAll(async () => {
    stage = await startStage(await composeSettings());
    cleanUps.unshift(stage.stop);
    await stage.readyForPawl();
    sandbox = await startSandbox({
      ...{ dir: await stage.folder(), runtimes: 2, temporal: 'none', standIns: [], controllers: 'at-once' },
      ...{ install: async () => {}, crashed: (_name, error) => console.error(error.message) },
    });
    cleanUps.unshift(sandbox.stop);
    [theirs, ours] = await Promise.all(
      ['lifecycle-manager', 'pawl'].map((each, index) => startFleet(each, sandbox.runtimes[index])),
    );
  }, timeout);
  afterAll(async () => {
    for (const cleanUp of cleanUps) await cleanUp();
  });

  test('from one catalog both write the same, but for the listed differences', async () => {
    await Promise.all([theirs, ours].map((fleet) => hasRepaired(fleet).then(() => fleet.runs(0))));
    const written = async ({ client, runtime }) =>
      new Map([...(await everyField(client, 'kcp')), ...(await everyField(runtime.client, 'skr'))]);
    const [their, our] = [await written(theirs), await written(ours)];
    const differences = differencesOf(their, our);
    await writeFile(join(ours.controlPlane.dir, 'logs/differences.txt'), differences.join('\n'));
    console.log(`${differences.length} of ${their.size} fields differ`);
    expect(differences.filter((line) => !knownDifferences.some((known) => known.test(line)))).toEqual([]);
  });

  test('Lifecycle Manager can keep, upgrade and remove what Pawl has installed', async () => {
    const before = await identityOf(ours);
    await ours.swapTo('lifecycle-manager');
    await hasRepaired(ours);
    expect(await identityOf(ours)).toMatchObject(before);
    for (const name of names) await releaseModule(ours.client, { name, version: modules[name][1] });
    await ours.runs(1);
    await ours.kyma.disable('keda-manager');
    await ours.kyma.moduleGoes('keda-manager');
    expect(await ours.kyma.manifest('keda-manager')).toBeUndefined();
  });

  test('Pawl takes over, and no object or pod is made anew', async () => {
    await ours.stop();
    const before = await identityOf(theirs);
    await theirs.swapTo('pawl');
    await eventually(async () => expect(convergedOf(await theirs.kyma.read())).toBeDefined(), {
      timeoutMs: 300_000,
    });
    await hasRepaired(theirs);
    await theirs.runs(0);
    expect(await identityOf(theirs)).toMatchObject(before);
  });

  test('Pawl upgrades every module in place, and passes every probe', async () => {
    const before = await identityOf(theirs);
    for (const name of names) await releaseModule(theirs.client, { name, version: modules[name][1] });
    await theirs.runs(1);
    const after = await identityOf(theirs);
    const remade = Object.keys(before).filter((name) => after[name] && after[name][0] !== before[name][0]);
    expect(remade).toEqual([]);

    const [pod] = await theirs.client.list(kinds.Pod, { namespace: 'kcp-system' });
    const events = await theirs.client.list({ apiVersion: 'v1', kind: 'Event' }, { namespace: 'kcp-system' });
    const missed = events.filter(
      ({ involvedObject, message }) =>
        involvedObject.uid === pod.metadata.uid && /probe failed.*(deadline|Timeout)/.test(message),
    );
    expect([missed, pod.status.containerStatuses[0].restartCount]).toEqual([[], 0]);
    console.log(
      await theirs.controlPlane.kubectl([
        '-n',
        'kcp-system',
        'exec',
        pod.metadata.name,
        '--',
        'grep',
        'VmHWM',
        '/proc/1/status',
      ]),
    );
  });

  test('Lifecycle Manager takes back what Pawl has upgraded, and no object or pod is made anew', async () => {
    await eventually(async () => {
      const pods = await theirs.runtime.client.list(kinds.Pod);
      expect(pods.filter(({ metadata }) => metadata.deletionTimestamp)).toEqual([]);
    });
    const before = await identityOf(theirs);
    await theirs.swapTo('lifecycle-manager');
    await hasRepaired(theirs);
    await theirs.runs(1);
    expect(await identityOf(theirs)).toMatchObject(before);
  });
});
