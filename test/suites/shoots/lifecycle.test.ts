// Shoots whose API server, etcd and controllers are real processes.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { controlPlaneNamespace, kymaKinds } from '../../../src/domain/kyma/names.js';
import { idOf, kinds } from '../../../src/domain/objects.js';
import { findKubernetesBinary, kubernetesVersionOf } from '../../../src/sandbox/host/binaries.js';
import { offerVersions, projectNamespace } from '../../../src/sandbox/shoots/index.js';
import { hasUpstream, startWorld, upstream, type PawlProcess, type World } from '../../support/index.js';
import { expectNeverFalls, recordOperations, shootIn, type TestShoot } from '../../support/shoots.js';

const example = (name: string) => fileURLToPath(new URL(`../../../examples/shoots/${name}`, import.meta.url));

let world: World;
let worker: PawlProcess;
let older: string;
let newer: string;
let kubeconfigs = 0;
const garden = () => world.controlPlane.client;

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, garbageCollector: true, standIns: ['shoots'] });
  newer = await kubernetesVersionOf(world.binaries['kube-apiserver']);
  older = await kubernetesVersionOf(await findKubernetesBinary('kube-apiserver', '1.33'));
  worker = await world.startPawl({ command: 'worker' });
  await Promise.all([worker.ready, (await world.startPawl({ command: 'starter' })).ready]);
}, 600_000);
afterAll(() => world?.stop());

async function apply(file: string) {
  expect(await world.kubectl(world.controlPlane, ['apply', '-f', file])).toMatchObject({ code: 0 });
}

async function kubectlFor({ workflowId }: TestShoot) {
  const { stdout, stderr } = await world.pawl(['kubeconfig', workflowId]);
  expect(stdout, stderr).toContain('client-key-data');
  const kubeconfigPath = join(world.dir, `shoot-${++kubeconfigs}.kubeconfig`);
  await writeFile(kubeconfigPath, stdout);
  return (...args: string[]) => world.kubectl({ kubeconfigPath }, args);
}

describe('the life of a workerless shoot', { timeout: 400_000 }, () => {
  let shoot: TestShoot;
  let kubectl: Awaited<ReturnType<typeof kubectlFor>>;
  const note = async (via = kubectl) => {
    const { stdout, stderr } = await via('get', 'configmap', 'note', '-o', 'jsonpath={.data.word}');
    return stdout || stderr;
  };
  const rotation = async () => (await shoot.settled()).status.credentials.rotation.certificateAuthorities;

  test('is created although its worker is killed half way, with no finished step repeated', async () => {
    await offerVersions(garden(), [older]);
    shoot = shootIn(world, hasUpstream ? 'local-wl' : 'notes');
    const operations = await recordOperations(world, shoot);
    await apply(
      hasUpstream ? upstream('gardener/examples/local/shoot-workerless.yaml') : example('workerless.yaml'),
    );

    await shoot.waitsIn('Waiting until Kubernetes API server rolled out');
    const finished = (await world.progress(shoot.workflowId)).steps.filter(
      ({ id, state }) => state === 'Succeeded' && id !== 'plan',
    );
    await worker.stop('SIGKILL');
    expect((await shoot.get()).status.lastOperation.state).toBe('Processing');
    worker = await world.startPawl({ command: 'worker' });
    await shoot.settled();

    expect((await world.progress(shoot.workflowId)).steps).toEqual(expect.arrayContaining(finished));
    expect((await shoot.completions())['deployShootComponent: Deploying Kubernetes API server']).toBe(1);
    expectNeverFalls(operations);
    kubectl = await kubectlFor(shoot);
    expect(await kubectl('create', 'configmap', 'note', '--from-literal=word=ratchet')).toMatchObject({
      code: 0,
    });
  });

  test('keeps its data through hibernation', async () => {
    await shoot.hibernate(true);
    expect((await shoot.settled()).status.hibernated).toBe(true);
    expect(await garden().list(kinds.Pod, { namespace: shoot.technicalId })).toEqual([]);
    expect(await note()).toContain('refused');

    await shoot.hibernate(false);
    expect((await shoot.settled()).status.hibernated).toBe(false);
    expect(await note()).toBe('ratchet');
  });

  test('keeps its data through an upgrade to the next minor version', async () => {
    const version = async () => JSON.parse((await kubectl('get', '--raw', '/version')).stdout).gitVersion;
    expect(await version()).toContain(older);
    await offerVersions(garden(), [older, newer]);
    await shoot.soon(() => shoot.patch({ spec: { kubernetes: { version: newer } } }));
    await shoot.settled();
    expect(await version()).toContain(newer);
    expect(await note()).toBe('ratchet');
  });

  test('keeps its data through a CA rotation with a reconcile between the phases, and fails no handshake', async () => {
    await shoot.request('rotate-ca-start');
    expect(await rotation()).toMatchObject({ phase: 'Prepared' });
    await shoot.request('reconcile');
    expect(await rotation()).toMatchObject({ phase: 'Prepared' });
    const renewed = await kubectlFor(shoot);
    expect([await note(), await note(renewed)]).toEqual(['ratchet', 'ratchet']);

    await shoot.request('rotate-ca-complete');
    expect(Object.keys(await rotation()).sort()).toEqual([
      'lastCompletionTime',
      'lastInitiationTime',
      'phase',
    ]);
    expect(await note(renewed)).toBe('ratchet');
    for (const component of ['etcd-main', 'kube-apiserver']) {
      const log = await readFile(world.logFile(`${shoot.technicalId}-${component}`), 'utf8');
      expect(log).not.toMatch(/bad certificate|unknown authority/);
    }
    expect(await note()).toContain('unknown authority');
  });

  test('leaves nothing when it is deleted', async () => {
    await shoot.remove();
    await shoot.gone();
    await shoot.soon(async () => {
      for (const kind of [kinds.Secret, kinds.ConfigMap]) {
        const names = (await garden().list(kind, { namespace: projectNamespace })).map(
          ({ metadata }) => metadata.name,
        );
        expect(names.filter((name) => name.startsWith(shoot.name))).toEqual([]);
      }
    });
    for (const { text } of await world.histories(shoot.workflowId))
      expect(text).not.toMatch(/BEGIN |LS0tLS1C/);
  });
});

test(
  'a Shoot with workers becomes the runtime of a Kyma, with a Ready module inside',
  { timeout: 400_000 },
  async () => {
    await offerVersions(garden(), [newer]);
    const { sample } = await world.addModule({ name: 'template-operator' });
    const shoot = shootIn(world, 'shop');
    await apply(example('kyma-runtime.yaml'));
    await shoot.settled();
    await shoot.soon(async () => {
      const { status } = await garden().get(idOf(kymaKinds.Kyma, 'shop', controlPlaneNamespace));
      expect(status).toMatchObject({
        state: 'Ready',
        modules: [{ name: 'template-operator', state: 'Ready' }],
      });
    });
    const kubectl = await kubectlFor(shoot);
    const operator = sample.objects.find(({ kind }) => kind === 'Deployment');
    expect((await kubectl('get', 'deployments', '-A')).stdout).toContain(operator.metadata.name);

    await shoot.remove();
    await shoot.gone();
    expect(await garden().get(idOf(kinds.Secret, 'kubeconfig-shop', controlPlaneNamespace))).toBeUndefined();
  },
);
