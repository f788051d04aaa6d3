import { expect, test } from 'vitest';
import { ClientPool } from '../../../../src/lib/kube/pool.js';
import { eventually } from '../../../support/eventually.js';
import {
  clientOf,
  closedAfterTest,
  ConfigMap,
  configMap,
  failureOf,
  json,
  kubeconfig,
  standInServer,
} from '../../../support/stand-in-server.js';

const budget = { bytes: 100_000, pages: 50 };
const soon = { intervalMs: 10 };
const one = configMap('one');
const heavy = (bytes, name = 'heavy') => ({ ...configMap(name), data: { text: 'x'.repeat(bytes) } });
const overLimit = (message) => ({ errorClass: 'LimitExceeded', message: expect.stringContaining(message) });

/** `count` pages that each hold `items`. */
const pagesOf =
  (items, count = Infinity) =>
  (_, response, url) => {
    const page = Number(url.searchParams.get('continue') ?? 1);
    json(response, { metadata: { continue: page < count ? `${page + 1}` : '' }, items });
  };

async function runtimeOf(handler) {
  const server = await standInServer(handler);
  return { ...server, client: closedAfterTest(new ClientPool()).get(kubeconfig({ server: server.url })) };
}

test.each([
  { why: 'empty pages', items: [], says: 'more than 200 pages' },
  { why: 'full pages', items: [heavy(4_000_000)], says: 'more than 67108864 bytes in all' },
])("a runtime's endless list of $why is refused by default", async ({ items, says }) => {
  const { client, seen } = await runtimeOf(pagesOf(items));
  expect(await failureOf(client.list(ConfigMap))).toMatchObject(overLimit(says));
  expect(seen.paths.length).toBeLessThanOrEqual(200);
});

test("the control plane's list of 50,000 objects and 100 MB is read", async () => {
  const { client } = await clientOf(pagesOf(Array(500).fill(heavy(2000)), 100));
  expect(await client.list(ConfigMap)).toHaveLength(50_000);
});

test('only what a caller keeps of a list counts, and the pages always do', async () => {
  const { client } = await clientOf(pagesOf([heavy(30_000)], 20), { budget });
  expect(await failureOf(client.list(ConfigMap))).toMatchObject(overLimit('in all'));
  expect(await client.list(ConfigMap, { keep: () => one })).toHaveLength(20);
  expect(await client.list(ConfigMap, { until: () => false })).toHaveLength(1);

  const endless = await clientOf(pagesOf([one]), { budget });
  expect(await failureOf(endless.client.list(ConfigMap, { until: () => false }))).toMatchObject(
    overLimit('50 pages'),
  );
});

test('answers that each fit share the budget, and give it back', async () => {
  const held = [];
  const { client } = await clientOf(
    (_, response, { pathname }) => {
      if (pathname !== '/slow') return json(response, heavy(90_000));
      response.writeHead(200).write('x'.repeat(40_000));
      held.push(response);
    },
    { budget },
  );
  const outcomes = [];
  const note = (outcome) => outcomes.push(outcome.errorClass ?? 'read');
  const calls = Array.from({ length: 10 }, () => client.request({ path: '/slow' }).then(note, note));
  await eventually(() => expect(outcomes).toEqual(Array(8).fill('LimitExceeded')), soon);
  for (const response of held) response.end();
  await Promise.all(calls);
  expect(outcomes.slice(8)).toEqual(['read', 'read']);
  expect(await client.get(one)).toEqual(heavy(90_000));
});

test('a short answer that would be large once parsed is refused', async () => {
  const { client } = await clientOf((_, response) => json(response, Array(10_000).fill({})), { budget });
  expect(await failureOf(client.request({ path: '/x' }))).toMatchObject(overLimit('in all'));
});

test('a list of something other than objects is a fault of the server', async () => {
  const { client } = await clientOf(pagesOf([null], 1));
  expect(await failureOf(client.list(ConfigMap))).toMatchObject({ errorClass: 'ServerError' });
});

test.each([
  { why: 'too many groups', groups: 5_001, says: 'more than 5000 versions', options: {} },
  { why: 'groups that are too large together', groups: 20, says: 'in all', options: { budget } },
])('a discovery with $why is refused until it is mended', async ({ groups, says, options }) => {
  let count = groups;
  const resources = [{ name: 'x'.repeat(2000), kind: 'Widget', verbs: ['list', 'delete'] }];
  const { client } = await clientOf((_, response, { pathname }) => {
    if (pathname !== '/apis') return json(response, { kind: 'APIResourceList', resources });
    const group = (_, index) => ({ name: `g${index}`, versions: [{ groupVersion: `g${index}/v1` }] });
    json(response, { kind: 'APIGroupList', groups: Array.from({ length: count }, group) });
  }, options);
  expect(await failureOf(client.discoverAll())).toMatchObject(overLimit(says));
  count = 2;
  await eventually(async () => expect(await client.discoverAll()).toHaveLength(2), soon);
});

test('a watch that is sent ever more objects stops at the budget, and starts again from a list', async () => {
  let sent = 0;
  const { client } = await clientOf(
    (_, response, url) => {
      if (!url.searchParams.has('watch'))
        return json(response, { metadata: { resourceVersion: '1' }, items: [] });
      response.writeHead(200).flushHeaders();
      for (; sent < 100; sent++)
        response.write(`${JSON.stringify({ type: 'ADDED', object: heavy(10_000, `item-${sent}`) })}\n`);
    },
    { budget },
  );
  const failures = [];
  let most = 0;
  const watched = client.watch(ConfigMap, {
    signal: new AbortController().signal,
    changed: () => (most = Math.max(most, watched.all().length)),
    failed: (error) => failures.push(error),
  });
  await eventually(() => expect([failures, watched.all()]).toMatchObject([[overLimit('in all')], []]), soon);
  expect(most).toBe(10);
});
