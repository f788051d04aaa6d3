// The settings of a real API server, each seen by its effect.
import { createPublicKey, sign } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import { Agent, fetch } from 'undici';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { accessFromText } from '../../../src/lib/kube/access.js';
import { connect } from '../../../src/lib/kube/client.js';
import { conditionOf, idOf, kinds, secretData } from '../../../src/lib/kube/objects.js';
import { parseYaml } from '../../../src/lib/kube/yaml.js';
import { createAuthority, generateKey, issue } from '../../../src/lib/pki/index.js';
import { knownGates } from '../../../src/operations/shoot/rules/control-plane/settings/known-gates.js';
import { gardenKinds } from '../../../src/operations/shoot/rules/types.js';
import { projectNamespace, shootFaults } from '../../../src/sandbox/shoots/index.js';
import { startWorld, type World } from '../../support/index.js';
import { asTest, shootIn, type TestShoot } from '../../support/shoots.js';

const config = 'apiserver.config.k8s.io/v1beta1';
const base64url = (value) => Buffer.from(JSON.stringify(value)).toString('base64url');

/** A tenant's OpenID issuer, and a webhook that lets its user alice read ConfigMaps. */
async function startTenantServer() {
  const authority = await createAuthority({ commonName: 'tenant', lifetimeMs: 3_600_000 });
  const request = { commonName: 'tenant', usages: ['server'], ips: ['127.0.0.1'], lifetimeMs: 3_600_000 };
  const { certificate: cert, key } = await issue(authority, request);
  const signingKey = await generateKey('RSA-2048');
  const server = createServer({ cert, key }, async (request, response) => {
    const review = request.method === 'POST' ? await json(request) : undefined;
    const allowed =
      request.headers.authorization === 'Bearer webhook-token' &&
      review?.spec.user === 'tenant:alice' &&
      review.spec.resourceAttributes?.resource === 'configmaps';
    const answers = {
      '/.well-known/openid-configuration': { issuer: url, jwks_uri: `${url}/keys` },
      '/keys': { keys: [createPublicKey(signingKey).export({ format: 'jwk' })] },
    };
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify(review ? { ...review, status: { allowed } } : answers[request.url]));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const url = `https://127.0.0.1:${server.address().port}`;
  return {
    url,
    ca: authority.certificate,
    stop: () => server.close().closeAllConnections(),
    tokenFor(sub) {
      const claims = { iss: url, aud: 'shoot', sub, exp: Math.floor(Date.now() / 1000) + 3600 };
      const text = `${base64url({ alg: 'RS256' })}.${base64url(claims)}`;
      return `${text}.${sign('sha256', Buffer.from(text), signingKey).toString('base64url')}`;
    },
  };
}

let world: World;
let shoot: TestShoot;
let tenant: Awaited<ReturnType<typeof startTenantServer>>;
let kubeconfig;
let admin;

const offer = (name, key, document) =>
  shoot.garden.apply(
    { ...idOf(kinds.ConfigMap, name, projectNamespace), data: { [key]: JSON.stringify(document) } },
    asTest,
  );
const offerAuthentication = (name, username) =>
  offer(name, 'config.yaml', {
    apiVersion: config,
    kind: 'AuthenticationConfiguration',
    anonymous: { enabled: false },
    jwt: [
      {
        issuer: { url: tenant.url, certificateAuthority: tenant.ca, audiences: ['shoot'] },
        claimMappings: { username },
      },
    ],
  });
function offerKubeconfig(name, user) {
  const cluster = { server: tenant.url, 'certificate-authority-data': btoa(tenant.ca) };
  const kubeconfig = JSON.stringify({
    'current-context': 'a',
    contexts: [{ name: 'a', context: { cluster: 'a', user: 'a' } }],
    clusters: [{ name: 'a', cluster }],
    users: [{ name: 'a', user }],
  });
  const secret = { ...idOf(kinds.Secret, name, projectNamespace), data: secretData({ kubeconfig }) };
  return shoot.garden.apply(secret, asTest);
}
const authorization = (secretName) => ({
  structuredAuthorization: { configMapName: 'authz', kubeconfigs: [{ authorizerName: 'own', secretName }] },
});
const set = (kubeAPIServer) => shoot.patch({ spec: { kubernetes: { kubeAPIServer } } });
const clientWith = (token) =>
  connect(
    accessFromText(JSON.stringify({ ...kubeconfig, users: [{ ...kubeconfig.users[0], user: { token } }] })),
  );
const whoIs = async (token) => {
  const body = { apiVersion: 'authentication.k8s.io/v1', kind: 'SelfSubjectReview' };
  const path = '/apis/authentication.k8s.io/v1/selfsubjectreviews';
  return (await clientWith(token).request({ method: 'POST', path, body })).status.userInfo.username;
};
async function newToken() {
  const path = '/api/v1/namespaces/default/serviceaccounts/default/token';
  const body = { spec: { expirationSeconds: 10 * 365 * 86_400 } };
  const { token } = (await shoot.soon(() => admin.request({ method: 'POST', path, body }))).status;
  return { token, ...JSON.parse(Buffer.from(token.split('.')[1], 'base64url').toString()) };
}
const deployment = (name = 'kube-apiserver') => shoot.inSeed(kinds.Deployment, name);
async function failsWith(says) {
  const { metadata } = await shoot.get();
  const lastErrors = [{ description: expect.stringContaining(says), codes: ['ERR_CONFIGURATION_PROBLEM'] }];
  await shoot.until({
    status: { observedGeneration: metadata.generation, lastOperation: { state: 'Failed' }, lastErrors },
  });
}

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, garbageCollector: true, standIns: ['shoots'] });
  await world.startPawl({ flags: { 'shoot-finalize-after': '2s', 'shoot-health-interval': '3s' } });
  tenant = await startTenantServer();
  shoot = shootIn(world, 'hard');
  await offer('audit', 'policy', {
    apiVersion: 'audit.k8s.io/v1',
    kind: 'Policy',
    rules: [{ level: 'Request', verbs: ['create'], namespaces: ['default'] }],
  });
  await offerAuthentication('authn', { claim: 'sub', prefix: 'tenant:' });
  const webhook = { timeout: '10s', subjectAccessReviewVersion: 'v1', failurePolicy: 'Deny' };
  await offer('authz', 'config.yaml', {
    apiVersion: config,
    kind: 'AuthorizationConfiguration',
    authorizers: [{ type: 'Webhook', name: 'own', webhook }],
  });
  await offerKubeconfig('webhook', { token: 'webhook-token' });
  const podSecurity = {
    apiVersion: 'pod-security.admission.config.k8s.io/v1',
    kind: 'PodSecurityConfiguration',
    defaults: { enforce: 'restricted' },
  };
  const featureGates = { APIResponseCompression: false };
  const kubeAPIServer = {
    tlsMinVersion: 'VersionTLS13',
    featureGates,
    serviceAccountConfig: { issuer: 'https://old.example.invalid', maxTokenExpiration: '720h' },
    admissionPlugins: [
      { name: 'DenyServiceExternalIPs' },
      { name: 'PodSecurity', config: podSecurity },
      { name: 'ServiceAccount', disabled: true },
    ],
    auditConfig: { auditPolicy: { configMapRef: { name: 'audit' } } },
    structuredAuthentication: { configMapName: 'authn' },
    ...authorization('webhook'),
  };
  await shoot.create(
    { kubernetes: { kubeAPIServer, kubeControllerManager: { featureGates } } },
    { [shootFaults.pretend]: 'false' },
  );
  await shoot.settled();
  const { stdout } = await world.pawl(['kubeconfig', shoot.workflowId]);
  [kubeconfig] = parseYaml(stdout);
  admin = connect(accessFromText(stdout));
}, 600_000);
afterAll(async () => {
  tenant?.stop();
  await world?.stop();
});

