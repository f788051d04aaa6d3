import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { load } from 'js-yaml';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { seedContextOf } from '../../../../../src/activities/shoot/seed/index.js';
import { signKubeconfigRequests } from '../../../../../src/activities/shoot/seed/kubeconfig-signer.js';
import { rewriteResource } from '../../../../../src/activities/shoot/seed/rewrite.js';
import { idOf, kinds, secretText } from '../../../../../src/lib/kube/objects.js';
import { accessFromText } from '../../../../../src/lib/kube/access.js';
import { connect } from '../../../../../src/lib/kube/client.js';
import { describeCertificate, isSignedBy, splitBundle } from '../../../../../src/lib/pki/index.js';
import { installCrds } from '../../../../../src/process/install.js';
import { shootFaults } from '../../../../../src/sandbox/shoots/index.js';
import { eventually, hasUpstream, startWorld, upstream } from '../../../../support/index.js';
import { pool, seedDriver, until } from '../../../../support/seed.js';
import { extensionCases, prepareExtensionCases } from './extension-cases.js';

let world, client, seed;
const pretend = { [shootFaults.pretend]: 'true' };
const asTest = { manager: 'test' };

beforeAll(async () => {
  const crds = async (client) => {
    if (hasUpstream) await installCrds(client, upstream('gardener/crds'));
    await installCrds(client);
  };
  world = await startWorld({ runtimes: 0, temporal: false, standIns: ['shoots'], crds });
  prepareExtensionCases(world);
  client = world.controlPlane.client;
  seed = seedDriver(world);
});
afterAll(() => world?.stop());

async function running(name, fields = {}) {
  const shoot = await seed.prepare(name, fields, pretend);
  await seed.reconcile(shoot);
  return shoot;
}

const workloadsOf = async ({ technicalId: namespace }) => [
  ...(await client.list(kinds.StatefulSet, { namespace })),
  ...(await client.list(kinds.Deployment, { namespace })),
];
const replicasOf = async (shoot) => (await workloadsOf(shoot)).map(({ spec }) => spec.replicas);
const secretsOf = ({ technicalId: namespace }, labels = {}) =>
  client.list(kinds.Secret, { namespace, labels });

/** Reads a file as a component's pod has it mounted. A Secret that is gone fails the test. */
async function mountsOf(shoot) {
  const secrets = new Map((await secretsOf(shoot)).map((secret) => [secret.metadata.name, secret]));
  const mounts = new Map();
  for (const { metadata, spec } of await workloadsOf(shoot)) {
    for (const { name, secret } of spec.template.spec.volumes) {
      expect([...secrets.keys()]).toContain(secret.secretName);
      mounts.set(`${metadata.name}/${name}`, secrets.get(secret.secretName));
    }
  }
  return (mount, file) => secretText(mounts.get(mount), file);
}

async function answers(kubeconfig) {
  const shootClient = connect(accessFromText(kubeconfig));
  return shootClient
    .request({ path: '/healthz' })
    .then(
      () => true,
      () => false,
    )
    .finally(() => shootClient.close());
}

const publishedBundle = async (shoot) =>
  (await client.get(idOf(kinds.ConfigMap, `${shoot.name}.ca-cluster`, shoot.namespace))).data['ca.crt'];

