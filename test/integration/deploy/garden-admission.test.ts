import { readdir } from 'node:fs/promises';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { fieldsFactOf } from '../../../src/activities/shoot/fields.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { installCrds } from '../../../src/process/install.js';
import { gardenKinds } from '../../../src/operations/shoot/rules/types.js';
import { eventually, hasUpstream, startWorld, upstream, type World } from '../../support/index.js';

const manager = 'test';
const namespace = 'garden-shop';
const pool = { name: 'pool', machine: { type: 'small' }, minimum: 1, maximum: 2 };
const workers = {
  credentialsBindingName: 'account',
  networking: { type: 'calico' },
  provider: { type: 'cloud', workers: [pool] },
};

let world: World;
let count = 0;
const garden = () => world.controlPlane.client;

const manifest = (spec = {}, metadata = {}) => ({
  ...gardenKinds.Shoot,
  metadata: { name: `s${++count}`, namespace, ...metadata },
  spec: {
    cloudProfile: { name: 'unlisted' },
    region: 'north',
    provider: { type: 'cloud' },
    kubernetes: { version: '1.33.5' },
    ...spec,
  },
});
const create = (object, dryRun = false) => garden().create(object, { manager, dryRun });
const patch = (shoot, change) => garden().patch(shoot, change, { manager });
const setStatus = (shoot, status) => garden().patch(shoot, { status }, { manager, subresource: 'status' });
const annotated = (annotations) => ({ metadata: { annotations } });
const request = (operation) => annotated({ 'gardener.cloud/operation': operation });
const version = (version) => ({ spec: { kubernetes: { version } } });
const window = (begin, end) => ({ maintenance: { timeWindow: { begin, end } } });
const schedules = (...schedules) => ({ hibernation: { schedules } });
const seed = (seedName) => ({ spec: { seedName } });
const moving = (phase) => ({ ...seed('two'), status: { move: { from: 'one', to: 'two', phase } } });
const confirmed = { 'confirmation.gardener.cloud/deletion': 'True' };

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, temporal: false });
  const labels = { 'project.gardener.cloud/name': 'shop' };
  await create({ apiVersion: 'v1', kind: 'Namespace', metadata: { name: namespace, labels } });
  await eventually(() => expect(create(manifest({ purpose: 'infrastructure' }), true)).rejects.toThrow());
});
afterAll(() => world?.stop());

describe.concurrent('a new Shoot', () => {
  test('gets the constant defaults', async () => {
    const { spec } = await create(manifest({ ...workers, kubernetes: undefined }));
    expect(spec).toMatchObject({
      purpose: 'evaluation',
      cloudProfile: { kind: 'CloudProfile' },
      networking: { ipFamilies: ['IPv4'] },
      maintenance: { autoUpdate: { kubernetesVersion: true } },
      provider: {
        workers: [{ cri: { name: 'containerd' }, maxSurge: 1, machine: { architecture: 'amd64' } }],
      },
    });
  });

  test.each([
    { why: 'a window across midnight', spec: window('233000+0100', '010000+0100') },
    { why: 'a window in two zones', spec: window('220000-0330', '020000+0000') },
    {
      why: 'a schedule',
      spec: schedules({ start: '0 20 * * MON-FRI', end: '*/5 7 * * 1,2', location: 'Asia/Tokyo' }),
    },
    { why: 'a partial version', spec: { kubernetes: { version: '1.34' } } },
    { why: 'an empty version', spec: { kubernetes: { version: '' } } },
  ])('is admitted with $why', async ({ spec }) => {
    expect((await create(manifest(spec))).metadata.uid).toBeDefined();
  });

  const poolAt = (version) => ({
    ...workers,
    provider: { type: 'cloud', workers: [{ ...pool, kubernetes: { version } }] },
  });
  test.each([
    { metadata: { name: 'a--b' }, says: 'two consecutive hyphens' },
    { metadata: { name: 'a-name-of-18-chars' }, says: 'at most 21 characters' },
    { spec: { cloudProfile: undefined }, says: 'cloudProfile.name is required' },
    { spec: { credentialsBindingName: 'account' }, says: 'a workerless shoot takes none' },
    { spec: { ...workers, networking: {} }, says: 'needs a networking.type' },
    { spec: { networking: { services: '10.0.0.0' } }, says: 'cidr' },
    { spec: window('220000+0100', '222900+0100'), says: 'between 30 minutes and 6 hours' },
    { spec: window('220000+0100', '040100+0100'), says: 'between 30 minutes and 6 hours' },
    { spec: schedules({ location: 'UTC' }), says: 'a start or an end' },
    { spec: schedules({ start: '0 0 20 * * *' }), says: 'five fields' },
    { spec: schedules({ start: '0 20 * * *' }, { end: '0 20 * * *' }), says: 'duplicate' },
    { spec: schedules({ start: '0 20 * * *', location: 'Mars/Olympus' }), says: 'IANA' },
    { spec: poolAt('1.33.6'), says: 'may not exceed' },
    { spec: poolAt('1.29.0'), says: 'at most three minor versions' },
    { metadata: request('rotate-ca-start').metadata, says: 'before the shoot has been created' },
  ])('is refused: $says', async ({ spec, metadata, says }) => {
    await expect(create(manifest(spec, metadata))).rejects.toThrow(says);
  });
});

