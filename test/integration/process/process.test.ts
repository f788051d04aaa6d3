// The tests run in order, on one Pawl that has only Lifecycle Manager's rights.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { dump, load } from 'js-yaml';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { group, kymaKinds, labels } from '../../../src/operations/kyma/rules/names.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { createLogger } from '../../../src/process/logging.js';
import { registerSweeps, restoreSweeps } from '../../../src/engine/temporal/schedules.js';
import { registerSearchAttributes } from '../../../src/engine/temporal/search-attributes.js';
import { leaseId } from '../../../src/engine/lease.js';
import { eventually, startWorld, type PawlProcess, type World } from '../../support/index.js';
import { lifecycleManagerRights } from '../../support/rights.js';

const asTest = { manager: 'test' };
const asStatus = { ...asTest, subresource: 'status' };
const namespace = 'kcp-system';
const kymaCrd = idOf(kinds.CustomResourceDefinition, `kymas.${group}`);
const skipped = { [labels.skip]: 'true' };
let world: World;
let client;
let flags;
let pawl: PawlProcess;

async function serviceAccountKubeconfig() {
  await client.apply(idOf(kinds.Namespace, 'istio-system'), asTest);
  const applied = await world.kubectl(world.controlPlane, ['apply', '-f', lifecycleManagerRights]);
  expect(applied).toMatchObject({ code: 0 });
  const { stdout } = await world.kubectl(world.controlPlane, ['create', 'token', 'pawl', '-n', namespace]);
  const config = load(world.controlPlane.kubeconfig);
  config.users[0].user = { token: stdout.trim() };
  const path = join(world.dir, 'service-account.kubeconfig');
  await writeFile(path, dump(config));
  return path;
}

beforeAll(async () => {
  world = await startWorld({ runtimes: 0 });
  client = world.controlPlane.client;
  flags = {
    kubeconfig: await serviceAccountKubeconfig(),
    'leader-elect': true,
    pprof: true,
    'pprof-bind-address': `127.0.0.1:${await world.ports.any()}`,
  };
  await client.patch(kymaCrd, { status: { storedVersions: ['v1beta1', 'v1beta2'] } }, asStatus);
});
afterAll(() => world?.stop());

async function get(url) {
  const response = await fetch(url);
  return { status: response.status, body: await response.text() };
}
const probe = (name) => get(`${pawl.probeUrl}/${name}`);
const series = async (pattern) =>
  (await get(pawl.metricsUrl)).body.split('\n').filter((line) => pattern.test(line));
