// One release, in order: every feature over mutual TLS, then fewer features with an API key, then none.
import { Client } from '@temporalio/client';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { idOf, kinds, secretData } from '../../../src/lib/kube/objects.js';
import { recordIdOf, rolloutKinds } from '../../../src/operations/rollout/rules/types.js';
import { wiringKind } from '../../../src/operations/webhook/rules/types.js';
import { tailOf } from '../../../src/sandbox/host/child.js';
import { kymaWatcher } from '../../../src/sandbox/watcher/index.js';
import { failures } from '../../support/failures.js';
import { eventually, pawl, startWorld, type World } from '../../support/index.js';
import { asUser, kymaIn } from '../../support/kyma.js';
import { conditionOf, existingAuthority, packageIn, sampleCrd } from '../../support/packages.js';
import { shootIn } from '../../support/shoots.js';
import { frontCredentials, frontName, startFront } from '../../support/temporal-front.js';
import { namespace, startPod, validatorService } from './pods.js';
import { chart, helmIn, succeeding } from './support.js';

const apiKey = 'right-secret';
const configuration = idOf(kinds.ValidatingWebhookConfiguration, 'pawl.webhook.validator');
const ownWiring = idOf(wiringKind, 'pawl-webhook', namespace);
let world: World;
let client, helm, values, credentials, byCertificate, byKey, fleet, template;
let pods = [];

const kyma = (name) => kymaIn({ ...world, temporal: { client: fleet } }, name, undefined);
const becomes = (id, wanted) => eventually(async () => expect(await client.get(id)).toMatchObject(wanted));
const goes = (id) => eventually(async () => expect(await client.get(id)).toBeUndefined());
const cli = (args, env = {}) =>
  pawl(args, { env: { ...pods[0].env, KUBECONFIG: world.controlPlane.kubeconfigPath, ...env } });

const where = () => ['--namespace', namespace, '--kubeconfig', world.controlPlane.kubeconfigPath];

function release(changes) {
  values = { ...values, ...changes };
  return succeeding(helm(['upgrade', '--install', 'pawl', chart, ...where()], values));
}

const editTemplate = (version) =>
  client.patch(template, { spec: { descriptor: { component: { version } } } }, { ...asUser, dryRun: true });
const validates = () =>
  eventually(() => expect(editTemplate('latest')).rejects.toThrow('not a semantic version'));

/** Changes the Secret under the running pods, and waits until each has logged this about it. */
async function renew(data, message) {
  const before = pods.map((pod) => pod.logs().length);
  await client.patch(idOf(kinds.Secret, 'temporal', namespace), { data: secretData(data) }, asUser);
  await Promise.all(pods.map((pod) => pod.mount()));
  await eventually(() => pods.forEach((pod, i) => expect(pod.logs().slice(before[i])).toMatch(message)));
}
const tookUp = /took up Temporal's renewed credentials/;
const kept = (why) => new RegExp(`${why}.*keeping the old ones`);
const pairOf = ({ certificate, key }) => ({ 'tls.crt': certificate, 'tls.key': key });

/** The starter signals and the worker acts, both with these credentials. */
async function worksAs(front, caller) {
  front.callers.clear();
  let edits = 0;
  await eventually(
    async () => {
      await client.patch(kyma('two').id, { spec: { channel: edits++ % 2 ? 'regular' : 'fast' } }, asUser);
      expect([...front.callers]).toEqual(
        expect.arrayContaining([
          `${caller} SignalWithStartWorkflowExecution`,
          `${caller} RespondActivityTaskCompleted`,
        ]),
      );
    },
    { intervalMs: 2000 },
  );
  await client.patch(kyma('two').id, { spec: { channel: 'regular' } }, asUser);
}

/** Replaces both pods at once. */
async function roll() {
  const stopped = Promise.all(pods.map((pod) => pod.stop()));
  pods = await Promise.all(['starter', 'worker'].map((role) => startPod(world, role)));
  await Promise.all(pods.map((pod) => pod.ready()));
  for (const exit of await stopped) expect(exit.code).toBe(0);
}

async function expectNothingForbidden() {
  for (const pod of pods) {
    expect(pod.logs().match(/^.*forbidden.*$/gim)).toBeNull();
    // These also count the refusals that Pawl takes in silence.
    const requests = (await pod.metrics()).match(/^rest_client_requests_total.*$/gm).join('\n');
    expect(requests).toContain('code="200"');
    expect(requests).not.toContain('code="403"');
  }
}

