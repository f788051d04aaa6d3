// Thirty clusters: two real canaries and the rest simulated. The tests run in order.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { dump } from 'js-yaml';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { idOf, kinds, secretData } from '../../../src/lib/kube/objects.js';
import { diffOf } from '../../../src/operations/rollout/rules/preview/diff.js';
import { startWorld, type PawlProcess, type World } from '../../support/index.js';
import { asUser } from '../../support/kyma.js';
import {
  allConverged,
  canaryLabel,
  canaryWave,
  flags as commonFlags,
  namespace,
  patiently,
  policyOf,
  replanned,
  rolloutIn,
} from './support.js';

vi.setConfig({ testTimeout: 300_000, hookTimeout: 300_000 });

const name = 'billing';
const maxConcurrent = 8;
// A release then causes no run by itself, so the tests say which clusters try the gate, and when.
const flags = { ...commonFlags, 'module-upgrade-rollout-max-delay': '500h' };
const canaries = ['canary-1', 'canary-2'];
let world: World;
let worker: PawlProcess;
let rollout;
let everyone: string[];
let fixedFile: string;
let before;
let planned;

const inRuntime = (kind, objectName, more) => ({ ...idOf(kind, objectName, 'kyma-system'), ...more });
const login = (password) => inRuntime(kinds.Secret, 'login', { stringData: { user: 'ada', password } });
const [dropped, added] = ['dropped', 'added'].map((each) => inRuntime(kinds.ConfigMap, each));
const contentWith =
  (...more) =>
  ({ objects }) => [...objects, ...more];
const later = contentWith(login('second-password'), added);

async function plan(...args) {
  const result = await world.pawl(['plan', ...args]);
  expect(result).toMatchObject({ code: 0 });
  return args.includes('json') ? JSON.parse(result.stdout) : result.stdout;
}

/** The fixed version is in the registry and in a file, as an editor on Windows saves it, but not in the catalog. */
async function publishVersions() {
  const { sample } = await world.addModule({ name, objects: contentWith(login('first-password'), dropped) });
  await world.addModule({ name, version: '1.1.0', imageTag: '1.1.0-broken', objects: later, channel: [] });
  const { template, componentName } = await world.addModule({
    name,
    version: '1.1.1',
    objects: later,
    channel: [],
  });
  await world.controlPlane.client.delete(template);
  const channels = [{ channel: 'regular', version: '1.1.1' }];
  const entries = [
    { ...idOf(template, template.metadata.name, namespace), spec: template.spec },
    {
      ...idOf(kymaKinds.ModuleReleaseMeta, name, namespace),
      spec: { moduleName: name, ocmComponentName: componentName, channels },
    },
  ];
  fixedFile = join(world.dir, 'fixed.yaml');
  await writeFile(
    fixedFile,
    `\ufeff${entries.map((each) => dump(each)).join('---\n')}---\n`.replaceAll('\n', '\r\n'),
  );
  return [...sample.objects, login(''), dropped, added];
}

let objectIds;
const revisionCounter = 'deployment.kubernetes.io/revision';
const objectsOn = ({ client }) => Promise.all(objectIds.map((id) => client.get(id)));

beforeAll(async () => {
  world = await startWorld({ runtimes: 2, simulated: 28 });
  everyone = [...canaries, ...world.simulated.map((runtime) => runtime.name)];
  rollout = rolloutIn(world, name);
  objectIds = await publishVersions();
  for (const [index, runtime] of [...world.runtimes, ...world.simulated].entries()) {
    const labels = index < canaries.length ? canaryLabel : {};
    await world.addKyma(everyone[index], runtime, { modules: [name], labels });
  }
  const waves = [
    { ...canaryWave, soak: '2s' },
    { name: 'quarter', percent: 25, approval: 'manual' },
    { name: 'all', percent: 100 },
  ];
  [worker] = await Promise.all([
    world.startPawl({ command: 'worker', flags }),
    world.startPawl({ command: 'starter', flags }),
  ]);
  await rollout.runs('1.0.0', everyone);
  await world.controlPlane.client.apply(policyOf({ waves, maxConcurrent, maxFailures: 0 }), asUser);
});
afterAll(() => world?.stop());

test('a plan names the clusters, waves and objects of a release, and writes nothing', async () => {
  await rollout.becomes({ state: 'Succeeded', lastGood: '1.0.0' });
  await allConverged(world);
  await world.temporal.client.workflow.getHandle(rollout.workflowId).result();
  const real = [world.controlPlane, ...world.runtimes];
  const writes = async () => (await Promise.all(real.map((cluster) => cluster.writes()))).flat();
  const since = new Date();
  before = await Promise.all(world.runtimes.map(objectsOn));

  const [json, text] = await Promise.all([
    plan(`${name}@1.1.0`, '--sample=2', '-o', 'json'),
    plan('-f', fixedFile),
  ]);
  planned = json;
  expect(planned.affected.map(({ wave }) => wave).join()).toMatch(/^(canary,){2}(quarter,){6}(all,?){22}$/);
  expect(text).toMatch(/canary +upgrade 1\.0\.0 to 1\.1\.1 +2 +canary-\d, canary-\d/);
  expect(text).toMatch(/\+ +image: stand-in.invalid\/billing:1\.1\.1\n/);
  expect(text).toMatch(/\+ +password: '\*\*\* \(after\)'\n +user: '\*\*\*'\n/);
  expect(text).toContain('+ created ConfigMap kyma-system/added\n    - pruned ConfigMap kyma-system/dropped');
  const passwords = { first: 'first-password', second: 'second-password' };
  for (const secret of Object.values({
    ...passwords,
    ...secretData({ a: passwords.first, b: passwords.second }),
  }))
    expect(text + JSON.stringify(planned)).not.toContain(secret);

  // The rollout's own workflow may still be answering the signal for its new record.
  const isOwnRecord = ({ resource, userAgent }) =>
    resource === 'rollouts' && userAgent.includes(rollout.workflowId);
  const written = (await writes()).filter((write) => write.at >= since && !isOwnRecord(write));
  expect(written.map(({ resource }) => resource)).toEqual(
    expect.arrayContaining(['moduletemplates', 'deployments']),
  );
  expect(written.filter(({ dryRun }) => !dryRun)).toEqual([]);
  expect(await Promise.all(world.runtimes.map(objectsOn))).toEqual(before);
});