describe.concurrent('secrets', () => {
  const handshakes = [
    ['etcd-main/server', 'kube-apiserver/ca-etcd'],
    ['kube-apiserver/etcd-client', 'etcd-main/ca-etcd'],
    ['kube-apiserver/server', 'kube-controller-manager/ca'],
    ['kube-apiserver/server', 'kube-scheduler/ca'],
    ['kube-controller-manager/client', 'kube-apiserver/ca-client'],
    ['kube-scheduler/client', 'kube-apiserver/ca-client'],
    // Aggregated API servers and kubelets verify these two, with a bundle that lags behind the pod's.
    ['kube-apiserver/aggregator', 'kube-apiserver/ca-front-proxy', 'lags'],
    ['kube-apiserver/kubelet-client', 'kube-apiserver/ca-kubelet', 'lags'],
  ];
  const trusts = (bundle, certificate) => splitBundle(bundle).some((ca) => isSignedBy(certificate, ca));

  test('every handshake works after each step of a rotation, between old and new pods too', async () => {
    const shoot = await running('rotate', { workers: [pool] });
    const oldest = await seed.mint(shoot);
    let before = await mountsOf(shoot);
    const checkTrust = async () => {
      const now = await mountsOf(shoot);
      for (const [holder, verifier, lags] of handshakes) {
        for (const [presenting, verifying] of [
          [now, now],
          [lags ? now : before, now],
          [now, before],
        ]) {
          expect(
            trusts(verifying(verifier, 'bundle.crt'), presenting(holder, 'tls.crt')),
            `${holder} to ${verifier}`,
          ).toBe(true);
        }
      }
      expect(trusts(await publishedBundle(shoot), now('kube-apiserver/server', 'tls.crt'))).toBe(true);
      expect(await answers(await seed.mint(shoot))).toBe(true);
      before = now;
    };
    const inPhase = (phase) => ({ ...shoot, rotation: { phase, initiatedAt: '2030-01-01T00:00:00Z' } });

    await seed.reconcile(inPhase('Preparing'), checkTrust);
    const prepared = await seed.mint(shoot);
    const generations = async () => (await workloadsOf(shoot)).map(({ metadata }) => metadata.generation);
    const untouched = await generations();
    await seed.reconcile(inPhase('Prepared'));
    expect(await generations()).toEqual(untouched);
    expect([await answers(oldest), await answers(prepared)]).toEqual([true, true]);

    await seed.reconcile(inPhase('Completing'), checkTrust);
    expect([await answers(oldest), await answers(prepared)]).toEqual([false, true]);
    expect(await secretsOf(shoot, { name: 'ca' })).toHaveLength(1);
    expect(splitBundle(await publishedBundle(shoot))).toHaveLength(1);
  });

  test('a clean-up on a worker that ran no other step keeps all that is in use', async () => {
    const shoot = await running('resume', { hibernated: false });
    const renamed = { ...shoot, extraHosts: ['api.other.invalid'] };
    const [replaced] = await secretsOf(shoot, { name: 'kube-apiserver' });
    expect(await seedDriver(world).secrets.cleanUp(renamed)).toEqual([]);

    await seed.rollOut(renamed, 'kube-apiserver');
    expect(await seedDriver(world).secrets.cleanUp(renamed)).toEqual([replaced.metadata.name]);
    await mountsOf(shoot);
    expect(await answers(await seed.mint(shoot))).toBe(true);
  });

  test('a certificate that is due is replaced under a new name', async () => {
    const hasty = seedDriver(world, { certificateValidityMs: 2000 });
    const shoot = await hasty.prepare('renew', { hibernated: true });
    await hasty.controlPlane.deploy(shoot, 'etcd-main');
    const first = (await mountsOf(shoot))('etcd-main/server', 'tls.crt');
    await eventually(async () => {
      await hasty.controlPlane.deploy(shoot, 'etcd-main');
      const next = (await mountsOf(shoot))('etcd-main/server', 'tls.crt');
      expect(describeCertificate(next).notAfter > describeCertificate(first).notAfter).toBe(true);
    });
  });

  test('two workers that initialize at once agree, and no CA key reaches the project', async () => {
    const shoot = await seed.prepare('race');
    const rotating = { ...shoot, rotation: { phase: 'Preparing', initiatedAt: '2030-01-01T00:00:00Z' } };
    await Promise.all([seed.secrets.initialize(rotating), seedDriver(world).secrets.initialize(rotating)]);
    expect(await secretsOf(shoot, { name: 'ca' })).toHaveLength(2);
    const published = await client.list(kinds.Secret, { namespace: shoot.namespace });
    expect(published.flatMap(({ data }) => Object.keys(data))).not.toContain('ca.key');
  });

  test("a deletion writes nothing into the project's namespace, which may be terminating", async () => {
    const shoot = await seed.prepare('leaving');
    const published = idOf(kinds.ConfigMap, 'leaving.ca-cluster', shoot.namespace);
    await client.delete(published);
    await seed.secrets.initialize({ ...shoot, deleting: true });
    expect(await client.get(published)).toBeUndefined();
  });

  test('a resource whose CRD is not served does not count as rewritten', async () => {
    const versions = [
      { name: 'v1', served: false, storage: true, schema: { openAPIV3Schema: { type: 'object' } } },
    ];
    const spec = {
      group: 'example.com',
      scope: 'Cluster',
      names: { kind: 'Shelf', plural: 'shelves' },
      versions,
    };
    await client.create({ ...idOf(kinds.CustomResourceDefinition, 'shelves.example.com'), spec }, asTest);
    await expect(rewriteResource(client, 'shelves.example.com').next()).rejects.toThrow('not served');
    expect((await rewriteResource(client, 'absents.example.com').next()).done).toBe(true);
  });

  test('a lost encryption key is not silently replaced', async () => {
    const shoot = await seed.prepare('lost', { hibernated: true });
    await seed.controlPlane.deploy(shoot, 'kube-apiserver');
    await client.delete((await secretsOf(shoot, { name: 'kube-apiserver-etcd-encryption-key' }))[0]);
    await expect(seed.secrets.initialize(shoot)).rejects.toMatchObject({
      codes: ['ERR_CONFIGURATION_PROBLEM'],
    });
  });
});

