// What Pawl says of a policy, and of a rollback, before either changes anything.
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { policiesCheck } from '../../../src/cli/doctor/policies.js';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { idOf } from '../../../src/lib/kube/objects.js';
import { parseFlags } from '../../../src/process/flags/index.js';
import { runCommand } from '../../support/in-process-cli.js';
import { type PawlProcess, startWorld, type World } from '../../support/index.js';
import { asUser, kymaIn } from '../../support/kyma.js';
import {
  allConverged,
  canaryLabel,
  canaryWave,
  flags,
  namespace,
  patiently,
  policyOf,
  rolloutIn,
} from './support.js';

const name = 'billing';
const rest = { name: 'rest', percent: 100 };
const waves = [canaryWave, { ...rest, approval: 'manual' }];
const unknown = "RolloutPolicy default names ledgr, which is no module of kcp-system's catalog";
let world: World;
let pawl: PawlProcess;
let rollout;

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, simulated: 2 });
  rollout = rolloutIn(world, name);
  await world.addModule({ name });
  await world.controlPlane.client.apply(policyOf({ modules: [name, 'ledgr'], waves }), asUser);
  await world.addKyma('canary', world.simulated[0], { modules: [name], labels: canaryLabel });
  await world.addKyma('other', world.simulated[1], { modules: [name] });
  pawl = await world.startPawl({ flags });
  await rollout.runs('1.0.0', ['canary', 'other']);
  await allConverged(world);
});
afterAll(() => world?.stop());

const run = (...args) => runCommand(world, args);

async function plan(objects, ...args) {
  const file = join(world.dir, 'proposed.yaml');
  await writeFile(file, objects.map((object) => JSON.stringify(object)).join('\n---\n'));
  return run('plan', '-f', file, ...args);
}

test('with nothing to go back to, a dry run is refused as the order is', async () => {
  const dry = await run('rollout', 'rollback', name, '--dry-run');
  expect(dry.failure).toContain('there is no earlier version to go back to');
  expect(await run('rollout', 'rollback', name)).toEqual(dry);
});

test("an edit of a template is a release only if it changes the template's content", async () => {
  const { template } = await world.addModule({ name });
  const edited = (more) => ({
    ...template,
    metadata: { name: template.metadata.name, namespace, labels: template.metadata.labels },
    spec: { ...template.spec, ...more },
  });
  const info = { repository: 'https://example.com', documentation: 'https://example.com/docs' };
  expect((await plan([edited({ info })])).stdout).toMatch(
    /changes nothing that runtimes get.*No cluster would change/s,
  );
  const data = { ...template.spec.data, spec: { edited: true } };
  expect((await plan([edited({ data })], '--sample=0')).stdout).toMatch(
    /it is revision 1\.0\.0@\w{8}.*canary +update 1\.0\.0 +1 +canary/s,
  );
});

test('a name that is no module is flagged once, however often the starter looks', async () => {
  const added = {
    apiVersion: 'v1',
    kind: 'ConfigMap',
    metadata: { name: 'added', namespace: 'kyma-system' },
  };
  await world.addModule({ name, version: '1.1.0', objects: ({ objects }) => [...objects, added] });
  await rollout.becomes({ target: '1.1.0', awaiting: 'Approval' });

  await patiently(async () => {
    const events = await world.controlPlane.client.list(
      { apiVersion: 'events.k8s.io/v1', kind: 'Event' },
      { namespace },
    );
    const warnings = events.filter(({ reason }) => reason === 'UnknownModule');
    expect(warnings).toMatchObject([
      { type: 'Warning', note: unknown, regarding: { kind: 'RolloutPolicy' } },
    ]);
  });
  const patient = { flags: parseFlags([]), controlPlane: async () => world.controlPlane.client };
  expect(await policiesCheck(patient).run()).toMatchObject({ status: 'warning', detail: unknown });
  expect(pawl.logs().split(unknown)).toHaveLength(2);
  expect((await run('rollout', 'status')).stdout).toMatch(
    new RegExp(`Under RolloutPolicy default.*${unknown}`, 's'),
  );
});

