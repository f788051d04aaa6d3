// Deleting Kymas. Each case has a Kyma of its own, and they take turns on one runtime.
import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { finalizers } from '../../../src/operations/kyma/rules/names.js';
import { runtimeKymaId, syncedCrds } from '../../../src/operations/kyma/rules/runtime-objects.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { eventually, operatorFinalizer } from '../../support/index.js';
import { asUser } from '../../support/kyma.js';
import {
  becomes,
  deletionBegun,
  type Fleet,
  gone,
  hold,
  namespace,
  pin,
  present,
  saying,
  startFleet,
} from './fleet.js';

let fleet: Fleet;
let world, kcp, skr;

beforeAll(async () => {
  ({ world, kcp, skr } = fleet = await startFleet({ garbageCollector: true }));
  await fleet.startPawl();
});
afterAll(() => world?.stop());

/** A Ready Kyma, and a module of the same name. */
async function provision(name, options = {}) {
  const { sample } = await world.addModule({ name, ...options });
  const kyma = await fleet.addKyma(name, { modules: [name] });
  await kyma.converges();
  return { kyma, sample, manifest: await kyma.manifest(name), access: idOf(kinds.Secret, name, namespace) };
}

const runtimeIsCleared = () => gone(skr, ...Object.values(syncedCrds));
const counted = async (reason) =>
  (await fleet.metric('lifecycle_mgr_requeue_reason_total', {
    requeue_reason: reason,
    requeue_type: 'intended',
  })) ?? 0;

test('scenario 35: gauges and counters follow a Kyma from its first module to its deletion', async () => {
  const name = 'measured';
  const { kyma, sample } = await provision(name);
  const series = { kyma_name: name, shoot: name, instance_id: `${name}-instance` };
  const gaugesAre = (ofKyma, ofModule) =>
    eventually(async () => {
      const ready = { ...series, state: 'Ready' };
      expect(await fleet.metric('lifecycle_mgr_kyma_state', ready)).toBe(ofKyma);
      expect(await fleet.metric('lifecycle_mgr_module_state', { ...ready, module_name: name })).toBe(
        ofModule,
      );
    });
  await gaugesAre(1, 1);
  expect(await fleet.metric('lifecycle_mgr_kyma_state', { ...series, state: 'Error' })).toBe(0);
  expect(await counted('manifest_add_finalizer')).toBeGreaterThan(0);
  expect(await counted('manifest_sync_resources_enqueue_required')).toBeGreaterThan(0);

  await kyma.disable(name);
  await gaugesAre(1, undefined);
  expect(await counted('manifest_pre_delete_enqueue_required')).toBeGreaterThan(0);
  expect(await counted('manifest_reconcile_finished')).toBeGreaterThan(0);

  await kyma.enable(name);
  await gaugesAre(1, 1);
  await kcp.delete(kyma.id);
  await gone(kcp, kyma.id);
  await gaugesAre(undefined, undefined);
  expect(await counted('kyma_deletion')).toBe(1);

  const watcher = idOf(kinds.Deployment, 'skr-webhook', 'kyma-system');
  expect(await present(skr, [...sample.objects, ...Object.values(syncedCrds), watcher])).toEqual([]);
  expect(await skr.get(idOf(kinds.Namespace, 'kyma-system'))).toBeDefined();
});

test("that Kyma's Events tell of its installation and of each step of its deletion", async () => {
  const reasons = [
    ...['RemoteInstallation', 'SetKcpKymaStateDeleting', 'SetSkrKymaStateDeleting', 'DeleteManifests'],
    ...['DeleteCertificateSetup', 'DeleteSkrWebhookResources', 'DeleteSkrModuleTemplateCrd'],
    ...['DeleteSkrModuleReleaseMetaCrd', 'DeleteSkrKyma', 'DeleteSkrKymaCrd', 'DeleteMetrics'],
    ...['EnsureManifestDeletion', 'DropKymaFinalizer'],
  ];
  await eventually(async () => {
    const events = await fleet.events({ metadata: { name: 'measured' } });
    expect(new Set(events.map(({ reason }) => reason))).toEqual(new Set(reasons));
    for (const { reason, ...event } of events) {
      expect(event).toMatchObject({
        type: 'Normal',
        action: reason,
        reportingController: 'lifecycle-manager',
      });
    }
  });
});