describe.concurrent('a change to a Shoot', () => {
  const reconciled = { lastOperation: { type: 'Reconcile', state: 'Succeeded' } };
  const inPhase = (phase) => ({
    ...reconciled,
    credentials: { rotation: { certificateAuthorities: { phase } } },
  });
  const running = (version) => ({ annotations: { 'pawl.dev/kubernetes-version': version } });
  async function changed({ spec, metadata, status, change }) {
    const shoot = await create(manifest(spec, metadata));
    if (status) await setStatus(shoot, status);
    return patch(shoot, change);
  }

  test.each([
    { why: 'the next minor version', change: version('1.34.0'), metadata: running('1.33.5') },
    { why: 'a patch that sorts lower as text', change: version('1.33.10') },
    { why: 'the partial version of the manifest', change: version('1.33'), metadata: running('1.33.5') },
    { why: 'a first seed', change: { spec: { seedName: 'one' } } },
    { why: 'another seed', change: seed('two'), spec: { seedName: 'one' } },
    { why: 'a third seed while the source is untouched', ...moving('Checking'), change: seed('three') },
    { why: 'the way back before any write', ...moving('Restoring'), change: seed('one') },
    { why: 'a rotation after a reconcile', change: request('rotate-ca-start;reconcile'), status: reconciled },
    {
      why: 'completing a prepared rotation',
      change: request('rotate-ca-complete'),
      status: inPhase('Prepared'),
    },
  ])('is admitted: $why', async (row) => {
    expect(await changed(row)).toMatchObject(row.change);
  });

  test.each([
    { change: version('1.33.4'), says: 'kubernetes version downgrade is not supported' },
    { change: version('1.32'), says: 'kubernetes version downgrade is not supported' },
    { change: version('1.35.0'), says: 'kubernetes version upgrade cannot skip a minor version' },
    { change: version('1.34.0'), metadata: running('1.32.1'), says: 'the shoot still runs 1.32.1' },
    {
      change: version('1.30.0'),
      spec: { kubernetes: { version: '1' } },
      metadata: running('1.33.5'),
      says: 'downgrade',
    },
    {
      change: version('1.34.0'),
      metadata: {
        annotations: { ...running('1.33.5').annotations, 'pawl.dev/kubernetes-version-last-run': '1.32.1' },
      },
      says: 'the shoot last ran 1.32.1',
    },
    { change: version(null), says: 'version cannot be removed' },
    { ...moving('Leaving'), change: seed('three'), says: 'seedName can only be one or two' },
    { ...moving('Releasing'), change: seed('one'), says: 'it is in phase Releasing' },
    {
      ...moving('Checking'),
      change: { spec: { hibernation: { enabled: true } } },
      says: 'while the shoot moves',
    },
    {
      ...moving('Leaving'),
      change: { spec: { extensions: [{ type: 'new' }] } },
      says: 'while the shoot moves',
    },
    { change: { spec: { seedName: null } }, spec: { seedName: 'one' }, says: 'cannot be cleared' },
    { change: { spec: { region: 'south' } }, says: 'immutable' },
    { change: { spec: workers }, says: 'cannot switch between workerless' },
    {
      change: { spec: { dns: null } },
      spec: { dns: { domain: 'a.example' } },
      says: 'dns.domain is immutable',
    },
    {
      change: { spec: { networking: null } },
      spec: { networking: { services: '10.0.0.0/16' } },
      says: 'services is immutable',
    },
    { change: request('reconsile'), says: 'takes reconcile, retry' },
    { change: request('rotate-ca-start'), status: inPhase('Prepared'), says: 'another is in phase Prepared' },
    {
      change: request('rotate-ca-complete'),
      status: inPhase('Preparing'),
      says: 'only be completed in phase Prepared',
    },
    {
      change: annotated({ 'confirmation.gardener.cloud/force-deletion': 'true' }),
      says: 'force deletion is only for',
    },
    {
      change: { spec: { hibernation: { enabled: true } } },
      status: { constraints: [{ type: 'HibernationPossible', status: 'False' }] },
      says: 'HibernationPossible',
    },
  ])('is refused: $says', async (row) => {
    await expect(changed(row)).rejects.toThrow(row.says);
  });
});

