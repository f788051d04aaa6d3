import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { splitArguments } from '../../../src/cli/doctor/arguments.js';
import { ok, runChecks } from '../../../src/cli/doctor/checks.js';
import { judgeLease } from '../../../src/cli/doctor/control-plane.js';
import { checksFor } from '../../../src/cli/doctor/examine.js';
import { describeRights, neededRights, rbacFiles } from '../../../src/cli/doctor/needed-rights.js';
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

test.each([
  ['', /create.* certificates.cert-manager.io in istio-system/, /gardener|crossplane/],
  ['--cert-management=builtin', /secrets in istio-system/, /certificates/],
  ['--istio-namespace=mesh', /certificates.cert-manager.io in mesh/, /certificates\S* in istio-system/],
  ['--enable-kcp-watcher=false', /kymas/, /istio|watchers/],
  ['--listener-address=a:1', /watchers/, /networking.istio.io/],
  ['--leader-elect', /leases.coordination.k8s.io in elsewhere/, /leases\S* in kcp-system/],
  ['--leader-elect=false', /kymas/, /leases/],
  ['--is-kyma-managed=false', /kymas.operator.kyma-project.io cluster-wide/, /kymas\S* in kcp-system/],
  ['--enable-packages --package-namespace=x', /deployments.apps in x/, /crossplane-system/],
  ['--enable-webhook-wiring=false', /rolloutpolicies/, /webhookwirings/],
  ['--enable-webhook-wiring=false', /^get\/list\/watch secrets in kcp-system/m, / services /],
  ['--enable-webhook-wiring=false', /kymas\S*\/finalizers/, / (?!kymas)\S*\/finalizers/],
  ['--webhook-namespace=kcp-system', /create\S* secrets in kcp-system/, /manifests\S*\/finalizers/],
])('the flags %j need %s and not %s', async (line, wanted, unwanted) => {
  const flags = parseFlags(line.split(' ').filter(Boolean));
  const needed = await neededRights({ flags, leaseNamespace: 'elsewhere' });
  const text = describeRights(needed.map(({ right }) => right)).join('\n');
  expect(text).toMatch(wanted);
  expect(text).not.toMatch(unwanted);
});

test.each(Object.values(rbacFiles))('the image has %s', (file) => {
  const folder = file.split('/').slice(0, 2).join('/');
  expect(readFileSync('.dockerignore', 'utf8')).toContain(`!${folder}\n`);
  expect(readFileSync('Dockerfile', 'utf8')).toContain(`COPY ${folder} ${folder}\n`);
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
