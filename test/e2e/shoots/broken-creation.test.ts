// Every step of a creation fails, and its shoot is deleted. The API servers are make-believe.
import pLimit from 'p-limit';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { idOf, kinds, secretData } from '../../../src/lib/kube/objects.js';
import { extensionKinds } from '../../../src/operations/shoot/rules/extensions/targets.js';
import type { ShootOperation } from '../../../src/operations/shoot/rules/plan.js';
import type { Kind } from '../../../src/lib/kube/types.js';
import { shootFaults } from '../../../src/sandbox/shoots/index.js';
import { reconcileSteps } from '../../../src/workflows/shoot/reconcile.js';
import { eventually, startWorld, type World } from '../../support/index.js';
import { asTest, shootIn, withWorkers, type TestShoot } from '../../support/shoots.js';

interface Breakage {
  spec?: object;
  labels?: object;
  annotations?: object;
  /** What a stand-in is told to fail; `NAME` is the shoot's. */
  fail?: string;
  /** A write that the API server refuses, as a condition on `object`. */
  refuse?: string;
  slow?: string;
  /** An object that an earlier spec would have left in the seed. Its name is `leftover`. */
  leftover?: { kind: Kind; [field: string]: unknown };
  /** What keeps the leftover from going, until the shoot itself is deleted. */
  lock?: 'label' | 'extension';
  meddle?(shoot: TestShoot): Promise<unknown>;
}

const named = (kind: string, name = '') =>
  `object.kind == '${kind}' && object.metadata.name.startsWith('${name}')`;
const extension = { extensions: [{ type: 'audit' }] };
const staleExtension = { kind: extensionKinds.Extension, spec: { type: 'leftover' } };
const staleSystem = {
  kind: extensionKinds.OperatingSystemConfig,
  spec: { type: 'local', purpose: 'reconcile' },
};
const lockLabel = 'example.com/locked';

const reached = (shoot: TestShoot) =>
  shoot.until({ metadata: { annotations: { 'pawl.dev/shoot': expect.stringContaining('reached') } } });

const breakages: Record<string, Breakage> = {
  initializeOperation: { spec: { ...withWorkers, credentialsBindingName: 'absent' } },
  namespace: { refuse: named('Namespace') },
  account: { spec: withWorkers, refuse: named('Secret', 'cloudprovider') },
  secrets: { refuse: named('Secret', 'ca-etcd') },
  references: { spec: { resources: [{ name: 'r', resourceRef: { ...kinds.Secret, name: 'absent' } }] } },
  infrastructure: { spec: withWorkers, refuse: named('Infrastructure') },
  infrastructureReady: { spec: withWorkers, fail: 'Infrastructure=ERR_INFRA_QUOTA_EXCEEDED' },
  service: { refuse: named('Service', 'kube-apiserver') },
  serviceReady: { fail: 'LoadBalancer' },
  addresses: { refuse: `${named('Shoot')} && object.?status.?advertisedAddresses.hasValue()` },
  internalDns: { fail: 'DNSRecord/NAME-internal', meddle: reached },
  externalDns: { fail: 'DNSRecord/NAME-external' },
  etcd: { refuse: named('StatefulSet') },
  etcdData: { annotations: { 'pawl.dev/restore': 'latest' } },
  etcdReady: { fail: 'etcd-main' },
  apiServer: { refuse: named('Deployment', 'kube-apiserver') },
  apiServerReady: { fail: 'kube-apiserver' },
  access: { refuse: named('Secret', 'gardener-internal') },
  connection: {
    slow: 'DNSRecord',
    async meddle(shoot) {
      await reached(shoot);
      const secret = idOf(kinds.Secret, 'gardener-internal', shoot.technicalId);
      await world.controlPlane.client.patch(secret, { data: secretData({ kubeconfig: 'garbled' }) }, asTest);
      await shoot.annotate({ [shootFaults.slow]: null });
    },
  },
  controllerManager: { refuse: named('Deployment', 'kube-controller-manager') },
  scheduler: { spec: withWorkers, refuse: named('Deployment', 'kube-scheduler') },
  components: { spec: withWorkers, refuse: named('ControlPlane') },
  componentsReady: { spec: withWorkers, fail: 'ControlPlane' },
  kymaAccess: { labels: { 'operator.kyma-project.io/kyma-name': 'taken' } },
  extensions: { spec: extension, refuse: named('Extension', 'audit') },
  extensionsReady: { spec: extension, fail: 'Extension' },
  staleExtensions: { leftover: staleExtension, lock: 'label' },
  staleExtensionsGone: { leftover: staleExtension, lock: 'extension' },
  systems: { spec: withWorkers, refuse: named('OperatingSystemConfig') },
  systemsReady: { spec: withWorkers, fail: 'OperatingSystemConfig' },
  staleSystems: { spec: withWorkers, leftover: staleSystem, lock: 'label' },
  staleSystemsGone: { spec: withWorkers, leftover: staleSystem, lock: 'extension' },
  network: { spec: withWorkers, refuse: named('Network') },
  networkReady: { spec: withWorkers, fail: 'Network' },
  workers: { spec: withWorkers, refuse: named('Worker') },
  machines: { spec: withWorkers, fail: 'Worker' },
  workersReady: { spec: withWorkers, fail: 'Machines' },
  encryption: { refuse: `${named('Shoot')} && object.?status.?credentials.?encryptionAtRest.hasValue()` },
  unusedSecrets: { leftover: { kind: kinds.Secret }, lock: 'label' },
  finish: {
    refuse: `${named('Shoot')} && object.?status.?hibernated.hasValue() && object.status.lastOperation.type == 'Create'`,
  },
};

