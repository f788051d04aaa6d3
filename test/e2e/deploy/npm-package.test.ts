// Pawl as npm installs it for somebody else. The tests run in order, on one sandbox.
import { existsSync } from 'node:fs';
import { cp, mkdir, mkdtemp, readdir, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { ambientAccess } from '../../../src/lib/kube/access.js';
import { connect } from '../../../src/lib/kube/client.js';
import { startChild, type Child } from '../../../src/sandbox/host/child.js';
import { releaseModule } from '../../../src/sandbox/modules/catalog.js';
import { isolatedEnv } from '../../../src/sandbox/pawl-process.js';
import { eventually, run } from '../../support/index.js';
import { succeeding } from './support.js';

const checkout = fileURLToPath(new URL('../../../', import.meta.url));
const children: Child[] = [];
let dir: string;
let sandbox: Child;
let addresses;

const at = (...path) => join(dir, ...path);
const inPackage = (project, ...path) => at(project, 'node_modules', 'pawl', ...path);
const binOf = (project) => at(project, 'node_modules', '.bin', 'pawl');
const readJson = async (path) => JSON.parse(await readFile(path, 'utf8'));
const succeed = (cwd, command, ...args) => succeeding(run(command, args, { cwd }));

async function install(project, spec) {
  await mkdir(at(project), { recursive: true });
  await writeFile(at(project, 'package.json'), '{}');
  await succeed(at(project), 'npm', 'install', '--prefer-offline', '--no-audit', '--no-fund', spec);
}

/** A repository of the files as they are now, committed or not. Unlike the checkout, it can be deleted. */
async function snapshot(repository) {
  const listed = await succeed(checkout, 'git', 'ls-files', '-z', '-co', '--exclude-standard');
  for (const file of listed.split('\0').filter((each) => each && existsSync(join(checkout, each))))
    await cp(join(checkout, file), join(repository, file));
  const git = (...args) => succeed(repository, 'git', '-c', 'user.name=test', '-c', 'user.email=', ...args);
  await git('init', '--quiet');
  await git('add', '--all');
  await git('commit', '--quiet', '--no-gpg-sign', '--no-verify', '--message=Snapshot');
}

function start(project, args, env = {}) {
  const folders = process.env.PATH.split(delimiter).filter((folder) => !folder.startsWith(checkout));
  const PATH = [dirname(process.execPath), ...folders].join(delimiter);
  const child = startChild({
    ...{ command: binOf(project), args, cwd: at(project), logFile: at(`${project}.log`) },
    env: { ...isolatedEnv(), NODE_PATH: undefined, PATH, ...env },
  });
  children.push(child);
  return child;
}

beforeAll(async () => {
  dir = await mkdtemp(join(tmpdir(), 'pawl-test-'));
  await snapshot(at('repository'));
  await install('cloned', `git+file://${at('repository')}`);
  await rm(at('repository'), { recursive: true });
  const options = ['--dir', at('sandbox'), '--runtimes=0', '--simulated=1', '--free-ports'];
  sandbox = start('cloned', ['sandbox', ...options]);

  // Hard links spare unpacking the same dependencies again.
  await mkdir(at('packed'));
  await succeed(dir, 'cp', '-al', at('cloned', 'node_modules'), at('packed'));
  for (const own of ['pawl', '.bin/pawl', '.package-lock.json'])
    await rm(at('packed', 'node_modules', own), { recursive: true });
  const packed = await succeed(checkout, 'npm', 'pack', '--silent', '--pack-destination', dir);
  await install('packed', at(packed.split('\n').at(-1)));
});

afterAll(async () => {
  for (const child of children.reverse()) await child.stop();
  await rm(dir, { recursive: true, force: true });
});

async function filesOf(project) {
  const entries = await readdir(inPackage(project), { recursive: true, withFileTypes: true });
  const files = {};
  for (const { parentPath, name } of entries.filter((entry) => entry.isFile())) {
    const path = join(parentPath, name);
    files[path.slice(inPackage(project).length + 1)] = await readFile(path, 'utf8');
  }
  return files;
}

test('both ways install the same files, built, and no development dependency', async () => {
  // A bundle's source map names the folder that it was built in.
  const { 'dist/workflow-bundle.js': bundle, ...packed } = await filesOf('packed');
  const { 'dist/workflow-bundle.js': clonedBundle, ...cloned } = await filesOf('cloned');
  expect([bundle, clonedBundle].map((code) => code?.includes('__TEMPORAL__'))).toEqual([true, true]);
  expect(Object.keys(cloned).sort()).toEqual(Object.keys(packed).sort());
  expect(Object.keys(packed).filter((file) => packed[file] !== cloned[file])).toEqual([]);
  expect(Object.keys(packed).filter((file) => packed[file].includes(checkout))).toEqual([]);
  for (const name of ['typescript', 'vitest', 'eslint'])
    for (const project of ['packed', 'cloned'])
      expect(existsSync(at(project, 'node_modules', name)), name).toBe(false);
});

test('the SDK is pinned to the version that built the bundle, since a worker refuses any other', async () => {
  const { dependencies } = await readJson(inPackage('packed', 'package.json'));
  const { version } = await readJson(join(checkout, 'node_modules/@temporalio/worker/package.json'));
  for (const name of ['worker', 'workflow', 'activity', 'client', 'common', 'proto'])
    expect(dependencies[`@temporalio/${name}`], name).toBe(version);
});

const says = (child, text) => child.waitUntil(async () => text.test(child.logs()), { ms: 120_000 });

test('pawl sandbox, installed from git, brings a Kyma to Ready', async () => {
  await says(sandbox, /simulated-1 is Ready: .*greeter/);
  addresses = await readJson(at('sandbox', 'sandbox.json'));
  const dashboard = /Dashboard +(\S+)/.exec(sandbox.logs())[1];
  for (const file of ['', 'main.js', 'style.css'])
    expect((await fetch(`${dashboard}/${file}`)).ok).toBe(true);
});

test("pawl run, installed from the tarball, upgrades a module while the sandbox's own is frozen", async () => {
  const pawl = (...args) => succeed(dir, at('sandbox', 'tools', 'pawl'), ...args);
  const temporal = (...args) => succeed(dir, at('sandbox', 'tools', 'temporal'), ...args, '-o', 'json');
  const frozen = Number(/Pawl is running as process (\d+)/.exec(sandbox.logs())[1]);
  // A run that a late signal starts would stay on the frozen process's queue, so this freezes it first.
  await eventually(
    async () => {
      process.kill(frozen, 'SIGSTOP');
      const latest = await temporal('workflow', 'describe', '-w', 'kyma/kcp-system/simulated-1');
      const { closeTime } = JSON.parse(latest).workflowExecutionInfo;
      if (!closeTime) process.kill(frozen, 'SIGCONT');
      expect(closeTime).toBeTruthy();
    },
    { intervalMs: 1000 },
  );

  const flags = [
    // The frozen process still has polls open on the usual queue.
    ...['--task-queue=packed', '--leader-elect=false', '--enable-kcp-watcher=false'],
    ...['--metrics-bind-address=0', '--health-probe-bind-address=0', '--enable-webhook-wiring=false'],
    ...[`--oci-registry-host=${addresses.registry}`, '--module-upgrade-rollout-max-delay=0'],
  ];
  const controlPlane = connect(ambientAccess(addresses.controlPlane));
  await releaseModule(controlPlane, { name: 'template-operator', version: '1.1.0' });
  await controlPlane.close();
  const packed = start('packed', ['run', ...flags], {
    KUBECONFIG: addresses.controlPlane,
    TEMPORAL_ADDRESS: addresses.temporalAddress,
    TEMPORAL_CONFIG_FILE: at('absent.toml'),
  });
  await says(packed, /"polling for work"/);
  await says(sandbox, /simulated-1 is Ready: .*template-operator 1\.1\.0/);
  expect(await pawl('status', 'kyma/kcp-system/simulated-1')).toContain('Ready');
  expect(await packed.stop()).toMatchObject({ code: 0 });
  expect(await sandbox.stop('SIGINT', 30_000)).toMatchObject({ code: 0 });
});
