import { describe, expect, test } from 'vitest';
import { apiServerDeployment } from '../../../../../src/operations/shoot/rules/control-plane/api-server.js';
import {
  apiServerSettings,
  controllerGates,
} from '../../../../../src/operations/shoot/rules/control-plane/settings/index.js';
import { issuersOf } from '../../../../../src/operations/shoot/rules/control-plane/settings/issuers.js';
import {
  provenSettingsKey,
  provenSettingsOf,
  whySettingsFail,
} from '../../../../../src/operations/shoot/rules/control-plane/settings/trial.js';
import { describeShoot, pool } from '../../../../support/seed.js';

const apiVersion = 'apiserver.config.k8s.io/v1';
const webhook = { timeout: '3s', subjectAccessReviewVersion: 'v1', failurePolicy: 'Deny' };
const authorizers = (...authorizers) => ({ apiVersion, kind: 'AuthorizationConfiguration', authorizers });
const kubeconfig = (user = {}, cluster = {}) => ({
  clusters: [{ name: 'a', cluster: { server: 'https://a.example', ...cluster } }],
  users: [{ name: 'a', user }],
});
const authz = {
  structuredAuthorization: {
    configMapName: 'authz',
    kubeconfigs: [{ authorizerName: 'a', secretName: 'a' }],
  },
};
const audit = { auditConfig: { auditPolicy: { configMapRef: { name: 'audit' } } } };
const policy = 'apiVersion: audit.k8s.io/v1\nkind: Policy\nrules:\n- level: Metadata\n';
const good = { authz: authorizers({ type: 'Webhook', name: 'a', webhook }), a: kubeconfig() };
const plugin = (name, fields = {}) => ({ admissionPlugins: [{ name, ...fields }] });

const shootWith = (kubeAPIServer, fields = {}) =>
  describeShoot('a', { version: '1.34.3', settings: { kubeAPIServer }, ...fields });
const settingsOf = (shoot, sources = {}) =>
  apiServerSettings(shoot, async ({ name }) => {
    const source = { ...good, ...sources }[name];
    return typeof source === 'object' ? JSON.stringify(source) : source;
  });

describe("the API server's settings", () => {
  test('are none by default, so that a plain shoot keeps its pod', async () =>
    expect(await settingsOf(shootWith({ featureGates: {}, admissionPlugins: [] }))).toBeUndefined());

  test.each([
    [{ featureGates: { NoSuchGate: true } }, {}, 'Kubernetes 1.34 has no feature gate NoSuchGate'],
    [{ featureGates: { SidecarContainers: false } }, {}, 'SidecarContainers is always on'],
    [{ featureGates: { 'A=true,B': true } }, {}, 'featureGates'],
    [{ tlsMinVersion: 'VersionTLS10' }, {}, 'tlsMinVersion'],
    [{ auditConfig: 'all' }, {}, 'auditConfig'],
    [plugin('NoSuchPlugin'), {}, 'NoSuchPlugin is not an admission plugin'],
    [plugin('AlwaysDeny'), {}, 'would refuse every write'],
    [plugin('ImagePolicyWebhook'), {}, 'needs a file in the seed'],
    [plugin('NodeRestriction', { disabled: true }), {}, 'cannot be disabled'],
    [plugin('EventRateLimit'), {}, 'needs a config'],
    [plugin('MutatingAdmissionWebhook', { config: { kubeConfigFile: '/a' } }), {}, 'takes no config'],
    [plugin('PodSecurity', { config: { apiVersion, kind: 'A', defualts: {} } }), {}, 'defualts'],
    [audit, {}, 'key policy of ConfigMap audit does not exist'],
    [audit, { audit: 'a: [' }, 'key policy of ConfigMap audit: line'],
    [audit, { audit: `${policy}---\n${policy}` }, 'exactly one document'],
    [audit, { audit: `${policy}  namespace: [a]` }, 'namespace'],
    [authz, { authz: authorizers({ type: 'AlwaysAllow', name: 'a' }) }, 'authorizers[0].type'],
    [authz, { authz: authorizers() }, 'has no authorizer a'],
    [{ structuredAuthorization: { configMapName: 'authz' } }, {}, 'has none for the authorizer a'],
    [
      authz,
      { authz: authorizers({ type: 'Webhook', name: 'a', webhook: { ...webhook, connectionInfo: {} } }) },
      'connectionInfo',
    ],
    ...['exec', 'auth-provider', 'tokenFile', 'client-certificate', 'client-key'].map((field) => [
      authz,
      { a: kubeconfig({ [field]: '/a' }) },
      `${field} is not allowed`,
    ]),
    ...['certificate-authority', 'proxy-url'].map((field) => [
      authz,
      { a: kubeconfig({}, { [field]: '/a' }) },
      `${field} is not allowed`,
    ]),
    [authz, { a: kubeconfig({}, { server: 'http://a.example' }) }, 'must be an https URL'],
  ])('are refused: $2', async (spec, sources, says) => {
    await expect(settingsOf(shootWith(spec), sources)).rejects.toMatchObject({
      message: expect.stringContaining(says),
      codes: ['ERR_CONFIGURATION_PROBLEM'],
    });
  });

  test('are the same from a file with CRLF, a byte order mark, comments and empty documents', async () => {
    const saved = `\uFEFF---\n# Ours\n${policy}---\n`.replaceAll('\n', '\r\n');
    expect(await settingsOf(shootWith(audit), { audit: saved })).toEqual(
      await settingsOf(shootWith(audit), { audit: policy }),
    );
  });

  test("keep the nodes' authorizer and plugin, and put webhooks last", async () => {
    const shoot = shootWith({ ...authz, ...plugin('AlwaysPullImages') }, { workers: [pool] });
    const { flags, files } = await settingsOf(shoot);
    const { spec } = apiServerDeployment({ shoot, flags, replicas: 1, secrets: {}, imageRepository: 'a' });
    expect(
      spec.template.spec.containers[0].args.filter((arg) => /authorization-|admission/.test(arg)),
    ).toEqual([
      '--enable-admission-plugins=NodeRestriction,AlwaysPullImages',
      '--authorization-config=/srv/kubernetes/settings/authorization.json',
    ]);
    const types = JSON.parse(files['authorization.json']).authorizers.map(({ type }) => type);
    expect(types).toEqual(['Node', 'RBAC', 'Webhook']);
  });

  test('accept the default issuer beside the one that signs', () => {
    const serviceAccountConfig = { issuer: 'b', acceptedIssuers: ['c', 'b'] };
    expect(issuersOf(shootWith({ serviceAccountConfig }, { serviceAccountIssuer: 'b' }))).toEqual([
      'b',
      'https://api.a.local.internal.invalid',
      'c',
    ]);
  });
});

