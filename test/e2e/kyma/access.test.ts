// How Pawl reaches the registry and a runtime, what it puts there, and what happens when it cannot.
// The cases run in order, on one Kyma.
import { dump, load } from 'js-yaml';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { annotations, group, kymaKinds, labels } from '../../../src/operations/kyma/rules/names.js';
import { runtimeKymaId, syncedCrds } from '../../../src/operations/kyma/rules/runtime-objects.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { eventually, faults } from '../../support/index.js';
import { asUser, kymaIn, sweepNow } from '../../support/kyma.js';
import {
  annotate,
  becomes,
  dockerConfig,
  type Fleet,
  kubeconfigOf,
  namespace,
  saying,
  startFleet,
} from './fleet.js';

const login = { username: 'pawl', password: 'open-sesame' };
const accounts = { [labels.globalAccountId]: 'global', [labels.subaccountId]: 'sub' };
const watcher = idOf(kinds.Deployment, 'skr-webhook', 'kyma-system');
const rbac = (kind) => ({ apiVersion: 'rbac.authorization.k8s.io/v1', kind });
let fleet: Fleet;
let world, kcp, skr, kyma, sample;

const podOf = async (workload) => (await skr.get(workload)).spec.template.spec;
const helperOf = ({ deployment }) => {
  const helper = structuredClone(deployment);
  helper.metadata.name = 'helper';
  helper.spec.template.spec.containers[0].env = [{ name: 'ROLE', value: 'helper' }];
  return helper;
};

beforeAll(async () => {
  ({ world, kcp, skr } = fleet = await startFleet());
  world.registry.setAuth({ type: 'token', ...login });
  await kcp.apply(dockerConfig('registry', world.registry.url, login), asUser);
  await kcp.apply(dockerConfig('images', 'images.invalid', login), asUser);
  const manager = { group: 'apps', version: 'v1', kind: 'Deployment', name: 'greeter-manager' };
  ({ sample } = await world.addModule({
    name: 'greeter',
    objects: (sample) => [...sample.objects, helperOf(sample)],
    templateSpec: { manager },
    publish: { credentials: login },
  }));
  await fleet.startPawl(
    {
      'oci-registry-host': undefined,
      'oci-registry-cred-secret': 'registry',
      'skr-image-pull-secret': 'images',
    },
    { GODEBUG: 'fips140=only' },
  );
  kyma = kymaIn(world, 'one', fleet.runtime);
});
afterAll(() => world?.stop());

test('scenario 37: with a bad kubeconfig no Manifest is made, and once it is mended the module installs', async () => {
  await world.addKyma('one', 'clusters: [', { modules: ['greeter'], labels: accounts });
  await becomes(kcp, kyma.id, saying('Error', 'Secret kcp-system/one: invalid kubeconfig'));
  expect(await kyma.manifest('greeter')).toBeUndefined();

  await world.setAccess('one', fleet.runtime.pawlKubeconfig);
  expect((await kyma.converges()).status.modules).toMatchObject([{ name: 'greeter', state: 'Ready' }]);
});

test("scenario 41: the registry and its password come from the flag's Secret", async () => {
  const { spec, status } = await kyma.manifest('greeter');
  expect(spec.install.source.repo).toBe(world.registry.host);
  expect(status.state).toBe('Ready');
});

test('scenario 43: the pull secret is copied and kept current, and the module and the watcher use it', async () => {
  const copy = idOf(kinds.Secret, 'images', 'kyma-system');
  const { type, data } = await kcp.apply(
    dockerConfig('images', 'images.invalid', { auth: 'bmV3Om9uZQ==' }),
    asUser,
  );
  await becomes(skr, copy, { type, data });

  for (const workload of [sample.deployment, helperOf(sample), watcher]) {
    expect((await podOf(workload)).imagePullSecrets).toEqual([{ name: 'images' }]);
  }
  const variable = { name: 'SKR_IMG_PULL_SECRET', value: 'images' };
  expect((await podOf(sample.deployment)).containers[0].env).toContainEqual(variable);
  expect((await podOf(helperOf(sample))).containers[0].env).not.toContainEqual(variable);
  const { conditions } = (await kyma.converges()).status;
  expect(Object.fromEntries(conditions.map(({ type, status }) => [type, status]))).toEqual({
    ...{ CRDsSync: 'True', Modules: 'True', ModuleCatalog: 'True' },
    ...{ SKRWebhook: 'True', SKRImagePullSecretSync: 'True' },
  });
});