describe.concurrent('rotations and encryption', () => {
  const later = (operation) => annotated({ 'maintenance.gardener.cloud/operation': operation });
  const at = (phase, ...names) => Object.fromEntries(names.map((name) => [name, { phase }]));
  const [ca, tokens, key] = ['certificateAuthorities', 'serviceAccountKey', 'etcdEncryptionKey'];
  const newer = version('1.34.0').spec;
  const asleep = { hibernation: { enabled: true } };
  const encrypting = (...resources) => ({
    spec: { kubernetes: { kubeAPIServer: { encryptionConfig: { resources } } } },
  });
  const every = (credentials) => ({ spec: { maintenance: { autoRotation: { credentials } } } });
  async function changed({ spec, rotation, first, change }) {
    const shoot = await create(manifest(spec));
    await setStatus(shoot, {
      lastOperation: { type: 'Create', state: 'Succeeded' },
      credentials: { rotation },
    });
    if (first) await patch(shoot, first);
    return patch(shoot, change);
  }

  test.each([
    { why: 'all at once', change: request('rotate-credentials-start') },
    {
      why: 'one beside another',
      change: later('rotate-serviceaccount-key-start'),
      rotation: at('Prepared', ca),
    },
    {
      why: 'a completion that the key has had',
      spec: newer,
      change: request('rotate-credentials-complete'),
      rotation: at('Prepared', ca, tokens),
    },
    {
      why: 'the SSH key of a sleeping shoot',
      spec: { ...workers, ...asleep },
      change: request('rotate-ssh-keypair'),
    },
    { why: 'sleep between the phases', change: { spec: asleep }, rotation: at('Prepared', tokens, key) },
    { why: 'resources', change: encrypting('configmaps', 'jobs.batch', 'widgets.example.com') },
    { why: 'no automatic rotation', change: every({ etcdEncryptionKey: { rotationPeriod: '0' } }) },
  ])('admit $why', async (row) => {
    expect(await changed(row)).toMatchObject(row.change);
  });

  test.each([
    { change: request('rotate-observability-credentials'), says: "Pawl's rotations are" },
    { change: later('rotate-ca-start-without-workers-rollout'), says: "Pawl's rotations are" },
    { change: later('maintain'), says: 'takes reconcile or a rotation' },
    { change: later('rotate-ca-complete'), says: 'only be completed in phase Prepared' },
    {
      change: request('rotate-credentials-start'),
      rotation: at('Prepared', tokens),
      says: 'serviceAccountKey cannot start',
    },
    {
      change: request('rotate-credentials-complete'),
      rotation: at('Prepared', ca, tokens),
      says: 'etcdEncryptionKey can only',
    },
    { change: request('rotate-etcd-encryption-key-start'), spec: newer, says: 'runs both phases' },
    { change: request('rotate-ssh-keypair'), says: 'has no SSH key pair' },
    { change: request('rotate-credentials-start'), spec: asleep, says: 'while the shoot is hibernated' },
    { change: { spec: asleep }, rotation: at('Preparing', key), says: 'cannot hibernate' },
    { change: { spec: asleep }, first: request('rotate-serviceaccount-key-start'), says: 'cannot hibernate' },
    { change: encrypting('configmap'), says: 'configmap is no stored resource' },
    { change: encrypting('events.events.k8s.io'), says: 'is no stored resource' },
    { change: every({ etcdEncryptionKey: { rotationPeriod: '1m' } }), says: 'from 30m to 2160h' },
    { change: every({ sshKeypair: {} }), says: 'workerless shoot has no SSH key pair' },
    { change: every({ observability: {} }), says: 'observability' },
  ])('refuse: $says', async (row) => {
    await expect(changed(row)).rejects.toThrow(row.says);
  });
});

