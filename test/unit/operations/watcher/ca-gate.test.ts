import { expect, test } from 'vitest';
import { gateOf } from '../../../../src/operations/watcher/ca-gate.js';
import { parseFlags } from '../../../../src/process/flags/index.js';

const hour = 3_600_000;
const gate = { reissuesPerMinute: 60, forceBeforeExpiryMs: 72 * hour };
const [on, off] = ['--enable-gated-ca-rotation', '--enable-gated-ca-rotation=false'];
const grace = '--istio-gateway-server-cert-switch-grace-period=96h';
const pace = '--ca-rotation-reissues-per-minute=5';
const force = '--ca-rotation-force-before-expiry=1h';

test.each([
  { why: 'a rotation is gated by default, with no grace period', args: [], wanted: gate },
  {
    why: 'a given one counts, even at its default',
    args: [grace],
    wanted: { ...gate, gracePeriodMs: 96 * hour },
  },
  {
    why: 'the gate can be tuned',
    args: [pace, force],
    wanted: { reissuesPerMinute: 5, forceBeforeExpiryMs: hour },
  },
  { why: 'the timer can be asked for', args: [off, grace] },
  { why: 'the legacy scheme has nothing to gate', scheme: 'legacy', args: [] },
  { why: 'and may be told so', scheme: 'legacy', args: [off] },
])('$why', ({ scheme = 'bundle', args, wanted }) => {
  expect(gateOf(parseFlags(args), scheme)).toEqual(wanted);
});

test.each([
  ['bundle', [pace, off]],
  ['bundle', [force, off]],
  ['legacy', [on]],
  ['legacy', [grace]],
  ['legacy', [pace]],
  ['legacy', [force]],
])('the %s scheme refuses %j', (scheme, args) => {
  expect(() => gateOf(parseFlags(args), scheme)).toThrow(`${args[0].split('=')[0]} can have no effect`);
});