test("scenario 36: GODEBUG reaches the watcher, though Go's FIPS mode is not Pawl's", async () => {
  expect((await podOf(watcher)).containers[0].env).toContainEqual({ name: 'GODEBUG', value: 'fips140=only' });
  expect(await fleet.metric('lifecycle_mgr_fips_mode')).toBe(0);
});

test("scenario 12: everything on the runtime carries Lifecycle Manager's labels", async () => {
  const managed = { [labels.managedBy]: 'kyma' };
  const metadataOf = async (id) => (await skr.get(id)).metadata;
  expect(await metadataOf(runtimeKymaId)).toMatchObject({
    labels: { ...managed, ...accounts, [labels.watchedBy]: 'kyma', [labels.runtimeId]: 'one-id' },
    annotations: { [annotations.ownedBy]: 'kcp-system/one' },
  });
  expect((await metadataOf(idOf(kinds.Namespace, 'kyma-system'))).labels).toMatchObject({
    ...managed,
    'istio-injection': 'enabled',
    'namespaces.warden.kyma-project.io/validate': 'enabled',
  });
  const catalog = [
    idOf(kymaKinds.ModuleTemplate, 'greeter-1.0.0', 'kyma-system'),
    idOf(kymaKinds.ModuleReleaseMeta, 'greeter', 'kyma-system'),
  ];
  for (const id of [...Object.values(syncedCrds), ...catalog, watcher]) {
    expect((await metadataOf(id)).labels).toMatchObject(managed);
  }
  const { name } = (await kyma.manifest('greeter')).metadata;
  for (const id of sample.objects) {
    expect(await metadataOf(id)).toMatchObject({
      labels: { ...managed, 'app.kubernetes.io/component': name, 'app.kubernetes.io/part-of': 'Kyma' },
      annotations: {
        [annotations.ownedBy]: `kcp-system/${name}`,
        [annotations.disclaimer]: expect.stringMatching(/^DO NOT EDIT/),
      },
    });
  }
  expect((await metadataOf(sample.defaultCr)).labels).toBeUndefined();
});

test('scenario 10: passes over an idle module change nothing, and a scaled-down operator comes back', async () => {
  const versions = async () =>
    (await Promise.all([kyma.manifest('greeter'), ...sample.objects.map((id) => skr.get(id))])).map(
      ({ metadata }) => metadata.resourceVersion,
    );
  await kyma.converges();
  const before = await versions();
  await eventually(async () => expect(await sweepNow(world)).toMatchObject({ probed: 1, signalled: 0 }));
  expect(await world.pawl(['retry', kyma.workflowId])).toMatchObject({ code: 0 });
  await kyma.converges();
  expect(await versions()).toEqual(before);

  await skr.patch(sample.deployment, { spec: { replicas: 0 } }, asUser);
  await sweepNow(world);
  await becomes(skr, sample.deployment, { spec: { replicas: 1 }, status: { readyReplicas: 1 } });
  await kyma.converges();
});

test("a module that breaks says why on the runtime's own Kyma", async () => {
  const objects = ({ objects }) => [...objects, { ...idOf(kinds.ConfigMap, 'Not_A_Name', 'kyma-system') }];
  await world.addModule({ name: 'greeter', version: '2.0.0', objects, publish: { credentials: login } });
  const shows = (state, text) =>
    becomes(skr, runtimeKymaId, {
      status: { state, modules: [{ state, message: expect.stringContaining(text) }] },
    });
  await shows('Error', 'ConfigMap kyma-system/Not_A_Name');
  await world.releaseModule({ name: 'greeter', version: '1.0.0' });
  await kyma.converges();

  await annotate(skr, sample.deployment, { [faults.crash]: 'true' });
  await eventually(async () =>
    expect((await skr.get(sample.deployment)).status.readyReplicas).toBeUndefined(),
  );
  await sweepNow(world);
  await shows('Error', 'greeter-manager: CrashLoopBackOff, exit code 1');
  await annotate(skr, sample.deployment, { [faults.crash]: null });
  await kyma.converges();
  const { status } = await becomes(skr, runtimeKymaId, { status: { state: 'Ready' } });
  expect(status.modules[0].manifest).toBeUndefined();
  expect(status.modules[0].template.metadata.namespace).toBe('kyma-system');
});