describe.concurrent('deletion', () => {
  test('is refused until it is confirmed', async () => {
    const shoot = await create(manifest());
    await expect(garden().delete(shoot)).rejects.toThrow('confirmation.gardener.cloud/deletion=true');
    await patch(shoot, annotated(confirmed));
    expect(await garden().delete(shoot)).toBe('gone');
  });

  test('freezes the spec, and can be forced only for certain errors, and then for good', async () => {
    const force = (value) => patch(shoot, annotated({ 'confirmation.gardener.cloud/force-deletion': value }));
    const shoot = await create(manifest({}, { annotations: confirmed, finalizers: ['gardener'] }));
    await garden().delete(shoot);
    await expect(patch(shoot, version('1.34.0'))).rejects.toThrow('once deletion has begun');

    await setStatus(shoot, {
      lastErrors: [{ description: 'a' }, { description: 'b', codes: ['ERR_INFRA_QUOTA_EXCEEDED'] }],
    });
    await expect(force('true')).rejects.toThrow('force deletion is only for');
    await setStatus(shoot, { lastErrors: [{ description: 'c', codes: ['ERR_INFRA_UNAUTHORIZED'] }] });
    await force('true');
    await expect(force(null)).rejects.toThrow('cannot be removed');
  });
});

describe.concurrent('the other garden kinds', () => {
  test('a project has a short name, and a ManagedSeed lives in the namespace garden', async () => {
    await expect(create({ ...gardenKinds.Project, metadata: { name: 'eleven-long' } })).rejects.toThrow(
      'at most 10',
    );
    const managedSeed = {
      ...gardenKinds.ManagedSeed,
      metadata: { name: 'm', namespace },
      spec: { shoot: { name: 's' } },
    };
    await expect(create(managedSeed)).rejects.toThrow('namespace garden');
  });

  test("a binding cannot lend its author another namespace's Secret", async () => {
    const as = (args, input?) => world.kubectl(world.controlPlane, ['-n', namespace, ...args], { input });
    const binding = (name, secretRef) =>
      JSON.stringify({ ...gardenKinds.SecretBinding, metadata: { name }, secretRef });
    await as(['create', 'role', 'bind', '--verb=create', '--resource=secretbindings']);
    await as(['create', 'rolebinding', 'bind', '--role=bind', '--user=member']);
    const creating = (input) => as(['--as=member', 'create', '-f', '-'], input);

    await eventually(async () => expect((await creating(binding('own', { name: 'mine' }))).stderr).toBe(''));
    const foreign = await creating(binding('foreign', { name: 'theirs', namespace: 'garden' }));
    expect(foreign.stderr).toContain('that you can read yourself');
  });
});