/** One shoot for each line. Steps that run side by side, and so cannot hold each other up, share theirs. */
const turns = [
  ['initializeOperation'],
  ['namespace'],
  ['account', 'secrets', 'references'],
  ['infrastructure', 'etcdReady'],
  ['infrastructureReady', 'etcd'],
  ['etcdData'],
  ['service'],
  ['serviceReady'],
  ['apiServer'],
  ['apiServerReady'],
  ['access', 'scheduler', 'components'],
  ['addresses', 'internalDns', 'externalDns', 'controllerManager'],
  ['connection'],
  ['kymaAccess', 'extensions', 'staleExtensions'],
  ['componentsReady', 'extensionsReady', 'staleExtensionsGone'],
  ['systems', 'network'],
  ['systemsReady', 'staleSystems', 'networkReady'],
  ['staleSystemsGone'],
  ['workers'],
  ['machines'],
  ['workersReady'],
  ['encryption'],
  ['unusedSecrets'],
  ['finish'],
];

/** The first has nothing to do in a creation. The second writes only to the make-believe server, which takes all. */
const unbreakable = ['snapshot', 'systemComponents'];

/** A shoot for every single step takes about twice as long. */
const rows = (process.env.PAWL_EACH_STEP_ALONE ? turns.flat().map((id) => [id]) : turns)
  .map((ids, index) => ({
    ids,
    title: ids.join(', '),
    name: `b${index}`,
    parts: ids.map((id) => breakages[id]),
  }))
  // The longest first, so that the short ones fill the end.
  .reverse();
const steps = reconcileSteps({ namespace: '', name: '', uid: '' }, {
  workers: true,
  kymaAccess: true,
} as ShootOperation);
let world: World;
/** More at once are no faster, and each would sit through more rounds of its waits. */
const inTurn = pLimit(5);

async function refuseWrites() {
  const { client } = world.controlPlane;
  const admission = (kind: string) =>
    idOf({ apiVersion: 'admissionregistration.k8s.io/v1', kind }, 'breakages');
  const validations = rows
    .flatMap(({ name, parts }) => parts.map(({ refuse }) => ({ name, refuse })))
    .filter(({ refuse }) => refuse)
    .map(({ name, refuse }) => ({
      expression: `object == null || !((request.namespace == 'shoot--local--${name}' || request.name in ['${name}', 'shoot--local--${name}']) && ${refuse})`,
      message: 'the test refuses this write',
    }))
    .concat({
      expression: `oldObject == null || !oldObject.metadata.?labels[?'${lockLabel}'].hasValue()`,
      message: 'the test has locked this object',
    });
  const rule = (resources: string[]) => ({
    apiGroups: ['*'],
    apiVersions: ['*'],
    operations: ['CREATE', 'UPDATE', 'DELETE'],
    resources,
  });
  const spec = {
    matchConstraints: { resourceRules: [rule(['*']), rule(['shoots/status'])] },
    matchConditions: [
      {
        name: 'pawl',
        expression: "request.userInfo.username == 'pawl' && has(request.namespace) && has(request.name)",
      },
    ],
    validations,
  };
  await client.apply({ ...admission('ValidatingAdmissionPolicy'), spec }, asTest);
  const binding = { policyName: 'breakages', validationActions: ['Deny'] };
  await client.apply({ ...admission('ValidatingAdmissionPolicyBinding'), spec: binding }, asTest);
  const probe = [
    '--as=pawl',
    '--as-group=system:masters',
    'create',
    'namespace',
    'shoot--local--b1',
    '--dry-run=server',
  ];
  await eventually(async () =>
    expect((await world.kubectl(world.controlPlane, probe)).stderr).toContain('the test refuses'),
  );
}

