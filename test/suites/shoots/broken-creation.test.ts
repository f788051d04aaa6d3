// One shoot for each step of the creation, all at once, each with a make-believe API server.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { idOf, kinds, secretData } from '../../../src/domain/objects.js';
import type { ShootOperation } from '../../../src/domain/shoot/plan.js';
import { shootFaults } from '../../../src/sandbox/shoots/index.js';
import { reconcileSteps } from '../../../src/workflows/shoot/reconcile.js';
import { eventually, startWorld, type World } from '../../support/index.js';
import { asTest, shootIn, withWorkers, type TestShoot } from '../../support/shoots.js';

interface Breakage {
  spec?: object;
  labels?: object;
  /** What a stand-in is told to fail; `NAME` is the shoot's. */
  fail?: string;
  /** A write that the API server refuses, as a condition on `object`. */
  refuse?: string;
  slow?: string;
  meddle?(shoot: TestShoot): Promise<void>;
}

const named = (kind: string, name = '') =>
  `object.kind == '${kind}' && object.metadata.name.startsWith('${name}')`;
const extension = { extensions: [{ type: 'audit' }] };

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
  internalDns: { fail: 'DNSRecord/NAME-internal' },
  externalDns: { fail: 'DNSRecord/NAME-external' },
  etcd: { refuse: named('StatefulSet') },
  etcdReady: { fail: 'etcd-main' },
  apiServer: { refuse: named('Deployment', 'kube-apiserver') },
  apiServerReady: { fail: 'kube-apiserver' },
  access: { refuse: named('Secret', 'gardener-internal') },
  connection: {
    slow: 'DNSRecord',
    async meddle(shoot) {
      await shoot.until({
        metadata: { annotations: { 'pawl.dev/shoot': expect.stringContaining('reached') } },
      });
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
  extensions: { spec: extension, refuse: named('Extension') },
  extensionsReady: { spec: extension, fail: 'Extension' },
  systems: { spec: withWorkers, refuse: named('OperatingSystemConfig') },
  systemsReady: { spec: withWorkers, fail: 'OperatingSystemConfig' },
  network: { spec: withWorkers, refuse: named('Network') },
  networkReady: { spec: withWorkers, fail: 'Network' },
  workers: { spec: withWorkers, refuse: named('Worker') },
  machines: { spec: withWorkers, fail: 'Worker' },
  finish: {
    refuse: `${named('Shoot')} && object.?status.?hibernated.hasValue() && object.status.lastOperation.type == 'Create'`,
  },
};

/** A new shoot has nothing stale or unused, and the stand-in's Worker is ready once it lists its machines. */
const cannotFail = [
  'staleExtensions',
  'staleExtensionsGone',
  'staleSystems',
  'staleSystemsGone',
  'unusedSecrets',
  'workersReady',
];

const rows = Object.entries(breakages).map(([step, breakage], index) => ({
  step,
  name: `b${index}`,
  ...breakage,
}));
const steps = reconcileSteps({ namespace: '', name: '', uid: '' }, {
  workers: true,
  kymaAccess: true,
} as ShootOperation);
let world: World;

async function refuseWrites() {
  const { client } = world.controlPlane;
  const admission = (kind: string) =>
    idOf({ apiVersion: 'admissionregistration.k8s.io/v1', kind }, 'breakages');
  const validations = rows
    .filter(({ refuse }) => refuse)
    .map(({ name, refuse }) => ({
      expression: `!((request.namespace == 'shoot--local--${name}' || request.name in ['${name}', 'shoot--local--${name}']) && ${refuse})`,
      message: 'the test refuses this write',
    }));
  const rule = (resources: string[]) => ({
    apiGroups: ['*'],
    apiVersions: ['*'],
    operations: ['CREATE', 'UPDATE'],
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

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, garbageCollector: true, standIns: ['shoots'] });
  const flags = {
    'shoot-extension-severe-after': '1s',
    'shoot-health-interval': '10m',
    'failure-base-delay': '20s',
    'failure-max-delay': '20s',
  };
  const pawl = await world.startPawl({ flags });
  await Promise.all([pawl.ready, refuseWrites(), world.setAccess('taken', 'of another runtime')]);
});
afterAll(() => world?.stop());

test('every step of a creation is accounted for', () => {
  expect(steps.map(({ id }) => id).sort()).toEqual([...Object.keys(breakages), ...cannotFail].sort());
});

test.concurrent.each(rows)(
  'a deletion interrupts a creation that is stuck at $step, and finishes',
  { timeout: 500_000 },
  async ({ step, name, spec, labels, fail, slow, meddle }) => {
    const shoot = shootIn(world, name, { timeoutMs: 300_000 });
    await shoot.create(
      spec,
      { [shootFaults.fail]: fail?.replace('NAME', name), [shootFaults.slow]: slow },
      labels,
    );
    await meddle?.(shoot);
    const taskID = step === 'initializeOperation' ? step : steps.find(({ id }) => id === step).name;
    if (['LoadBalancer', 'etcd-main', 'kube-apiserver'].includes(fail)) await shoot.waitsIn(taskID);
    else
      await shoot.until({
        status: { lastErrors: expect.arrayContaining([expect.objectContaining({ taskID })]) },
      });
    await shoot.remove();
    await shoot.gone();
  },
);