describe.concurrent('the control plane', () => {
  test('returns whole when hibernation is given up after its first scale-down', async () => {
    const shoot = await running('cancel');
    await seed.controlPlane.hibernate({ ...shoot, hibernated: true });
    expect((await replicasOf(shoot)).slice(1)).toEqual([0, 0]);
    await seed.reconcile(shoot);
    expect(await replicasOf(shoot)).toEqual([1, 1, 1]);
  });

  test('keeps running until its nodes have drained', async () => {
    const asleep = { ...(await running('drain', { workers: [pool] })), hibernated: true };
    await eventually(async () =>
      expect(await seed.controlPlane.hibernate(asleep)).toMatchObject({
        waitingFor: expect.stringContaining('Node machine-'),
      }),
    );
    // Only the scheduler stops first, so that it places no pod on a node that is being emptied.
    expect(await replicasOf(asleep)).toEqual([1, 1, 1, 0]);
    await seed.reconcile(asleep);
    expect(await replicasOf(asleep)).toEqual([0, 0, 0, 0]);
  });

  test('can be created asleep, and wakes under a new load balancer where DNS is unmanaged', async () => {
    const shoot = await running('asleep', { hibernated: true, externalDomain: undefined });
    expect(await replicasOf(shoot)).toEqual([0, 0, 0]);
    expect(await client.get(idOf(kinds.Service, 'kube-apiserver', shoot.technicalId))).toBeUndefined();
    await seed.reconcile({ ...shoot, hibernated: false });
    expect(await answers(await seed.mint(shoot))).toBe(true);
  });

  test('says which pod fails, and why it is unhealthy', async () => {
    const shoot = await seed.prepare('crash', {}, { ...pretend, [shootFaults.fail]: 'etcd-main' });
    await seed.controlPlane.deploy(shoot, 'etcd-main');
    await eventually(async () =>
      expect((await seed.controlPlane.checkRolledOut(shoot, 'etcd-main')).waitingFor).toContain(
        'CrashLoopBackOff',
      ),
    );
    expect((await seed.health(shoot)).map(({ reason }) => reason)).toEqual([
      'APIServerDown',
      'EtcdUnhealthy',
    ]);
    await seed.controlPlane.delete(shoot, 'etcd-main');
    await until(() => seed.controlPlane.checkDeleted(shoot, 'etcd-main'));
  });

  test("takes a ManagedSeed's settings", async () => {
    const managedSeedApiServer = { replicas: 3, minReplicas: 2, maxReplicas: 6 };
    const shoot = await running('seed', { managedSeedApiServer });
    expect(await replicasOf(shoot)).toEqual([1, 3, 1]);
    const autoscalers = await client.list(
      { apiVersion: 'autoscaling/v2', kind: 'HorizontalPodAutoscaler' },
      { namespace: shoot.technicalId },
    );
    expect(autoscalers).toMatchObject([{ spec: { minReplicas: 2, maxReplicas: 6 } }]);
  });

  test('gets copies of referenced Secrets and ConfigMaps, but of no other kind', async () => {
    await client.apply({ ...idOf(kinds.ConfigMap, 'policy', 'garden-local'), data: { a: 'b' } }, asTest);
    const shoot = await seed.prepare('refs', { resources: [{ ...kinds.ConfigMap, name: 'policy' }] });
    const copy = () => client.get(idOf(kinds.ConfigMap, 'ref-policy', shoot.technicalId));
    await seed.namespace.deployReferencedResources(shoot);
    expect(await copy()).toMatchObject({ data: { a: 'b' } });
    await expect(
      seed.namespace.deployReferencedResources({ ...shoot, resources: [{ ...kinds.Deployment, name: 'x' }] }),
    ).rejects.toMatchObject({ codes: ['ERR_CONFIGURATION_PROBLEM'] });
    await seed.namespace.deployReferencedResources({ ...shoot, resources: [] });
    expect(await copy()).toBeUndefined();
  });
});

