// Shoots whose API server, etcd and controllers are real processes.
import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { controlPlaneNamespace, kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { extensionKinds } from '../../../src/operations/shoot/rules/extensions/targets.js';
import { splitBundle } from '../../../src/lib/pki/index.js';
import { findKubernetesBinary, kubernetesVersionOf } from '../../../src/sandbox/host/binaries.js';
import { offerVersions, projectNamespace, shootFaults } from '../../../src/sandbox/shoots/index.js';
import { hasUpstream, startWorld, upstream, type PawlProcess, type World } from '../../support/index.js';
import { expectNeverFalls, recordOperations, shootIn, type TestShoot } from '../../support/shoots.js';

const example = (name: string) => fileURLToPath(new URL(`../../../examples/shoots/${name}`, import.meta.url));

let world: World;
let pawl: PawlProcess;
let older: string;
let newer: string;
let kubeconfigs = 0;
const flags = {
  'shoot-health-interval': '15s',
  'shoot-finalize-after': '2s',
  // The Kyma fails for as long as its shoot is absent.
  'failure-base-delay': '2s',
  'failure-max-delay': '10s',
};
const garden = () => world.controlPlane.client;

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, garbageCollector: true, standIns: ['shoots'] });
  newer = await kubernetesVersionOf(world.binaries['kube-apiserver']);
  older = await kubernetesVersionOf(await findKubernetesBinary('kube-apiserver', '1.33'));
  pawl = await world.startPawl({ flags });
  await pawl.ready;
}, 600_000);
afterAll(() => world?.stop());

async function apply(file: string) {
  expect(await world.kubectl(world.controlPlane, ['apply', '-f', file])).toMatchObject({ code: 0 });
}

async function kubectlFor({ workflowId }: TestShoot, ...options: string[]) {
  const { stdout, stderr } = await world.pawl(['kubeconfig', workflowId, ...options]);
  expect(stdout, stderr).toContain('client-key-data');
  const kubeconfigPath = join(world.dir, `shoot-${++kubeconfigs}.kubeconfig`);
  await writeFile(kubeconfigPath, stdout);
  return (...args: string[]) => world.kubectl({ kubeconfigPath }, args);
}

type Kubectl = Awaited<ReturnType<typeof kubectlFor>>;
const workerless = () => shootIn(world, hasUpstream ? 'local-wl' : 'notes');

// Alone, because the kill would hit every shoot.
test('a shoot is created although Pawl is killed half way, with no finished step repeated', async () => {
  await offerVersions(garden(), [older]);
  const shoot = workerless();
  const operations = await recordOperations(world, shoot);
  await apply(
    hasUpstream ? upstream('gardener/examples/local/shoot-workerless.yaml') : example('workerless.yaml'),
  );
  await shoot.annotate({ [shootFaults.slow]: 'kube-apiserver' });

  await shoot.waitsIn('Waiting until Kubernetes API server rolled out');
  const finished = (await world.progress(shoot.workflowId)).steps.filter(
    ({ id, state }) => state === 'Succeeded' && id !== 'plan',
  );
  const workOfFinished = async () =>
    Object.entries(await shoot.completions()).filter(([key]) =>
      finished.some(({ name }) => key.endsWith(`: ${name}`)),
    );
  const work = await workOfFinished();
  expect(work).toContainEqual(['deployShootComponent: Deploying Kubernetes API server', 1]);
  await pawl.stop('SIGKILL');
  expect((await shoot.annotate({ [shootFaults.slow]: null })).status.lastOperation.state).toBe('Processing');
  pawl = await world.startPawl({ flags });
  await shoot.settled();

  expect((await world.progress(shoot.workflowId)).steps).toEqual(expect.arrayContaining(finished));
  expect(await workOfFinished()).toEqual(work);
  expectNeverFalls(operations);
  await offerVersions(garden(), [older, newer]);
});

