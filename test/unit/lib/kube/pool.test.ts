import { expect, test } from 'vitest';
import { ClientPool } from '../../../../src/lib/kube/pool.js';
import {
  closedAfterTest,
  failureOf,
  json,
  kubeconfig,
  standInServer,
} from '../../../support/stand-in-server.js';

const version = { path: '/version' };

test('one kubeconfig has one client, and an evicted client still serves its holder', async () => {
  const { url } = await standInServer((request, response) => json(response, request.headers.authorization));
  const pool = closedAfterTest(new ClientPool({ max: 2 }));
  const clientFor = (token) => pool.get(kubeconfig({ server: url }, { token }));
  const first = clientFor('first');
  expect(clientFor('first')).toBe(first);

  expect(await clientFor('second').request(version)).toBe('Bearer second');
  clientFor('third');
  expect(clientFor('first')).not.toBe(first);
  expect(await first.request(version)).toBe('Bearer first');
});

test('exec plugins need the pool to allow them', async () => {
  const { url } = await standInServer(() => {});
  const text = kubeconfig({ server: url }, { exec: { command: 'true' } });
  expect(() => new ClientPool({}).get(text)).toThrow('exec runs a plugin');
  expect(new ClientPool({ allowLocal: true }).get(text)).toHaveProperty('apply');
});

test('callers of a hung cluster share one probe, and a revived cluster is used at once', async () => {
  let hung = true;
  const { url, seen } = await standInServer((_, response) => hung || json(response, 'alive'));
  const client = closedAfterTest(new ClientPool({ timeoutMs: 600_000 })).get(kubeconfig({ server: url }));
  await failureOf(client.request({ ...version, timeoutMs: 200 }));

  const errors = await Promise.all(
    Array.from({ length: 100 }, () => failureOf(client.request({ path: '/x' }))),
  );
  expect(new Set(errors.map((error) => error.errorClass))).toEqual(new Set(['Unreachable']));
  expect(seen.paths.filter((path) => path !== version.path)).toEqual(['/api/v1/namespaces/default']);

  hung = false;
  expect(await client.request(version)).toBe('alive');
});

test('a cluster that is slower than the callers wait still recovers', async () => {
  const { url } = await standInServer((_, response, { pathname }) => {
    if (pathname !== '/hang') setTimeout(() => json(response, 'alive'), pathname === version.path ? 0 : 1300);
  });
  const client = closedAfterTest(new ClientPool({})).get(kubeconfig({ server: url }));
  await failureOf(client.request({ path: '/hang', timeoutMs: 100 }));
  await expect.poll(() => client.request(version), { timeout: 30_000 }).toBe('alive');
});
