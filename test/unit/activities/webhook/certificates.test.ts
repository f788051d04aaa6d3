import { describe, expect, test } from 'vitest';
import {
  bundleFor,
  encodeBundle,
  keptAuthority,
  needsLeaf,
  needsTrust,
  nextDue,
  switchTime,
  trustAnnotation,
} from '../../../../src/activities/webhook/certificates.js';
import { dataOf } from '../../../../src/activities/watcher/secrets.js';
import { certificateSettingsOf } from '../../../../src/operations/webhook/rules/wiring.js';
import { createAuthority, issue, joinBundle } from '../../../../src/lib/pki/index.js';

const hour = 3_600_000;
const start = new Date('2030-01-01T00:00:00Z');
const at = (hours) => new Date(start.getTime() + hours * hour);
const wiring = {
  metadata: { name: 'a-hook', namespace: 'team' },
  spec: { rules: [], certificates: { caDuration: '90h', duration: '90h' } },
};
const authorityFrom = (hours) =>
  createAuthority({ commonName: 'any', lifetimeMs: 90 * hour, notBefore: at(hours) });
const [old, next] = [await authorityFrom(0), await authorityFrom(60)];
const request = { ...certificateSettingsOf(wiring).serving, notBefore: start };
const leaf = await issue(old, request);
const both = joinBundle([next.certificate, old.certificate]);

const secret = (pair, authorities = pair.certificate) => ({ data: dataOf(pair, authorities) });
const trusting = (bundle, newest, settledAt) => ({
  metadata: { annotations: trustAnnotation(newest, settledAt.toISOString()) },
  webhooks: [{ name: 'a.hook.validator', clientConfig: { caBundle: encodeBundle(bundle) } }],
});
const settled = {
  wiring,
  authority: secret(old),
  serving: secret(leaf, old.certificate),
  configuration: trusting(old.certificate, old, start),
};
const renewed = { ...settled, authority: secret(next, both) };
const published = { ...renewed, configuration: trusting(both, next, at(61)) };

describe('a CA', () => {
  test.each([
    { why: 'is kept until it is due', found: settled, hours: 59, kept: true },
    { why: 'is replaced then', found: settled, hours: 60, kept: false },
    { why: 'finishes its own rotation first', found: published, hours: 125, kept: true },
    { why: 'unless it has expired', found: published, hours: 151, kept: false },
    {
      why: 'is replaced if its Secret is empty',
      found: { ...settled, authority: { data: {} } },
      hours: 1,
      kept: false,
    },
    {
      why: "or holds another's key",
      found: { ...settled, authority: secret({ ...old, key: next.key }) },
      hours: 1,
      kept: false,
    },
    { why: 'or is no CA', found: { ...settled, authority: secret(leaf) }, hours: 1, kept: false },
    {
      why: 'or is damaged',
      found: { ...settled, authority: secret({ ...old, certificate: 'x' }) },
      hours: 1,
      kept: false,
    },
  ])('$why', ({ found, hours, kept }) => {
    expect(!!keptAuthority(found, at(hours))).toBe(kept);
  });
});

describe('the bundle', () => {
  test.each([
    { why: 'keeps the old CA beside the new', found: settled, hours: 60, bundle: both },
    { why: 'until it expires', found: published, hours: 91, bundle: joinBundle([next.certificate]) },
    {
      why: 'even if both Secrets were lost',
      found: { wiring, configuration: settled.configuration },
      hours: 60,
      bundle: both,
    },
    {
      why: 'or a person replaced the CA',
      found: { ...settled, authority: secret(next) },
      hours: 60,
      bundle: both,
    },
    {
      why: 'does not take up a CA that was slipped into the configuration',
      found: { ...published, authority: secret(next), serving: undefined },
      ...{ hours: 60, bundle: joinBundle([next.certificate]) },
    },
  ])('$why', ({ found, hours, bundle }) => {
    expect(bundleFor(found, next, at(hours))).toBe(bundle);
  });

  test('is published once', () => {
    expect([renewed, published].map((found) => needsTrust(found, next, at(60)))).toEqual([true, false]);
  });
});

describe('the serving certificate', () => {
  test.each([
    { why: 'does not switch before the new CA is trusted', found: renewed, time: undefined },
    { why: 'nor before that has settled', found: published, time: at(61).getTime() },
    {
      why: 'but before it expires',
      found: { ...renewed, configuration: trusting(both, next, at(99)) },
      time: at(90).getTime(),
    },
    { why: 'and at once if nobody calls it', found: { ...renewed, configuration: undefined }, time: 0 },
  ])('$why', ({ found, time }) => {
    expect(switchTime(found, next)).toBe(time);
  });

  test('is reissued for a wrong chain, key or name, and for nothing else', async () => {
    const misnamed = await issue(old, { ...request, dnsNames: ['other'] });
    const pairs = [leaf, await issue(next, request), { ...leaf, key: misnamed.key }, misnamed];
    expect(pairs.map((pair) => needsLeaf({ wiring, serving: secret(pair) }, old, at(1)))).toEqual([
      false,
      true,
      true,
      true,
    ]);
  });
});

test("a run is due at the next renewal, or at an old CA's expiry", () => {
  expect([nextDue(settled, at(1)), nextDue(published, at(61)), nextDue({ wiring }, at(1))]).toEqual([
    at(60),
    at(90),
    at(61),
  ]);
});