describe.concurrent('that workerless shoot', () => {
  let shoot: TestShoot;
  let kubectl: Kubectl;
  /** A ConfigMap's word, and that of a Secret, which is encrypted in etcd. */
  const note = async (via = kubectl) => {
    const { stdout, stderr } = await via(
      'get',
      'configmap/note',
      'secret/note',
      '-o',
      'jsonpath={.items[*].data.word}',
    );
    return stdout || stderr;
  };
  const words = `ratchet ${Buffer.from('click').toString('base64')}`;
  const rotation = async () => (await shoot.settled()).status.credentials.rotation.certificateAuthorities;

  test.sequential('answers kubectl', async () => {
    shoot = workerless();
    kubectl = await kubectlFor(shoot);
    await kubectl('create', 'configmap', 'note', '--from-literal=word=ratchet');
    await kubectl('create', 'secret', 'generic', 'note', '--from-literal=word=click');
    expect(await note()).toBe(words);
  });

  test.sequential('shows a viewer all but its Secrets, and takes no write from one', async () => {
    const viewer = await kubectlFor(shoot, '--viewer');
    expect((await viewer('get', 'configmap/note', '-o', 'jsonpath={.data.word}')).stdout).toBe('ratchet');
    expect((await viewer('get', 'secret/note')).stderr).toMatch(/Forbidden.*gardener.cloud:viewer:/);
    expect((await viewer('delete', 'configmap/note')).stderr).toContain('Forbidden');
  });

  test.sequential('keeps its data through hibernation', async () => {
    await shoot.hibernate(true);
    expect((await shoot.settled()).status.hibernated).toBe(true);
    expect(await garden().list(kinds.Pod, { namespace: shoot.technicalId })).toEqual([]);
    expect(await note()).toContain('refused');

    await shoot.hibernate(false);
    expect((await shoot.settled()).status.hibernated).toBe(false);
    expect(await note()).toBe(words);
  });

  test.sequential('keeps its data through an upgrade to the next minor version', async () => {
    const version = async () => JSON.parse((await kubectl('get', '--raw', '/version')).stdout).gitVersion;
    expect(await version()).toContain(older);
    await shoot.soon(() => shoot.patch({ spec: { kubernetes: { version: newer } } }));
    await shoot.settled();
    expect(await version()).toContain(newer);
    expect((await shoot.get()).status.backup.snapshots[0]).toMatchObject({
      reason: 'upgrade',
      version: older,
    });
    expect(await note()).toBe(words);
  });

  test.sequential(
    'keeps its data through a CA rotation with a reconcile between the phases, and fails no handshake',
    async () => {
      await shoot.request('rotate-ca-start');
      expect(await rotation()).toMatchObject({ phase: 'Prepared' });
      await shoot.request('reconcile');
      expect(await rotation()).toMatchObject({ phase: 'Prepared' });
      const renewed = await kubectlFor(shoot);
      expect([await note(), await note(renewed)]).toEqual([words, words]);

      await shoot.request('rotate-ca-complete');
      expect(Object.keys(await rotation()).sort()).toEqual([
        'lastCompletionTime',
        'lastInitiationTime',
        'phase',
      ]);
      expect(await note(renewed)).toBe(words);
      for (const component of ['etcd-main', 'kube-apiserver']) {
        const log = await readFile(world.logFile(`${shoot.technicalId}-${component}`), 'utf8');
        expect(log).not.toMatch(/bad certificate|unknown authority/);
      }
      expect(await note()).toContain('unknown authority');

      const shared = await renewed(
        'get',
        'configmap',
        'extension-apiserver-authentication',
        '-nkube-system',
        '-ojson',
      );
      expect(splitBundle(JSON.parse(shared.stdout).data['requestheader-client-ca-file'])).toHaveLength(1);
    },
  );

  test.sequential(
    'leaves nothing when it is deleted, although a broken webhook refuses its roles',
    async () => {
      const webhook = {
        name: 'broken.example.com',
        clientConfig: { service: { name: 'absent', namespace: 'default' } },
        rules: [
          { apiGroups: ['*'], apiVersions: ['*'], operations: ['*'], resources: ['clusterrolebindings'] },
        ],
        failurePolicy: 'Fail',
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
      };
      const kind = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingWebhookConfiguration' };
      const file = join(world.dir, 'broken-webhook.json');
      await writeFile(file, JSON.stringify({ ...idOf(kind, 'broken'), webhooks: [webhook] }));
      kubectl = await kubectlFor(shoot);
      expect(await kubectl('create', '-f', file)).toMatchObject({ code: 0 });
      const probe = ['create', 'clusterrolebinding', 'probe', '--clusterrole=view', '--dry-run=server'];
      await shoot.soon(async () =>
        expect((await kubectl(...probe)).stderr).toContain('failed calling webhook'),
      );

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
    },
  );
});