test('scenario 39: revoked rights are an Error, and a new Secret ends it with no restart', async () => {
  const account = await skr.apply(
    idOf({ apiVersion: 'v1', kind: 'ServiceAccount' }, 'early', 'default'),
    asUser,
  );
  const binding = await skr.apply(
    {
      ...idOf(rbac('ClusterRoleBinding'), 'early'),
      roleRef: { apiGroup: 'rbac.authorization.k8s.io', kind: 'ClusterRole', name: 'cluster-admin' },
      subjects: [{ kind: 'ServiceAccount', name: 'early', namespace: 'default' }],
    },
    asUser,
  );
  await world.setAccess('one', await kubeconfigOf(world, fleet.runtime, account));
  await eventually(async () => expect(await sweepNow(world)).toMatchObject({ probed: 1, signalled: 0 }));

  await skr.delete(binding);
  await eventually(async () => expect(await sweepNow(world)).toMatchObject({ signalled: 1 }));
  await becomes(kcp, kyma.id, saying('Error', 'forbidden'));
  await becomes(kcp, await kyma.manifest('greeter'), saying('Error', 'forbidden'));

  await world.setAccess('one', fleet.runtime.pawlKubeconfig);
  await kyma.converges();
  expect((await kyma.manifest('greeter')).status.state).toBe('Ready');
});

test('scenario 38: while a runtime is down, neither its Kyma nor its modules stay Ready', async () => {
  await fleet.runtime.stop();
  await sweepNow(world);
  await kyma.becomes('Error');
  expect((await kyma.read()).status.modules).toMatchObject([{ state: 'Error', version: '1.0.0' }]);
  expect((await kyma.manifest('greeter')).status.state).toBe('Error');
  expect(await kyma.progress()).toMatchObject({ state: 'Retrying', errorClass: 'Unreachable' });

  await fleet.runtime.start();
  expect((await kyma.converges()).status.modules).toMatchObject([{ state: 'Ready' }]);
});

test("scenario 40: all that took no right beyond Lifecycle Manager's", async () => {
  const [read, edit] = ['get list watch', 'get list patch update watch'];
  const own = (resource) => `${resource}.${group}`;
  const expected = {
    [namespace]: {
      ...Object.fromEntries(['kymas', 'moduletemplates', 'watchers'].map((each) => [own(each), edit])),
      ...Object.fromEntries(
        ['kymas', 'manifests', 'watchers'].map((each) => [own(`${each}/status`), 'get patch update']),
      ),
      ...Object.fromEntries(
        Object.keys(kymaKinds).map((kind) => [own(`${kind.toLowerCase()}s/finalizers`), 'update']),
      ),
      [own('modulereleasemetas')]: 'get list update watch',
      [own('manifests')]: `create delete ${edit}`,
      'secrets.': 'create delete get list update watch',
      'configmaps.': read,
      'services.': read,
      'events.events.k8s.io': 'create patch',
      'leases.coordination.k8s.io': 'create get list update watch',
      'gateways.networking.istio.io': 'get list',
      'virtualservices.networking.istio.io': 'create delete get list update',
    },
    'istio-system': {
      'secrets.': 'create delete get list update watch',
      'certificates.cert-manager.io': 'create delete get list patch watch',
      'certificates/status.cert-manager.io': 'update',
      'certificates.cert.gardener.cloud': `create delete ${edit}`,
    },
    default: {},
  };
  const everywhere = {
    'customresourcedefinitions.apiextensions.k8s.io': read,
    'customresourcedefinitions/status.apiextensions.k8s.io': 'update',
    // This one comes with Pawl's CRD, to every account of the namespace.
    'rolloutpolicies.pawl.dev': read,
  };

  for (const [place, rights] of Object.entries(expected)) {
    const review = {
      apiVersion: 'authorization.k8s.io/v1',
      kind: 'SelfSubjectRulesReview',
      spec: { namespace: place },
    };
    const account = { kubeconfigPath: fleet.kubeconfigPath };
    const { stdout } = await world.kubectl(account, ['create', '--validate=false', '-f', '-', '-o', 'yaml'], {
      input: dump(review),
    });
    const granted = load(stdout)
      .status.resourceRules.flatMap(({ apiGroups: [apiGroup], resources, verbs }) =>
        resources.map((resource) => [`${resource}.${apiGroup}`, verbs.toSorted().join(' ')]),
      )
      // Whoever is logged in may ask about themselves.
      .filter(([resource]) => !resource.startsWith('selfsubject'));
    expect(Object.fromEntries(granted)).toEqual({ ...rights, ...everywhere });
  }
  // Only `pawl retry` had the administrator's kubeconfig, and it writes nothing.
  expect(await world.controlPlane.writes()).toEqual([]);
});