test('TLS 1.2 is refused', async () => {
  const { hostname: host, port } = new URL(kubeconfig.clusters[0].cluster.server);
  const socket = connectTls({ host, port: Number(port), maxVersion: 'TLSv1.2' });
  await expect(once(socket, 'secureConnect')).rejects.toThrow('protocol version');
});

test('admission plugins are enabled, configured and disabled', async () => {
  const dryRun = { ...asTest, dryRun: true };
  const spec = { ports: [{ port: 80 }], externalIPs: ['192.0.2.1'] };
  await expect(admin.create({ ...idOf(kinds.Service, 'a', 'default'), spec }, dryRun)).rejects.toThrow(
    'external IPs is denied',
  );
  // The plugin ServiceAccount, which comes first, would have refused the missing account.
  const pod = { serviceAccountName: 'absent', containers: [{ name: 'a', image: 'a' }] };
  await expect(admin.create({ ...idOf(kinds.Pod, 'a', 'default'), spec: pod }, dryRun)).rejects.toThrow(
    'violates PodSecurity "restricted',
  );
});

test("the audit log follows the policy, but never holds a Secret's value", async () => {
  await admin.create({ ...idOf(kinds.Secret, 'hushed', 'default'), stringData: { a: 'hush-hush' } }, asTest);
  await admin.create({ ...idOf(kinds.ConfigMap, 'a', 'kube-public'), data: { a: 'unaudited' } }, asTest);
  await admin.create({ ...idOf(kinds.ConfigMap, 'a', 'default'), data: { a: 'on-record' } }, asTest);
  await shoot.soon(async () => {
    const log = await readFile(world.logFile(`${shoot.technicalId}-kube-apiserver`), 'utf8');
    const found = ['on-record', 'hushed', 'unaudited', 'hush-hush', btoa('hush-hush')];
    expect(found.filter((word) => log.includes(word))).toEqual(['on-record', 'hushed']);
  });
});