test('scenario 9: a module needs no default CR, and a foreign finalizer holds its Manifest until the Secret goes', async () => {
  const { kyma, sample, manifest, access } = await provision('bare', { defaultCr: false });
  expect(await skr.list(sample.defaultCr)).toEqual([]);
  expect(manifest.status.conditions.map(({ type }) => type)).toEqual(['Resources', 'Installation']);
  await pin(kcp, manifest);
  const unpin = await pin(kcp, kyma.id);

  await kcp.delete(kyma.id);
  await becomes(kcp, manifest, saying('Deleting', 'waiting as other finalizers are present'));
  await runtimeIsCleared();
  await kcp.delete(access);
  await gone(kcp, manifest);

  // The Kyma's own foreign finalizer is never Pawl's to remove.
  await becomes(kcp, kyma.id, { metadata: { finalizers: ['example.com/pin'] } });
  await eventually(async () =>
    expect(await fleet.events(kyma.id)).toContainEqual(
      expect.objectContaining({ type: 'Warning', reason: 'KymaDeletionStuck' }),
    ),
  );
  await unpin();
  await gone(kcp, kyma.id);
});

test('a deletion that is reset in Temporal after its CRDs are gone finishes', async () => {
  const { kyma, sample, manifest } = await provision('reset');
  const unpin = await pin(kcp, manifest);
  await kcp.delete(kyma.id);
  await gone(skr, sample.crd);
  await runtimeIsCleared();
  await becomes(kcp, manifest, saying('Deleting', 'waiting as other finalizers are present'));

  // Back to the moment when the deletion had been planned, and none of its steps had run.
  const { client } = world.temporal;
  const { runId } = await kyma.handle().describe();
  const { events } = await kyma.handle().fetchHistory();
  const marking = events
    .map((event) => event.activityTaskScheduledEventAttributes)
    .find((scheduled) => scheduled?.activityType.name === 'markKymaDeleting');
  const reset = await client.workflowService.resetWorkflowExecution({
    namespace: client.options.namespace,
    workflowExecution: { workflowId: kyma.workflowId, runId },
    workflowTaskFinishEventId: marking.workflowTaskCompletedEventId,
    reason: 'an operator tries it again',
    requestId: randomUUID(),
  });
  const run = client.workflow.getHandle(kyma.workflowId, reset.runId);
  await eventually(async () => {
    const { steps } = await run.query('progress');
    expect(steps.filter(({ state }) => state !== 'Succeeded').map(({ id }) => id)).toEqual([
      'module/reset:release',
      'deletion:record',
      'deletion:release',
    ]);
  });

  await unpin();
  await gone(kcp, kyma.id, manifest);
  await run.result();
  const failures = (await run.fetchHistory()).events.flatMap(
    (event) => event.activityTaskFailedEventAttributes?.failure.applicationFailureInfo?.type ?? [],
  );
  expect(failures.filter((errorClass) => errorClass !== 'StalePlan')).toEqual([]);
});

test('while the list of access Secrets fails, a deletion releases no finalizer', async () => {
  const { kyma, sample, manifest } = await provision('blind');
  const release = await hold(skr, sample.defaultCr);
  await kcp.delete(kyma.id);
  await becomes(skr, sample.defaultCr, deletionBegun);

  const role = await kcp.get(
    idOf({ apiVersion: 'rbac.authorization.k8s.io/v1', kind: 'Role' }, 'pawl', namespace),
  );
  const rules = role.rules.map((rule) =>
    rule.resources.includes('secrets')
      ? { ...rule, verbs: rule.verbs.filter((verb) => verb !== 'list') }
      : rule,
  );
  await kcp.patch(role, { rules }, asUser);
  const mayList = () => world.kubectl(fleet, ['auth', 'can-i', 'list', 'secrets', '-n', namespace]);
  await eventually(async () => expect((await mayList()).stdout).toMatch(/^no/));
  await release();
  // First the step that is under way meets the failure, and then the plan does.
  await eventually(async () =>
    expect((await kyma.progress()).steps).toContainEqual(
      expect.objectContaining({ id: 'plan', errorClass: 'Forbidden' }),
    ),
  );
  await becomes(kcp, kyma.id, saying('Deleting', 'cannot list resource "secrets"'));
  expect((await kyma.read()).metadata.finalizers).toEqual([finalizers.kyma]);
  expect((await kcp.get(manifest)).metadata.finalizers).toEqual(manifest.metadata.finalizers);

  await kcp.patch(role, { rules: role.rules }, asUser);
  await gone(kcp, kyma.id, manifest);
  await gone(skr, ...sample.objects);
});