beforeAll(async () => {
  const standIns = ['shoots', 'packages', existingAuthority, validatorService];
  // As in production, where a poll may go to any partition.
  const temporalSettings = {
    'matching.numTaskqueueReadPartitions': 4,
    'matching.numTaskqueueWritePartitions': 4,
  };
  world = await startWorld({ runtimes: 0, simulated: 2, standIns, temporalSettings });
  failures.explainers.add(() => pods.map((pod) => tailOf(pod.logs())).join('\n\n'));
  ({ client } = world.controlPlane);
  helm = await helmIn(world.dir);

  const { connection } = world.temporal.client;
  const retention = { workflowExecutionRetentionPeriod: { seconds: 86_400 } };
  await connection.workflowService.registerNamespace({ namespace: 'fleet', ...retention });
  fleet = new Client({ connection, namespace: 'fleet' });
  credentials = await frontCredentials();
  byCertificate = await startFront(credentials, { target: world.temporal.address });
  byKey = await startFront(credentials, { target: world.temporal.address, apiKey });
  world.onStop(() => Promise.all([byCertificate.stop(), byKey.stop()]));

  const labels = { 'pod-security.kubernetes.io/enforce': 'restricted' };
  await client.apply({ ...kinds.Namespace, metadata: { name: namespace, labels } }, asUser);
  const { ca, client: own } = credentials;
  const data = secretData({ ca, 'tls.crt': own.certificate, 'tls.key': own.key, apiKey: `${apiKey}\n` });
  await client.apply({ ...idOf(kinds.Secret, 'temporal', namespace), data }, asUser);
  await client.delete(kymaWatcher);

  await world.addModule({ name: 'billing', version: '1.0.0' });
  await world.addModule({ name: 'billing', version: '1.1.0', channel: [] });
  await world.addModule({ name: 'stuck', version: '1.0.0', imageTag: 'never-starts' });
  await world.addModule({ name: 'stuck', version: '1.0.1', channel: [] });
  template = idOf(kymaKinds.ModuleTemplate, 'billing-1.1.0', 'kcp-system');
});
afterAll(() => world?.stop());

const tls = { serverName: frontName, caSecret: { name: 'temporal', key: 'ca' } };

test('the chart installs, and Pod Security "restricted" accepts its pods', async () => {
  const { runFlags } = world;
  const sandboxOwn = /^(oci-|shoot-|package-default|skr-webhook|skr-watcher-image-registry|enable-gated)/;
  await release({
    image: { repository: 'stand-in.invalid/pawl' },
    temporal: {
      ...{ address: byCertificate.address, namespace: 'fleet' },
      tls: { ...tls, clientSecret: { name: 'temporal' } },
    },
    flags: {
      ...Object.fromEntries(Object.entries(runFlags).filter(([name]) => sandboxOwn.test(name))),
      'webhook-service-port': await world.ports.named('validator'),
      'module-upgrade-rollout-max-delay': '0s',
      'leader-election-retry-period': '500ms',
      'failure-base-delay': '200ms',
      'webhook-wiring-sync-period': '5s',
    },
    watcher: {
      ...{ imageTag: 'stand-in', certManagement: 'builtin' },
      listener: { address: runFlags['listener-address'], mtls: true },
    },
    shoots: { enabled: true, seedName: runFlags['seed-name'] },
    ...{ packages: { enabled: true }, webhookWiring: { enabled: true }, validator: { enabled: true } },
  });

  for (const name of ['pawl-worker', 'pawl-starter']) {
    const { spec } = (await client.get(idOf(kinds.Deployment, name, namespace))).spec.template;
    const admit = (change) =>
      client.create(
        { ...idOf(kinds.Pod, name, namespace), spec: { ...spec, ...change } },
        { ...asUser, dryRun: true },
      );
    await admit({});
    await expect(admit({ securityContext: {} })).rejects.toThrow('violates PodSecurity "restricted');
  }
});

test("its pods become ready over mutual TLS, and the starter takes Lifecycle Manager's Lease", async () => {
  await roll();
  await becomes(idOf(kinds.Lease, '893110f7.kyma-project.io', 'kcp-system'), {
    spec: { holderIdentity: expect.stringMatching(/^pawl-/) },
  });
});

test("doctor, given the pods' flags, finds that their account has every right", async () => {
  const { spec } = await client.get(idOf(kinds.Deployment, 'pawl-worker', namespace));
  const [, ...flags] = spec.template.spec.containers[0].args;
  const { stdout } = await cli(['doctor', '-o', 'json', '--service-account', `${namespace}/pawl`, ...flags]);
  const rights = JSON.parse(stdout).find(({ check }) => check === 'Rights');
  expect(rights.status, rights.detail).toBe('ok');
});

