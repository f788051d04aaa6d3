import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, test } from 'vitest';
import { startChild, tailOf } from '../../../src/sandbox/host/child.js';
import { close, tryListen } from '../../../src/sandbox/host/listen.js';
import { isolatedEnv, pawlBin } from '../../../src/sandbox/pawl-process.js';
import { failures } from '../../support/failures.js';
import { eventually, pawl, run } from '../../support/index.js';
import { descendantsOf, isAlive } from '../../support/processes.js';

const root = mkdtempSync(join(tmpdir(), 'pawl-test-'));
// Printed commands must survive a path like this one.
const dir = join(root, "on call's sandbox");
const addressFile = join(dir, 'sandbox.json');
const started = [];

function launch(folder, runtimes = '2') {
  const sandbox = startChild({
    command: process.execPath,
    args: [pawlBin, 'sandbox', '--dir', folder, '--runtimes', runtimes, '--free-ports'],
    // As in a shell that has followed the README.
    env: { ...isolatedEnv(), PATH: `${join(dir, 'tools')}:${process.env.PATH}` },
    logFile: join(root, `output-${started.length}.log`),
  });
  started.push(sandbox);
  return sandbox;
}

async function launchDemo() {
  const sandbox = launch(dir);
  await sandbox.waitUntil(async () => existsSync(addressFile));
  return { sandbox, addresses: JSON.parse(readFileSync(addressFile, 'utf8')) };
}

failures.explainers.add(() => `Kept in ${root}\n${tailOf(started.at(-1)?.logs() ?? '')}`);
afterAll(async () => {
  await Promise.all(started.map((each) => each.stop()));
  if (!failures.seen) rmSync(root, { recursive: true });
});

const kubectl = (...args) =>
  run(join(dir, 'tools', 'kubectl'), ['--cache-dir', join(root, 'cache'), ...args]);

async function expectReady(name, versions) {
  await eventually(
    async () => {
      const { status } = JSON.parse(
        (await kubectl('-n', 'kcp-system', 'get', 'kyma', name, '-ojson')).stdout,
      );
      expect(status?.state).toBe('Ready');
      expect(Object.fromEntries(status.modules.map(({ name, version }) => [name, version]))).toEqual(
        versions,
      );
    },
    { intervalMs: 700 },
  );
}