test.each([
  ['scenario 5', 'Foreground'],
  ['scenario 6', 'Background'],
])(
  '%s: deleted in the %s, a Kyma whose runtime has gone stays until its Secret goes',
  async (_scenario, propagation) => {
    const { kyma, sample, manifest, access } = await provision(propagation.toLowerCase());
    await hold(skr, sample.defaultCr);
    await kcp.delete(kyma.id, { propagation });
    await becomes(skr, sample.defaultCr, deletionBegun);
    await becomes(kcp, manifest, { status: { state: 'Deleting' } });
    await runtimeIsCleared();

    await fleet.runtime.stop();
    await eventually(async () => expect(await kyma.progress()).toMatchObject({ errorClass: 'Unreachable' }));
    expect((await kyma.read()).status.state).toBe('Deleting');
    expect((await kcp.get(manifest)).metadata.finalizers).toEqual(manifest.metadata.finalizers);

    await kcp.delete(access);
    await gone(kcp, kyma.id, manifest);
    await fleet.runtime.start();
  },
);

test('scenario L1: scenario L2: an overdue deletion has its finalizers purged, and is counted', async () => {
  const spared = await world.addModule({ name: 'spared' });
  const flags = {
    'enable-purge-finalizer': true,
    'purge-finalizer-timeout': '8s',
    'skip-finalizer-purging-for': `Sample.${spared.sample.crd.spec.group}`,
  };
  await fleet.startPawl(flags);
  const { kyma, sample, manifest } = await provision('overdue');
  await kyma.enable('spared');
  await kyma.moduleBecomes('spared', { state: 'Ready' });
  expect((await kyma.read()).metadata.finalizers).toEqual([finalizers.kyma, finalizers.purge]);
  const [, release] = await Promise.all([hold(skr, sample.defaultCr), hold(skr, spared.sample.defaultCr)]);

  await kcp.delete(kyma.id);
  const deletedAt = Date.parse((await kyma.read()).metadata.deletionTimestamp);
  await gone(skr, sample.defaultCr, runtimeKymaId);
  await gone(kcp, manifest);
  const [purge] = (await fleet.runtime.writes()).filter(
    ({ verb, uri }) => verb === 'patch' && uri.startsWith(`/apis/${sample.defaultCr.apiVersion}/`),
  );
  expect(purge.at.getTime()).toBeGreaterThanOrEqual(deletedAt + 8000);
  await becomes(kcp, kyma.id, { metadata: { finalizers: [finalizers.kyma] } });
  expect((await skr.get(spared.sample.defaultCr)).metadata.finalizers).toEqual([operatorFinalizer]);

  expect(await fleet.metric('lifecycle_mgr_purgectrl_requests_total')).toBeGreaterThanOrEqual(1);
  expect(await fleet.metric('lifecycle_mgr_purgectrl_time')).toBeGreaterThan(0);
  expect(await fleet.metric('lifecycle_mgr_purgectrl_error')).toBeUndefined();
  await release();
  await gone(kcp, kyma.id);
});

test('a deletion that is overdue when Pawl first sees it deletes before it purges', async () => {
  const flags = { 'enable-purge-finalizer': true, 'purge-finalizer-timeout': '1s' };
  await fleet.startPawl(flags);
  const { kyma, sample } = await provision('belated');
  await hold(skr, sample.defaultCr);
  await fleet.stopPawl();
  await kcp.delete(kyma.id);
  await fleet.startPawl(flags);
  await gone(skr, sample.defaultCr);
  await gone(kcp, kyma.id);
  const verbs = (await fleet.runtime.writes())
    .filter(({ uri }) => uri.startsWith(`/apis/${sample.defaultCr.apiVersion}/`))
    .map(({ verb }) => verb);
  expect(verbs.indexOf('patch')).toBeGreaterThan(verbs.indexOf('delete'));
});