test('a broken version reaches only the canaries, and the rollout halts and names them', async () => {
  await world.releaseModule({ name, version: '1.1.0' });

  const status = await rollout.becomes({ state: 'Halted', target: '1.1.0', lastGood: '1.0.0' });
  expect(status.failed[0]).toMatchObject({
    cluster: expect.stringMatching(/^kcp-system\/canary-/),
    reason: 'ModuleUnhealthy',
  });
  await rollout.shows({ state: 'Blocked', errorClass: 'RolloutHalted', step: '1.1.0: wave canary' });
  const [fleet, detail] = await Promise.all([world.pawl(['status']), world.pawl(['rollout', 'status'])]);
  expect(fleet.stdout).toMatch(/rollout\/kcp-system\/billing\/regular +Blocked +Halted .*RolloutHalted/);
  expect(detail.stdout).toMatch(/canary-\d +ModuleUnhealthy +Deployment .*: ImagePullBackOff, image/);
  await replanned(world, everyone.slice(canaries.length));
  expect(canaries).toEqual(expect.arrayContaining(rollout.everGot('1.1.0')));
});

test('the upgrade did to a canary exactly what the plan had said', async () => {
  const canary = (await rollout.status()).failed[0].cluster;
  const index = canaries.indexOf(canary.split('/')[1]);
  const done = await patiently(async () => {
    const after = await objectsOn(world.runtimes[index]);
    expect(after.at(-2)).toBeUndefined();
    return after.flatMap((now, position) => {
      const was = before[index][position];
      // The Deployment controller counts revisions after the write, which no dry run can show.
      const counted = was?.metadata.annotations?.[revisionCounter];
      if (now && counted) now.metadata.annotations[revisionCounter] = counted;
      const diff = was && now && diffOf(was, now);
      const change = !was ? 'created' : !now ? 'pruned' : diff && 'changed';
      return change ? `${change} ${objectIds[position].metadata.name}\n${diff ?? ''}` : [];
    });
  });
  const [{ objects }] = planned.dryRuns.find(({ cluster }) => cluster === `kyma/${canary}`).changes;
  expect(objects.map(({ change, name, diff }) => `${change} ${name}\n${diff ?? ''}`).sort()).toEqual(
    done.sort(),
  );
  expect(done).toHaveLength(5);
});

test("one cluster's plan shows its repairs, and the version that the gate holds back", async () => {
  const [runtime] = world.simulated.slice(-1);
  await runtime.client.delete(dropped);
  const text = await plan(`kyma/${namespace}/${runtime.name}`);
  expect(text).toContain('billing: repair 1.0.0 (1.1.0 is held back by its rollout)\n');
  expect(text.match(/^ +[-+~!?] .*/gm)).toEqual(['    + created ConfigMap kyma-system/dropped']);
});

test('a fixed version reaches all, across a killed worker and a cluster that is offline', async () => {
  const apply = ['apply', '--server-side', '--force-conflicts', '-f', fixedFile];
  expect(await world.kubectl(world.controlPlane, apply)).toMatchObject({ code: 0 });
  await rollout.becomes({ target: '1.1.1', rejected: ['1.1.0'], wave: 'quarter', awaiting: 'Approval' });
  await replanned(world, everyone.slice(-2));
  expect(rollout.everGot('1.1.1')).toEqual(canaries);

  const offline = world.simulated[0];
  await offline.stop();
  rollout.seen.mostUpdating = 0;
  expect(await world.pawl(['rollout', 'approve', name])).toMatchObject({ code: 0 });
  await patiently(() => expect(rollout.everGot('1.1.1').length).toBeGreaterThan(canaries.length));
  await worker.stop('SIGKILL');
  expect(rollout.everGot('1.1.1').length).toBeLessThan(everyone.length - 1);
  worker = await world.startPawl({ command: 'worker', flags });

  await rollout.becomes({
    state: 'Succeeded',
    lastGood: '1.1.1',
    progress: '29/30',
    failed: [],
    deferred: [{ cluster: `kcp-system/${offline.name}`, reason: 'Unreachable' }],
    waves: [{ total: 2 }, { total: 6 }, { total: 22 }],
  });
  expect(rollout.seen.mostUpdating).toBeLessThanOrEqual(maxConcurrent);

  await offline.start();
  await rollout.runs('1.1.1', everyone);
  await rollout.becomes({ state: 'Succeeded', progress: '30/30', deferred: [] });
  await rollout.shows({ state: 'Succeeded' });
  expect(canaries).toEqual(expect.arrayContaining(rollout.everGot('1.1.0')));
});

test("the rollout's history grows with its rounds, and holds no list of clusters", async () => {
  const runs = await world.histories(rollout.workflowId);
  const rounds = runs
    .flatMap(({ activities }) => activities)
    .filter((each) => each.name === 'advanceRollout');
  expect(rounds.length).toBeGreaterThan(0);
  for (const { text } of runs) expect(text).not.toMatch(/simulated-([2-9]|1\d)/);
});
