// `pawl dashboard` in Chromium: three healthy clusters, and one with no access Secret. The tests run in order.
import { once } from 'node:events';
import { writeFile } from 'node:fs/promises';
import { request } from 'node:http';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { idOf } from '../../../src/lib/kube/objects.js';
import { kymaKinds } from '../../../src/operations/kyma/rules/names.js';
import { startChild } from '../../../src/sandbox/host/child.js';
import { envOf, isolatedEnv, pawlBin } from '../../../src/sandbox/pawl-process.js';
import { startDashboard } from '../../../src/sandbox/servers/dashboard.js';
import { eventually, startWorld, type World } from '../../support/index.js';
import { lifecycleManagerRights } from '../../support/rights.js';
import { canaryLabel, canaryWave, flags, namespace, policyOf, rolloutIn } from '../rollouts/support.js';
import { launchChromium } from './browser.js';

const screenshots = fileURLToPath(new URL('../../../.pawl/screenshots', import.meta.url));
const soon = (check) => eventually(check, { timeoutMs: 45_000 });

let world: World;
let dashboard, browser, page;
const [requested, complaints] = [new Set(), []];

async function open(url) {
  const tab = await (await browser.newContext({ viewport: { width: 1280, height: 900 } })).newPage();
  tab.setDefaultTimeout(30_000);
  tab.on('request', (each) => requested.add(new URL(each.url()).origin));
  tab.on('pageerror', (error) => complaints.push(error.message));
  tab.on('console', (message) => message.type() === 'error' && complaints.push(message.text()));
  await tab.goto(url);
  return tab;
}

const tiles = (tab = page) => tab.locator('#map a').evaluateAll((all) => all.map((each) => each.ariaLabel));
const showsTiles = (wanted, tab = page) => soon(async () => expect(await tiles(tab)).toEqual(wanted));
const region = (name, tab = page) => tab.getByRole('region', { name, exact: true });
const says = (locator, wanted) => soon(async () => expect(await locator.innerText()).toMatch(wanted));
const focused = () => page.evaluate('document.activeElement.ariaLabel ?? document.activeElement.innerText');
const save = (name) => page.screenshot({ path: join(screenshots, `dashboard-${name}.png`) });

const asAdmin = (...args) => world.pawl([...args, '--kubeconfig', world.controlPlane.kubeconfigPath]);

const halted = ['depot, Blocked', 'canary, Retrying', 'eu-2, Succeeded', 'eu-10, Succeeded'];

beforeAll(async () => {
  world = await startWorld({ runtimes: 0, simulated: 3 });
  // A failing run then stays in its state, and no retry moves its tile.
  const patient = { 'failure-base-delay': '1h', 'failure-max-delay': '1h' };
  await world.addModule({ name: 'greeter', version: '1.0.0' });
  await world.addModule({ name: 'greeter', version: '1.1.0', imageTag: '1.1.0-broken', channel: [] });
  const policy = policyOf({ waves: [canaryWave, { name: 'all', percent: 100 }] });
  await world.controlPlane.client.apply(policy, { manager: 'test' });
  for (const [index, name] of ['canary', 'eu-10', 'eu-2', 'depot'].entries())
    await world.addKyma(name, world.simulated[index], {
      modules: ['greeter'],
      labels: name === 'canary' ? canaryLabel : {},
    });
  [dashboard, browser] = await Promise.all([
    startDashboard(world),
    launchChromium(),
    // As the administrator, so that the audit log has only the dashboard's requests.
    world
      .startPawl({
        flags: { ...flags, ...patient },
        env: { KUBECONFIG: world.controlPlane.kubeconfigPath },
      })
      .then(({ ready }) => ready),
  ]);
  page = await open(dashboard.url);
});
afterEach(async ({ task }) => {
  if (task.result?.state !== 'fail') return;
  await save(`failed-${task.id}`);
  console.log(await page.locator('body').innerText());
});
afterAll(async () => {
  await browser?.close();
  await world?.stop();
});

test('it shows clusters by state, versions and causes, and a tile leads to its run', async () => {
  await showsTiles(['depot, Blocked', 'canary, Succeeded', 'eu-2, Succeeded', 'eu-10, Succeeded']);
  await says(region('Module versions'), /greeter\s+1\.0\.0\s+3\s+regular/);
  await says(region('Failures by cause'), /AccessSecretMissing 1 object.*access secret not found/s);
  await says(region('Rollouts'), /No rollout is under way/);

  const [run] = await Promise.all([page.waitForEvent('popup'), page.locator('#map a').first().click()]);
  const { runId } = await world.temporal.client.workflow.getHandle('kyma/kcp-system/depot').describe();
  await soon(() => expect(run.url()).toContain(`/workflows/kyma%2Fkcp-system%2Fdepot/${runId}`));
  expect(new URL(run.url()).origin).toBe(world.temporal.ui);
  await run.close();
});

