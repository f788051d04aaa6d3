import { expect, test } from 'vitest';
import { pawlHoldsForMs } from '../../../src/process/lease.js';

const now = Date.parse('2030-01-01T12:00:00Z');

test.each([
  { why: "Lifecycle Manager's Lease lets no worker run", holder: 'klm_1', age: 0, witnessed: true, ms: 0 },
  { why: 'nor does a released one', holder: '', age: 0, witnessed: true, ms: 0 },
  {
    why: "a renewal counts in full, however far behind the holder's clock",
    age: 3600,
    witnessed: true,
    ms: 60_000,
  },
  { why: 'a clock that is ahead gains no time', age: -3600, witnessed: false, ms: 60_000 },
  { why: 'a Lease found at start has what is left of it', age: 20, witnessed: false, ms: 40_000 },
  { why: 'one that looks expired must be renewed first', age: 61, witnessed: false, ms: 0 },
  { why: 'so must one with no time', age: undefined, witnessed: false, ms: 0 },
])('$why', ({ holder = 'pawl-a_1', age, witnessed, ms }) => {
  const renewTime = age === undefined ? undefined : new Date(now - age * 1000).toISOString();
  const lease = { spec: { holderIdentity: holder, leaseDurationSeconds: 60, renewTime } };
  expect(pawlHoldsForMs(lease, witnessed, now)).toBe(ms);
});