const presentStates = () => series(/^lifecycle_mgr_\w+_state\{.*"gauged".* 1$/);
const schedule = () => world.temporal.client.schedule.getHandle('pawl-sweep-watcher');

/** As Temporal Cloud answers: the operator's calls are refused, and the rest work. */
function withoutOperatorRights() {
  const refusal = Object.assign(new Error('refused'), { code: 7, details: 'refused', metadata: {} });
  const operatorService = { listSearchAttributes: () => Promise.reject(refusal) };
  return { ...world.temporal, connection: { operatorService } };
}

test('a Temporal that refuses to register missing search attributes gets them named', async () => {
  await expect(registerSearchAttributes(withoutOperatorRights())).rejects.toThrow('PawlSince (DATETIME)');
});

test('without Temporal it is alive, not ready and takes no Lease, and then it starts', async () => {
  await world.temporal.stop();
  pawl = await world.startPawl({ flags });
  await eventually(() => expect(pawl.logs()).toContain('waiting for Temporal'));
  expect(await probe('healthz')).toEqual({ status: 200, body: 'ok' });
  await expect
    .poll(() => probe('readyz'))
    .toEqual({
      status: 503,
      body: expect.stringContaining('cannot reach Temporal'),
    });
  expect(await client.get(leaseId(namespace))).toBeUndefined();
  await world.temporal.start();
  await pawl.ready;
});

test('that refusal is fine once the search attributes exist', async () => {
  await expect(registerSearchAttributes(withoutOperatorRights())).resolves.toBeUndefined();
});

test('it registers its sweeps and drops stored versions', async () => {
  expect(await eventually(() => schedule().describe())).toMatchObject({
    spec: { intervals: [{ every: 60_000 }] },
    action: { workflowType: 'sweep', args: [{ kind: 'watcher' }], taskQueue: 'pawl' },
    policies: { overlap: 'SKIP' },
  });
  await expect.poll(async () => (await client.get(kymaCrd)).status.storedVersions).toEqual(['v1beta2']);
});

test('a lost schedule is put back, one that exists is left alone, and a period of 0 removes it', async () => {
  const { client } = world.temporal;
  const log = createLogger(0, { write: () => {} });
  const every = (mandatory) => ({
    client,
    log,
    taskQueue: 'other',
    jitter: 0,
    shard: '',
    kinds: new Map([
      ['kyma', {}],
      ['mandatory', {}],
    ]),
    periodsMs: { mandatory },
  });
  const unused = client.schedule.getHandle('pawl-sweep-mandatory');
  await restoreSweeps(every(3_600_000));
  await restoreSweeps(every(7_200_000));
  expect((await unused.describe()).spec.intervals).toMatchObject([{ every: 3_600_000 }]);
  await registerSweeps(every(0));
  await expect(unused.describe()).rejects.toThrow('not found');
  expect((await schedule().describe()).action.taskQueue).toBe('pawl');
});

test('it is not ready while Temporal hangs', async () => {
  world.temporal.pause();
  await eventually(async () => {
    expect([(await probe('readyz')).status, (await probe('healthz')).status]).toEqual([503, 200]);
  }).finally(world.temporal.resume);
  await expect.poll(() => probe('readyz')).toEqual({ status: 200, body: 'ok' });
});

test('it serves profiles, within the time limit', async () => {
  const profile = (path) => get(`http://${flags['pprof-bind-address']}/debug/pprof/${path}`);
  expect(JSON.parse((await profile('profile?seconds=0.2')).body).samples.length).toBeGreaterThan(0);
  expect(JSON.parse((await profile('heap')).body).head.children.length).toBeGreaterThan(0);
  expect(await profile('profile?seconds=91')).toMatchObject({ status: 400 });
  expect(await get(`${pawl.probeUrl}/debug/pprof/heap`)).toMatchObject({ status: 404 });
});

// Labels are sorted, as in Lifecycle Manager.
const identity = 'instance_id="gauged-instance",kyma_name="gauged"';
const gauged = [
  `lifecycle_mgr_kyma_state{${identity},shoot="gauged",state="Warning"} 1`,
  `lifecycle_mgr_module_state{${identity},module_name="one",shoot="gauged",state="Unmanaged"} 1`,
  'lifecycle_mgr_mandatory_module_state{kyma_name="gauged",module_name="must",state="Ready"} 1',
];
const manifest = idOf(kymaKinds.Manifest, 'gauged-must', namespace);

test('state gauges follow the objects', async () => {
  const kyma = await world.addKyma('gauged', undefined, { labels: skipped });
  const status = { state: 'Warning', modules: [{ name: 'one', state: 'Unmanaged' }] };
  await client.patch(kyma, { status }, asStatus);
  const ofModule = { [labels.mandatory]: 'true', [labels.moduleName]: 'must', [labels.kymaName]: 'gauged' };
  const metadata = { ...manifest.metadata, labels: { ...skipped, ...ofModule } };
  await client.apply(
    { ...manifest, metadata, spec: { remote: true, install: { name: 'raw', source: {} } } },
    asTest,
  );
  await client.patch(manifest, { status: { state: 'Ready' } }, asStatus);

  await expect.poll(presentStates).toEqual(gauged);
  expect(await series(/^lifecycle_mgr_kyma_state\{.* 0$/)).toHaveLength(4);
  expect(await series(/^lifecycle_mgr_fips_mode/)).toEqual(['lifecycle_mgr_fips_mode 0']);
  // A script that looks for a name and a number would take such a help text for the value.
  expect(await series(/^# HELP \S+ \d/)).toEqual([]);
});

test('a Kyma that can have no series gets an Event', async () => {
  const kyma = await world.addKyma('nameless', undefined, {
    labels: skipped,
    annotations: { 'skr-domain': 'a.b' },
  });
  await client.patch(kyma, { status: { state: 'Ready' } }, asStatus);
  await expect
    .poll(() => client.list({ apiVersion: 'events.k8s.io/v1', kind: 'Event' }, { namespace }))
    .toContainEqual(
      expect.objectContaining({ reason: 'MetricsError', note: expect.stringContaining('skr-domain') }),
    );
  expect(await series(/nameless/)).toEqual([]);
});

test('its rights are enough to install modules and the watcher, and to delete a Kyma', async () => {
  await world.addModule({ name: 'chosen', version: '1.0.0', channel: 'regular' });
  await world.addModule({ name: 'required', version: '1.0.0', mandatory: true });
  // The control plane doubles as the runtime, which Pawl reaches with the access Secret's rights.
  const kyma = await world.addKyma('whole', world.controlPlane, { modules: ['chosen'] });
  await expect.poll(() => series(/^lifecycle_mgr_\w+_state\{.*"whole".*"Ready"\} 1$/)).toHaveLength(3);
  expect(await series(/^lifecycle_mgr_mandatory_modules/)).toEqual(['lifecycle_mgr_mandatory_modules 1']);
  // The runtime goes first: cleaning it up would take the control plane's CRDs with it.
  await client.delete(idOf(kinds.Secret, 'whole', namespace));
  await client.delete(kyma);
  await expect.poll(() => client.get(kyma)).toBeUndefined();
  // Those rights say nothing of Pawl's own kinds, whose features say so once and stay dormant.
  const refusals = pawl.logs().match(/.*forbidden.*/gi) ?? [];
  expect(refusals.filter((line) => !line.includes('.pawl.dev is forbidden'))).toEqual([]);
});

test('it counts activities and requests', async () => {
  await expect.poll(() => series(/^controller_runtime_reconcile_total\{.*"success"/)).not.toEqual([]);
  expect(await series(/^rest_client_requests_total\{code="200",host="[^"]+",method="GET"/)).toHaveLength(1);
});

test('SIGTERM releases the Lease and exits with 0, having logged only JSON', async () => {
  expect(await pawl.stop('SIGTERM', 60_000)).toEqual({ code: 0, signal: null });
  expect((await client.get(leaseId(namespace))).spec).toMatchObject({ holderIdentity: '' });
  const lines = pawl.logs().trimEnd().split('\n').map(JSON.parse);
  expect(lines).toContainEqual(expect.objectContaining({ logger: 'temporal' }));
  expect(new Set(lines.map((line) => Object.keys(line).join()))).toEqual(
    new Set(['level,date,logger,caller,context,msg']),
  );
});

test("a restart has the same gauges, takes a new period and keeps an operator's pause", async () => {
  await schedule().pause('incident');
  pawl = await world.startPawl({ flags: { ...flags, 'watcher-requeue-success-interval': '1h' } });
  await pawl.ready;
  await expect.poll(presentStates).toEqual(gauged);
  await expect
    .poll(() => schedule().describe())
    .toMatchObject({
      spec: { intervals: [{ every: 3_600_000 }] },
      state: { paused: true, note: 'incident' },
    });
});

test('series go with their objects', async () => {
  await client.delete(manifest);
  await client.delete(idOf(kymaKinds.Kyma, 'gauged', namespace));
  await expect.poll(() => series(/"gauged"/)).toEqual([]);
});

test('a taken port exits with 1, and watches that do not fill in time with 2', async () => {
  const [taken, slow] = await Promise.all([
    world.startPawl({ command: 'worker', flags }),
    world.startPawl({ command: 'starter', flags: { 'cache-sync-timeout': '1ns' } }),
  ]);
  expect([(await taken.exited).code, (await slow.exited).code]).toEqual([1, 2]);
  expect(taken.logs()).toContain('cannot listen on --pprof-bind-address');
  expect(slow.logs()).toContain('--cache-sync-timeout');
});

test('a second signal exits with 1', async () => {
  // Releasing the Lease now hangs, so the first signal cannot finish.
  world.controlPlane.pause();
  pawl.signal('SIGTERM');
  pawl.signal('SIGINT');
  expect(await pawl.exited.finally(world.controlPlane.resume)).toMatchObject({ code: 1 });
});