describe.concurrent('a field that Pawl does not honour', () => {
  const apiServer = (kubeAPIServer) => ({ kubernetes: { version: '1.33.5', kubeAPIServer } });
  const pooled = (fields) => ({ ...workers, provider: { type: 'cloud', workers: [{ ...pool, ...fields }] } });
  const other = (kind, spec) => ({ ...gardenKinds[kind], metadata: { name: `o${++count}` }, spec });
  const profile = { type: 'cloud', regions: [{ name: 'north' }] };

  // This client does not ask for strict validation.
  test.each([
    [manifest({ exposureClassName: 'private', addons: {} }), /(?=.*spec.exposureClassName).*spec.addons/],
    [manifest({ hibernaton: { enabled: true } }), 'not implemented: spec.hibernaton; see'],
    [{ ...manifest(), hibernation: { enabled: true } }, 'not implemented: hibernation; see'],
    [manifest(apiServer({ encryptoinConfig: {} })), 'spec.kubernetes.kubeAPIServer.encryptoinConfig'],
    [
      manifest(apiServer({ admissionPlugins: [{ name: 'PodSecurity', kubeconfigSecretName: 'a' }] })),
      'admissionPlugins[].kubeconfigSecretName',
    ],
    [manifest(pooled({ volume: { size: '1Gi', encrpyted: true } })), 'workers[].volume.encrpyted'],
    [manifest({ 'two\nlines': true }), 'a field is misspelt or not implemented'],
    [manifest({ maintenance: { autoUpdate: { machineImageVersion: true } } }), 'Unsupported value: true'],
    [manifest(apiServer({ tlsMinVersion: 'VersionTLS10' })), 'Unsupported value'],
    [manifest(apiServer({ serviceAccountConfig: { maxTokenExpiration: '45d' } })), 'from 1h to 87600h'],
    [other('Project', { dualApprovalForDeletion: [{ resource: 'shoots' }] }), 'spec.dualApprovalForDeletion'],
    [
      other('Seed', { provider: { type: 'cloud', region: 'north' }, settings: { loadBalancerServices: {} } }),
      'spec.settings.loadBalancerServices',
    ],
    [
      other('CloudProfile', { ...profile, kubernetes: { versions: [{ version: '1.33.5', lifecycle: [] }] } }),
      'spec.kubernetes.versions[].lifecycle',
    ],
  ])('is refused: $1', async (object, says) => {
    await eventually(() => expect(create(object, true)).rejects.toThrow(says));
  });

  test('is not looked for in what belongs to an extension', async () => {
    const { spec } = await create(manifest(pooled({ providerConfig: { any: { thing: 1 } } })));
    expect(spec.provider.workers[0].providerConfig).toEqual({ any: { thing: 1 } });
  });

  test('an issuer that signs, and a deployed failure tolerance, cannot be dropped', async () => {
    const accounts = (serviceAccountConfig) => ({ spec: apiServer({ serviceAccountConfig }) });
    const tolerating = (type) => ({ controlPlane: { highAvailability: { failureTolerance: { type } } } });
    const shoot = await create(
      manifest({ ...accounts({ issuer: 'https://a' }).spec, ...tolerating('zone') }),
    );
    await patch(shoot, { spec: tolerating('node') });
    const advertisedAddresses = [{ name: 'service-account-issuer', url: 'https://a' }];
    await setStatus(shoot, { advertisedAddresses, failureTolerance: 'node' });

    await expect(patch(shoot, accounts({ issuer: 'https://b' }))).rejects.toThrow('issuer https://a: add it');
    await patch(shoot, accounts({ issuer: 'https://b', acceptedIssuers: ['https://a'] }));
    for (const spec of [tolerating('zone'), { controlPlane: null }])
      await expect(patch(shoot, { spec })).rejects.toThrow('cannot be changed or removed');
  });
});

test.skipIf(!hasUpstream)(
  "Gardener's example manifests apply, or are told what is not honoured",
  async () => {
    const files = (await readdir(upstream('gardener/examples'), { recursive: true }))
      .filter((file) => file.endsWith('.yaml'))
      .sort(
        (a, b) => Number(b.includes('namespace')) - Number(a.includes('namespace')) || a.localeCompare(b),
      );
    const args = files.flatMap((file) => ['-f', upstream(`gardener/examples/${file}`)]);
    for (const mode of [[], ['--server-side', '--force-conflicts']]) {
      const { stderr } = await world.kubectl(world.controlPlane, ['apply', ...mode, ...args]);
      expect(stderr.trim().split('\n'), stderr).toEqual([
        expect.stringMatching(/"my-seed".*spec.settings.dependencyWatchdog/),
        expect.stringMatching(/"crazy-botany".*machineImageVersion/),
        expect.stringMatching(/"managedseed".*spec.kubernetes.verticalPodAutoscaler/),
      ]);
    }
    expect(await garden().list(gardenKinds.Shoot, { namespace: 'garden-local' })).toHaveLength(2);
  },
);