describe.concurrent(`extension objects under ${hasUpstream ? "Gardener's" : "Pawl's"} CRDs`, extensionCases);

describe.concurrent('pawl kubeconfig', () => {
  const object = 'shoot/garden-local/admin';
  const certificateIn = (kubeconfig) =>
    describeCertificate(
      Buffer.from(load(kubeconfig).users[0].user['client-certificate-data'], 'base64').toString(),
    );

  async function asAccount(name, args) {
    const path = `/api/v1/namespaces/garden-local/serviceaccounts/${name}/token`;
    await client.apply(idOf({ apiVersion: 'v1', kind: 'ServiceAccount' }, name, 'garden-local'), asTest);
    const { status } = await client.request({ method: 'POST', path, body: { spec: {} } });
    const config = load(world.controlPlane.kubeconfig);
    config.users[0].user = { token: status.token };
    const file = join(world.dir, `${name}.kubeconfig`);
    await writeFile(file, JSON.stringify(config));
    return world.pawl(['kubeconfig', ...args, '--kubeconfig', file]);
  }

  beforeAll(async () => {
    await running('admin');
    await signKubeconfigRequests(seedContextOf(seed.dependencies), { ...world, seedName: 'local' });
    const rbac = 'rbac.authorization.k8s.io';
    const idFor = (kind) => idOf({ apiVersion: `${rbac}/v1`, kind }, 'admin', 'garden-local');
    const rule = {
      apiGroups: ['core.gardener.cloud'],
      resources: ['shoots/adminkubeconfig'],
      verbs: ['create'],
    };
    await client.apply({ ...idFor('Role'), rules: [{ ...rule, resourceNames: ['admin'] }] }, asTest);
    const subjects = [{ kind: 'ServiceAccount', name: 'member', namespace: 'garden-local' }];
    await client.apply(
      { ...idFor('RoleBinding'), roleRef: { apiGroup: rbac, kind: 'Role', name: 'admin' }, subjects },
      asTest,
    );
  });

  test('gives a project member a short-lived certificate in their own name', async () => {
    const { stdout, stderr } = await asAccount('member', [object, '--expiration', '15m']);
    expect(stderr).toBe('');
    expect(await answers(stdout)).toBe(true);
    expect(load(stdout).contexts.map(({ name }) => name)).toEqual([
      'garden-local--admin-external',
      'garden-local--admin-internal',
    ]);
    const { commonName, organizations, notAfter } = certificateIn(stdout);
    expect(commonName).toBe('gardener.cloud:admin:system:serviceaccount:garden-local:member');
    expect(organizations).toEqual(['gardener.cloud:project:admins']);
    expect(notAfter.getTime() - Date.now()).toBeLessThanOrEqual(15 * 60_000);
  });

  test("makes a garden's operator a system admin", async () => {
    const { stdout } = await world.pawl(['kubeconfig', object]);
    expect(certificateIn(stdout).organizations).toEqual(['gardener.cloud:system:admins']);
  });

  test.each([
    {
      why: 'a user without the right',
      run: () => asAccount('outsider', [object]),
      code: 1,
      says: 'may not create',
    },
    {
      why: 'a member, for another shoot',
      run: () => asAccount('member', [`${object}2`]),
      code: 1,
      says: 'may not create',
    },
    {
      why: 'a missing shoot',
      run: () => world.pawl(['kubeconfig', `${object}2`]),
      code: 1,
      says: 'does not exist',
    },
    {
      why: 'a lifetime of days',
      run: () => world.pawl(['kubeconfig', object, '--expiration=48h']),
      code: 2,
      says: '24h',
    },
  ])('refuses $why', async ({ run, code, says }) => {
    expect(await run()).toEqual({ code, stdout: '', stderr: expect.stringContaining(says) });
  });
});