test.concurrent(
  'a Kyma becomes Ready with its watcher, is upgraded by a rollout, and is deleted',
  async () => {
    const spec = { modules: ['billing'], waves: [{ name: 'all', percent: 100, soak: '0s' }] };
    await client.apply({ ...idOf(rolloutKinds.RolloutPolicy, 'default', 'kcp-system'), spec }, asUser);
    await world.addKyma('one', world.simulated[0], { modules: ['billing'] });
    expect(conditionOf(await kyma('one').converges(), 'SKRWebhook').status).toBe('True');
    await becomes(kymaWatcher, { status: { state: 'Ready' } });

    await world.releaseModule({ name: 'billing', version: '1.1.0' });
    await becomes(recordIdOf({ namespace: 'kcp-system', module: 'billing', channel: 'regular' }), {
      status: { state: 'Succeeded', lastGood: '1.1.0' },
    });
    await kyma('one').moduleBecomes('billing', { version: '1.1.0', state: 'Ready' });

    const certificate = idOf(kinds.Secret, 'one-webhook-tls', 'istio-system');
    expect(await client.get(certificate)).toBeDefined();
    await client.delete(kyma('one').id);
    await goes(kyma('one').id);
    expect(await client.get(certificate)).toBeUndefined();
  },
);

test.concurrent('a shoot is created', async () => {
  const shoot = shootIn(world, 'small', { timeoutMs: 120_000 });
  await shoot.create();
  await shoot.settled();
});

test.concurrent('a provider is installed', async () => {
  const provider = packageIn(world, 'dns');
  const published = await provider.publish('v1', [sampleCrd('Zone', 'dns.test')]);
  await provider.install(published);
  expect(conditionOf(await provider.converged(published.revision, 90_000), 'Healthy').status).toBe('True');
});

test.concurrent('the validator is wired, and refuses a bad template', async () => {
  await becomes(ownWiring, { status: { state: 'Ready' } });
  await validates();
});

test.concurrent('the command line shows a stuck run over mutual TLS', async () => {
  await world.addKyma('two', world.simulated[1], { modules: ['stuck'] });
  await kyma('two').moduleBecomes('stuck', { state: 'Processing' });
  const shown = await succeeding(cli(['status', kyma('two').workflowId]));
  expect(shown).toContain((await kyma('two').handle().describe()).runId);
});

test('nothing was forbidden, no key was logged, and the default namespace is empty', async () => {
  await expectNothingForbidden();
  for (const pod of pods) expect(pod.logs()).not.toContain(credentials.client.key.split('\n')[1]);
  expect(await world.temporal.client.workflow.count()).toMatchObject({ count: 0 });
});

test('a certificate that is half renewed or refused leaves the old one in use, and a good one is taken up', async () => {
  const next = await credentials.clientCalled('renewed');
  await renew({ 'tls.crt': next.certificate.slice(0, 200) }, kept('in the middle of a PEM block'));
  await renew({ 'tls.crt': next.certificate }, kept('MISMATCH'));
  await renew(pairOf((await frontCredentials()).client), kept('cannot reach Temporal'));
  await worksAs(byCertificate, 'pawl');

  await renew(pairOf(next), tookUp);
  await worksAs(byCertificate, 'renewed');
  expect(pods[1].logs()).not.toContain('polling afresh');
});

test('they recover when the new CA and certificate come only after Temporal has stopped accepting the old', async () => {
  const next = await frontCredentials('late');
  for (const front of [byCertificate, byKey]) front.replace(next);
  await renew({ ca: next.ca, ...pairOf(next.client) }, tookUp);
  await eventually(() => expect(pods[1].logs()).toContain('polling afresh'));
  await worksAs(byCertificate, 'late');
  await Promise.all(pods.map((pod) => pod.ready()));
});

test('an open run outlasts an upgrade to an API key and fewer features', async () => {
  const { runId, status } = await kyma('two').handle().describe();
  expect(status.name).toBe('RUNNING');
  await release({
    temporal: { address: byKey.address, namespace: 'fleet', tls, apiKeySecret: { name: 'temporal' } },
    flags: { ...values.flags, 'log-level': 3 },
    ...{ watcher: { enabled: false }, shoots: {}, packages: {}, validator: {} },
  });
  await roll();
  expect(await succeeding(cli(['retry', kyma('two').workflowId]))).toContain('Told the run');
  expect(await kyma('two').handle().describe()).toMatchObject({ runId });
});