test("an unknown version's gates are left to the API server, and refused for a controller", async () => {
  const featureGates = { Later: true };
  const settings = { kubeAPIServer: { featureGates }, kubeScheduler: { featureGates } };
  const shoot = describeShoot('a', { version: '1.99.0', settings });
  expect((await settingsOf(shoot)).flags).toEqual({ 'feature-gates': 'Later=true' });
  expect(() => controllerGates(shoot, 'kubeScheduler')).toThrow('does not know the gates');
  expect(controllerGates({ ...shoot, hibernated: true }, 'kubeScheduler')).toEqual({});
});

describe('settings on trial', () => {
  const podSpec = (secretName) => ({
    volumes: secretName ? [{ name: 'settings', secret: { secretName } }] : [],
  });
  const deployment = (own, proven, ready) => ({
    kind: 'Deployment',
    apiVersion: 'apps/v1',
    metadata: { generation: 1, annotations: { [provenSettingsKey]: proven } },
    spec: { replicas: 1, template: { spec: podSpec(own) } },
    status: { observedGeneration: 1, replicas: 1, updatedReplicas: 1, availableReplicas: ready },
  });
  const crashed = (settings, message) => ({
    spec: podSpec(settings),
    status: { containerStatuses: [{ lastState: { terminated: { message } } }] },
  });

  test.each([
    ['pass once they have rolled out', deployment('new', 'old', 1), 'new'],
    ['have not passed before', deployment('new', 'old', 0), 'old'],
    ['have nothing behind them in a new shoot', deployment('new', undefined, 0), undefined],
    ['are none in a shoot that never had any', deployment('', undefined, 0), ''],
  ])('%s', (_, live, proven) => expect(provenSettingsOf(live)).toBe(proven));

  test.each([
    ['fail with the last words of their pod', 'old', crashed('new', 'I0101 a\nError: bad'), true],
    ['are not blamed once they have passed', 'new', crashed('new', 'Error: bad'), false],
    ["are not blamed for an older pod's crash", 'old', crashed('old', 'Error: bad'), false],
    ['are not blamed for etcd', 'old', crashed('new', 'Error: context deadline exceeded'), false],
  ])('%s', (_, proven, pod, fails) =>
    expect(whySettingsFail(deployment('new', proven, 0), [pod])?.endsWith(': bad') ?? false).toBe(fails),
  );
});
