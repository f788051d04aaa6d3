import { expect, test } from 'vitest';
import { holdWith, parseLength, wouldShorten } from '../../../src/cli/hold.js';
import { annotationKeys, holdOf, releasesHold } from '../../../src/engine/annotations.js';

const now = new Date('2030-01-07T12:00:00Z');
const [sooner, later] = ['2030-01-08T12:00:00.000Z', '2030-01-14T12:00:00.000Z'];
const heldBy = (hold) => ({ metadata: { annotations: { [annotationKeys.hold]: JSON.stringify(hold) } } });
const cancelled = {
  specs: { spec: 'a' },
  deleting: false,
  since: '2030-01-01T00:00:00Z',
  runId: 'r',
  reason: 'INC-7',
};

test.each([
  ['7d', 604_800_000],
  ['1d12h', 129_600_000],
  ['90s', 90_000],
])('--for %s', (text, ms) => expect(parseLength(text)).toBe(ms));

test.each(['', '0', '-1h', '7', '1w', '500ms', '367d'])('--for "%s" is refused', (text) =>
  expect(() => parseLength(text)).toThrow('like 30m'),
);

test('a hold reads back as it was given, and outlasts an edit and a deletion', () => {
  const hold = holdOf(heldBy(holdWith({ metadata: {} }, { by: 'ada', until: later }, now)));
  expect(hold).toMatchObject({ by: 'ada', until: later, since: now.toISOString(), explicit: true });
  expect(releasesHold({ ...hold, specs: { spec: 'a' } }, { spec: 'b' }, true)).toBe(false);
});

test("a second hold keeps the first one's age, run and reason, but not its expiry", () => {
  const hold = holdWith(heldBy({ ...cancelled, until: sooner }), { by: 'bob' }, now);
  expect(hold).toEqual({ ...cancelled, by: 'bob', explicit: true });
});

test.each([
  { earlier: undefined, until: sooner, want: false },
  { earlier: {}, until: later, want: true },
  { earlier: { until: later }, until: sooner, want: true },
  { earlier: { until: sooner }, until: later, want: false },
  { earlier: { until: sooner }, until: undefined, want: false },
])('a hold until $until would shorten $earlier: $want', ({ earlier, until, want }) =>
  expect(wouldShorten(earlier, until)).toBe(want),
);
