// Checks, automatic rollbacks, working hours and the order of modules. Each module has a policy of its own.
import { writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { measurer } from '../../../src/activities/rollout/checks.js';
import { policiesCheck } from '../../../src/cli/doctor/policies.js';
import { idOf, kinds } from '../../../src/lib/kube/objects.js';
import { checksSchema } from '../../../src/operations/rollout/rules/checks/spec.js';
import { parseFlags } from '../../../src/process/flags/index.js';
import { installCrds } from '../../../src/process/install.js';
import { type PawlProcess, startWorld, type World } from '../../support/index.js';
import { asUser } from '../../support/kyma.js';
import { startPrometheus } from './prometheus.js';
import { canaryLabel, canaryWave, flags, namespace, patiently, policyOf, rolloutIn } from './support.js';

const token = 'correct-horse-battery';
const rest = { name: 'rest', percent: 100 };
const modules = ['shop', 'ledger', 'reports', 'mail'];
const samples = ['odd{wave="a\\"b\'\\\\",cluster="a.b"} 1', 'odd{wave="a\\"b\'\\\\",cluster="aXb"} 9'];
const smoke = { healthy: false, asked: [] };
let world: World;
let pawl: PawlProcess;
let client;
let address;
let url;
let rollouts;

const server = createServer(async (request, response) => {
  const { authorization } = request.headers;
  if (request.url === '/metrics') return response.end(`${samples.join('\n')}\n`);
  if (request.url === '/huge') return response.end(Buffer.alloc(5 << 20));
  if (request.url === '/moved') return response.writeHead(302, { location: '/metrics' }).end();
  if (request.url === '/silent') return;
  if (authorization !== `Bearer ${token}`) return response.writeHead(401).end();
  smoke.asked.push({ url: request.url, body: JSON.parse((await request.toArray()).join('')) });
  response.end(JSON.stringify({ state: smoke.healthy ? 'ok' : `broken for ${authorization}` }));
});

const policyFor = (module, spec) => ({
  ...policyOf({ modules: [module], waves: [rest], ...spec }),
  metadata: { name: module, namespace },
});
const secretOf = (name, stringData, labels = { 'pawl.dev/check-credentials': 'true' }) => ({
  ...kinds.Secret,
  metadata: { name, namespace, labels },
  stringData,
});
const doctor = () => policiesCheck({ flags: parseFlags([]), controlPlane: async () => client }).run();
const status = async (module) => (await world.pawl(['rollout', 'status', module])).stdout;
const saying = (text) => expect.stringContaining(text);

beforeAll(async () => {
  await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
  url = `http://127.0.0.1:${server.address().port}`;
  world = await startWorld({ runtimes: 0, simulated: 2 });
  client = world.controlPlane.client;
  pawl = await world.startPawl({ flags });
  address = await startPrometheus(world, new URL(url).host);
  rollouts = Object.fromEntries(modules.map((name) => [name, rolloutIn(world, name)]));
  for (const name of modules) await world.addModule({ name });
  await world.addKyma('canary', world.simulated[0], { modules, labels: canaryLabel });
  await world.addKyma('other', world.simulated[1], { modules });
  for (const name of modules) await rollouts[name].runs('1.0.0', ['canary', 'other']);
});
afterAll(async () => {
  await world?.stop();
  server.close().closeAllConnections();
});

const checking = (check) => ({ waves: [{ ...rest, checks: [{ name: 'a', ...check }] }] });
const hours = { start: '09:00', end: '17:00', timeZone: 'UTC' };

test.each([
  ['a selector, a percent or both', { waves: [{ name: 'none' }] }],
  ['percent is cumulative', { waves: [1, 0.5].map((percent) => ({ name: `w${percent}`, percent })) }],
  ['spec.waves[0].soak', { waves: [{ ...rest, soak: '1h2d' }] }],
  ['spec.deadline', { deadline: '0d' }],
  ['cannot come after itself', { after: ['shop'] }],
  ['spec.workingHours.days[0]', { workingHours: { ...hours, days: ['Monday'] } }],
  ['start and end are the same', { workingHours: { ...hours, end: '09:00' } }],
  ['exactly one of prometheus or http', checking({})],
  ['give min, max or both', checking({ prometheus: { address: 'http://localhost', query: 'up' } })],
  [
    'min is above max',
    checking({ prometheus: { address: 'http://localhost', query: 'up', min: 1, max: 0.5 } }),
  ],
  ['http.url', checking({ http: { url: 'http://ada:secret@localhost' } })],
  ['field goes with', checking({ http: { url: 'http://localhost', equals: 'ok' } })],
  ['from 1s to 1m', checking({ http: { url: 'http://localhost' }, timeout: '2m' })],
])('the API server refuses a policy: %s', (why, spec) =>
  expect(client.apply(policyFor('shop', spec), asUser)).rejects.toThrow(why),
);

describe.concurrent('a release', () => {
  test('is held while Prometheus has no data, rolled back on bad data, and passes on good', async () => {
    const { shop } = rollouts;
    const query = 'errors{module="{{module}}", version="{{version}}", cluster=~"{{clusters}}"}';
    const checks = [{ name: 'errors', interval: '1s', prometheus: { address, query, max: 0.1 } }];
    const waves = [{ ...canaryWave, percent: 0.5, checks }, rest];
    const policy = policyFor('shop', { channels: ['regular'], autoRollback: true, deadline: '2d', waves });
    await client.apply(policy, asUser);
    const report = (version, cluster, value) =>
      samples.push(`errors{module="shop",version="${version}",cluster="${cluster}"} ${value}`);

    await world.addModule({ name: 'shop', version: '1.1.0' });
    const held = 'wave canary waits for the check errors, which cannot be evaluated: the query gave no data';
    await shop.becomes({ state: 'Progressing', waitsFor: 'Check', message: held });
    expect(await status('shop')).toMatch(/no data.*awaiting checks.*canary\/errors +Unknown/s);
    const file = join(world.dir, 'shop.json');
    await writeFile(file, JSON.stringify(policy));
    expect((await world.pawl(['plan', '-f', file])).stdout).toContain(`AwaitingCheck: ${held}`);

    report('1.1.0', 'canary', 0.5);
    await shop.becomes({
      ...{ state: 'RolledBack', progress: '1/1', rejected: ['1.1.0'] },
      lastOrder: { by: 'RolloutPolicy shop', reason: saying('0.5 is above the maximum of 0.1') },
    });
    await shop.runs('1.0.0', ['canary', 'other']);
    await shop.shows({ state: 'Succeeded' });
    expect(shop.everGot('1.1.0')).toEqual(['canary']);

    report('1.2.0', 'canary', 0);
    report('1.2.0', 'other', 1);
    await world.addModule({ name: 'shop', version: '1.2.0' });
    await shop.becomes({ state: 'Succeeded', lastGood: '1.2.0' });
  });

  test('that fails an HTTP check holds its successor, and the token shows nowhere', async () => {
    const { ledger, reports } = rollouts;
    const http = { url: `${url}/smoke/{{version}}`, method: 'POST', field: 'state', equals: 'ok' };
    await client.apply(
      policyFor('ledger', checking({ http, interval: '1s', secretRef: { name: 'smoke' } })),
      asUser,
    );
    await client.apply(policyFor('reports', { after: ['ledger'] }), asUser);
    for (const name of ['ledger', 'reports']) await world.addModule({ name, version: '1.1.0' });

    const missing = 'Secret kcp-system/smoke does not exist';
    await ledger.becomes({ waitsFor: 'Check', message: saying(missing) });
    expect(await doctor()).toMatchObject({ status: 'failed', detail: saying(missing) });
    await client.apply(secretOf('smoke', { token: `${token}\r\n` }), asUser);
    await ledger.becomes({
      state: 'Halted',
      message: saying('state should be ok, and is broken for Bearer ***'),
    });
    const subject = { module: 'ledger', channel: 'regular', version: '1.1.0', wave: 'rest' };
    expect(smoke.asked[0]).toEqual({
      url: '/smoke/1.1.0',
      body: { ...subject, clusters: ['canary', 'other'] },
    });
    await reports.becomes({
      waitsFor: 'Predecessor',
      message: saying('ledger/regular 1.1.0, whose rollout is Halted'),
    });
    expect(reports.everGot('1.1.0')).toEqual([]);
    const halted = await ledger.status();

    smoke.healthy = true;
    expect(await world.pawl(['rollout', 'resume', 'ledger'])).toMatchObject({ code: 0 });
    await reports.becomes({ state: 'Succeeded', lastGood: '1.1.0' });
    const kept = [halted, pawl.logs(), (await world.histories(ledger.workflowId)).map(({ text }) => text)];
    expect(JSON.stringify(kept.at(-1))).toContain('Bearer ***');
    expect(JSON.stringify(kept)).not.toContain(token);
  });

  test('waits for working hours, as its plan said', async () => {
    const { mail } = rollouts;
    const opens = new Date(Math.ceil(Date.now() / 3_600_000 + 2) * 3_600_000).toISOString();
    const days = ['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'];
    const workingHours = {
      days,
      start: opens.slice(11, 16),
      end: `${opens.slice(11, 13)}:30`,
      timeZone: 'UTC',
    };
    await client.apply(policyFor('mail', { workingHours }), asUser);
    await world.addModule({ name: 'mail', version: '1.1.0', channel: [] });
    const { stdout } = await world.pawl(['plan', 'mail@1.1.0', '--sample=0']);
    expect(stdout).toMatch(new RegExp(`mail/regular would wait for working hours .* begin at ${opens}`));

    await world.releaseModule({ name: 'mail', version: '1.1.0' });
    await mail.becomes({ target: '1.1.0', waitsFor: 'WorkingHours', dueAt: opens });
    await mail.shows({ state: 'Waiting' });
    expect(mail.everGot('1.1.0')).toEqual([]);
    await client.apply(
      policyFor('mail', { workingHours: { ...workingHours, start: '00:00', end: '24:00' } }),
      asUser,
    );
    await mail.becomes({ state: 'Succeeded', lastGood: '1.1.0' });
  });
});

function measure(given) {
  const [check] = checksSchema.parse([{ name: 'a', ...given }]);
  const subject = {
    module: 'shop',
    channel: 'fast',
    version: '1.0.0',
    wave: `a"b'\\`,
    clusters: ['a.b', 'c'],
  };
  return measurer(client, namespace)({ check, subject });
}
const asking = (query) => ({ prometheus: { address, query, min: 1, max: 1 } });

test.each(['"', "'"])('Prometheus reads the values in %s as values', async (quote) => {
  const query = 'odd{wave="{{wave}}", cluster=~"{{clusters}}"}'.replaceAll('"', quote);
  await patiently(async () => expect(await measure(asking(query))).toMatchObject({ outcome: 'Passed' }));
});

test.each([
  ['the value is NaN', () => asking('0/0')],
  ['parse error', () => asking('sum(')],
  ['instant vector', () => asking('odd[1m]')],
  ['did not answer in 1 s', () => ({ http: { url: `${url}/silent` }, timeout: '1s' })],
  ['is over 4194304 bytes', () => ({ http: { url: `${url}/huge` } })],
  ['HTTP 302', () => ({ http: { url: `${url}/moved` } })],
  ['HTTP 401', () => ({ http: { url } })],
  ['is unreachable', async () => ({ http: { url: `http://127.0.0.1:${await world.ports.any()}` } })],
  [
    'lacks the label',
    async () => {
      await client.apply(secretOf('private', { token }, {}), asUser);
      return { http: { url }, secretRef: { name: 'private' } };
    },
  ],
])('a check cannot be evaluated: %s', async (why, check) =>
  expect(await measure(await check())).toEqual({ outcome: 'Unknown', message: saying(why) }),
);

test('doctor finds a CRD that would drop the new fields, and an install mends it', async () => {
  const crd = await client.get(idOf(kinds.CustomResourceDefinition, 'rolloutpolicies.pawl.dev'));
  delete crd.spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.workingHours;
  await client.replace(crd, asUser);
  expect(await doctor()).toMatchObject({ status: 'failed', detail: saying(crd.metadata.name) });
  await installCrds(client);
  expect(await doctor()).toMatchObject({ status: 'ok' });
  const args = ['apply', '--dry-run=server', '-f', 'examples/rollout-policy-checks.yaml'];
  await patiently(async () =>
    expect(await world.kubectl(world.controlPlane, args)).toMatchObject({ code: 0 }),
  );
});
