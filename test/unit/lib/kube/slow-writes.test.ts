import { expect, test } from 'vitest';
import { createRuntimes } from '../../../../src/operations/kyma/runtimes.js';
import { parseFlags } from '../../../../src/process/flags/index.js';
import { eventually } from '../../../support/eventually.js';
import {
  clientOf,
  configMap,
  failureOf,
  json,
  kubeconfig,
  standInServer,
} from '../../../support/stand-in-server.js';

const one = configMap('one');
const asTest = { manager: 'test' };
const soon = { intervalMs: 10 };
const patient = { timeoutMs: 1000, writeTimeoutMs: 50_000 };
const unreachable = (seconds) => ({
  errorClass: 'Unreachable',
  message: expect.stringContaining(`no answer within ${seconds} s`),
});

/** Answers reads and probes, and leaves writes to the test. */
function admission() {
  const server = { writes: [], probes: 0, hung: false };
  const handler = (request, response, { pathname }) => {
    if (pathname === '/api/v1/namespaces/default') server.probes += 1;
    if (request.method !== 'GET') server.writes.push(response);
    else if (!server.hung) json(response, one);
  };
  return { server, handler };
}

test('writes of every kind outlast the deadline of a read, and leave room for reads', async () => {
  const { server, handler } = admission();
  const { client } = await clientOf(handler, { ...patient, connections: 4 });
  const writes = [client.apply(one, asTest), client.create(one, asTest), client.patch(one, {}, asTest)];
  const queued = client.delete(one);
  await eventually(() => expect(server.probes).toBeGreaterThanOrEqual(3), soon);
  expect(await client.get(one)).toEqual(one);

  for (const response of server.writes.splice(0)) json(response, one);
  await eventually(() => expect(server.writes).toHaveLength(1), soon);
  json(server.writes[0], one);
  expect(await Promise.all([...writes, queued])).toEqual([one, one, one, 'gone']);
});

test('a write does not use up its time behind others that get through', async () => {
  const { client } = await clientOf(
    (request, response) => setTimeout(() => json(response, one), request.method === 'GET' ? 0 : 600),
    { timeoutMs: 1000, writeTimeoutMs: 1500, connections: 1 },
  );
  const writes = Array.from({ length: 5 }, () => client.apply(one, asTest));
  expect(await Promise.all(writes)).toHaveLength(5);
});

test.each([0, 2])(
  'a cluster that hangs after %i probes fails its writes as it does reads',
  async (probes) => {
    const { server, handler } = admission();
    const { client } = await clientOf(handler, patient);
    const failures = Array.from({ length: 50 }, () => failureOf(client.apply(one, asTest)));
    await eventually(() => expect(server.probes).toBeGreaterThanOrEqual(probes), soon);
    server.hung = true;
    expect(await Promise.all(failures)).toMatchObject(Array(50).fill(unreachable(1)));
  },
);

test('a write that is never answered fails, however well the cluster answers probes', async () => {
  const { client } = await clientOf(admission().handler, { timeoutMs: 1000, writeTimeoutMs: 1200 });
  expect(await failureOf(client.apply(one, asTest))).toMatchObject(unreachable(1.2));
});

test('a given --skr-request-timeout holds for writes too', async () => {
  // Its record names the Kyma, and it answers no write.
  const record = { ...configMap('pawl-record'), data: { kyma: 'kcp-system/one' } };
  const { url } = await standInServer(
    (request, response) => request.method === 'GET' && json(response, record),
  );
  const runtimes = createRuntimes({ flags: parseFlags(['--skr-request-timeout=1s', '--in-kcp-mode']) });
  const secret = { metadata: {}, data: { config: btoa(kubeconfig({ server: url })) } };
  const { client } = await runtimes.open({ namespace: 'kcp-system', name: 'one' }, [secret]);
  expect(await failureOf(client.apply(one, asTest))).toMatchObject(unreachable(1));
});