test("feature gates are set, and Pawl's list of them is the server's", async () => {
  const metrics = await admin.request({ path: '/metrics' });
  const gates = [...metrics.matchAll(/^kubernetes_feature_enabled{name="(\w+)",stage="(\w*)"} (\d)/gm)]
    .filter(([, name]) => !['AllAlpha', 'AllBeta'].includes(name))
    .map(([, name, stage, on]) => [name, /ALPHA|BETA/.test(stage) ? 'free' : on === '1' ? 'on' : 'off']);
  const { major, minor } = await admin.request({ path: '/version' });
  expect(new Map(gates)).toEqual(knownGates[`${major}.${minor}`]);
  expect(metrics).toContain('{name="APIResponseCompression",stage="BETA"} 0');
  await shoot.soon(async () =>
    expect(await deployment('kube-controller-manager')).toMatchObject({
      spec: {
        template: {
          spec: {
            containers: [{ args: expect.arrayContaining(['--feature-gates=APIResponseCompression=false']) }],
          },
        },
      },
      status: { availableReplicas: 1 },
    }),
  );
});

test("the tenant's issuer and webhook decide who may do what", async () => {
  await shoot.soon(async () => expect(await whoIs(tenant.tokenFor('alice'))).toBe('tenant:alice'));
  const [alice, bob] = ['alice', 'bob'].map((user) => clientWith(tenant.tokenFor(user)));
  const path = '/api/v1/namespaces/default/configmaps';
  expect((await alice.request({ path })).kind).toBe('ConfigMapList');
  await expect(bob.request({ path })).rejects.toThrow('forbidden');

  const { server, 'certificate-authority-data': ca } = kubeconfig.clusters[0].cluster;
  const dispatcher = new Agent({ connect: { ca: atob(ca) } });
  const anonymous = async (path) => (await fetch(`${server}${path}`, { dispatcher })).status;
  expect([await anonymous('/readyz'), await anonymous('/version')]).toEqual([200, 401]);
  await dispatcher.destroy();
});

test('tokens last no longer than the maximum, and outlive a change of their issuer', async () => {
  const old = await newToken();
  expect([old.iss, old.exp - old.iat]).toEqual(['https://old.example.invalid', 720 * 3600]);
  await set({ serviceAccountConfig: { issuer: 'https://new.example.invalid', acceptedIssuers: [old.iss] } });
  await shoot.settled();
  const renewed = await newToken();
  expect(renewed.iss).toBe('https://new.example.invalid');
  for (const { token } of [old, renewed])
    expect(await whoIs(token)).toBe('system:serviceaccount:default:default');
});

test('a bad value fails the operation, and the Deployment is not written', async () => {
  const before = (await deployment()).metadata.generation;
  await set({ featureGates: { NoSuchGate: true } });
  await failsWith('has no feature gate NoSuchGate');
  await set({ featureGates: { NoSuchGate: null }, structuredAuthentication: { configMapName: 'absent' } });
  await failsWith('ConfigMap absent does not exist');
  await offerKubeconfig('command', { exec: { command: 'true' } });
  await set({ structuredAuthentication: { configMapName: 'authn' }, ...authorization('command') });
  await failsWith('exec is not allowed');
  expect((await deployment()).metadata.generation).toBe(before);
});

test('settings that only the API server finds wrong are taken back, and keep the shoot from neither sleep nor deletion', async () => {
  const { template } = (await deployment()).spec;
  await offerAuthentication('broken', { expression: 'claims.sub +' });
  await set({ structuredAuthentication: { configMapName: 'broken' }, ...authorization('webhook') });
  await failsWith('does not start with its new settings');
  expect((await shoot.get()).status.lastErrors[0].description).toContain('username.expression');
  expect((await deployment()).spec.template).toEqual(template);
  await shoot.soon(async () => expect(await whoIs(tenant.tokenFor('alice'))).toBe('tenant:alice'));

  await set({ featureGates: { NoSuchGate: true } });
  await shoot.hibernate(true);
  expect((await shoot.settled()).status.hibernated).toBe(true);
  expect((await deployment()).spec.template).toEqual(template);
  await shoot.remove();
  await shoot.gone();
  for (const { text } of await world.histories(shoot.workflowId)) expect(text).not.toContain('webhook-token');
});

test('objects that were stored with a refused field say so until it is removed', async () => {
  const binding = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingAdmissionPolicyBinding' };
  for (const plural of ['shoots', 'projects'])
    await shoot.garden.delete(idOf(binding, `${plural}-fields.pawl.dev`));
  const [stored, project] = [shootIn(world, 'stored'), idOf(gardenKinds.Project, 'local')];
  const approve = (dualApprovalForDeletion) =>
    shoot.garden.patch(project, { spec: { dualApprovalForDeletion } }, asTest);
  const messages = async () =>
    [await stored.get(), await shoot.garden.get(project)].map(
      (each) => conditionOf(each, 'FieldsHonoured')?.message,
    );
  await stored.soon(() => stored.create({ exposureClassName: 'private' }));
  await stored.soon(() => approve([{ resource: 'shoots' }]));
  await stored.settled();
  await stored.soon(async () =>
    expect(await messages()).toEqual([
      expect.stringContaining('spec.exposureClassName'),
      expect.stringContaining('spec.dualApprovalForDeletion'),
    ]),
  );
  await stored.patch({ spec: { exposureClassName: null } });
  await approve(null);
  await stored.soon(async () => expect(await messages()).toEqual([undefined, undefined]));
});