test('moving a shoot takes the right to bind it, and it cannot be deleted half way', async () => {
  const shoot = await create(manifest({ seedName: 'one' }, { annotations: confirmed }));
  const kubectl = (...args) => world.kubectl(world.controlPlane, ['-n', namespace, ...args]);
  const grant = async (name, ...rights) => {
    const rules = rights.map(([verb, resource]) => ({
      apiGroups: ['core.gardener.cloud'],
      resources: [resource],
      verbs: [verb],
    }));
    await create({
      ...idOf({ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role' }, name, namespace),
      rules,
    });
    await kubectl('create', 'rolebinding', name, `--role=${name}`, '--user=mover');
  };
  const move = () =>
    kubectl(
      '--as=mover',
      'patch',
      'shoot',
      shoot.metadata.name,
      '--type=merge',
      '-p',
      JSON.stringify(seed('two')),
    );
  await grant('editor', ['get', 'shoots'], ['patch', 'shoots']);
  await eventually(async () => expect((await move()).stderr).toContain('the right to update shoots/binding'));
  await grant('binder', ['update', 'shoots/binding']);
  await eventually(async () => expect(await move()).toMatchObject({ code: 0 }));

  await setStatus(shoot, moving('Leaving').status);
  await expect(garden().delete(shoot)).rejects.toThrow('until its move has ended');
  await setStatus(shoot, moving('Checking').status);
  expect(await garden().delete(shoot)).toBe('gone');
});

// Last, because it replaces the CRD.
test('a Shoot stored under a looser schema keeps its fields through an install, and stays usable', async () => {
  const crd = await garden().get(idOf(kinds.CustomResourceDefinition, 'shoots.core.gardener.cloud'));
  const openAPIV3Schema = { type: 'object', 'x-kubernetes-preserve-unknown-fields': true };
  const versions = [{ ...crd.spec.versions[0], schema: { openAPIV3Schema } }];
  await garden().apply(
    { ...idOf(crd, crd.metadata.name), spec: { ...crd.spec, versions } },
    { manager: 'pawl' },
  );
  const binding = { apiVersion: 'admissionregistration.k8s.io/v1', kind: 'ValidatingAdmissionPolicyBinding' };
  await garden().delete(idOf(binding, 'shoots-fields.pawl.dev'));
  const pools = (fields) => ({
    provider: { type: 'cloud', workers: [{ ...pool, sysctls: { a: '1' }, ...fields }] },
  });
  const stored = {
    ...workers,
    ...pools({}),
    purpose: 'production',
    addons: { nginxIngress: { enabled: true } },
    maintenance: { autoUpdate: { machineImageVersion: true } },
    kubernetes: { version: '1.33.5', kubeAPIServer: { tlsMinVersion: 'VersionTLS10', auditConfig: 'all' } },
  };
  const shoot = await eventually(() => create(manifest(stored, { annotations: confirmed })));

  const installed = await installCrds(garden());
  expect(installed.filter(({ outcome }) => outcome !== 'already served')).toEqual([
    { object: expect.stringContaining('shoots-fields.pawl.dev'), outcome: 'applied' },
    { object: expect.stringContaining('shoots.core.gardener.cloud'), outcome: 'updated' },
  ]);
  await eventually(() => expect(create(manifest({ addons: {} }), true)).rejects.toThrow('spec.addons'));
  await eventually(() => expect(create(manifest({ purpose: 'fun' }), true)).rejects.toThrow('Unsupported'));

  await setStatus(shoot, { hibernated: false });
  const changed = await patch(shoot, { spec: { hibernation: { enabled: true }, ...pools({ maximum: 3 }) } });
  expect(changed.spec).toMatchObject({ ...stored, ...pools({ maximum: 3 }) });
  expect(fieldsFactOf(changed).message.split(': ')[1].split(', ')).toEqual([
    'spec.addons',
    'spec.kubernetes.kubeAPIServer.tlsMinVersion',
    'spec.maintenance.autoUpdate.machineImageVersion',
    'spec.provider.workers[].sysctls',
  ]);
  await expect(patch(shoot, { spec: { addons: { more: 1 } } })).rejects.toThrow('spec.addons');
  await expect(patch(shoot, { spec: pools({ name: 'new' }) })).rejects.toThrow('workers[].sysctls');
  await patch(shoot, { spec: { addons: null } });
  expect(await garden().delete(shoot)).toBe('gone');
});
