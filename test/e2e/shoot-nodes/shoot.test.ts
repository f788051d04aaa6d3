// A shoot whose control plane is pods on a real node, with a second real kubelet. The tests run in order.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { holds, idOf, kinds } from '../../../src/lib/kube/objects.js';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { extensionKinds } from '../../../src/operations/shoot/rules/extensions/targets.js';
import { findKubernetesBinary, kubernetesVersionOf } from '../../../src/sandbox/host/binaries.js';
import { offerVersions, shootFaults } from '../../../src/sandbox/shoots/index.js';
import { eventually } from '../../support/eventually.js';
import { skipping, whyNoNodes } from '../../support/node/machine.js';
import { toolsImage } from '../../support/node/shoot-images.js';
import { shootIn, withWorkers } from '../../support/shoots.js';
import { minors, shootRanges, startLandscape } from './landscape.js';

const timeout = 15 * 60_000;
const whyNot = whyNoNodes();
if (whyNot && process.env.PAWL_REQUIRE_NODES) throw new Error(whyNot);

const cleanUps = [];
let landscape, seed, shoot, kubeconfig, kubelet, older, newer;

const soon = (check) => eventually(check, { timeoutMs: 240_000, intervalMs: 3000 });

async function kubectl(line: string, input?: string) {
  const { code, stdout, stderr } = await landscape.kubectl(kubeconfig, line.split(' '), input);
  expect(code, `kubectl ${line}: ${stderr}`).toBe(0);
  return stdout;
}
const get = async (what: string) => JSON.parse(await kubectl(`get ${what} -o json`));

async function fetchKubeconfig() {
  const { stdout, stderr } = await landscape.pawl('kubeconfig', shoot.workflowId, '--expiration=2h');
  expect(stdout, stderr).toContain('server: https://api.shop.local.external.local.gardener.cloud');
  kubeconfig = join(landscape.world.dir, 'shop.kubeconfig');
  await writeFile(kubeconfig, stdout);
}

async function joinScript(node = 'one') {
  const args = [shoot.workflowId, `--node=${node}`, `--address=${landscape.machine.address}`];
  const { stdout, stderr } = await landscape.pawl('join', ...args);
  expect(stdout, stderr).toContain('--node-ip');
  return stdout;
}

async function expectRefusal(script: string, reason: string) {
  const shell = await landscape.runOnMachine(script);
  expect(await shell.exited).toMatchObject({ code: 1 });
  expect(shell.logs()).toContain(reason);
}

const isHealthy = () =>
  shoot.until({
    metadata: { labels: { 'shoot.gardener.cloud/status': 'healthy' } },
    status: { conditions: healthy },
  });
const healthy = [
  'APIServerAvailable',
  'ControlPlaneHealthy',
  'EveryNodeReady',
  'SystemComponentsHealthy',
  'BackupReady',
].map((type) => ({ type, status: 'True', reason: expect.not.stringMatching('NotChecked') }));

/** The module's container reads its resource, by cluster DNS, kube-proxy and the `kubernetes` Service. */
const moduleWorks = () =>
  soon(async () => {
    const inPod = 'exec -n kyma-system deploy/shop-manager --';
    const account = '/var/run/secrets/kubernetes.io/serviceaccount';
    const script = `kubectl --server https://kubernetes.default --certificate-authority ${account}/ca.crt \\
      --token "$(/busybox cat ${account}/token)" --request-timeout 5s -n kyma-system get sample default -o jsonpath={.spec.greeting}`;
    expect(await kubectl(`${inPod.replace('exec', 'exec -i')} /busybox sh`, script)).toBe('hello');
    const { status } = await shoot.garden.get(idOf(kymaKinds.Kyma, 'shop', 'kcp-system'));
    expect(status).toMatchObject({ state: 'Ready', modules: [{ name: 'shop', state: 'Ready' }] });
  });

const moduleContainer = async () => {
  const [pod] = (await get('pods -n kyma-system')).items;
  return pod.status.containerStatuses[0].containerID;
};

/** What runs on the machine, whatever the shoot believes. */
const processesOnMachine = () => landscape.machine.run('ps', ['-eo', 'args']);

