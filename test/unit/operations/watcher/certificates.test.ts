import { describe, expect, test } from 'vitest';
import {
  certificateFor,
  certManager,
  gardenerCertManagement,
  satisfies,
} from '../../../../src/operations/watcher/rules/certificates.js';
import { isOverdue, predatesAuthority } from '../../../../src/operations/watcher/rules/renewal.js';
import { day, DAY } from './fixtures.js';

const settings = {
  namespace: 'istio-system',
  syncNamespace: 'kyma-system',
  additionalDnsNames: ['', ' extra.test', 'a.test'],
  lifetimeMs: 60 * DAY,
  renewBeforeMs: 30 * DAY,
  keySize: 4096,
  issuer: { name: 'issuer', namespace: 'issuers' },
};
const kyma = (domain) => ({
  metadata: {
    name: 'a',
    labels: { 'kyma-project.io/runtime-id': 'id' },
    annotations: { 'skr-domain': domain },
  },
});
const labels = {
  'operator.kyma-project.io/purpose': 'klm-watcher-cert-manager',
  'operator.kyma-project.io/managed-by': 'lifecycle-manager',
};
const common = {
  commonName: 'id',
  dnsNames: [
    'a.test',
    'extra.test',
    'skr-webhook.kyma-system.svc.cluster.local',
    'skr-webhook.kyma-system.svc',
  ],
  secretName: 'a-webhook-tls',
  duration: '1440h0m0s',
  renewBefore: '720h0m0s',
};

describe("a Kyma's Certificate", () => {
  test("says what Lifecycle Manager's did for cert-manager, without blank or repeated names", () => {
    expect(certificateFor(kyma('a.test'), certManager, settings).spec).toEqual({
      ...common,
      subject: expect.objectContaining({ organizationalUnits: ['BTP Kyma Runtime'], countries: ['DE'] }),
      issuerRef: { name: 'issuer', kind: 'Issuer' },
      secretTemplate: { labels },
      usages: ['digital signature', 'key encipherment'],
      privateKey: { algorithm: 'RSA', size: 4096, encoding: 'PKCS1', rotationPolicy: 'Always' },
    });
  });

  test("is in Gardener's terms for its backend", () => {
    expect(certificateFor(kyma('a.test'), gardenerCertManagement, settings).spec).toEqual({
      ...common,
      issuerRef: { name: 'issuer', namespace: 'issuers' },
      secretLabels: labels,
      privateKey: { algorithm: 'RSA', size: 4096 },
    });
  });

  test.each([undefined, '', ' '])('cannot be made for the domain %j', (domain) => {
    expect(() => certificateFor(kyma(domain), certManager, settings)).toThrow(
      expect.objectContaining({ errorClass: 'InvalidSpec', retryable: false }),
    );
  });

  test.each([
    { why: 'defaults that were added', live: { a: { b: 1, c: 2 }, list: [1] }, want: true },
    { why: 'a changed value', live: { a: { b: 2 }, list: [1] }, want: false },
    { why: 'a longer list', live: { a: { b: 1 }, list: [1, 2] }, want: false },
    { why: 'no object at all', live: undefined, want: false },
  ])('with $why it is as wanted: $want', ({ live, want }) => {
    expect(satisfies(live, { a: { b: 1 }, list: [1], unset: undefined })).toBe(want);
  });
});

test.each([
  { why: 'issued after the rotation', issuedAt: 11, now: 20, want: false },
  { why: 'behind the CA, within the buffer', issuedAt: 5, now: 10.5, want: false },
  { why: 'behind the CA, past the buffer', issuedAt: 5, now: 11.5, want: true },
  { why: 'its own renewal is within the buffer', issuedAt: 11, now: 40.5, want: false },
  { why: 'its own renewal is past the buffer', issuedAt: 11, now: 41.5, want: true },
  {
    why: 'the time of the rotation is unknown',
    issuedAt: 11,
    now: 20,
    clock: { bundledAt: undefined },
    want: true,
  },
  {
    why: 'the legacy scheme has no such time',
    issuedAt: 5,
    now: 20,
    clock: { scheme: 'legacy' },
    want: false,
  },
])('the not-renewed alarm is $want when $why', ({ issuedAt, now, clock, want }) => {
  const given = { scheme: 'bundle', bundledAt: day(10), bufferMs: DAY, now: day(now), ...clock };
  expect(isOverdue({ issuedAt: day(issuedAt), renewAt: day(40) }, given)).toBe(want);
});

test.each([
  { why: 'older than the CA', authority: 6, want: true },
  { why: 'as old as the CA', authority: 5, want: false },
  { why: 'older than a CA that is not valid yet', authority: 11, want: false },
])('a legacy Secret $why is replaced: $want', ({ authority, want }) => {
  const secret = { metadata: { creationTimestamp: day(5).toISOString() } };
  expect(predatesAuthority(secret, { issuedAt: day(authority) }, day(10))).toBe(want);
});