describe('pawl sandbox', () => {
  const initial = { 'template-operator': '1.0.0', greeter: '0.3.0' };
  let first;

  test('brings both runtimes to Ready, and says where everything is', async () => {
    first = await launchDemo();
    expect(first.addresses).toEqual({
      temporalAddress: expect.stringMatching(/^127\.0\.0\.1:\d+$/),
      temporalUi: expect.stringMatching(/^http:\/\/127\.0\.0\.1:\d+$/),
      registry: expect.stringMatching(/^http:\/\/127\.0\.0\.1:\d+$/),
      controlPlane: join(dir, 'control-plane.kubeconfig'),
      runtimes: {
        'runtime-1': join(dir, 'runtime-1.kubeconfig'),
        'runtime-2': join(dir, 'runtime-2.kubeconfig'),
      },
    });
    expect(first.sandbox.logs()).toContain(first.addresses.temporalUi);
    await expectReady('runtime-1', initial);
    await expectReady('runtime-2', initial);

    await eventually(async () => {
      const runs = await fetch(`${first.addresses.temporalUi}/api/v1/namespaces/default/workflows`);
      expect(await runs.text()).toContain('kyma/kcp-system/runtime-2');
      const fleet = await fetch(`${/Dashboard +(\S+)/.exec(first.sandbox.logs())[1]}/fleet.json`);
      expect(await fleet.text()).toContain(`${first.addresses.temporalUi}/namespaces/default/workflows/kyma`);
    });
  });

  test('refuses a second sandbox in the same folder, and leaves the first alone', async () => {
    const { code, stderr } = await pawl(['sandbox', '--dir', dir, '--free-ports']);
    expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining('already running') });
    expect(existsSync(addressFile)).toBe(true);
  });

  test('prints three commands that work as pasted', async () => {
    const output = first.sandbox.logs();
    const commands = [...output.matchAll(/^ {2}\d\. .*\n((?: {5}.*\n)+)/gm)].map(([, command]) => command);
    expect(commands).toHaveLength(3);
    for (const command of commands) {
      const result = await run('/bin/sh', ['-c', command], { env: { HOME: root }, cwd: root });
      expect(result, command).toMatchObject({ code: 0 });
    }
    await expectReady('runtime-2', { ...initial, 'template-operator': '1.1.0' });
    await expectReady('runtime-1', { ...initial, 'audit-log': '1.4.2' });
  });

  test('starts Pawl again when it is killed', async () => {
    const pids = () => [...first.sandbox.logs().matchAll(/as process (\d+)/g)].map(([, pid]) => Number(pid));
    process.kill(pids()[0], 'SIGKILL');
    await eventually(() => expect(pids().map(isAlive)).toEqual([false, true]));
  });

  test('stops every process on Ctrl-C', async () => {
    await kubectl('-n', 'kcp-system', 'delete', 'moduletemplate', 'template-operator-2.0.0');
    const children = descendantsOf(first.sandbox.pid);
    expect(children.length).toBeGreaterThanOrEqual(9);
    first.sandbox.signal('SIGINT');
    expect(await first.sandbox.stop('SIGINT', 60_000)).toEqual({ code: 0, signal: null });
    expect(children.filter(isAlive)).toEqual([]);
    expect(existsSync(addressFile)).toBe(false);
  });

  test('names a port that was taken meanwhile, and leaves nothing running', async () => {
    const port = Number(new URL(first.addresses.temporalUi).port);
    const squatter = await tryListen({ host: '127.0.0.1', port });
    const { code, stderr } = await pawl(['sandbox', '--dir', dir, '--free-ports']);
    await close(squatter);
    expect({ code, stderr }).toEqual({
      code: 1,
      stderr: expect.stringContaining(`port ${port}, needed for`),
    });
  });

  test("resumes at the same addresses, with the user's changes and runs, and mends tools that call themselves", async () => {
    for (const tool of ['kubectl', 'temporal'].map((name) => join(dir, 'tools', name)))
      writeFileSync(tool, readFileSync(tool, 'utf8').replace(/^exec \S+/m, `exec ${tool}`));
    const { sandbox, addresses } = await launchDemo();
    expect(addresses).toEqual(first.addresses);
    await expectReady('runtime-2', { ...initial, 'template-operator': '1.1.0' });
    const templates = await kubectl('-n', 'kcp-system', 'get', 'moduletemplates', '-oname');
    expect(templates.stdout).toContain('template-operator-1.1.0');
    expect(templates.stdout).not.toContain('template-operator-2.0.0');
    const runs = await run(join(dir, 'tools', 'temporal'), ['workflow', 'list'], { env: { HOME: root } });
    expect(runs.stdout).toContain('kyma/kcp-system/runtime-1');

    const children = descendantsOf(sandbox.pid);
    await sandbox.stop('SIGKILL');
    await eventually(() => expect(children.filter(isAlive)).toEqual([]));
  });

  test('stops cleanly when it is interrupted while starting', async () => {
    const sandbox = launch(join(root, 'interrupted'), '0');
    await sandbox.waitUntil(async () => descendantsOf(sandbox.pid).length >= 4);
    const children = descendantsOf(sandbox.pid);
    expect(await sandbox.stop('SIGTERM', 60_000)).toEqual({ code: 0, signal: null });
    expect(children.filter(isAlive)).toEqual([]);
  });

  test.each([
    { args: ['--runtimes', 'two'], says: 'whole number' },
    { args: ['--dir', ''], says: 'Give a folder' },
    { args: ['--', '--no-such-flag'], says: 'no-such-flag' },
  ])('refuses $args before it starts anything', async ({ args, says }) => {
    const { code, stderr } = await pawl(['sandbox', '--free-ports', ...args], { cwd: root });
    expect({ code, stderr }).toEqual({ code: 2, stderr: expect.stringContaining(says) });
    expect(existsSync(join(root, '.pawl'))).toBe(false);
  });
});
