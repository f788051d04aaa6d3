// A released commit's sandbox is left mid-work, and today's code resumes its folder.
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { convergedOf, holdOf } from '../../../src/engine/annotations.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { recordIdOf } from '../../../src/operations/rollout/rules/types.js';
import { gardenKinds } from '../../../src/operations/shoot/rules/types.js';
import { installCrds } from '../../../src/process/install.js';
import { tailOf } from '../../../src/sandbox/host/child.js';
import { addKyma } from '../../../src/sandbox/kymas.js';
import { releaseModule } from '../../../src/sandbox/modules/catalog.js';
import { pawlBin } from '../../../src/sandbox/pawl-process.js';
import { shootFaults } from '../../../src/sandbox/shoots/index.js';
import { failures } from '../../support/failures.js';
import { eventually, noSweep } from '../../support/index.js';
import { sweepNow } from '../../support/kyma.js';
import { buildRelease, releases } from './releases.js';
import { clientOf, launch } from './sandbox.js';

const asUser = { manager: 'a-user' };
const places = 2;
const flags = [`--max-concurrent-fleet-runs=${places}`, `--kyma-requeue-success-interval=${noSweep}`];
const soon = (check) => eventually(check, { timeoutMs: 200_000, intervalMs: 700 });

const kymaId = (name) => idOf(kymaKinds.Kyma, name, 'kcp-system');
const kymaRun = (name) => `kyma/kcp-system/${name}`;
const shootId = (name) => idOf(gardenKinds.Shoot, name, 'garden-local');
const providerId = idOf({ apiVersion: 'pkg.crossplane.io/v1', kind: 'Provider' }, 'provider-demo');
const track = { namespace: 'kcp-system', module: 'template-operator', channel: 'regular' };
const rolloutRun = 'rollout/kcp-system/template-operator/regular';
const note = { ...idOf(kinds.Secret, 'note', 'default'), data: { word: 'Y2xpY2s=' } };
/** These have no access Secret, so their runs stay open. */
const stuck = ['held', 'to-cancel', 'to-retry', 'stuck-1', 'stuck-2', 'stuck-3', 'stuck-4'];