describe.concurrent('a Shoot with workers', () => {
  let shoot: TestShoot;
  let kubectl: Kubectl;
  const names = async (...what: string[]) => {
    const { code, stdout, stderr } = await kubectl(
      'get',
      ...what,
      '-A',
      '-o',
      'jsonpath={.items[*].metadata.name}',
    );
    expect(code, stderr).toBe(0);
    return stdout.split(' ').filter(Boolean);
  };

  const kymaId = idOf(kymaKinds.Kyma, 'shop', controlPlaneNamespace);
  const kymaRun = () => world.temporal.client.workflow.getHandle('kyma/kcp-system/shop').describe();
  const kymaRests = (reason: string, moduleState: string) =>
    shoot.soon(async () => {
      const { metadata, status } = await garden().get(kymaId);
      expect(status).toMatchObject({ state: 'Warning', modules: [{ state: moduleState }] });
      expect(status.conditions).toContainEqual(expect.objectContaining({ type: 'RuntimeAvailable', reason }));
      expect(metadata.annotations).toHaveProperty(['pawl.dev/converged']);
      expect((await kymaRun()).status.name).toBe('COMPLETED');
    });

  test.sequential('becomes the runtime of a Kyma, with a Ready module inside', async () => {
    const { sample } = await world.addModule({ name: 'template-operator' });
    shoot = shootIn(world, 'shop');
    await apply(example('kyma-runtime.yaml'));
    await shoot.settled();
    await shoot.soon(async () => {
      const { status } = await garden().get(idOf(kymaKinds.Kyma, 'shop', controlPlaneNamespace));
      expect(status).toMatchObject({
        state: 'Ready',
        modules: [{ name: 'template-operator', state: 'Ready' }],
      });
    });
    kubectl = await kubectlFor(shoot);
    expect(await names('deployments')).toContain(sample.deployment.metadata.name);
  });

  test.sequential('has its nodes and its identity, and reports itself healthy', async () => {
    const types = [
      'APIServerAvailable',
      'ControlPlaneHealthy',
      'EveryNodeReady',
      'SystemComponentsHealthy',
      'BackupReady',
    ];
    const { status } = await shoot.until({
      status: { conditions: types.map((type) => ({ type, status: 'True' })) },
    });
    expect((await kubectl('get', 'nodes')).stdout).toMatch(/machine-general-\S+\s+Ready/);
    expect((await kubectl('get', 'cm', 'cluster-identity', '-nkube-system', '-oyaml')).stdout).toContain(
      status.clusterIdentity,
    );
  });

  test.sequential('lets its Kyma rest while it sleeps, and go on when it wakes', async () => {
    const states = new Set<string>();
    const changed = ({ status }) => void states.add(status.state);
    await garden().watch(kymaKinds.Kyma, { signal: world.signal, changed }).synced;
    await shoot.hibernate(true);
    await shoot.settled();
    await kymaRests('Hibernated', 'Ready');

    await shoot.hibernate(false);
    await shoot.settled();
    await shoot.soon(async () => {
      const { status } = await garden().get(kymaId);
      expect(status.state).toBe('Ready');
      expect(status.conditions.map(({ type }) => type)).not.toContain('RuntimeAvailable');
    });
    expect([...states]).not.toContain('Error');
  });

  test.sequential('sleeps with its module, and with what users left in it', async () => {
    const service = (name: string, metadata: object) => ({
      ...kinds.Service,
      metadata: { name, namespace: 'default', ...metadata },
      spec: { ports: [{ port: 80 }] },
    });
    const items = [
      service('held', { finalizers: ['example.com/never'] }),
      service('stays', { labels: { 'shoot.gardener.cloud/no-cleanup': 'true' } }),
    ];
    const file = join(world.dir, 'left-by-users.json');
    await writeFile(file, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
    expect(await kubectl('create', '-f', file)).toMatchObject({ code: 0 });

    await shoot.hibernate(true);
    expect((await shoot.settled()).status.hibernated).toBe(true);
    expect(await garden().list(kinds.Pod, { namespace: shoot.technicalId })).toEqual([]);
    expect((await kubectl('get', '--raw', '/healthz')).stderr).toContain('refused');
  });

  test.sequential(
    'is woken for its deletion and emptied, finalizers or not, but for what is marked to stay',
    async () => {
      // This stops the deletion after the cleaning, while the API server still runs.
      await shoot.annotate({ [shootFaults.failDeletion]: 'Network' });
      await shoot.remove();
      await shoot.soon(async () =>
        expect(
          (await shoot.inSeed(extensionKinds.Network)).metadata.deletionTimestamp,
          (await shoot.get()).status.lastOperation.description,
        ).toBeDefined(),
      );
      expect(await names('services,deployments,customresourcedefinitions')).toEqual([
        'kubernetes',
        'stays',
        'kube-dns',
        'coredns',
      ]);
      expect(
        await garden().get(idOf(kinds.Secret, 'kubeconfig-shop', controlPlaneNamespace)),
      ).toBeUndefined();

      await shoot.annotate({ [shootFaults.failDeletion]: null });
      await shoot.gone();

      await kymaRests('ShootDeleted', 'Warning');
      await garden().delete(kymaId);
      await shoot.soon(async () => expect(await garden().get(kymaId)).toBeUndefined());
    },
  );
});
