// Pawl's image and chart on a real node, installed by the manual's own commands. The tests run in order.
import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { recordIdOf } from '../../../src/operations/rollout/rules/types.js';
import { buildId } from '../../../dist/engine/build-id.js';
import { addKyma, setAccess } from '../../../src/sandbox/kymas.js';
import { addModule } from '../../../src/sandbox/modules/catalog.js';
import { eventually } from '../../support/eventually.js';
import { asUser, kymaIn } from '../../support/kyma.js';
import { pushBusybox } from '../../support/node/images.js';
import { skipping, whyNoNodes } from '../../support/node/machine.js';
import { policyOf } from '../rollouts/support.js';
import { fromManual, startSite } from './site.js';

const timeout = 15 * 60_000;
const whyNot = whyNoNodes();
if (whyNot && process.env.PAWL_REQUIRE_NODES) throw new Error(whyNot);

const cleanUps = [];
let site, kyma, client;

const image = 'registry.example.com/pawl:0.1.0';
const inPawl = 'kubectl -n kcp-system exec deploy/pawl-starter --';
const helmUpgrade = (...sets) =>
  site.shell(
    `helm upgrade pawl deploy/chart -n kcp-system --reuse-values ${sets.map((each) => `--set ${each}`).join(' ')}`,
  );
const rolledOut = () =>
  site.shell(
    'for role in worker starter; do kubectl -n kcp-system rollout status deploy/pawl-$role --timeout=5m; done',
  );
const pawlPods = (role) =>
  client.list(kinds.Pod, { namespace: 'kcp-system', labels: { 'app.kubernetes.io/component': role } });
const modulePods = () => site.runtime.client.list(kinds.Pod, { labels: { app: 'shop-manager' } });
const rollout = async () =>
  (await client.get(recordIdOf({ namespace: 'kcp-system', module: 'shop', channel: 'regular' }))).status;

/** A release whose pod runs this image. With `held` it is not ready until `letStart`. */
const release = (version, imageTag = 'works', held = false) =>
  addModule(client, site.registry.url, {
    ...{ name: 'shop', version, imageTag, podAnnotations: { version } },
    objects({ deployment, objects }) {
      const probe = { exec: { command: ['/busybox', 'test', '-e', '/dev/shm/ready'] }, periodSeconds: 1 };
      if (held) deployment.spec.template.spec.containers[0].readinessProbe = probe;
      return objects;
    },
  });

const podOf = (version) =>
  eventually(async () => {
    const pod = (await modulePods()).find(({ metadata }) => metadata.annotations.version === version);
    expect(pod?.status.phase).toBe('Running');
    return pod;
  });

const letStart = ({ metadata }) =>
  site.runtime.kubectl([
    '-n',
    metadata.namespace,
    'exec',
    metadata.name,
    '--',
    '/busybox',
    'touch',
    '/dev/shm/ready',
  ]);

async function runs(version) {
  await kyma.moduleBecomes('shop', { version, state: 'Ready' });
  await kyma.converges();
  await eventually(async () => {
    expect((await modulePods()).map(({ metadata }) => metadata.annotations.version)).toEqual([version]);
  });
}

