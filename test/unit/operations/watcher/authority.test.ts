import { expect, test } from 'vitest';
import { authorityWork } from '../../../../src/operations/watcher/rules/authority.js';
import { day, DAY } from './fixtures.js';

const builtin = { builtin: { lifetimeMs: 90 * DAY, renewBeforeMs: 61 * DAY } };
const settled = { rootBundledAt: day(0), expiries: [day(90)], previousServesUntil: undefined };
const rotating = { ...settled, expiries: [day(90), day(60)], previousServesUntil: day(60) };

test.each([
  { why: "a missing root is the issuer's to make", root: null },
  { why: 'the built-in issuer makes its own', root: null, settings: builtin, work: ['renew'] },
  { why: 'a due root is renewed before all else', root: { renewAt: day(1) }, work: ['renew'] },
  { why: 'a missing gateway Secret is made', work: ['trust'] },
  { why: 'the legacy scheme has none', root: { renewAt: day(29) }, settings: { scheme: 'legacy' }, due: 29 },
  {
    why: 'a new root is only trusted',
    gateway: { ...rotating, rootBundledAt: undefined },
    now: 9,
    work: ['trust'],
  },
  { why: 'the old one serves through the grace period', gateway: rotating, now: 3.9, due: 4 },
  { why: 'then the gateway switches', gateway: rotating, now: 4, work: ['serve'], due: 60 },
  { why: 'sooner if the old one expires', gateway: { ...rotating, previousServesUntil: day(2) }, due: 2 },
  {
    why: 'an expired CA is dropped',
    gateway: { ...settled, expiries: [day(90), day(1)] },
    work: ['trust'],
    due: 90,
  },
  { why: 'at rest, the renewal is due next', root: { renewAt: day(29) }, gateway: settled, due: 29 },
])('$why', ({ root = {}, gateway, settings, now = 1, work = [], due }) => {
  const all = { scheme: 'bundle', host: 'a.test', gracePeriodMs: 4 * DAY, ...settings };
  const planned = authorityWork({ root: root ?? undefined, gateway }, all, day(now));
  expect(['renew', 'trust', 'serve'].filter((name) => planned[name])).toEqual(work);
  expect(planned.dueAt).toBe(due && day(due).toISOString());
});
