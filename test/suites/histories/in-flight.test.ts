// Catches operations in flight, so that `npm run record-histories` does not depend on how other tests end.
import { readFile } from 'node:fs/promises';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { kymaKinds } from '../../../src/domain/kyma/names.js';
import { idOf, kinds } from '../../../src/domain/objects.js';
import { parseManifests } from '../../../src/kube/yaml.js';
import { startGate } from '../../support/gate.js';
import { eventually, startWorld, type World } from '../../support/index.js';
import { recordHistories } from '../../support/recorded-histories.js';

const asUser = { manager: 'a-user' };
const example = async (name) =>
  parseManifests(await readFile(new URL(`../../../examples/${name}.yaml`, import.meta.url), 'utf8'));

let world: World;
beforeAll(async () => {
  world = await startWorld({ runtimes: 0, simulated: 1, standIns: ['packages'] });
});
afterAll(() => world?.stop());

const handle = (workflowId) => world.temporal.client.workflow.getHandle(workflowId);
const soon = (check) => eventually(check, { timeoutMs: 45_000 });
const hasStatus = (workflowId, name) =>
  soon(async () => expect((await handle(workflowId).describe()).status.name, workflowId).toBe(name));
const finishes = (workflowId) => hasStatus(workflowId, 'COMPLETED');
const shows = (workflowId, state) =>
  soon(async () => expect((await world.progress(workflowId)).state, workflowId).toBe(state));

async function catchInFlight(workflowIds: string[]) {
  for (const workflowId of workflowIds) await hasStatus(workflowId, 'RUNNING');
  if (process.env.PAWL_RECORD_HISTORIES) await recordHistories(world.temporal.client);
}

test('operations that are held up stay open, and finish once they can', async () => {
  const { client } = world.controlPlane;
  const gate = await startGate(world.controlPlane);
  const holds = ['klm-istio-gateway', 'buckets.demo.pawl.dev', 'stores.platform.pawl.dev'].map((held) =>
    gate.hold(({ name }) => name === held),
  );
  holds.push(gate.hold(({ kind, subResource }) => kind.kind === 'Watcher' && subResource === 'status'));
  const [namespace, backend, wiring] = await example('sandbox-webhook');
  for (const object of [
    namespace,
    wiring,
    ...(await example('provider')),
    ...(await example('configuration')),
  ])
    await client.apply(object, asUser);
  await world.startPawl({ flags: { 'skr-request-timeout': '8s' } });

  const webhook = 'webhook/guarded/guard';
  const open = [
    webhook,
    'ca/istio-system/klm-watcher',
    'watcher/kcp-system/klm-watcher',
    'provider/provider-demo',
    'configuration/configuration-demo',
  ];
  for (const hold of holds) await hold.caught();
  await shows(webhook, 'Waiting');
  await catchInFlight(open);
  for (const hold of holds) hold.open(true);
  await client.apply(backend, asUser);
  for (const workflowId of open) await finishes(workflowId);
  await gate.stop();
});

test('a sweep, and the withdrawal of a mandatory module, stay open while a runtime is away', async () => {
  const [runtime] = world.simulated;
  const [mandatory, kyma] = ['mandatory/kcp-system/guard', 'kyma/kcp-system/one'];
  const settings = idOf(kinds.ConfigMap, 'settings', 'kyma-system');
  await world.addModule({ name: 'guard', mandatory: true, objects: [settings] });
  await world.addKyma('one', runtime);
  for (const workflowId of [mandatory, kyma]) await finishes(workflowId);

  runtime.pause();
  const options = { taskQueue: 'pawl', workflowId: 'a-sweep', args: [{ kind: 'kyma' }] };
  const sweep = await world.temporal.client.workflow.start('sweep', options);
  await soon(async () => expect((await sweep.fetchHistory()).events.length).toBeGreaterThan(10));
  await soon(async () => expect(await world.histories(sweep.workflowId)).toHaveLength(1));
  await catchInFlight([sweep.workflowId]);

  await runtime.stop();
  await world.controlPlane.client.delete(idOf(kymaKinds.ModuleReleaseMeta, 'guard', 'kcp-system'));
  await shows(mandatory, 'Waiting');
  await shows(kyma, 'Retrying');
  await catchInFlight([mandatory, kyma]);
  await runtime.start();
  for (const workflowId of [mandatory, kyma]) await finishes(workflowId);
  expect(await runtime.client.get(settings)).toBeUndefined();
});