/** Answers how to unlock it. */
async function leaveBehind(shoot: TestShoot, { leftover: { kind, ...fields }, lock }: Breakage) {
  const { client } = world.controlPlane;
  const id = idOf(kind, 'leftover', shoot.technicalId);
  const generated = { 'managed-by': 'secrets-manager', 'manager-identity': 'gardenlet' };
  const held =
    lock === 'label'
      ? { labels: { ...generated, [lockLabel]: 'true' } }
      : { finalizers: ['sandbox.pawl.dev/provider'] };
  await shoot.tellSeed({ [shootFaults.failDeletion]: `${kind.kind}/leftover` });
  await client.create({ ...id, ...fields, metadata: { ...id.metadata, ...held } }, asTest);
  if (lock === 'extension') return () => shoot.tellSeed({ [shootFaults.failDeletion]: null });
  // Pawl need not touch a Secret again, so that one stays locked.
  return () =>
    kind === kinds.Secret || client.patch(id, { metadata: { labels: { [lockLabel]: null } } }, asTest);
}

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, garbageCollector: true, standIns: ['shoots'] });
  const flags = {
    'shoot-extension-severe-after': '1s',
    'shoot-health-interval': '10m',
    'failure-base-delay': '20s',
    'failure-max-delay': '20s',
  };
  const pawl = await world.startPawl({ flags });
  const claimant = rows.find(({ ids }) => ids.includes('kymaAccess'))!.name;
  const taken = world.addKyma('taken', 'of another runtime', {
    labels: { 'operator.kyma-project.io/skip-reconciliation': 'true' },
    annotations: { 'pawl.dev/runs-on': `garden-local/${claimant}` },
  });
  await Promise.all([pawl.ready, refuseWrites(), taken]);
});
afterAll(() => world?.stop());

test('every step of a creation gets its turn', () => {
  expect(steps.map(({ id }) => id).sort()).toEqual([...turns.flat(), ...unbreakable].sort());
});

async function expectStuckAt(shoot: TestShoot, id: string) {
  const taskID = id === 'initializeOperation' ? id : steps.find((step) => step.id === id).name;
  // A pod that crashes and a load balancer without an address are waited for, for minutes.
  if (['LoadBalancer', 'etcd-main', 'kube-apiserver'].includes(breakages[id].fail))
    return shoot.waitsAt(taskID);
  await shoot.until({
    status: { lastErrors: expect.arrayContaining([expect.objectContaining({ taskID })]) },
  });
}

test.concurrent.each(rows)(
  'a deletion interrupts a creation that is stuck at $title, and finishes',
  ({ ids, name, parts }) =>
    inTurn(async () => {
      const shoot = shootIn(world, name, { timeoutMs: 100_000 });
      const all = (key: keyof Breakage) => parts.flatMap((part) => part[key] ?? []);
      const left = parts.find(({ leftover }) => leftover);
      const unlock = left && (await leaveBehind(shoot, left));
      const faults = {
        ...Object.assign({}, ...all('annotations')),
        [shootFaults.fail]: all('fail').join().replaceAll('NAME', name),
        [shootFaults.slow]: all('slow').join(),
      };
      await shoot.create(Object.assign({}, ...all('spec')), faults, Object.assign({}, ...all('labels')));
      for (const { meddle } of parts) await meddle?.(shoot);
      for (const id of ids) await expectStuckAt(shoot, id);
      await shoot.remove();
      await unlock?.();
      await shoot.gone();
    }),
);
