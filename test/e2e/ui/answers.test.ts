// Who runs what, asked of the CLI, the shell and the metrics. The tests run in order.
import { afterAll, beforeAll, expect, test } from 'vitest';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { onPath } from '../../../src/sandbox/host/binaries.js';
import { nowhere } from '../../../src/sandbox/pawl-process.js';
import { runCommand } from '../../support/in-process-cli.js';
import { eventually, noSweep, type PawlProcess, startWorld, type World } from '../../support/index.js';
import { asUser, kymaIn } from '../../support/kyma.js';
import { scrape } from './monitoring.js';
import { openShell } from './shells.js';

const flags = {
  'kyma-requeue-success-interval': noSweep,
  'enable-kcp-watcher': false,
  'leader-elect': false,
};
const soon = <T>(check: () => Promise<T>) => eventually(check, { timeoutMs: 45_000, intervalMs: 300 });
const extra = idOf(kinds.ConfigMap, 'extra', 'kyma-system');

let world: World;
let pawl: PawlProcess;
let paris, texas;

const cli = (...args) => runCommand(world, args);
const json = async (...args) => JSON.parse((await cli(...args, '-o', 'json')).stdout);
const kymasOf = async (...args) => (await json('modules', ...args)).map(({ kyma }) => kyma.split('/')[2]);
const versionsOf = async (module) =>
  (await scrape(pawl)).samples
    .filter(({ name, labels }) => name === 'pawl_module_clusters' && labels.module === module)
    .map(({ labels, value }) => `${labels.version} ${labels.state} ${value}`)
    .sort();

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, simulated: 2 });
  await world.addModule({ name: 'greeter' });
  await world.addModule({ name: 'greeter', version: '1.1.0-beta', channel: 'fast' });
  await world.addModule({ name: 'billing', objects: ({ objects }) => [...objects, extra] });
  await world.addModule({ name: 'warden', mandatory: true });
  [paris, texas] = ['paris', 'texas'].map((name, index) => kymaIn(world, name, world.simulated[index]));
  await world.addKyma('paris', paris.runtime, { modules: ['greeter', 'billing'], labels: { region: 'eu' } });
  await world.addKyma('texas', texas.runtime, { modules: ['greeter'], channel: 'fast' });
  pawl = await world.startPawl({ flags });
  await soon(async () =>
    expect((await json('modules')).map(({ state }) => state)).toEqual(Array(5).fill('Ready')),
  );
  await Promise.all([paris.converges(), texas.converges()]);
});
afterAll(() => world?.stop());

test('modules sums up the fleet and finds a range, with no Temporal', async () => {
  const env = { TEMPORAL_ADDRESS: nowhere };
  expect((await world.pawl(['modules'], { env })).stdout.split('\n')).toEqual([
    'MODULE   VERSION     CLUSTERS  CHANNELS   STATES',
    'billing  1.0.0       1         regular    1 Ready',
    'greeter  1.1.0-beta  1         fast       1 Ready',
    'greeter  1.0.0       1         regular    1 Ready',
    'warden   1.0.0       2         mandatory  2 Ready',
    '',
  ]);
  const { stdout } = await world.pawl(['modules', 'greeter@<2', '-l', 'region!=eu', '-o', 'json'], { env });
  expect(JSON.parse(stdout)).toEqual([
    { kyma: texas.workflowId, module: 'greeter', channel: 'fast', version: '1.1.0-beta', state: 'Ready' },
  ]);
  expect(await kymasOf('warden', '--served-by', 'pawl', '--state', 'Succeeded')).toEqual(['paris', 'texas']);
  expect(await kymasOf('warden', '--state', 'Error,Held')).toEqual([]);
  expect((await cli('modules', 'greter@<2')).stderr).toContain(
    'None has greter at all. They have: billing, greeter',
  );
  expect(await versionsOf('warden')).toEqual(['1.0.0 Ready 2']);
});

