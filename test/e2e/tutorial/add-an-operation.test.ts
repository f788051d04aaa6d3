import { appendFile, cp, mkdir, readFile, symlink, writeFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { kinds } from '../../../src/lib/kube/objects.js';
import { startChild } from '../../../src/sandbox/host/child.js';
import { envOf, isolatedEnv } from '../../../src/sandbox/pawl-process.js';
import { flagsOf } from '../../../src/sandbox/servers/server.js';
import { run } from '../../support/cli.js';
import { eventually, startWorld, type World } from '../../support/index.js';

let world: World;
beforeAll(async () => void (world = await startWorld({ runtimes: 0, controllers: false })));
afterAll(() => world?.stop());

/** Follows the page in a copy of the project, and returns the path of its CLI. */
async function buildTutorial() {
  const at = (path) => join(world.dir, 'project', path);
  for (const path of ['src', 'scripts', 'package.json', 'package-lock.json', 'tsconfig.json'])
    await cp(path, at(path), { recursive: true });
  await symlink(resolve('node_modules'), at('node_modules'));

  const page = await readFile('docs/tutorial/add-an-operation.md', 'utf8');
  for (const [, path, code] of page.matchAll(/^```ts\n\/\/ (\S+)\n(.*?)^```/gms)) {
    await mkdir(dirname(at(path)), { recursive: true });
    await writeFile(at(path), code, { flag: 'wx' });
  }
  const [[, definition], [, workflow]] = page.matchAll(/^```text\n(.*?)^```/gms);
  const list = await readFile(at('src/operations/index.ts'), 'utf8');
  await writeFile(at('src/operations/index.ts'), list.replace('] as const', `${definition}] as const`));
  await appendFile(at('src/workflows/index.ts'), workflow);

  for (const args of [[at('node_modules/typescript/bin/tsc'), '-p', at('.')], [at('scripts/build.js')]]) {
    const { code, stdout, stderr } = await run(process.execPath, args);
    expect(code, stdout + stderr).toBe(0);
  }
  return at('dist/cli/main.js');
}

test("the tutorial's operation compiles, runs, follows an edit and shows in pawl status", async () => {
  const bin = await buildTutorial();
  const closed = { 'metrics-bind-address': '0', 'health-probe-bind-address': '0' };
  const child = startChild({
    command: process.execPath,
    args: [bin, 'run', '--enable-greetings', ...flagsOf({ ...world.runFlags, ...closed })],
    env: { ...isolatedEnv(), ...envOf(world) },
    logFile: world.logFile('tutorial'),
  });
  world.onStop(() => child.stop());

  const { client } = world.controlPlane;
  const metadata = { name: 'card', namespace: 'default', labels: { 'example.com/greet': 'true' } };
  for (const name of ['Ada', 'Grace']) {
    const card = await client.apply({ ...kinds.ConfigMap, metadata, data: { name } }, { manager: 'test' });
    await eventually(async () => expect((await client.get(card)).data.greeting).toBe(`Hello, ${name}`));
  }
  await eventually(async () => {
    const { stdout } = await run(process.execPath, [bin, 'status', '-o', 'json'], { env: envOf(world) });
    expect(JSON.parse(stdout)).toContainEqual(
      expect.objectContaining({ object: 'greeting/default/card', state: 'Succeeded' }),
    );
  });
});