test('a plan says whom a policy would let through, a dry run who would go back, and neither writes', async () => {
  await allConverged(world);
  await pawl.stop('SIGKILL');
  await world.addModule({ name, version: '1.2.0', channel: [] });
  const since = new Date();

  expect(await plan([policyOf({ modules: [name, 'ledgr'], waves })])).toMatchObject({
    stdout: expect.stringMatching(/names ledgr.*stays under.*1 cluster behind.*AwaitingApproval/s),
    failure: undefined,
  });
  const { rollouts } = JSON.parse(
    (await plan([policyOf({ waves: [canaryWave, rest] })], '-o', 'json')).stdout,
  );
  expect(rollouts).toMatchObject([
    {
      module: name,
      admitted: [{ cluster: `kyma/${namespace}/other`, wave: 'rest', from: '1.0.0', to: '1.1.0' }],
    },
  ]);
  const rival = { ...policyOf({ modules: [name], waves }), metadata: { name: 'rival', namespace } };
  expect(await plan([rival])).toMatchObject({
    stdout: expect.stringMatching(/default, rival overlap.*none would be let through/s),
    failure: 'these policies could not be followed',
  });
  expect((await plan([policyOf({ waves, maxConcurrent: 0 })])).failure).toContain('maxConcurrent');

  const meta = await world.controlPlane.client.get(idOf(kymaKinds.ModuleReleaseMeta, name, namespace));
  const channels = [{ channel: 'regular', version: '1.2.0' }];
  const release = { ...idOf(meta, name, namespace), spec: { ...meta.spec, channels } };
  expect((await plan([policyOf({ waves: [rest] }), release], '--sample=0')).stdout).toMatch(
    /1\.2\.0 \(Progressing, 2 clusters behind\): 2 would be let through at once/,
  );

  const { stdout, failure } = await run('rollout', 'rollback', name, '--dry-run');
  expect(failure).toBeUndefined();
  expect(stdout).toContain('would reject 1.1.0, and 1.0.0 would be last good.\n1 cluster would go back.');
  expect(stdout).toMatch(/rollback +downgrade 1\.1\.0 to 1\.0\.0 +1 +canary\n/);
  expect(stdout).toContain('- pruned ConfigMap kyma-system/added');

  const written = (await world.controlPlane.writes()).filter(({ at }) => at >= since);
  expect(written.map(({ resource }) => resource)).toContain('rolloutpolicies');
  expect(written.filter(({ dryRun }) => !dryRun)).toEqual([]);
  expect(await rollout.status()).toMatchObject({ state: 'Progressing', rejected: [] });
});

test('a plan refuses a policy that kubectl would refuse, or would put where it governs nothing', async () => {
  expect((await plan([policyOf({ module: [name], waves })])).failure).toContain(
    'unknown field "spec.module"',
  );
  const homeless = { ...policyOf({ waves }), metadata: { name: 'default' } };
  expect((await plan([homeless])).failure).toContain('names no namespace');
});

test('a version that halts in one channel does not reach a cluster that switches to an unused one', async () => {
  const shop = { name: 'shop', channel: ['regular', 'fast'] };
  const [regular, fast] = shop.channel.map((channel) => rolloutIn(world, shop.name, channel));
  const [canary, other] = ['canary', 'other'].map((each, index) =>
    kymaIn(world, each, world.simulated[index]),
  );
  await world.controlPlane.client.apply(policyOf({ waves, deadline: '10s' }), asUser);
  await world.addModule(shop);
  pawl = await world.startPawl({ flags });
  await Promise.all([canary, other].map((kyma) => kyma.enable(shop.name)));
  await Promise.all([canary, other].map((kyma) => world.pawl(['retry', kyma.workflowId])));
  await regular.runs('1.0.0', ['canary', 'other']);

  await world.addModule({ ...shop, version: '1.1.0', imageTag: '1.1.0-broken' });
  await regular.becomes({ state: 'Halted', target: '1.1.0' });
  await fast.becomes({ state: 'Aborted', target: '1.1.0', lastGood: '1.0.0' });
  await other.enable({ name: shop.name, channel: 'fast' });
  await world.pawl(['retry', other.workflowId]);
  await other.moduleBecomes(shop.name, { channel: 'fast', version: '1.0.0', state: 'Ready' });
  expect(regular.everGot('1.1.0')).toEqual(['canary']);
});