describe.skipIf(skipping(whyNot))('on a real node', { timeout }, () => {
  beforeAll(async () => {
    site = await startSite((cleanUp) => cleanUps.unshift(cleanUp));
    ({ client } = site.controlPlane);
    kyma = kymaIn(site, 'one', site.runtime);
    const push = (...args) => pushBusybox(site.programs, site.registry.url, ...args);
    await push('stand-in.invalid/shop:works');
    await push('stand-in.invalid/shop:exits', 'exit 3');
    await push('europe-docker.pkg.dev/kyma-project/prod/runtime-watcher:2.1.12');
  }, timeout);
  afterAll(async () => {
    for (const cleanUp of cleanUps) await cleanUp();
  });

  test("the manual's commands install Pawl, and the command in the chart's notes works", async () => {
    // The manual's way for a control plane that has neither Istio nor cert-manager.
    const builtin = "certManagement: builtin, listener: { mtls: true, address: 'pawl.example.com:443' }";
    const values = (await fromManual('yaml')).replace('watcher: {', `watcher: { ${builtin},`);
    await writeFile(join(site.checkout, 'my-values.yaml'), values);
    await client.apply(idOf(kinds.Namespace, 'istio-system'), asUser);

    const printed = await site.shell(await fromManual('sh'));
    await rolledOut();
    const [suggested] = /kubectl .* pawl status/.exec(printed);
    expect(await site.shell(`${suggested} 2>&1`)).not.toMatch(/warning/i);
  });

  test('the image adds less than 200 MB to its base', async () => {
    const layersOf = async (name) =>
      JSON.parse(JSON.parse(await site.docker.run('inspect', '--type=image', name)).Manifest).layers;
    const [base, all] = [await layersOf(site.docker.base), await layersOf(image)];
    const added = all.slice(base.length).reduce((sum, { size }) => sum + size, 0);
    console.log(`The image adds ${Math.round(added / 1e6)} MB`);
    // Temporal's core alone is larger, so these are not compressed sizes.
    expect(added).toBeGreaterThan(60e6);
    expect(added).toBeLessThan(200e6);
  });

  test('a module is installed, and its container runs', async () => {
    await release('1.0.0');
    await setAccess(client, 'one', site.runtimeAccess);
    await addKyma(client, 'one', { modules: ['shop'] });
    await runs('1.0.0');
    await client.apply(policyOf({ modules: ['shop'], waves: [{ name: 'all', percent: 100 }] }), asUser);
  });

  test.each([
    ['1.1.0', 'exits', /CrashLoopBackOff.*exit code 3.*shop:exits/],
    ['1.2.0', 'missing', /(ErrImagePull|ImagePullBackOff).*shop:missing/],
  ])('release %s, whose image %s, halts with the cause and is rolled back', async (version, tag, cause) => {
    const [before] = await modulePods();
    // A container with no probe counts as ready for as long as it lives.
    await release(version, tag, true);
    await eventually(
      async () => expect(await rollout()).toMatchObject({ state: 'Halted', target: version }),
      {
        timeoutMs: 180_000,
      },
    );
    expect(await site.shell(`${inPawl} pawl rollout status shop/regular || true`)).toMatch(cause);

    await site.shell(`${inPawl} pawl rollout rollback shop/regular`);
    await runs('1.0.0');
    expect((await modulePods())[0].metadata.uid).toBe(before.metadata.uid);
  });

  test('a run outlives the killing of every worker', async () => {
    await release('1.3.0', 'works', true);
    const pod = await podOf('1.3.0');
    const { runId } = await kyma.handle().describe();
    await site.controlPlane.run('pkill', ['-9', '-f', 'bin/pawl worker']);
    await eventually(async () => {
      const restarts = (await pawlPods('worker')).map(
        ({ status }) => status.containerStatuses[0].restartCount,
      );
      expect(restarts).toEqual([1, 1]);
    });
    await letStart(pod);
    await runs('1.3.0');
    const { status } = await site.temporal.client.workflow.getHandle(kyma.workflowId, runId).describe();
    expect(status.name).toBe('COMPLETED');
  });

  test('a new key for Temporal needs no restart', async () => {
    const before = [...(await pawlPods('worker')), ...(await pawlPods('starter'))].map(
      ({ status }) => status.containerStatuses[0].containerID,
    );
    site.front.keys.set('second', 'write');
    await client.patch(
      idOf(kinds.Secret, 'temporal', 'kcp-system'),
      { stringData: { apiKey: 'second' } },
      asUser,
    );
    await eventually(() => expect(site.front.callers).toContain('second PollWorkflowTaskQueue'));
    site.front.keys.delete('first');
    await release('1.4.0');
    await runs('1.4.0');
    expect(
      [...(await pawlPods('worker')), ...(await pawlPods('starter'))].map(
        ({ status }) => status.containerStatuses[0].containerID,
      ),
    ).toEqual(before);
  });

  test('an upgrade waits for a worker that can be scheduled, and finishes the runs that were open', async () => {
    const context = join(site.checkout, 'next');
    await mkdir(context);
    const rebuild = `sed -i s/${buildId}/build-next/ dist/engine/build-id.js dist/workflow-bundle.js`;
    await writeFile(
      join(context, 'Dockerfile'),
      `FROM ${image}\nUSER 0\nRUN cd /opt/pawl && ${rebuild}\nUSER 65532`,
    );
    await site.shell(
      'docker build -t registry.example.com/pawl:next next && docker push registry.example.com/pawl:next',
    );
    const lease = idOf(
      { apiVersion: 'coordination.k8s.io/v1', kind: 'Lease' },
      '893110f7.kyma-project.io',
      'kcp-system',
    );
    const leader = async () => (await client.get(lease)).spec.holderIdentity;
    const oldLeader = await leader();

    const next = [
      'image.tag=next',
      'webhookWiring.enabled=true',
      'validator.enabled=true',
      'worker.replicas=1',
      'starter.replicas=1',
    ];
    await helmUpgrade(...next.slice(0, 3), 'worker.resources.requests.cpu=1000');
    await eventually(async () => {
      const waiting = (await pawlPods('starter')).find(({ spec }) =>
        spec.containers[0].image.endsWith(':next'),
      );
      expect(await site.controlPlane.kubectl(['-n', 'kcp-system', 'logs', waiting.metadata.name])).toMatch(
        /worker/,
      );
    });
    await release('1.5.0');
    await runs('1.5.0');
    expect(await leader()).toBe(oldLeader);

    await release('1.6.0', 'works', true);
    const pod = await podOf('1.6.0');
    await helmUpgrade(...next, 'worker.resources.requests.cpu=100m');
    await rolledOut();
    await letStart(pod);
    await runs('1.6.0');
    expect(await leader()).not.toBe(oldLeader);
    await eventually(async () => expect(await rollout()).toMatchObject({ state: 'Succeeded' }));
  });

  test('an uninstall takes the validator along, and leaves the fleet running', async () => {
    const validators = async () =>
      (await client.list(kinds.ValidatingWebhookConfiguration)).filter(({ webhooks }) => webhooks);
    await eventually(async () => expect(await validators()).toHaveLength(1));
    await eventually(() => release('1.7.0'));
    await runs('1.7.0');
    const [before] = await modulePods();

    await site.shell('helm uninstall pawl -n kcp-system');
    await eventually(async () =>
      expect([...(await pawlPods('starter')), ...(await validators())]).toEqual([]),
    );
    const template = idOf(kymaKinds.ModuleTemplate, 'shop-1.7.0', 'kcp-system');
    await eventually(() => client.patch(template, { metadata: { labels: { edited: 'yes' } } }, asUser));
    expect((await modulePods())[0].metadata.uid).toBe(before.metadata.uid);
  });
});