test('the map is one tab stop, and the arrow keys move within it', async () => {
  await page.getByRole('searchbox').focus();
  const visited = [];
  for (const key of [
    'Tab',
    'ArrowRight',
    'End',
    'ArrowUp',
    'ArrowDown',
    'ArrowRight',
    'PageUp',
    'PageDown',
  ]) {
    await page.keyboard.press(key);
    visited.push((await focused()).split(',')[0]);
  }
  expect(visited).toEqual(['depot', 'canary', 'eu-10', 'depot', 'canary', 'eu-2', 'depot', 'canary']);
  await says(page.locator('#detail'), /^kyma\/kcp-system\/canary Succeeded\. Status Ready/);
  await page.keyboard.press('Tab');
  expect(await focused()).toBe('1 finished rollout');
  await page.keyboard.press('Shift+Tab');
  expect(await focused()).toBe('canary, Succeeded');
});

test('a broken release halts before our eyes, and the focus follows its cluster', async () => {
  await world.releaseModule({ name: 'greeter', version: '1.1.0' });
  await rolloutIn(world, 'greeter').becomes({ state: 'Halted' });
  await showsTiles(halted);
  expect(await focused()).toBe('canary, Retrying');
  await says(
    region('Rollouts'),
    /greeter\/regular → 1\.1\.0\s+Halted\s+canary\s+0\/1\s+1 failed\s+all\s+0\/2/,
  );
  await says(region('Rollouts'), /pawl rollout rollback greeter\/regular/);
  await says(region('Failures by cause'), /ModuleUnhealthy 1 object.*ImagePullBackOff/s);
  await says(region('Module versions'), /1\.1\.0\s+1\s+regular · 1 Error\s+1\.0\.0\s+2/);
  await save('halted');

  const runs = await page
    .locator('a')
    .evaluateAll((all) => all.map((each) => each.href.split('/workflows/')));
  expect(new Set(runs.map(([base]) => base))).toEqual(new Set([`${world.temporal.ui}/namespaces/default`]));
  const ids = new Set(runs.map(([, id]) => decodeURIComponent(id)));
  expect(ids).toContain('rollout/kcp-system/greeter/regular');
  for (const id of ids) await world.temporal.client.workflow.getHandle(id).describe();
});

test('a version, a cause or a name narrows the map', async () => {
  await page.getByRole('button', { name: 'Show greeter 1.0.0 on the map' }).press('Enter');
  expect(await tiles()).toEqual(['eu-2, Succeeded', 'eu-10, Succeeded']);
  expect(await focused()).toBe('eu-2, Succeeded');
  await page.locator('#failures article', { hasText: 'ModuleUnhealthy' }).getByRole('button').press('Enter');
  expect(await tiles()).toEqual(['canary, Retrying']);
  await page.getByRole('button', { name: /^Clear/ }).press('Enter');
  await page.getByRole('searchbox').fill('EU-1');
  expect(await tiles()).toEqual(['eu-10, Succeeded']);
  expect(await page.locator('#count').innerText()).toBe('1 of 4 clusters');
  await page.getByRole('searchbox').fill('');
});

test("a freeze is shown, and other people's text stays text", async () => {
  const markup = '<b id="bold">a</b> <img src="/a.png"> &amp; "b"';
  expect(await asAdmin('freeze', '--reason', `${markup} \u202e`)).toMatchObject({ code: 0 });
  await says(page.getByRole('status'), `(${markup} \\u202e): no version changes`);
  // A run that the freeze has woken may put the status right again.
  await soon(async () => {
    const status = { modules: [{ name: markup, state: 'Error' }] };
    await world.controlPlane.client.patch(
      idOf(kymaKinds.Kyma, 'depot', namespace),
      { status },
      { manager: 'test', subresource: 'status' },
    );
    expect(await region('Module versions').innerText()).toContain(markup);
  });
  expect(await page.locator('#bold, main img, #freeze img').count()).toBe(0);
  expect(complaints).toEqual([]);
  expect([...requested]).toEqual([dashboard.url]);
});