describe.skipIf(skipping(whyNot))('a shoot on real nodes', { timeout }, () => {
  beforeAll(async () => {
    [older, newer] = await Promise.all(
      minors.map(async (minor) => kubernetesVersionOf(await findKubernetesBinary('kube-apiserver', minor))),
    );
    landscape = await startLandscape((cleanUp) => cleanUps.unshift(cleanUp), older);
    ({ seed } = landscape);
    shoot = shootIn(landscape.world, 'shop', { timeoutMs: 300_000 });
  }, timeout);
  afterAll(async () => {
    for (const cleanUp of cleanUps) await cleanUp();
  });

  test('its control plane runs as pods, with the label for providers', async () => {
    const [pool] = withWorkers.provider.workers;
    const spec = {
      ...withWorkers,
      provider: { type: 'local', workers: [{ ...pool, minimum: 0 }] },
      kubernetes: { version: older, kubelet: { maxPods: 42 } },
    };
    await shoot.create(spec, { [shootFaults.pretend]: 'false' });
    await shoot.settled();

    const here = { namespace: shoot.technicalId };
    await soon(async () => {
      const pods = await seed.client.list(kinds.Pod, here);
      expect(pods.map((pod) => holds(pod, 'Ready'))).toEqual([true, true, true, true]);
    });
    const labels = { 'provider.extensions.gardener.cloud/mutated-by-controlplane-webhook': 'true' };
    const selected = (kind) => seed.client.list(kind, { ...here, labels });
    expect(await selected(kinds.Deployment)).toHaveLength(3);
    expect(await selected(extensionKinds.OperatingSystemConfig)).toHaveLength(2);

    await fetchKubeconfig();
    await soon(() => get('namespace default'));
  });

  test('a kubelet joins by the printed script, and gets kube-proxy and CoreDNS', async () => {
    kubelet = await landscape.runOnMachine(await joinScript());
    await soon(async () => expect(holds(await get('node one'), 'Ready')).toBe(true));
    await isHealthy();
    const node = await get('node one');
    expect(node.status.capacity.pods).toBe('42');
    expect(node.spec.podCIDR).toBe(shootRanges.pods.replace('/16', '/24'));
    await soon(async () => {
      const requests = (await get('csr')).items.map(({ spec, status }) => [
        spec.signerName,
        !!status.certificate,
      ]);
      expect(requests.sort()).toEqual([
        ['kubernetes.io/kube-apiserver-client-kubelet', true],
        ['kubernetes.io/kubelet-serving', true],
      ]);
    });
    // The API server verifies the kubelet's certificate, and the kubelet the API server's.
    expect(await kubectl('logs -n kube-system daemonset/kube-proxy')).toContain('Using iptables Proxier');
  });

  test("a Kyma's module runs there in a container", async () => {
    const { world } = landscape;
    await world.addModule({
      name: 'shop',
      objects({ deployment, objects }) {
        const args = ['sh', '-c', 'trap exit TERM; /busybox sleep 86400 & wait'];
        Object.assign(deployment.spec.template.spec.containers[0], { image: toolsImage, args });
        return objects;
      },
    });
    await world.addKyma('shop', undefined, {
      modules: ['shop'],
      annotations: { 'pawl.dev/runs-on': 'garden-local/shop' },
    });
    await shoot.patch({ metadata: { labels: { 'operator.kyma-project.io/kyma-name': 'shop' } } });
    await moduleWorks();
  });

  test("a move takes the control plane to another seed's node, and the module's container runs on", async () => {
    const container = await moduleContainer();
    const source = seed;
    seed = await landscape.addSecondSeed();
    await shoot.patch({ spec: { seedName: 'second' } });
    await shoot.until({
      status: { seedName: 'second', lastOperation: { type: 'Restore', state: 'Succeeded' } },
    });
    await soon(async () =>
      expect(await source.client.get(idOf(kinds.Namespace, shoot.technicalId))).toBeUndefined(),
    );
    await shoot.until({ status: expect.not.objectContaining({ move: expect.anything() }) });
    await isHealthy();
    await moduleWorks();
    expect(await moduleContainer()).toBe(container);
  });

  test("an upgrade replaces the control plane and kube-proxy, and not the module's container", async () => {
    const container = await moduleContainer();
    await offerVersions(shoot.garden, [older, newer]);
    await shoot.soon(() =>
      shoot.patch({ spec: { kubernetes: { version: newer, kubeProxy: { mode: 'NFTables' } } } }),
    );
    await shoot.settled();
    expect(await kubectl('get --raw /version')).toContain(`v${newer}`);
    await isHealthy();
    const log = await kubectl('logs -n kube-system daemonset/kube-proxy');
    expect(log).toContain('Using nftables Proxier');
    expect(log).toContain(`v${newer}`);
    await moduleWorks();
    expect(await moduleContainer()).toBe(container);
  });

  test('a CA rotation asks the machine to join again, and it then outlives the old CAs', async () => {
    await shoot.request('rotate-ca-start');
    await shoot.settled();
    await shoot.until({
      status: {
        conditions: expect.arrayContaining([expect.objectContaining({ reason: 'NodeMustJoinAgain' })]),
      },
    });
    await fetchKubeconfig();
    const script = await joinScript();
    await expectRefusal(script, 'a kubelet is running');
    await kubelet.stop();
    await expectRefusal(await joinScript('two'), 'belongs to another node');
    kubelet = await landscape.runOnMachine(script);
    await isHealthy();
    await shoot.request('rotate-ca-complete');
    await shoot.settled();
    await isHealthy();
    await moduleWorks();
  });

  test('hibernation ends its containers, and waking starts them on the same node', async () => {
    const { uid } = (await get('node one')).metadata;
    expect(await processesOnMachine()).toMatch(/busybox sleep 86400/);
    await shoot.hibernate(true);
    expect((await shoot.settled()).status.hibernated).toBe(true);
    expect(await seed.client.list(kinds.Pod, { namespace: shoot.technicalId })).toEqual([]);
    expect(await processesOnMachine()).not.toMatch(/busybox|coredns|kube-proxy/);

    await shoot.hibernate(false);
    await shoot.settled();
    await moduleWorks();
    expect((await get('node one')).metadata.uid).toBe(uid);
  });

  test('a lost volume is restored from a snapshot, which travels by port-forward', async () => {
    const container = await moduleContainer();
    expect(await landscape.pawl('snapshots', 'take', shoot.workflowId)).toMatchObject({ code: 0 });
    await seed.kubectl(['-n', shoot.technicalId, 'delete', 'pvc/main-etcd-etcd-main-0', 'pod/etcd-main-0']);
    await shoot.until({ status: { backup: { lastRestore: { cause: 'loss' } } } });
    await shoot.settled();
    await moduleWorks();
    expect(await moduleContainer()).toBe(container);
  });
});