test('a renewed key is taken up once Temporal lets it write, and the old one can then be revoked', async () => {
  await renew({ apiKey: '' }, kept('TEMPORAL_API_KEY_PATH is empty'));
  await renew({ apiKey: 'next-secret' }, kept('invalid token'));
  byKey.keys.set('next-secret', 'read');
  await eventually(() => pods.forEach((pod) => expect(pod.logs()).toMatch(kept('read only'))));
  byKey.keys.set('next-secret', 'write');
  await eventually(() => expect(pods[1].logs()).toContain('polling with the renewed credentials'));
  await eventually(() => expect(pods[0].logs()).toMatch(tookUp));
  byKey.keys.delete(apiKey);
  await worksAs(byKey, 'next-secret');
});

test('that run then ends, and no key was logged', async () => {
  const { runId, status } = await kyma('two').handle().describe();
  expect(status.name).toBe('RUNNING');
  await world.releaseModule({ name: 'stuck', version: '1.0.1' });
  await kyma('two').moduleBecomes('stuck', { version: '1.0.1', state: 'Ready' });
  await fleet.workflow.getHandle(kyma('two').workflowId, runId).result();

  await client.delete(kyma('two').id);
  await Promise.all([goes(kyma('two').id), goes(ownWiring)]);
  expect([...byKey.passed]).toEqual(
    expect.arrayContaining(['SignalWithStartWorkflowExecution', 'RespondActivityTaskCompleted']),
  );
  await expectNothingForbidden();
  for (const pod of pods) expect(pod.logs()).not.toMatch(/(right|next)-secret/);
});

test('with a wrong key a pod ends at once and says why, as does the command line', async () => {
  const wrong = { TEMPORAL_API_KEY: 'wrong-secret', TEMPORAL_API_KEY_PATH: '' };
  const [pod, command] = await Promise.all([startPod(world, 'worker', wrong), cli(['status'], wrong)]);
  expect([(await pod.exited).code, command.code]).toEqual([1, 1]);
  for (const output of [pod.logs(), command.stdout + command.stderr]) {
    expect(output).toContain(
      'refused the credentials for namespace fleet (check TEMPORAL_API_KEY or its file)',
    );
    expect(output).not.toContain('wrong-secret');
  }
});

const validatorOn = { webhookWiring: { enabled: true }, validator: { enabled: true } };

test("turning off the validator together with its wiring removes the validator's configuration", async () => {
  await release(validatorOn);
  await roll();
  await validates();
  await release({ rollouts: { enabled: false }, webhookWiring: {}, validator: {} });
  await goes(configuration);
  await eventually(() => editTemplate('latest'));
});

test("with every feature off, the status that the chart's notes suggest has no warning", async () => {
  const { code, stderr } = await pawl(['status'], { env: pods[0].env });
  expect(stderr).not.toContain('warning');
  expect(code).toBe(0);
});

test('with every feature off, the account has the rights for Kymas and no others', async () => {
  const user = `system:serviceaccount:${namespace}:pawl`;
  const may = async (line) => {
    const [verb, resource, group, where] = line.split(/[ /]/);
    const spec = { user, resourceAttributes: { verb, resource, group, namespace: where } };
    const path = '/apis/authorization.k8s.io/v1/subjectaccessreviews';
    return (await client.request({ method: 'POST', path, body: { spec } })).status.allowed;
  };
  const rights = {
    'patch kymas/operator.kyma-project.io kcp-system': true,
    'delete secrets/ kcp-system': false,
    'list watchers/operator.kyma-project.io kcp-system': false,
    'get secrets/ istio-system': false,
    'create rollouts/pawl.dev kcp-system': false,
    'list shoots/core.gardener.cloud': false,
    'create namespaces/': false,
    'escalate clusterroles/rbac.authorization.k8s.io': false,
    'get secrets/ crossplane-system': false,
    'patch validatingwebhookconfigurations/admissionregistration.k8s.io': false,
    [`get secrets/ ${namespace}`]: false,
  };
  const found = await Promise.all(Object.keys(rights).map(async (line) => [line, await may(line)]));
  expect(Object.fromEntries(found)).toEqual(rights);
});

test('an uninstall with the validator on leaves nothing that refuses a template', async () => {
  await release(validatorOn);
  await validates();
  await succeeding(helm(['uninstall', 'pawl', ...where()]));
  await Promise.all(pods.map((pod) => pod.stop()));
  await goes(configuration);
  await eventually(() => editTemplate('latest'));
});