describe.each(releases)('a sandbox that $version left mid-work', ({ commit }) => {
  const root = mkdtempSync(join(tmpdir(), 'pawl-test-'));
  const dir = join(root, 'sandbox');
  const children = [];
  let box;
  let before;

  function start(bin) {
    const { child, open } = launch(bin, dir, join(root, `output-${children.length}.log`), flags);
    children.push(child);
    return open();
  }
  const get = (id) => box.controlPlane.get(id);
  const annotate = (id, annotations) => box.controlPlane.patch(id, { metadata: { annotations } }, asUser);
  const converges = (id) =>
    soon(async () => expect(convergedOf(await get(id)), id.metadata.name).toBeDefined());
  const shows = (workflowId, state) =>
    soon(async () =>
      expect((await box.describe(workflowId)).searchAttributes.PawlState, workflowId).toEqual([state]),
    );
  const runsOn = (name, version, state) =>
    soon(async () =>
      expect((await get(kymaId(name))).status.modules).toContainEqual(
        expect.objectContaining({ name: track.module, version, ...(state && { state }) }),
      ),
    );
  const inShoot = async () => clientOf(await box.pawl('kubeconfig', 'shoot/garden-local/notes'));
  const openRuns = async () =>
    (await box.histories()).filter(({ type, status }) => type !== 'sweep' && status === 'RUNNING');
  /** Those of the shoot that is being created come and go, and etcd restarts once to get its guard. */
  const settled = async (...listed) =>
    Object.fromEntries(
      Object.entries(await box.identities(...listed)).filter(([key]) => !/--slow\/|\/etcd-main/.test(key)),
    );
  const workloads = () => settled(kinds.Deployment, kinds.StatefulSet);

  async function haltARollout(examples) {
    for (const name of ['runtime-1', 'runtime-2']) await runsOn(name, '1.0.0', 'Ready');
    await box.kubectl('apply', '-f', join(examples, 'rollout-policy.yaml'));
    await soon(async () => expect(convergedOf(await get(recordIdOf(track)))).toBeDefined());
    await releaseModule(box.controlPlane, { name: track.module, version: '1.2.0' });
    await soon(async () => expect((await get(recordIdOf(track))).status.state).toBe('Halted'));
    await shows(rolloutRun, 'Blocked');
  }

  async function createShoots() {
    const spec = { cloudProfile: { name: 'local' }, region: 'local', provider: { type: 'local' } };
    const annotations = { [shootFaults.pretend]: 'true', [shootFaults.slow]: 'kube-apiserver' };
    await box.controlPlane.create({ ...shootId('notes'), spec }, asUser);
    await box.controlPlane.create(
      { ...gardenKinds.Shoot, metadata: { ...shootId('slow').metadata, annotations }, spec },
      asUser,
    );
    await soon(async () =>
      expect((await get(shootId('notes'))).status.lastOperation.state).toBe('Succeeded'),
    );
    await converges(shootId('notes'));
    await (await inShoot()).create(note, asUser);
    await shows('shoot/garden-local/slow', 'Waiting');
  }

  async function leaveRunsOpen() {
    for (const name of stuck) await addKyma(box.controlPlane, name);
    for (const name of stuck) await shows(kymaRun(name), 'Blocked');
    for (const name of ['held', 'to-retry']) {
      await box.pawl('cancel', kymaRun(name), '--reason', 'for the night');
      await soon(async () => expect((await box.describe(kymaRun(name))).status.name).toBe('RUNNING'));
      await shows(kymaRun(name), 'Held');
    }
  }

  beforeAll(async () => {
    failures.explainers.add(
      () => `Kept in ${root}\n${tailOf(readFileSync(join(dir, 'logs/pawl.log'), 'utf8'))}`,
    );
    box = await start(await buildRelease(commit, join(root, 'release')));
    const examples = join(root, 'release/examples');
    await box.kubectl('apply', '-f', join(examples, 'provider.yaml'));
    await Promise.all([haltARollout(examples), createShoots(), leaveRunsOpen(), converges(providerId)]);
    await converges(kymaId('runtime-2'));

    // As if the release had shipped other schemas.
    for (const name of ['rollouts.pawl.dev', 'watchers.operator.kyma-project.io']) {
      const { apiVersion, kind, spec } = await get(idOf(kinds.CustomResourceDefinition, name));
      spec.versions[0].schema.openAPIV3Schema.description = 'out of date';
      await box.controlPlane.apply({ apiVersion, kind, metadata: { name }, spec }, { manager: 'pawl' });
    }

    // Orders that no worker of the release sees.
    const pid = box.pawlPid();
    process.kill(pid, 'SIGSTOP');
    await box.temporal.workflow.getHandle(kymaRun('to-cancel')).cancel();
    await box.temporal.workflow.getHandle(kymaRun('to-retry')).signal('retry');
    before = {
      workloads: await workloads(),
      runs: await box.histories(),
      open: await openRuns(),
      hold: holdOf(await get(kymaId('held'))),
    };
    process.kill(pid, 'SIGKILL');
    await box.stop();
    box = await start(pawlBin);
  }, 600_000);

  afterAll(async () => {
    await Promise.all(children.map((child) => child.stop('SIGINT', 60_000)));
    if (!failures.seen) rmSync(root, { recursive: true });
  });

  test('every open run is ended and reopened, a few at a time', async () => {
    expect(before.open.length).toBeGreaterThan(stuck.length);
    const replacements = await soon(async () => {
      const runs = await box.histories();
      return before.open.map(({ workflowId, runId }) => {
        expect(runs.find((run) => run.runId === runId).status, workflowId).toBe('TERMINATED');
        const next = runs.find(({ activities }) => activities[0]?.input[0] === runId);
        expect(next?.activities[1]?.completed, workflowId).toBe(true);
        return next;
      });
    });
    // Each is at work from its start until it has planned, at least.
    const spans = replacements.map(({ events }) =>
      [events[0], events.filter((event) => event.activityTaskCompletedEventAttributes)[1]].map(
        ({ eventTime }) => eventTime.seconds + (eventTime.nanos ?? 0) / 1e9,
      ),
    );
    const atOnce = spans.map(([at]) => spans.filter(([from, to]) => from <= at && at < to).length);
    expect(Math.max(...atOnce)).toBeLessThanOrEqual(places);
    await shows(kymaRun('stuck-1'), 'Blocked');
  });

  test('a Kyma and a shoot that had converged get no run', async () => {
    for (const workflowId of [kymaRun('runtime-2'), 'shoot/garden-local/notes']) {
      const last = before.runs.findLast((run) => run.workflowId === workflowId);
      expect((await box.describe(workflowId)).runId, workflowId).toBe(last.runId);
      expect(JSON.parse(await box.pawl('status', workflowId, '-o', 'json')).state).toBe('Succeeded');
    }
  });

  test('a hold stands, with a parked run', async () => {
    await shows(kymaRun('held'), 'Held');
    expect(holdOf(await get(kymaId('held')))).toEqual(before.hold);
    const status = JSON.parse(await box.pawl('status', kymaRun('held'), '-o', 'json'));
    expect(status).toMatchObject({
      state: 'Held',
      cancelled: { reason: 'for the night' },
      run: { status: 'RUNNING' },
    });
  });

  test('a cancel and a retry that were sent during the upgrade are carried out', async () => {
    await soon(async () => expect(holdOf(await get(kymaId('to-cancel')))).toBeDefined());
    await shows(kymaRun('to-cancel'), 'Held');
    await shows(kymaRun('to-retry'), 'Blocked');
    expect(holdOf(await get(kymaId('to-retry')))).toBeUndefined();
  });

  test('past runs are still listed', async () => {
    for (const workflowId of [kymaRun('runtime-2'), kymaRun('held'), rolloutRun]) {
      const listed = JSON.parse(await box.pawl('history', workflowId, '-o', 'json'));
      const earlier = before.runs.filter((run) => run.workflowId === workflowId);
      expect(earlier).not.toEqual([]);
      expect(listed.map(({ runId }) => runId)).toEqual(
        expect.arrayContaining(earlier.map(({ runId }) => runId)),
      );
      expect(listed.at(-1).trigger).toBeDefined();
    }
  });

  test("Pawl's own CRDs are up to date", async () => {
    expect(await box.kubectl('get', 'crds', '-o', 'json')).not.toContain('"out of date"');
    const outcomes = (await installCrds(box.controlPlane)).map(({ outcome }) => outcome);
    expect(new Set(outcomes)).toEqual(new Set(['already served']));
  });

  test("a shoot's creation carries on, and the other shoot has its data", async () => {
    await annotate(shootId('slow'), { [shootFaults.slow]: null });
    await converges(shootId('slow'));
    expect((await get(shootId('slow'))).status.lastOperation).toMatchObject({
      type: 'Create',
      state: 'Succeeded',
    });
    await soon(async () => expect((await (await inShoot()).get(note)).data).toEqual(note.data));
  });

  test('Pawl restarts no pod but that of etcd, even once every object has been swept and planned again', async () => {
    // The controllers replace the pods that the release's stand-in made up.
    const pods = await soon(async () => {
      const found = await settled(kinds.Pod);
      for (const key of Object.keys(before.workloads))
        expect(Object.keys(found).join()).toContain(key.replace(/ \w+ /, ' Pod '));
      return found;
    });
    expect(await sweepNow({ temporal: { client: box.temporal } })).toMatchObject({ failedBatches: 0 });
    await annotate(shootId('notes'), { 'gardener.cloud/operation': 'reconcile' });
    await Promise.all(
      [kymaRun('runtime-2'), 'provider/provider-demo', 'shoot/garden-local/notes'].map(async (workflowId) => {
        await box.pawl('retry', workflowId);
        await soon(async () =>
          expect((await box.describe(workflowId)).status.name, workflowId).toBe('COMPLETED'),
        );
      }),
    );
    expect(Object.keys(pods).join()).toMatch(
      /Pod crossplane-system\/provider-demo.*2 Pod kyma-system\/template-operator/,
    );
    expect(await workloads()).toEqual(before.workloads);
    expect(await settled(kinds.Pod)).toEqual(pods);
  });

  test('the shoot of the release has a snapshot, and its etcd may no longer start empty', async () => {
    await soon(async () =>
      expect((await get(shootId('notes'))).status.backup.snapshots.length).toBeGreaterThan(0),
    );
    const { data } = await get(idOf(kinds.ConfigMap, 'etcd-main-bootstrap', 'shoot--local--notes'));
    expect(data).toEqual({ 'initial-cluster-state': 'existing' });
    await soon(async () => expect((await (await inShoot()).get(note)).data).toEqual(note.data));
  });

  test('the rollout is still halted, and a fix goes through', async () => {
    await shows(rolloutRun, 'Blocked');
    expect((await get(recordIdOf(track))).status.state).toBe('Halted');
    await runsOn('runtime-1', '1.2.0');
    await runsOn('runtime-2', '1.0.0', 'Ready');
    await releaseModule(box.controlPlane, { name: track.module, version: '1.2.1' });
    for (const name of ['runtime-1', 'runtime-2']) await runsOn(name, '1.2.1', 'Ready');
  });
});
