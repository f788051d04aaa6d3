import { existsSync } from 'node:fs';
import { cp, mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { parseManifests } from '../../../src/lib/kube/yaml.js';
import { startChild } from '../../../src/sandbox/host/child.js';
import { isolatedEnv, pawlBin } from '../../../src/sandbox/pawl-process.js';
import { eventually, run } from '../../support/index.js';

test("the how-to's commands release a module in the sandbox, and then a second version", async () => {
  const cwd = await mkdtemp(join(tmpdir(), 'pawl-test-'));
  const dir = join(cwd, '.pawl/sandbox');
  await cp('examples', join(cwd, 'examples'), { recursive: true });
  const sandbox = startChild({
    command: process.execPath,
    args: [pawlBin, 'sandbox', '--dir', dir, '--runtimes', '1', '--free-ports'],
    env: isolatedEnv(),
    logFile: join(cwd, 'sandbox.log'),
  });
  onTestFinished(() => sandbox.stop().then(() => rm(cwd, { recursive: true })));
  await sandbox.waitUntil(async () => existsSync(join(dir, 'sandbox.json')));

  const page = await readFile('docs/how-to/publish-a-module.md', 'utf8');
  const script = [...page.matchAll(/^```sh\n(.*?)^```/gms)].map(([, commands]) => commands).join('');
  const shell = (commands) => run('bash', ['-exo', 'pipefail', '-c', commands], { cwd, env: { HOME: cwd } });
  const { code, stdout, stderr } = await shell(script);
  expect(code, stdout + stderr).toBe(0);
  expect(stdout).toMatch(/upgrade 1\.0\.0 to 1\.1\.0/);
  expect(stdout).toMatch(/\+ +image: stand-in\.invalid\/hello:1\.1\.0/);

  const get = async (cluster, what) => {
    const kubectl = `${dir}/tools/kubectl --kubeconfig ${dir}/${cluster}.kubeconfig`;
    return JSON.parse((await shell(`${kubectl} get ${what} -o json`)).stdout);
  };
  const [template] = parseManifests(await readFile('examples/module/catalog.yaml', 'utf8'));
  expect(await get('control-plane', '-n kcp-system mt hello-1.0.0')).toMatchObject(template);
  expect((await get('control-plane', '-n kcp-system mrm hello')).spec.channels).toEqual([
    { channel: 'regular', version: '1.1.0' },
    { channel: 'fast', version: '1.0.0' },
  ]);
  await eventually(async () => {
    const { spec } = await get('runtime-1', '-n hello-system deployment hello');
    expect(spec.template.spec.containers[0].image).toBe('stand-in.invalid/hello:1.1.0');
    expect((await get('runtime-1', '-n kyma-system greeting default')).status).toEqual({ state: 'Ready' });
  });
});