test('all these refreshes and a second viewer have cost one list of the fleet, and no write', async () => {
  const second = await open(dashboard.url);
  await showsTiles(halted, second);
  await second.close();
  const requests = await world.controlPlane.requests();
  const count = (verb, resource) =>
    requests.filter((each) => each.verb === verb && each.resource === resource).length;
  expect(count('get', 'leases')).toBeGreaterThan(2);
  expect([count('list', 'kymas'), count('list', 'manifests')]).toEqual([1, 1]);
  expect(await world.controlPlane.writes()).toEqual([]);
});

test.each([
  { why: 'localhost, through a tunnel', host: 'localhost:9000', status: 200 },
  { why: 'a foreign name', host: 'example.invalid', status: 403 },
  { why: 'a foreign name that begins like ours', host: '127.0.0.1.example.invalid', status: 403 },
  { why: 'a write', method: 'POST', status: 405 },
  { why: 'a file outside the page', path: '/../server.js', status: 404 },
])('$why gets $status', async ({ host, method, path = '/fleet.json', status }) => {
  const [response] = await once(
    request(dashboard.url, { method, path, headers: host && { host } }).end(),
    'response',
  );
  const body = (await response.toArray()).join('');
  expect([response.statusCode, body.includes('depot')]).toEqual([status, status === 200]);
  expect(response.headers['content-security-policy']).toContain("default-src 'none'");
});

test('a port that is taken is named', async () => {
  const { code, stderr } = await world.pawl(['dashboard', '--port', new URL(dashboard.url).port]);
  expect({ code, stderr }).toEqual({ code: 1, stderr: expect.stringContaining('Choose another --port') });
});

test("it has only its caller's rights, and says what they do not let it read", async () => {
  const kubectl = (...args) => world.kubectl(world.controlPlane, args);
  await kubectl('apply', '-f', lifecycleManagerRights);
  const token = (await kubectl('-n', 'kcp-system', 'create', 'token', 'pawl')).stdout.trim();
  const config = JSON.parse((await kubectl('config', 'view', '--raw', '-o', 'json')).stdout);
  config.users[0].user = { token };
  const kubeconfig = join(world.dir, 'limited.kubeconfig');
  await writeFile(kubeconfig, JSON.stringify(config));
  const child = startChild({
    ...{ command: process.execPath, args: [pawlBin, 'dashboard', '--port=0', '--kubeconfig', kubeconfig] },
    ...{ env: { ...isolatedEnv(), ...envOf(world) }, logFile: world.logFile('limited') },
  });
  world.onStop(() => child.stop());
  await child.waitUntil(async () => child.logs().includes('Ctrl-C'));

  const tab = await open(/dashboard is at (\S+)/.exec(child.logs())[1]);
  await showsTiles(halted, tab);
  await says(region('Module versions', tab), /1\.1\.0/);
  await says(tab.getByRole('alert'), /^Cannot read rollouts and the freeze\. .*forbidden[^\n]*$/);
  expect(await region('Rollouts', tab).innerText()).toMatch(/^Rollouts\s+Not read$/);

  await child.stop();
  await says(tab.getByRole('alert'), /Cannot read clusters.*Is "pawl dashboard" still running\?/);
  expect(await tiles(tab)).toEqual(halted);
  await tab.close();
});

test('without the control plane it keeps the last picture and says how old that is, until it is back', async () => {
  await world.controlPlane.stop();
  for (const subject of ['clusters and failures', 'rollouts and the freeze', 'module versions'])
    await says(page.getByRole('alert'), new RegExp(`Cannot read ${subject}\\. What is shown is from \\d{4}`));
  await says(region('Clusters'), /Out of date: read \d+ s ago/);
  expect(await tiles()).toEqual(halted);
  await save('out-of-date');

  await world.controlPlane.start();
  await world.addKyma('late');
  await page.getByRole('link', { name: /^late,/ }).waitFor();
  await says(page.getByRole('alert'), /^$/);
});

test('without Temporal the clusters are out of date, and rollouts stay live', async () => {
  await world.temporal.stop('SIGKILL');
  await says(page.getByRole('alert'), /^Cannot read clusters and failures\. .*Temporal[^\n]*$/);
  expect(await tiles()).toHaveLength(5);
  expect(await asAdmin('unfreeze')).toMatchObject({ code: 0 });
  await says(page.getByRole('status'), /^$/);
});