test('a refused upgrade runs the old version, a half-done one both, and a finished one the new', async () => {
  await world.addModule({ name: 'billing', version: '2.0.0', yaml: '' });
  await soon(async () =>
    expect(await json('modules', 'billing@<2')).toMatchObject([
      { version: '1.0.0', wanted: '2.0.0', state: 'Error' },
    ]),
  );
  expect(await kymasOf('billing@2')).toEqual([]);
  await soon(async () => expect(await versionsOf('billing')).toEqual(['1.0.0 Error 1']));

  const setFinalizers = (finalizers) =>
    paris.runtime.client.patch(extra, { metadata: { finalizers } }, asUser);
  await setFinalizers(['example.com/slow']);
  await world.addModule({ name: 'billing', version: '2.0.1' });
  await soon(async () =>
    expect((await cli('modules', 'billing@<2')).stdout).toMatch(
      /2\.0\.1 +Processing +parts of 1\.0\.0 may remain/,
    ),
  );
  const billing = { object: 'rollout/kcp-system/billing/regular' };
  await soon(async () => {
    const { sum } = await scrape(pawl);
    expect(sum('pawl_rollout_info', billing)).toBe(1);
    expect(sum('pawl_rollout_info', { ...billing, version: '2.0.1', state: 'Progressing' })).toBe(1);
    expect(sum('pawl_rollout_clusters', { ...billing, state: 'updating' })).toBe(1);
  });

  await setFinalizers(null);
  await soon(async () => expect(await versionsOf('billing')).toEqual(['2.0.1 Ready 1']));
  expect(await kymasOf('billing@<2')).toEqual([]);
});

test('an unmanaged module keeps its last known version', async () => {
  await texas.enable({ name: 'greeter', managed: false });
  await cli('retry', 'texas');
  await soon(async () => expect(await texas.manifest('greeter')).toBeUndefined());
  await soon(async () =>
    expect(await json('modules', '--state', 'Unmanaged')).toMatchObject([
      { kyma: texas.workflowId, version: '1.1.0-beta' },
    ]),
  );
});

test('a short name finds a Kyma beside its Watcher, and status shows its modules, pin, hold and the freeze', async () => {
  const spec = {
    serviceInfo: { name: 'a', namespace: 'b', port: 80 },
    resourceToWatch: { group: 'c', version: 'v1', resource: 'd' },
    field: 'spec',
    gateway: { selector: { matchLabels: { e: 'f' } } },
  };
  await world.controlPlane.client.create({ ...idOf(kymaKinds.Watcher, 'paris', 'kcp-system'), spec }, asUser);
  for (const args of [
    ['history', 'paris'],
    ['pin', 'paris', 'greeter', '--reason', 'audit'],
    ['hold', 'kcp-system/paris', '--for', '7d', '--reason', 'INC-7'],
    ['freeze', '--reason', 'holidays'],
  ])
    expect((await cli(...args)).failure).toBeUndefined();

  const { stdout } = await cli('status', 'paris');
  expect(stdout).toMatch(/^Object: +kyma\/kcp-system\/paris$/m);
  expect(stdout).toMatch(/^Held by: +pawl: INC-7\nHeld until: +\d{4}-/m);
  expect(stdout).toMatch(/^Frozen: +no version changes since .*, by pawl: holidays$/m);
  expect(stdout).toMatch(/^greeter +regular +1\.0\.0 +Ready +pinned by pawl: audit\nwarden +mandatory/m);
  expect(await cli('status')).toMatchObject({
    stdout: expect.stringMatching(/paris +Held .*held for 6d more by pawl: INC-7; greeter pinned/),
    stderr: expect.stringMatching(/Frozen by pawl .*holidays/),
  });
  expect(await kymasOf('warden', '--state', 'Held')).toEqual(['paris']);
});

test('an ambiguous name lists the candidates, and does nothing', async () => {
  expect((await cli('hold', 'greeter')).failure.split('\n')).toEqual([
    '"greeter" is ambiguous, so nothing was done. Name one of these:',
    '  rollout/kcp-system/greeter/fast',
    '  rollout/kcp-system/greeter/regular',
  ]);
  expect(await json('status', '--state', 'Held')).toMatchObject([{ object: paris.workflowId }]);
  expect((await cli('status', 'pari')).failure).toContain('no object is named "pari"');
});

test.for(['bash', 'zsh', 'fish'] as const)(
  '%s completes options, files and names',
  async (name, { skip }) => {
    if (!onPath(name)) skip(`${name} is not installed`);
    const shell = await openShell(world, name);
    for (const [typed, want] of [
      ['pawl status tex', 'pawl status texas'],
      ['pawl modules bil', 'pawl modules billing'],
      ['pawl status --state=Held,Ret', 'pawl status --state=Held,Retrying'],
      ['pawl retry --reason "a b" --kubec', 'pawl retry --reason a b --kubeconfig'],
      ['pawl plan -f only-', 'pawl plan -f only-file.yaml'],
    ])
      expect(await shell.complete(typed)).toBe(want);
    shell.close();
  },
);
