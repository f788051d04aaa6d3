import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PawlError } from '../../../../src/lib/errors.js';
import { credentials } from '../../../../src/operations/shoot/rules/rotation.js';
import { checkOrder } from '../../../../src/workflows/runner/step.js';
import { shootSteps } from '../../../../src/workflows/shoot/steps.js';

const stepsOf = (run: object) =>
  checkOrder(shootSteps({ shoot: {}, chores: [], run: { flow: 'reconcile', initialized: true, ...run } }));
const idsOf = (run: object) => stepsOf(run).map(({ id }) => id);

function precedes(run: object, first: string, then: string): boolean {
  const before = new Map<string, Set<string>>();
  for (const { id, after = [] } of stepsOf(run))
    before.set(id, new Set(after.flatMap((each) => [each, ...before.get(each)!])));
  return before.get(then)!.has(first);
}

test('every graph is well ordered, with task names that tell its errors apart', () => {
  const switches = [
    'workers',
    'hibernate',
    'skipReadiness',
    'skipCleanup',
    'awaitsNetworks',
    'kymaAccess',
    'initialized',
  ];
  const runs = fc.record({
    flow: fc.constantFrom('reconcile', 'delete', 'forceDelete'),
    rotating: fc.subarray(credentials),
    rotated: fc.subarray(credentials),
    creation: fc.constantFrom(undefined, 'begun', 'reached'),
    ...Object.fromEntries(switches.map((name) => [name, fc.boolean()])),
  });
  const property = fc.property(runs, (run) => {
    const steps = stepsOf(run);
    expect(new Set(steps.map(({ name }) => name)).size).toBe(steps.length);
    expect(steps.at(-1).after).toHaveLength(steps.length - 1);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

const workers = { workers: true };
const deletion = { flow: 'delete', workers: true, kymaAccess: true };
test.each([
  { why: 'the API server rolls before the nodes', run: workers, first: 'connection', then: 'workers' },
  {
    why: 'nodes trust the new CA from their start',
    run: { ...workers, rotating: ['certificateAuthorities'] },
    first: 'rootCa',
    then: 'workers',
  },
  {
    why: 'new nodes get only tokens of the new key',
    run: { ...workers, rotating: ['serviceAccountKey'] },
    first: 'keys',
    then: 'workers',
  },
  {
    why: 'a rewrite may need webhooks on the nodes',
    run: workers,
    first: 'workersReady',
    then: 'encryption',
  },
  {
    why: 'order passes through skipped waits',
    run: { skipReadiness: true },
    first: 'etcd',
    then: 'apiServer',
  },
  {
    why: 'machines go before the control plane sleeps',
    run: { ...workers, hibernate: true },
    first: 'workersReady',
    then: 'hibernate',
  },
  {
    why: 'nothing is deployed after it has',
    run: { hibernate: true },
    first: 'controllerManager',
    then: 'hibernate',
  },
  { why: 'secrets are cleaned up last', run: workers, first: 'networkReady', then: 'unusedSecrets' },
  {
    why: 'the Kyma lets go before the shoot is emptied',
    run: deletion,
    first: 'kymaAccess',
    then: 'webhooks',
  },
  { why: 'load balancers go before the machines', run: deletion, first: 'cleaned', then: 'workers' },
  { why: 'machines go before their network', run: deletion, first: 'workersGone', then: 'infrastructure' },
  {
    why: 'a workerless shoot is emptied before it stops',
    run: { flow: 'delete' },
    first: 'cleaned',
    then: 'deleteApiServer',
  },
  {
    why: 'extensions see the force before the Cluster goes',
    run: { flow: 'forceDelete' },
    first: 'allExtensionsGone',
    then: 'cluster',
  },
])('$why', ({ run, first, then }) => {
  expect(precedes(run, first, then)).toBe(true);
});

test('a deletion deploys nothing for a shoot that never answered, and has no work for one that never began', () => {
  expect(idsOf({ flow: 'delete', creation: 'begun' })).not.toEqual(expect.arrayContaining(['apiServer']));
  expect(idsOf({ flow: 'delete', initialized: false })).toEqual(['initializeOperation', 'finish']);
});

test.each([
  ['etcdReady', ['ERR_CLEANUP_CLUSTER_RESOURCES']],
  ['apiServerReady', ['ERR_CLEANUP_CLUSTER_RESOURCES']],
  ['connection', ['ERR_CLEANUP_CLUSTER_RESOURCES']],
  ['namespaceGone', []],
])('a deletion that times out at %s has the codes %j', async (id, codes) => {
  const steps = stepsOf({ flow: 'delete', remains: { namespace: true, cleanable: true, parts: [] } });
  const until = () => Promise.reject(new PawlError('TimedOut', 'gave up'));
  await expect(steps.find((step) => step.id === id).run({ until })).rejects.toMatchObject({
    errorClass: 'TimedOut',
    retryable: true,
    codes,
  });
});

test.each([
  { taskID: 'Deploying Kubernetes API server', blocked: 'apiServer' },
  { taskID: 'A task of another program', blocked: 'failed' },
])('nothing runs for a Shoot that failed in: $taskID', ({ taskID, blocked }) => {
  const [first, ...others] = stepsOf({
    failedWith: [{ taskID, description: `task "${taskID}" failed: no` }],
  });
  expect(first).toMatchObject({ id: blocked, blockedBy: { message: expect.stringMatching(/no$/) } });
  expect(others.map(({ after }) => after)).toEqual(others.map(() => [blocked]));
});

/** The activities that these steps call, one step after the other, if every request answers `met`. */
async function callsOf(run: object, ids: string[], { met = false, again = false } = {}) {
  const calls = [];
  const work = new Proxy({}, { get: (_, name) => async () => (calls.push(name), met) });
  for (const step of stepsOf(run).filter(({ id }) => ids.includes(id)))
    await step.run({ work, again, until: (wait) => wait(work) });
  return calls;
}

test('a request that is already met is not waited for', async () => {
  const ids = ['etcd', 'etcdReady'];
  expect(await callsOf({}, ids)).toEqual(['deployShootComponent', 'awaitShootComponent']);
  expect(await callsOf({}, ids, { met: true })).toEqual(['deployShootComponent']);
});

test('a deletion has work only for what it finds, and for what its cleaning brings back', async () => {
  const ids = ['network', 'workers', 'internalDnsGone', 'deleteEtcd'];
  const finding = (remains: object) => callsOf({ ...deletion, remains: { parts: [], ...remains } }, ids);
  expect(await finding({})).toEqual([]);
  expect(await finding({ parts: ['worker'] })).toEqual(['deleteShootExtension']);
  expect(await finding({ cleanable: true })).toEqual([
    'renewShootCredentials',
    'deleteShootExtension',
    'awaitShootExtensionGone',
    'deleteShootComponents',
  ]);
});

test.each([
  ['networkGone', 'network'],
  ['workersGone', 'worker'],
  ['systemsGone', 'operatingSystemConfigs'],
  ['extensionsGone', 'extensions'],
  ['componentsGone', 'controlPlane'],
  ['infrastructureGone', 'infrastructure'],
  ['externalDnsGone', 'externalDns'],
  ['internalDnsGone', 'internalDns'],
])('another try at %s copies the credentials before it asks again', async (id, part) => {
  expect(await callsOf({ ...deletion, remains: { parts: [part] } }, [id], { again: true })).toEqual([
    'renewShootCredentials',
    'deleteShootExtension',
    'awaitShootExtensionGone',
  ]);
});

test.each([
  { why: 'a deletion', run: { ...deletion, remains: { parts: ['externalDns'] } } },
  { why: 'a hibernation', run: { hibernate: true } },
])("$why copies a record's credentials on its first try too", async ({ run }) => {
  expect(await callsOf(run, ['externalDnsGone'], { met: true })).toEqual([
    'renewShootCredentials',
    'deleteShootExtension',
  ]);
});

test('a task that has an entry in lastErrors is reported when it succeeds', () => {
  const etcdOf = (run: object) => stepsOf(run).find(({ id }) => id === 'etcd');
  const { name, milestone } = etcdOf({});
  expect([milestone, etcdOf({ tasksInError: [name] }).milestone]).toEqual(['besideBlocked', true]);
});
