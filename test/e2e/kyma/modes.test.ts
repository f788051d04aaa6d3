// Kymas that are not treated in the usual way: the skip and sync labels, orphans and single-cluster mode.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { kymaKinds, labels } from '../../../src/operations/kyma/rules/names.js';
import { runtimeKymaId, syncedCrds } from '../../../src/operations/kyma/rules/runtime-objects.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { eventually } from '../../support/index.js';
import { asUser, sweepNow } from '../../support/kyma.js';
import { addLegacyModule, becomes, type Fleet, gone, label, present, saying, startFleet } from './fleet.js';

let fleet: Fleet;
let world, kcp, skr;

const home = idOf(kinds.Namespace, 'kyma-system');
const withHome = ({ objects }) => [home, ...objects];
const conditionsOf = ({ status }) => status.conditions.map(({ type }) => type);

beforeAll(async () => {
  ({ world, kcp, skr } = fleet = await startFleet());
  await fleet.startPawl();
});
afterAll(() => world?.stop());

/** A Kyma whose runtime gets modules and nothing else. */
async function addUnsynced(name) {
  const { sample } = await world.addModule({ name, objects: withHome, defaultCr: false });
  const kyma = await fleet.addKyma(name, { modules: [name], labels: { [labels.sync]: 'false' } });
  await kyma.converges();
  return { kyma, sample, manifest: await kyma.manifest(name) };
}

test("with sync=false the control plane's spec counts, and the runtime gets modules alone", async () => {
  const { kyma, sample } = await addUnsynced('unsynced');
  expect(conditionsOf(await kyma.read())).toEqual(['Modules']);
  expect(await present(skr, sample.objects)).toHaveLength(sample.objects.length);
  const watcher = idOf(kinds.Deployment, 'skr-webhook', 'kyma-system');
  expect(await present(skr, [...Object.values(syncedCrds), watcher])).toEqual([]);

  await kcp.patch(kyma.id, { spec: { modules: [] } }, asUser);
  await gone(skr, ...sample.objects);
  expect((await skr.get(home)).metadata.deletionTimestamp).toBeUndefined();
  await kcp.delete(kyma.id);
  await gone(kcp, kyma.id);
});

test('a Manifest whose Kyma has gone is an orphan: it is reported, and removed only when deleted', async () => {
  const { kyma, sample, manifest } = await addUnsynced('orphaned');
  await kcp.patch(kyma.id, { metadata: { labels: { [labels.skip]: 'true' }, finalizers: null } }, asUser);
  await kcp.delete(kyma.id);

  await becomes(kcp, manifest, saying('Error', 'orphaned manifest detected'));
  await eventually(async () =>
    expect(await kyma.progress()).toMatchObject({ state: 'Blocked', errorClass: 'OrphanedManifest' }),
  );
  expect(await present(skr, sample.objects)).toHaveLength(sample.objects.length);

  await kcp.delete(manifest);
  await Promise.all([gone(kcp, manifest), gone(skr, ...sample.objects)]);
  await kyma.handle().result();
});

test('a Kyma with no instance ID gets a MetricsError Event in place of its series', async () => {
  const unmeasured = await world.addKyma('unmeasured', undefined, {
    labels: { [labels.instanceId]: undefined },
  });
  await becomes(kcp, unmeasured, saying('Error', 'access secret not found'));
  await eventually(async () =>
    expect(await fleet.events(unmeasured)).toMatchObject([{ type: 'Warning', reason: 'MetricsError' }]),
  );
  expect(await fleet.metric('lifecycle_mgr_kyma_state', { kyma_name: 'unmeasured' })).toBeUndefined();
  await kcp.delete(unmeasured);
  await gone(kcp, unmeasured);
});

test("the skip label freezes a Kyma's wishes and status, but neither its Manifests nor its deletion", async () => {
  const { sample } = await world.addModule({ name: 'kept', defaultCr: false });
  await world.addModule({ name: 'wished', defaultCr: false });
  const kyma = await fleet.addKyma('frozen', { modules: ['kept'] });
  await kyma.converges();
  const { status } = await label(kcp, kyma.id, { [labels.skip]: 'True' });

  await kyma.edit(() => ({ modules: [{ name: 'wished' }] }));
  await world.addModule({ name: 'kept', version: '2.0.0', defaultCr: false });
  await skr.delete(sample.configMap);
  await sweepNow(world);
  await becomes(skr, sample.configMap, { data: { version: '1.0.0' } });
  await kyma.handle().result();
  expect((await kyma.read()).status).toEqual(status);
  expect(await kyma.manifest('wished')).toBeUndefined();

  await label(kcp, kyma.id, { [labels.skip]: null });
  await kyma.moduleBecomes('wished', { state: 'Ready' });
  await gone(skr, sample.deployment);

  await label(kcp, kyma.id, { [labels.skip]: 'true' });
  await kcp.delete(kyma.id);
  await gone(kcp, kyma.id);
  expect(await skr.get(runtimeKymaId)).toBeUndefined();
});

test('the channel "none" is an Error, and a deleted runtime Kyma comes back with its last valid spec', async () => {
  const kyma = await fleet.addKyma('restarted', { modules: ['wished'] });
  await kyma.converges();
  await kyma.edit(() => ({ channel: 'none', modules: [] }));
  const refusal = saying('Error', 'invalid kyma spec: value "none" is not allowed in spec.channel');
  await Promise.all([becomes(kcp, kyma.id, refusal), becomes(skr, runtimeKymaId, refusal)]);
  expect((await kyma.manifest('wished')).metadata.deletionTimestamp).toBeUndefined();

  await skr.delete(runtimeKymaId);
  await sweepNow(world);
  await becomes(skr, runtimeKymaId, { spec: { channel: 'regular', modules: [{ name: 'wished' }] } });
  await kyma.converges();
  await kcp.delete(kyma.id);
  await gone(kcp, kyma.id);
});

test('in single-cluster mode a Kyma of any namespace has its modules installed beside it', async () => {
  await fleet.startPawl({ 'in-kcp-mode': false, kubeconfig: undefined });
  const { sample } = await addLegacyModule(world, { name: 'local', version: '1.0.0', objects: withHome });
  const id = idOf(kymaKinds.Kyma, 'single', 'default');
  await kcp.apply({ ...id, spec: { channel: 'regular', modules: [{ name: 'local' }] } }, asUser);

  const kyma = await becomes(kcp, id, { status: { state: 'Ready', modules: [{ state: 'Ready' }] } });
  expect(conditionsOf(kyma)).toEqual(['Modules']);
  const objects = [...sample.objects, sample.defaultCr];
  expect(await present(kcp, objects)).toHaveLength(objects.length);
  expect(await present(skr, objects)).toEqual([]);
  expect(await kcp.list(kymaKinds.Manifest, { namespace: 'default' })).toMatchObject([
    { spec: { remote: false } },
  ]);

  await kcp.delete(id);
  await gone(kcp, id, ...objects);
  expect(await present(kcp, Object.values(syncedCrds))).toHaveLength(3);
});
