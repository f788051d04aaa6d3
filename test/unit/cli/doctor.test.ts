import { expect, test } from 'vitest';
import { splitArguments } from '../../../src/cli/doctor/arguments.js';
import { ok, runChecks } from '../../../src/cli/doctor/checks.js';
import { judgeLease } from '../../../src/cli/doctor/control-plane.js';
import { checksFor } from '../../../src/cli/doctor/examine.js';
import { renderResults } from '../../../src/cli/doctor/render.js';
import { judgeAuthority, judgeIssuer } from '../../../src/cli/doctor/watcher.js';
import { ApiError } from '../../../src/lib/kube/errors.js';
import { createAuthority } from '../../../src/lib/pki/index.js';
import { parseFlags } from '../../../src/process/flags/index.js';
import { withContext } from '../../../src/lib/errors.js';

test("doctor's own options are picked out of Go's flags", () => {
  const line = '-oci-registry-host=r -o json --task-queue q --service-account=a/b -check-timeout 3s';
  expect(splitArguments(line.split(' '))).toEqual({
    options: { asJson: true, serviceAccount: { namespace: 'a', name: 'b' }, timeoutMs: 3000 },
    runArgs: ['-oci-registry-host=r', '--task-queue', 'q'],
  });
});

test.each(['-o=yaml', '--service-account=pawl', '--service-account', '--check-timeout=0'])(
  '%s is refused',
  (arg) => {
    expect(() => splitArguments([arg])).toThrow('must be');
  },
);

test('a check that hangs, throws or is forbidden hides only those that need it', async () => {
  const check = (name, run, rest = {}) => ({ name, fix: `mend ${name}`, run, ...rest });
  const passes = async () => ok('fine');
  const results = await runChecks(
    [
      check('hangs', () => new Promise(() => {})),
      check('child', passes, { needs: 'hangs' }),
      check('grandchild', passes, { needs: 'child' }),
      check('throws', () => Promise.reject(new Error('no'))),
      check('forbidden', () => Promise.reject(withContext('reading', new ApiError(403, 'Forbidden', 'no')))),
      check('off', passes, { off: 'not on' }),
      check('passes', passes),
    ],
    20,
  );
  expect(results).toEqual([
    { check: 'hangs', status: 'failed', detail: 'no answer within 20ms', fix: 'mend hangs' },
    { check: 'child', status: 'skipped', detail: 'not checked, because hangs failed' },
    { check: 'grandchild', status: 'skipped', detail: 'not checked, because hangs failed' },
    { check: 'throws', status: 'failed', detail: 'no', fix: 'mend throws' },
    { check: 'forbidden', status: 'warning', detail: 'not checked: reading: no', fix: expect.any(String) },
    { check: 'off', status: 'skipped', detail: 'not on' },
    { check: 'passes', status: 'ok', detail: 'fine' },
  ]);
});

test.each([
  ['pawl-a', '11:59:00', 'ok', 'held by pawl-a'],
  ['pawl-a', '11:50:00', 'failed', 'has expired'],
  ['klm-a', '11:59:00', 'failed', 'which is not Pawl'],
  ['', '11:59:00', 'failed', 'nobody holds'],
])('a Lease that %j renewed at %s is %s', (holderIdentity, time, status, detail) => {
  const spec = { holderIdentity, renewTime: `2030-01-01T${time}Z`, leaseDurationSeconds: 180 };
  expect(judgeLease({ spec }, 'ns', Date.parse('2030-01-01T12:00:00Z'))).toMatchObject({
    status,
    detail: expect.stringContaining(detail),
  });
});

test.each([
  [undefined, 'does not exist'],
  [{}, 'not ready: it has no status'],
  [{ status: { conditions: [{ type: 'Ready', status: 'False', message: 'no CA' }] } }, 'not ready: no CA'],
  [{ status: { state: 'Error', message: 'no CA' } }, 'not ready: no CA'],
  [{ status: { state: 'Ready' } }, 'is ready'],
])('the Issuer %j: %s', (issuer, detail) => {
  expect(judgeIssuer({ kind: 'Issuer', metadata: { name: 'a' } }, issuer).detail).toContain(detail);
});

test('an expired CA fails', async () => {
  const { certificate } = await createAuthority({ commonName: 'ca', lifetimeMs: 3_600_000 });
  const statusAt = (ms) => judgeAuthority(certificate, true, Date.now() + ms).status;
  expect([statusAt(0), statusAt(7_200_000)]).toEqual(['ok', 'failed']);
});

const needingFlags = ['Flags', 'Schedules', 'CRDs', 'Rights', 'Gateway', 'Issuer', 'Registry'];

test.each([
  [[], needingFlags],
  [['--kubeconfig=a', '--task-queue=b', '--leader-election-namespace=c'], needingFlags],
  [['--skr-watcher-image-tag=1'], []],
])('with the flags %j, doctor skips %j', (args, skipped) => {
  const checks = checksFor({ flags: parseFlags(args) });
  expect(checks.filter(({ off }) => off).map(({ name }) => name)).toEqual(skipped);
});

test('the report fits the terminal, and ends with what failed', () => {
  const results = [
    { check: 'Search attributes', status: 'ok', detail: 'all there' },
    {
      check: 'Lease',
      status: 'failed',
      detail: 'held\u001b',
      fix: 'Scale Lifecycle Manager to zero, and then wait.',
    },
  ];
  expect(renderResults(results, 66).split('\n')).toEqual([
    'ok    Search attributes  all there',
    'FAIL  Lease              held\\u001b',
    '                         Fix: Scale Lifecycle Manager to zero,',
    '                         and then wait.',
    '',
    '1 check failed: Lease.',
  ]);
});
