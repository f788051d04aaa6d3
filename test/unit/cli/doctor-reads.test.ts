// No read that failed may pass for an empty list or an absent object.
import { expect, onTestFinished, test } from 'vitest';
import { runChecks } from '../../../src/cli/doctor/checks.js';
import { checksFor } from '../../../src/cli/doctor/examine.js';
import { parseFlags } from '../../../src/process/flags/index.js';
import { startRegistry } from '../../../src/sandbox/registry/index.js';
import { clientOf, json, status } from '../../support/stand-in-server.js';

const hang = () => {};
const refuse = (code) => (response) => json(response, status(code), code);
const listOf = (items) => (response) => json(response, { metadata: {}, items });
const kinds = { modulereleasemetas: 'ModuleReleaseMeta', rolloutpolicies: 'RolloutPolicy' };

/** One check, on a control plane whose lists `answer` answers, and which grants no right to rollouts. */
async function check(name, answer, args = [], timeoutMs = 20_000) {
  const { client } = await clientOf(
    async (request, response, { pathname }) => {
      if (request.method === 'POST') {
        const body = Buffer.concat(await request.toArray()).toString();
        return json(response, { status: { allowed: !body.includes('rolloutpolicies') } });
      }
      if (pathname.split('/').length > 4) return answer(response);
      const resources = Object.entries(kinds).map(([name, kind]) => ({ name, kind, namespaced: true }));
      json(response, { kind: 'APIResourceList', resources });
    },
    { timeoutMs: 3000 },
  );
  const flags = parseFlags(['--skr-watcher-image-tag=1', ...args]);
  const patient = { flags, timeoutMs, leaseNamespace: 'kcp-system', controlPlane: async () => client };
  const checks = checksFor(patient).filter((each) => each.name === name);
  return (await runChecks(checks, timeoutMs))[0];
}

const reads = [
  { why: 'hangs', answer: hang, status: 'failed', says: /no answer within/, timeoutMs: 2000 },
  { why: 'fails', answer: refuse(500), status: 'failed', says: /HTTP 500/ },
  { why: 'is forbidden', answer: refuse(403), status: 'warning', says: /HTTP 403/ },
];

test.each(reads)('a catalog whose read $why is not empty', async ({ answer, status, says, timeoutMs }) => {
  const registry = await startRegistry({});
  onTestFinished(() => registry.stop());
  const results = await Promise.all(
    [[], [`--oci-registry-host=${registry.url}`]].map((args) => check('Registry', answer, args, timeoutMs)),
  );
  for (const result of results) {
    expect(result).toMatchObject({ status, detail: expect.stringMatching(says) });
    expect(result.detail).toContain('cannot read the catalog');
    expect(result.detail).not.toMatch(/no released module|legacy/);
  }
});

test('a catalog that is empty is called so', async () => {
  const registry = await startRegistry({});
  onTestFinished(() => registry.stop());
  expect(await check('Registry', listOf([]), [`--oci-registry-host=${registry.url}`])).toMatchObject({
    status: 'ok',
    detail: expect.stringContaining('no released module'),
  });
});

test.each([
  ...reads,
  { why: 'finds none', answer: listOf([]), status: 'warning', says: /has what is required/ },
  {
    why: 'finds one',
    answer: listOf([{ metadata: {} }]),
    status: 'failed',
    says: /may not .*rolloutpolicies/,
  },
])('a lack of rights to rollouts, where the read of policies $why: $status', async (row) => {
  expect(await check('Rights', row.answer, [], row.timeoutMs)).toMatchObject({
    status: row.status,
    detail: expect.stringMatching(row.says),
  });
});
